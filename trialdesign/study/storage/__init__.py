"""Saved results, and trials exported as rows."""
