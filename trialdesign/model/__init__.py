"""A design's posterior. docs/pymc.md says where a new model goes.

definition/  the PyMC model, which defines it
solvers/     what computes it for the engine
sampling/    NUTS on the PyMC model
check/       holds a solver to the PyMC model
evidence/    priors from earlier studies and stated beliefs

The files beside them are shared, and import no PyMC.
"""
