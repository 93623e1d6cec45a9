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
    from pymc.blocking import DictToArrayBijection, RaveledVars
    from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt
    from pytensor.compile.mode import Mode
    from pytensor.graph.replace import vectorize_graph

from trialdesign.engine.draws import FAR
from trialdesign.errors import RunError
from trialdesign.model.datasets import Dataset
from trialdesign.model.definition import build_model, structure_of
from trialdesign.model.definition.structure import ADJUSTMENTS, CUTPOINTS, LINK, SD, UNBOUNDED, Array, Values
from trialdesign.model.identity import model_key
from trialdesign.model.sampling.diagnostics import diagnose
from trialdesign.model.sampling.jumps import Jump
from trialdesign.protocol.design import Design

_TUNE = 150  # once for all chains: the model is already standardised
_BURN_IN = 20  # each further chain's, from a start of its own
_SHORT_STEP = 0.2  # in posterior SDs
_MAX_DEPTH = 6  # bounds the cost of a posterior on which NUTS is lost anyway


class Effort(NamedTuple):
    tune: int
    depth: int
    acceptance: float


# Each is tried in turn where draws must be sound. A user's model is not standardised, and starts at the second.
_EFFORTS = (Effort(_TUNE, _MAX_DEPTH, 0.8), Effort(500, 10, 0.9), Effort(2_000, 10, 0.99))
_MOST_DIVERGENT = 0.01  # of the draws
_LEAST_ESS = 100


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
        # numba comes with the engine, so no C compiler is needed or tried.
        with quietly(), pytensor.config.change_flags(cxx=""):
            self._model = model = build_model(design)
            self._initial = model.initial_point(0)
            self._compiled = model.logp_dlogp_function(ravel_inputs=True, initial_point=self._initial, mode="NUMBA")
            self._compiled.set_extra_values({})
            self._start = DictToArrayBijection.map({var.name: self._initial[var.name] for var in model.value_vars})
            self._derive = _vectorised(
                model, [name for name in (LINK, SD, CUTPOINTS, ADJUSTMENTS) if name in model.named_vars]
            )
            self.density(self._start.data)  # numba compiles at the first call

    @property
    def size(self) -> int:
        return len(self._start.data)

    def density(self, point: Array) -> tuple[float, Array]:
        """The model's logp and its gradient, at a point of its free coordinates."""
        return self._compiled(point)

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
            with quietly():
                ess = diagnose(fit.link.T.reshape(2, -1, len(fit.link))[..., np.ptp(fit.link, axis=1) > 0], 0).ess_bulk
            if (ess or 0) >= _LEAST_ESS and fit.divergences <= _MOST_DIVERGENT * draws * thinning:
                return Fit(
                    fit.free[:, ::thinning], fit.link[:, ::thinning], fit.nuisance[:, ::thinning], fit.divergences
                )
        raise RunError(
            f'NUTS cannot sample the model of design "{self._design.name}" on the data of one analysis: after long '
            f"tuning, {fit.divergences:,} of {fit.link.shape[1]:,} draws diverge, and they are worth {ess or 0:,.0f} "
            "independent ones. Firmer priors, a later first look, or in your own model a non-centred form, may help."
        )

    def fit(self, chains: int, draws: int, rng: np.random.Generator, effort: int | None = None) -> Fit:
        """`draws` are each chain's."""
        effort = bool(self._design.own_model) if effort is None else effort
        with np.errstate(all="ignore"):
            free, divergences = self._run(chains, draws, rng, _EFFORTS[effort])
            link, nuisance = self.derived(free.reshape(-1, self.size))
        if UNBOUNDED in self._values:
            link = link * np.where(self._values[UNBOUNDED], FAR, 1.0)[:, None]
        return Fit(free, link, nuisance, divergences)

    def derived(self, points: Array) -> tuple[Array, Array]:
        """The links and the nuisance parameters, with a column for each row of free coordinates."""
        shapes = [self._initial[var.name].shape for var in self._model.value_vars]
        parts = np.split(points, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1], axis=1)
        outputs = self._derive(*(part.reshape(len(points), *shape) for part, shape in zip(parts, shapes, strict=True)))
        rows = np.concatenate([output.reshape(len(points), -1).T for output in outputs])
        return rows[: len(self._design.cells)], rows[len(self._design.cells) :]

    def _run(self, chains: int, draws: int, rng: np.random.Generator, effort: Effort) -> tuple[Array, int]:
        point, step = self._start.data, self._step(rng, effort)
        if not np.isfinite(self.density(point)[0]):
            raise RunError(f'The model of design "{self._design.name}" gives the data of one analysis no probability.')
        count = effort.tune + chains * (_BURN_IN + draws)
        blocks = self._structure.blocks(self._design, self._values)
        jumps = [Jump(block, self.density, point, count, rng) for block in blocks if block.awkward]

        def advance(point: Array, steps: int) -> tuple[Array, int]:
            path, divergences = np.empty((steps, self.size)), 0
            for index in range(steps):
                moved, (stats,) = step.astep(RaveledVars(point, self._start.point_map_info))
                point, logp = moved.data, stats["model_logp"]
                for jump in jumps:
                    point, logp = jump.attempt(point, logp)
                path[index] = point
                divergences += stats["diverging"]
            return path, divergences

        tuned, _ = advance(point, effort.tune)
        step.stop_tuning()
        if step.step_adapt.current(False) < _SHORT_STEP:  # one narrow mode or steep wall slows every coordinate
            jumps += [Jump(block, self.density, tuned[-1], count, rng) for block in blocks if not block.awkward]
        starts = [tuned[-1], *(advance(self._scattered(tuned, rng), _BURN_IN)[0][-1] for _ in range(chains - 1))]
        paths, divergences = zip(*(advance(start, draws) for start in starts), strict=True)
        return np.array(paths), int(sum(divergences))

    def _scattered(self, tuned: Array, rng: np.random.Generator) -> Array:
        """Each coordinate from a different step of tuning, so that no chain starts on another's path."""
        return tuned[rng.integers(len(tuned) // 3, len(tuned), self.size), np.arange(self.size)]

    def _step(self, rng: np.random.Generator, effort: Effort) -> pm.NUTS:
        for_momentum, for_tree = rng.spawn(2)
        return pm.NUTS(
            model=self._model,
            logp_dlogp_func=self._compiled,
            initial_point=self._initial,
            potential=QuadPotentialDiagAdapt(self.size, self._start.data, np.ones(self.size), 10, rng=for_momentum),
            step_scale=1.0,
            target_accept=effort.acceptance,
            max_treedepth=effort.depth,
            early_max_treedepth=effort.depth,
            rng=for_tree,
        )


def _vectorised(model: pm.Model, names: list[str]) -> pytensor.compile.Function:
    """The named variables at many points at once. NumPy evaluates them, which saves a second compilation."""
    batched = {var: pt.tensor(shape=(None, *var.type.shape)) for var in model.value_vars}
    outputs = vectorize_graph(model.replace_rvs_by_values([model[name] for name in names]), batched)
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
