"""NUTS on a PyMC model. `sampler.sampler_for` is the way in."""
