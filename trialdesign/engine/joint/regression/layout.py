"""The regression solver's memory.

Latent variables have independent priors. The *outputs* are linear in them: each cell's link, and then the
adjustments, which are the effects of each period, of each covariate and of each piece of follow-up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record
from trialdesign.engine.joint.strata import MAX_STRATA, STRATA
from trialdesign.engine.joint.terms import FAMILY, TERM
from trialdesign.engine.numerics.vectors import PRODUCT
from trialdesign.engine.sampled.importance import IMPORTANCE
from trialdesign.engine.sampled.laplace import BATCH, MAX_SIZE, Floats
from trialdesign.engine.solver import MAX_ARMS, MAX_COVARIATES
from trialdesign.engine.world import MAX_PIECES, PERIODS

MAX_OUTPUTS = MAX_ARMS + 2 * MAX_PIECES + MAX_COVARIATES
MAX_COMPONENTS = 13

# Patients who share a link.
ROW = np.dtype(
    [("term", TERM)]
    + [(name, "i8") for name in ("cell", "period", "piece")]
    + [("continues", "i8")]  # it differs from the row before only in its piece
    + [(name, "f8") for name in ("outcomes", "total", "exposure")]
    + [("covariates", "f8", (MAX_COVARIATES,))]
)

# A normal outcome's patients in one cell and period: the moments of their covariates, followed by their outcome.
CLOUD = np.dtype(
    [
        ("patients", "i8"),
        ("period", "i8"),
        ("means", "f8", (MAX_COVARIATES + 1,)),
        ("gaps", "f8", (MAX_COVARIATES + 1,)),
        ("products", "f8", (MAX_COVARIATES + 1, MAX_COVARIATES + 1)),  # of deviations; the lower triangle
    ]
)

LATENT = np.dtype(
    [
        ("components", TERM, (MAX_COMPONENTS,)),
        ("options", "i8"),  # their number; 0 if it is normal about 0, with the hyperparameter as its SD
        ("anchored", "i8"),  # the cells whose level it sets, if any
        ("prior", TERM),  # in the stratum in hand
    ]
)

STATE = np.dtype(
    [
        ("family", FAMILY),
        *((name, "i8") for name in ("cells", "width", "outputs", "covariates", "pieces", "rows", "batches")),
        ("patterns", "i8"),  # rows kept for each cell, period and piece: one for each pattern of binary covariates
        ("unbounded", "i8"),  # the cells whose improper prior has met no data
        ("peaks_at", "i8"),  # this and the next: places in the memory, in bytes
        ("store", "i8"),
        ("rescued", "i8"),  # the stored draws come from NUTS
        ("periods", PERIODS),
        ("edges", "f8", (MAX_PIECES,)),  # of the pieces, from 0 to infinity
        ("adjusted", "i8", (MAX_COVARIATES,)),  # the places of the model's covariates in a patient's
        ("latents", LATENT, (MAX_SIZE,)),
        ("loadings", "f8", (MAX_OUTPUTS, MAX_SIZE)),
        ("curve", "i8"),  # an Emax curve: the first latent that is an effect at the top dose, one a subgroup; else 0
        ("hill", "f8"),
        ("doses", "f8", (MAX_ARMS,)),
        ("outcomes", "f8", (MAX_ARMS,)),
        ("clouds", CLOUD, (MAX_ARMS,)),
        ("unadjusted", TERM, (MAX_ARMS,)),  # each cell's likelihood
        ("strata", STRATA),
        ("allotted", "i8", (MAX_STRATA,)),
        ("work", IMPORTANCE),
        ("values", "f8", (MAX_OUTPUTS, BATCH)),
        ("fits", "f8", (MAX_ARMS, BATCH)),  # each cell's log likelihood
        ("link", "f8", (BATCH,)),  # this and the next: of the row in hand, in the first piece
        ("hazard", "f8", (BATCH,)),
        ("steps", "f8", (MAX_PIECES, BATCH)),  # each piece's hazard over the first's
        ("product", PRODUCT),
    ]
)


class Regression(NamedTuple):
    state: Record
    rows: NDArray[np.void]
    peaks: Floats  # (stratum, latent × (1 + latent)): the mode and the factor of its normal approximation
