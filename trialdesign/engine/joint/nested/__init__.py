"""Quadrature for cells that are independent given a hub, on which they are centred, and a spread."""
