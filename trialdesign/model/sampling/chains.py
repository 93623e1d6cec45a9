"""PyMC's NUTS on any model, compiled once. `pm.sample` would compile for every fit, and tune every chain."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from trialdesign.model.quiet import quietly

with quietly():
    import pymc as pm
    import pytensor
    from pymc.blocking import DictToArrayBijection, RaveledVars
    from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt

from trialdesign.model.sampling.jumps import Array, Block, Jump

_BURN_IN = 20  # each further chain's, from a start of its own
_SHORT_STEP = 0.2  # in posterior SDs


@contextmanager
def own_settings() -> Iterator[None]:
    """For building and compiling a model, whatever the user's PyTensor is set to. numba needs no C compiler."""
    with quietly(), pytensor.config.change_flags(cxx="", floatX="float64"):
        yield


class Effort(NamedTuple):
    tune: int  # steps, once for all chains
    depth: int
    acceptance: float


class Chains:
    """A point is the model's free variables in a row, in the order of their declaration."""

    def __init__(self, model: pm.Model) -> None:
        self._model = model
        with own_settings():
            self._initial = initial = model.initial_point(0)
            self._compiled = model.logp_dlogp_function(
                ravel_inputs=True, initial_point=initial, mode="NUMBA", trust_input=True
            )
            self._compiled.set_extra_values({})
            self.start, self._layout = DictToArrayBijection.map(
                {var.name: initial[var.name] for var in model.value_vars}
            )
            self.density(self.start)  # numba compiles at the first call

    def density(self, point: Array) -> tuple[float, Array]:
        """The model's logp and its gradient."""
        return self._compiled(point)

    def variables(self, points: Array) -> list[Array]:
        """Each free variable, with a row for each point."""
        shapes = [self._initial[var.name].shape for var in self._model.value_vars]
        parts = np.split(points, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1], axis=1)
        return [part.reshape(len(points), *shape) for part, shape in zip(parts, shapes, strict=True)]

    def run(
        self, chains: int, draws: int, rng: np.random.Generator, effort: Effort, blocks: Sequence[Block] = ()
    ) -> tuple[Array, int]:
        """Points by chain and draw, and how many steps diverged."""
        step, count = self._step(rng, effort), effort.tune + chains * (_BURN_IN + draws)
        jumps = [Jump(block, self.density, self.start, count, rng) for block in blocks if block.awkward]

        def advance(point: Array, steps: int) -> tuple[Array, int]:
            path, divergences = np.empty((steps, len(point))), 0
            for index in range(steps):
                moved, (stats,) = step.astep(RaveledVars(point, self._layout))
                point, logp = moved.data, stats["model_logp"]
                for jump in jumps:
                    point, logp = jump.attempt(point, logp)
                path[index] = point
                divergences += stats["diverging"]
            return path, divergences

        tuned, _ = advance(self.start, effort.tune)
        step.stop_tuning()
        if step.step_adapt.current(False) < _SHORT_STEP:  # one narrow mode or steep wall slows every coordinate
            jumps += [Jump(block, self.density, tuned[-1], count, rng) for block in blocks if not block.awkward]
        starts = [tuned[-1], *(advance(self._scattered(tuned, rng), _BURN_IN)[0][-1] for _ in range(chains - 1))]
        paths, divergences = zip(*(advance(start, draws) for start in starts), strict=True)
        return np.array(paths), int(sum(divergences))

    def _scattered(self, tuned: Array, rng: np.random.Generator) -> Array:
        """Each coordinate from a different step of tuning, so that no chain starts on another's path."""
        steps, size = tuned.shape
        point = tuned[rng.integers(steps // 3, steps, size), np.arange(size)]
        return point if np.isfinite(self.density(point)[0]) else tuned[-1]  # PyMC cannot start from there

    def _step(self, rng: np.random.Generator, effort: Effort) -> pm.NUTS:
        size, (for_momentum, for_tree) = len(self.start), rng.spawn(2)
        return pm.NUTS(
            model=self._model,
            logp_dlogp_func=self._compiled,
            initial_point=self._initial,
            potential=QuadPotentialDiagAdapt(size, self.start, np.ones(size), 10, dtype="float64", rng=for_momentum),
            step_scale=1.0,
            target_accept=effort.acceptance,
            max_treedepth=effort.depth,
            early_max_treedepth=effort.depth,
            rng=for_tree,
        )
