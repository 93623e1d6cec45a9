"""Which solver computes a design's posterior. Only NUTS imports PyMC."""

from collections.abc import Callable

from trialdesign.engine.solver import Solver
from trialdesign.errors import RequestError
from trialdesign.model.own import definition_of
from trialdesign.model.solvers.exact import exact_solver
from trialdesign.model.solvers.nested import nested_solver, suits
from trialdesign.model.solvers.nuts import nuts_solver
from trialdesign.model.solvers.ordinal import laplace_solver
from trialdesign.model.solvers.regression import regression_solver
from trialdesign.protocol.design import Design


def _fast_solver(design: Design) -> tuple[str, Callable[[Design], Solver]]:
    if design.model:
        return ("nested", nested_solver) if suits(design) else ("laplace", regression_solver)
    return ("laplace", laplace_solver) if design.outcome.type == "ordinal" else ("exact", exact_solver)


def choose_solver(design: Design, name: str, seed: int) -> Solver:
    """`name` is "auto", "nuts", or that of the fast solver which "auto" picks for this design."""
    fast, build = _fast_solver(design)
    if design.own_model:
        definition_of(design.own_model)
        if name not in ("auto", "nuts"):
            raise RequestError(f"The solver {name!r} cannot analyse your own model: use auto or nuts.")
    if name == "nuts" or design.own_model:
        return nuts_solver(design, seed)
    if name not in ("auto", fast):
        raise RequestError(f"The solver {name!r} cannot analyse design {design.name!r}: use auto, {fast} or nuts.")
    return build(design)
