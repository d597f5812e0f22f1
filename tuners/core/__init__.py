"""What a study is: its goals, readings, definition, events and history."""
