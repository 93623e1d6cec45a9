"""Importance sampling for models that are linear on the link scale, given at most one hyperparameter."""
