"""Holds a fast solver to the PyMC model. `comparison.check_solver` is the way in, and the only part that runs PyMC."""
