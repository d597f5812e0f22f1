"""`Study.optimize`: calling an objective here, in processes or on an executor."""
