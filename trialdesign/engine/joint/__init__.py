"""Posteriors of models that link the arms, or adjust them for something that they share."""
