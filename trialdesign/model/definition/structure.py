"""What a kind of model has to say, so that data setting, NUTS and the check work for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from trialdesign.model.datasets import Dataset
from trialdesign.model.sampling.jumps import Block
from trialdesign.protocol.design import Design

Array: TypeAlias = NDArray[np.float64]
Tensor: TypeAlias = Any  # a PyTensor variable
Values: TypeAlias = dict[str, NDArray[Any]]  # the contents of a model's `pm.Data`, by name

ARM = "arm"  # the dimension over `design.cells`
LINK = "link"  # each cell's parameter on the link scale
PARAMETER = "parameter"  # the same on its own scale
SD = "sd"  # normal outcomes
CUTPOINTS = "cutpoints"  # ordinal outcomes: the log odds of each category or a lower one, in each subgroup's first arm
ADJUSTMENTS = "adjustments"  # a joint model's effects of each period, covariate and piece of follow-up
UNBOUNDED = "unbounded"  # data, if the model has improper priors: 1 for a cell that stands for ±∞


def no_blocks(design: Design, values: Values) -> list[Block]:
    return []


class Structure(NamedTuple):
    values: Callable[[Design, Dataset], Values]  # shapes must not depend on the data
    define: Callable[[Design, Values], Tensor]  # declares the variables in the open model, and returns the link
    blocks: Callable[[Design, Values], list[Block]] = no_blocks
    jumps_suffice: bool = False  # the blocks' jumps alone reach all of the posterior, so divergences hide none of it


def per_arm(name: str, values: Values) -> Tensor:
    return pm.Data(name, values[name], dims=ARM, shape=values[name].shape)


def constant(name: str, value: Array | float) -> Tensor:
    """Held as data, so that PyTensor's compiled code still serves after the protocol is edited."""
    return pm.Data(name, np.asarray(value, float), shape=np.shape(value))
