"""PyMC's NUTS on a design's model, compiled once and then refitted to one data set after another."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from trialdesign.model.quiet import quietly

with quietly():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pytensor.compile.mode import Mode
    from pytensor.graph.replace import vectorize_graph

from trialdesign.engine.sampled.draws import FAR
from trialdesign.errors import RunError
from trialdesign.model.datasets import Dataset
from trialdesign.model.definition import build_model, structure_of
from trialdesign.model.definition.structure import ADJUSTMENTS, CUTPOINTS, LINK, SD, UNBOUNDED, Array, Values
from trialdesign.model.identity import model_key
from trialdesign.model.sampling.chains import Chains, Effort, own_settings
from trialdesign.model.sampling.diagnostics import effective_draws
from trialdesign.protocol.design import Design

# Each is tried in turn where draws must be sound. The first is short, since the built-in models are standardised and
# deeper trees would only be spent where NUTS is lost anyway. A user's model starts at the second.
_EFFORTS = (Effort(150, 6, 0.8), Effort(500, 10, 0.9), Effort(2_000, 10, 0.99))
_MOST_DIVERGENT = 0.01  # of the draws
_LEAST_EFFECTIVE = 0.1  # likewise


class Fit(NamedTuple):
    free: Array  # (chain, draw, coordinate)
    link: Array  # (cell, draw of any chain)
    nuisance: Array  # (row, draw of any chain): the SDs, the cutpoints and the adjustments, if there are any
    divergences: int


class Sampler:
    """Hold `lock` from `load` until the last use of those data."""

    def __init__(self, design: Design) -> None:
        self.lock = threading.RLock()
        self._design, self._structure = design, structure_of(design)
        self._values: Values = {}
        with own_settings():
            self._model = build_model(design)
            self._derive = _vectorised(self._model, (LINK, SD, CUTPOINTS, ADJUSTMENTS))
        self._chains = Chains(self._model)
        self.size, self.density = len(self._chains.start), self._chains.density

    def load(self, dataset: Dataset) -> Values:
        self._values = self._structure.values(self._design, dataset)
        for name, value in self._values.items():
            self._model[name].set_value(value)
        return self._values

    def sound_fit(self, draws: int, rng: np.random.Generator) -> Fit:
        """One chain whose diagnostics pass, or RunError."""
        for effort in range(bool(self._design.own_model), len(_EFFORTS)):
            thinning = 4 if effort == len(_EFFORTS) - 1 else 1
            fit = self.fit(1, draws * thinning, rng, effort)
            ess = min((effective_draws(link.reshape(2, -1), "bulk") for link in fit.link if np.ptp(link)), default=0)
            complete = self._structure.jumps_suffice or fit.divergences <= _MOST_DIVERGENT * draws * thinning
            if complete and ess >= _LEAST_EFFECTIVE * draws:
                return Fit(
                    fit.free[:, ::thinning], fit.link[:, ::thinning], fit.nuisance[:, ::thinning], fit.divergences
                )
        raise RunError(
            f'NUTS cannot sample the model of design "{self._design.name}" on the data of one analysis: after long '
            f"tuning, {fit.divergences:,} of {fit.link.shape[1]:,} draws diverge, and they are worth {ess:,.0f} "
            "independent ones. Firmer priors, a later first look, or in your own model a non-centred form, may help."
        )

    def fit(self, chains: int, draws: int, rng: np.random.Generator, effort: int | None = None) -> Fit:
        """`draws` are each chain's."""
        effort = bool(self._design.own_model) if effort is None else effort
        with np.errstate(all="ignore"):
            if not np.isfinite(self.density(self._chains.start)[0]):
                name = self._design.name
                raise RunError(f'The model of design "{name}" gives the data of one analysis no probability.')
            blocks = self._structure.blocks(self._design, self._values)
            free, divergences = self._chains.run(chains, draws, rng, _EFFORTS[effort], blocks)
            link, nuisance = self._derived(free.reshape(-1, self.size))
        if UNBOUNDED in self._values:
            link = link * np.where(self._values[UNBOUNDED], FAR, 1.0)[:, None]
        return Fit(free, link, nuisance, divergences)

    def _derived(self, points: Array) -> tuple[Array, Array]:
        """The links and the nuisance parameters, with a column for each row of free coordinates."""
        outputs = self._derive(*self._chains.variables(points))
        rows = np.concatenate([output.reshape(len(points), -1).T for output in outputs])
        return rows[: len(self._design.cells)], rows[len(self._design.cells) :]


def _vectorised(model: pm.Model, names: tuple[str, ...]) -> pytensor.compile.Function:
    """Those of these variables that it has, at many points at once. NumPy evaluates them, which saves compiling."""
    batched = {var: pt.tensor(shape=(None, *var.type.shape)) for var in model.value_vars}
    named = [model[name] for name in names if name in model.named_vars]
    outputs = vectorize_graph(model.replace_rvs_by_values(named), batched)
    mode = Mode(linker="py", optimizer=None)
    return pytensor.function(list(batched.values()), outputs, mode=mode, on_unused_input="ignore")


_samplers: dict[Hashable, Sampler] = {}
_compiling = threading.Lock()


def sampler_for(design: Design) -> Sampler:
    """One for each distinct model."""
    key = model_key(design)
    with _compiling:
        if key not in _samplers:
            _samplers[key] = Sampler(design)
        return _samplers[key]
