"""Calling an objective in other processes, or on an executor."""
