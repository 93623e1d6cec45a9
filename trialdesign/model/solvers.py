"""Which solver computes a design's posterior. Only NUTS imports PyMC."""

from trialdesign.engine.solver import Solver
from trialdesign.errors import RequestError
from trialdesign.model.exact import exact_solver
from trialdesign.model.laplace import laplace_solver
from trialdesign.model.nuts import nuts_solver
from trialdesign.protocol.design import Design

_FAST = {"exact": exact_solver, "laplace": laplace_solver}


def fast_solver_name(design: Design) -> str:
    return "laplace" if design.outcome.type == "ordinal" else "exact"


def choose_solver(design: Design, name: str, seed: int) -> Solver:
    """`name` is "auto", "nuts", or that of the fast solver which "auto" picks for this design."""
    fast = fast_solver_name(design)
    if name == "nuts":
        return nuts_solver(design, seed)
    if name not in ("auto", fast):
        raise RequestError(f"The solver {name!r} cannot analyse design {design.name!r}: use auto, {fast} or nuts.")
    return _FAST[fast](design)
