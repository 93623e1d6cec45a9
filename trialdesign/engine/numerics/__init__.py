"""Arithmetic that knows nothing of trials."""
