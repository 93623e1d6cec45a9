"""Priors from earlier studies and from stated beliefs. `model.priors.arm_prior` is the way in."""
