"""Draws from the design's PyMC model, for ArviZ."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from trialdesign.model.quiet import quietly
from trialdesign.study.monitoring.results import Analysis

if TYPE_CHECKING:
    import xarray as xr

CHAINS = 4


def posterior_draws(analysis: Analysis, draws: int) -> "xr.DataTree":
    import xarray as xr

    from trialdesign.model.definition.structure import ADJUSTMENTS, ARM, CUTPOINTS, LINK, PARAMETER, SD
    from trialdesign.model.sampling.sampler import sampler_for

    design, made = analysis.design, analysis.provenance
    sampler = sampler_for(design)
    with sampler.lock, quietly():
        sampler.load(analysis.dataset)
        fit = sampler.fit(CHAINS, draws, np.random.default_rng(made.seed))
        link, nuisance = (rows.T.reshape(CHAINS, draws, len(rows)) for rows in (fit.link, fit.nuisance))
        parameter = {"binary": expit, "normal": np.positive}.get(design.outcome.type, np.exp)(link)
    dims = "chain", "draw", ARM
    variables = {PARAMETER: (dims, parameter), LINK: (dims, link)}
    own = len(design.cells) * (design.outcome.type == "normal")
    if own:
        variables[SD] = dims, nuisance[:, :, :own]
    elif design.outcome.categories:
        own = (len(design.subgroups) or 1) * (len(design.outcome.categories) - 1)
        variables[CUTPOINTS] = ("chain", "draw", "cutpoint"), nuisance[:, :, :own]
    if nuisance.shape[2] > own:
        variables[ADJUSTMENTS] = ("chain", "draw", "adjustment"), nuisance[:, :, own:]
    coords = {"chain": np.arange(CHAINS), "draw": np.arange(draws), ARM: [cell.name for cell in design.cells]}
    attrs = {"protocol_sha256": made.protocol_sha256, "data_sha256": made.data_sha256, "divergences": fit.divergences}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords, attrs)})
