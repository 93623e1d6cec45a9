"""Holds a design's fast solver to its PyMC model: to `logp` exactly, and to NUTS within Monte Carlo error."""

import math

import numpy as np

from trialdesign.engine.sampled.importance import LEAST_EFFECTIVE_DRAWS
from trialdesign.engine.solver import MEAN, VARIANCE, Solver
from trialdesign.model.check.densities import Pairs, density_pairs
from trialdesign.model.check.questions import Question, ask, per_draw, questions
from trialdesign.model.check.result import Comparison, DatasetCheck, SolverCheck, SolverDisagreement, Status
from trialdesign.model.datasets import Dataset
from trialdesign.model.quiet import quietly
from trialdesign.model.sampling.diagnostics import Diagnostics, diagnose, effective_draws
from trialdesign.model.sampling.sampler import Fit, Sampler, sampler_for
from trialdesign.model.solvers import choose_solver
from trialdesign.protocol.design import Design

CHAINS = 4
# Each chain's draws, and the gap in standard errors that is too large. A gap past the first limit is judged on a
# fresh, longer run, where chance passes the second twice in a billion comparisons.
STAGES = ((400, 4.0), (2_400, 6.0))
MAX_R_HAT = 1.03
MIN_ESS = 300
MAX_DIVERGENT_SHARE = 0.01

_DENSITY_TOLERANCE = 1e-6
_ROUNDING = 1e-11  # of the log-density's own size
_RARE_DRAWS = 4.0  # so many draws are added to a probability's variance, as a count near 0 is far from normal


def check_solver(design: Design, datasets: list[Dataset], seed: int, solver: Solver | None = None) -> SolverCheck:
    """Raises SolverDisagreement if the solver, by default the design's fast one, is not the model's posterior."""
    if not datasets:
        raise ValueError("the check needs at least one data set")
    solver, sampler = solver or choose_solver(design, "auto", seed), sampler_for(design)
    gaps, checks = [], []
    with sampler.lock, quietly():
        for dataset, rng in zip(datasets, np.random.default_rng(seed).spawn(len(datasets)), strict=True):
            pairs = density_pairs(design, dataset, sampler, sampler.load(dataset))
            gaps.append(_density_gap(pairs, solver, dataset))
            checks.append(_against_nuts(design, dataset, solver, sampler, rng))
    status: Status = "agrees" if all(check.status == "agrees" for check in checks) else "inconclusive"
    return SolverCheck(solver.name, max(gaps), tuple(checks), status)


def _disagreement(solver: Solver, dataset: Dataset, detail: str) -> SolverDisagreement:
    return SolverDisagreement(
        f"The {solver.name} solver disagrees with the design's PyMC model on the data of {dataset.label}: {detail}. "
        "Its results cannot be trusted. This is a fault in trialdesign; `--solver nuts` does without that solver."
    )


def _density_gap(pairs: Pairs, solver: Solver, dataset: Dataset) -> float:
    largest = 0.0
    for subject, own, logp in pairs:
        differences = own - logp
        gaps = np.abs(differences - differences[np.argmax(logp)])
        if not (gaps <= _DENSITY_TOLERANCE + _ROUNDING * np.abs(logp)).all():
            detail = f"for {subject}, its log-density and the model's logp differ by {gaps.max():.2g} beyond a constant"
            raise _disagreement(solver, dataset, detail)
        largest = max(largest, float(gaps[logp > logp.max() - 50].max()))  # elsewhere there is no mass to misplace
    return largest


def _against_nuts(
    design: Design, dataset: Dataset, solver: Solver, sampler: Sampler, rng: np.random.Generator
) -> DatasetCheck:
    solver = solver._replace(memory=solver.memory.copy())  # data sets of different runs may share a version
    claims = [claim for question in questions(design) if (claim := _claim(solver, dataset, question))]
    for draws, limit in STAGES:
        fit = sampler.fit(CHAINS, draws, rng)
        diagnostics = diagnose(fit.free, fit.divergences)
        comparisons = tuple(_compare(design, solver, fit, diagnostics, *claim) for claim in claims)
        suspects = [each for each in comparisons if not abs(each.solver - each.nuts) <= limit * each.mcse]
        if _is_sound(diagnostics) and not suspects:
            return DatasetCheck(dataset.label, comparisons, diagnostics, "agrees")
        if not _is_sound(diagnostics) and not _nearly_sound(diagnostics):
            break
    if not _is_sound(diagnostics):
        return DatasetCheck(dataset.label, comparisons, diagnostics, "inconclusive")
    worst = suspects[0]
    detail = (
        f"for arm {worst.arm}, it gives {worst.label} = {worst.solver:.6g}, and NUTS gives {worst.nuts:.6g} "
        f"with a Monte Carlo error of {worst.mcse:.2g}"
    )
    raise _disagreement(solver, dataset, detail)


def _claim(solver: Solver, dataset: Dataset, question: Question) -> tuple[Question, float, float] | None:
    """The solver's answer and the variance of one draw if it is right. Without a variance, draws can judge nothing."""
    value = ask(solver, dataset, question)
    if question.quantity != MEAN:
        return question, value, abs(value * (1 - value))
    variance = ask(solver, dataset, question._replace(quantity=VARIANCE))
    return None if math.isinf(variance) else (question, value, variance)


def _compare(
    design: Design,
    solver: Solver,
    fit: Fit,
    diagnostics: Diagnostics,
    question: Question,
    value: float,
    variance: float,
) -> Comparison:
    values = per_draw(design, fit.link, question).reshape(CHAINS, -1)
    # The draws can miss something rare altogether, and their own variance would then be too small.
    variance = max(variance, values.var())
    effective = effective_draws(values, "mean") or diagnostics.ess_tail or 1.0
    if question.quantity != MEAN:
        variance += _RARE_DRAWS / effective
    error = math.sqrt(variance / effective + (variance / LEAST_EFFECTIVE_DRAWS if solver.name == "laplace" else 0.0))
    mean = float(1 - values.mean() if question.complement else values.mean())
    return Comparison(question.label, design.cells[question.cell].name, value, mean, error)


def _nearly_sound(diagnostics: Diagnostics) -> bool:
    """Whether a longer run could help."""
    return diagnostics.divergences <= MAX_DIVERGENT_SHARE * diagnostics.draws and (diagnostics.ess_bulk or 0) > 50


def _is_sound(diagnostics: Diagnostics) -> bool:
    least = min(diagnostics.ess_bulk or 0, diagnostics.ess_tail or 0)
    return _nearly_sound(diagnostics) and (diagnostics.r_hat or math.inf) <= MAX_R_HAT and least >= MIN_ESS
