"""From a history to what can be learned from it. Methods, advice and plots share these."""
