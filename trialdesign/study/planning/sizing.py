"""`size`: the smallest trial that reaches a power, with its looks scaled and its bounds calibrated at each size."""

import math
from dataclasses import dataclass, replace

import pandas as pd
from scipy import special

from trialdesign.errors import RequestError
from trialdesign.protocol.base import MAX_PATIENTS
from trialdesign.protocol.design import Design, Protocol, Trial
from trialdesign.protocol.resizing import resized
from trialdesign.protocol.rewriting import with_bounds
from trialdesign.study.planning.bounds import Search, null_trials_for, safe_level, search_trials
from trialdesign.study.planning.calibration import BOUND_COLUMNS, bound_rows
from trialdesign.study.planning.power import Point, PowerCurve, block_of, scaled_designs
from trialdesign.study.planning.rates import require_claims
from trialdesign.study.planning.size_search import Target, approach, smallest
from trialdesign.study.running.jobs import Plan
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring.precision import Z
from trialdesign.study.selection import Selection
from trialdesign.study.simulation import tabulate
from trialdesign.study.thresholds import fewest_trials, null_scenarios

ROUGH_SHARE = 10  # the first pass has this many times fewer trials
RESOLUTION = 0.005  # of the size: finer steps would be lost in Monte Carlo error
CURVE_SHARES = (0.5, 0.75, 1.3)  # further sizes to plot, against the answer
COLUMNS = ["max_patients", "pass", "scenario", "power", "mcse", "type_1_error", "trials"]


@dataclass(frozen=True, repr=False)
class Sizing:
    source: Protocol
    protocol: Protocol | None  # at the size found, with its bounds; None if no size reaches the power
    design: str
    scenarios: tuple[str, ...]  # in each of which the power is to be reached
    target: float
    max_patients: int | None
    interval: tuple[int, int] | None  # 95%, for Monte Carlo error in bounds and power, and any margin of safety
    step: int  # between the sizes tried
    falls_short: tuple[int, ...]  # larger sizes that were tried and miss the power
    is_smallest_valid: bool  # the design could not be scaled any smaller
    limit: int
    asked_trials: int | None  # None for the default
    seed: int
    bounds: pd.DataFrame  # as in `Calibration`
    curve: pd.DataFrame  # COLUMNS; `pass` is rough or fine
    metrics: pd.DataFrame  # at the size found, in every scenario, as in `Results.metrics`

    def table(self) -> pd.DataFrame:
        return self.curve.assign(chosen=(self.curve.max_patients == self.max_patients) & (self.curve["pass"] == "fine"))

    def __repr__(self) -> str:
        return f"<Sizing: {self.max_patients or 'no number of'} patients for power {self.target:g}>"


def size(
    protocol: Protocol, chosen: Selection, power: float, trials: int | None, limit: int | None, runner: Runner
) -> Sizing:
    """`chosen` holds one design, and the scenarios in which it must reach the power."""
    ((name, design),) = chosen.designs.items()
    block = block_of(design)
    limit = limit or min(max(20 * design.trial.max_patients, 5_000), MAX_PATIENTS)
    _check(design, chosen, power, limit, block)
    rough, fine = _curves(protocol, design, chosen, trials, runner)
    fine, answer, step = _search(
        rough, fine, Target(power, design.trial.alpha / design.trial.sides, block, limit), design
    )
    point = fine.at(answer) if answer else None
    written, interval, metrics, bounds = None, None, pd.DataFrame(), []
    if answer and point:
        for share in CURVE_SHARES:
            rough.at(min(max(round(share * answer / block), 1), limit // block) * block)
        calibrated = point.bounds.design.model_copy(update={"name": name})
        scaled = resized(protocol, name, answer)
        written, bounds = with_bounds(scaled, {name: calibrated}), list(bound_rows(scaled.designs[name], calibrated))
        interval = _interval(answer, point, rough, design.trial, block)
        plan, shown = Plan(calibrated, chosen.seed, estimates=False), min(fine.trials, protocol.simulation.trials)
        metrics = tabulate([plan], protocol.scenarios, shown, runner)["metrics"]
    short = [size for size, each in fine.points.items() if each and each.power.estimate < power]
    return Sizing(
        source=protocol,
        protocol=written,
        design=name,
        scenarios=tuple(chosen.scenarios),
        target=power,
        max_patients=answer,
        interval=interval,
        step=step,
        falls_short=tuple(sorted(size for size in short if answer and size > answer)),
        is_smallest_valid=answer is not None and (answer <= step or fine.design_at(answer - step) is None),
        limit=limit,
        asked_trials=trials,
        bounds=pd.DataFrame(bounds, columns=BOUND_COLUMNS),
        seed=chosen.seed,
        curve=_table(rough, fine),
        metrics=metrics,
    )


def _check(design: Design, chosen: Selection, power: float, limit: int, block: int) -> None:
    require_claims(design, "no power")
    if not design.trial.alpha < power < 1:
        hint = f"; write {power / 100:g} for {power:g}%" if 1 < power < 100 else ""
        raise RequestError(f"power = {power:g}: must lie between alpha ({design.trial.alpha:g}) and 1{hint}")
    if not block <= limit <= MAX_PATIENTS:
        raise RequestError(f"limit = {limit}: must be from {block} to {MAX_PATIENTS:,} patients")
    for name in null_scenarios(design, chosen.scenarios):
        raise RequestError(f'"{name}" is a null scenario, where there is no power. Size needs one with a real effect.')


def _curves(
    protocol: Protocol, design: Design, chosen: Selection, trials: int | None, runner: Runner
) -> tuple[PowerCurve, PowerCurve]:
    """A rough curve and a fine one. Their bounds aim at alpha itself, since a margin of safety would add patients."""
    alpha = design.trial.alpha
    if trials:
        null_trials = max(2 * trials, null_trials_for(design, protocol.scenarios, trials, runner))
    else:
        null_trials = search_trials(design, protocol.scenarios, runner)
    trials, design_at = trials or null_trials // 2, scaled_designs(protocol, design.name)
    search = Search(null_trials, alpha, chosen.seed, runner, keeps_spending=True)
    fine = PowerCurve(design_at, protocol.scenarios, chosen.scenarios, search, trials)
    few = search._replace(trials=max(null_trials // ROUGH_SHARE, fewest_trials(alpha) // 2))
    return replace(fine, search=few, trials=min(max(trials // ROUGH_SHARE, 2_000), trials)), fine


def _search(rough: PowerCurve, fine: PowerCurve, target: Target, design: Design) -> tuple[PowerCurve, int | None, int]:
    """The fine curve as it was run, the size found and the step between sizes. `target` goes in steps of a block."""
    guess, block = approach(rough, target, design.trial.max_patients), target.step
    if not any(rough.points.values()):
        raise RequestError(
            f"The protocol cannot be scaled to {target.limit:,} patients or fewer and stay valid; raise --limit."
        )
    step = block * max(round(RESOLUTION * guess / block), 1) if guess < target.limit - block else block
    if jagged := any(point and point.is_jagged for size, point in rough.points.items() if 0.7 < size / guess < 1.4):
        # A whole tooth is taken or left, so one that is taken must be shown to hold alpha.
        fine = replace(fine, search=fine.search._replace(level=safe_level(fine.search.trials, design.trial.alpha)))
    return fine, smallest(fine, target._replace(step=step), guess, jagged), step


def _interval(answer: int, point: Point, rough: PowerCurve, trial: Trial, block: int) -> tuple[int, int]:
    """The error in the probit of the power, over the slope of that probit against the log of the size.

    Its lower end is for bounds that spend all of alpha, which a margin of safety may keep these from doing.
    """
    alpha, bounds = trial.alpha / trial.sides, point.bounds
    margin = float(special.ndtri(alpha) - special.ndtri(bounds.level / trial.sides)) * (bounds.status == "calibrated")
    error = point.probit_error
    slope = (point.smooth - float(special.ndtri(alpha))) / 2
    near = sorted((size, each.smooth) for size, each in rough.points.items() if each and 0.7 < size / answer < 1.4)
    if len(near) > 1 and near[-1][0] > 1.3 * near[0][0]:  # flatter than theory where the power levels off
        slope = min(slope, (near[-1][1] - near[0][1]) / math.log(near[-1][0] / near[0][0]))
    spread = math.exp(Z * error / max(slope, Z * error))
    lowest = answer / spread / math.exp(margin / max(slope, margin, Z * error))
    return max(math.floor(lowest / block), 1) * block, round(answer * spread / block) * block


def _table(rough: PowerCurve, fine: PowerCurve) -> pd.DataFrame:
    rows = [
        (size, label, scenario, rate.estimate, rate.mcse, point.bounds.error.estimate, rate.trials)
        for label, curve in (("rough", rough), ("fine", fine))
        for size, point in curve.points.items()
        if point
        for scenario, rate in point.powers.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS).sort_values("max_patients", kind="stable", ignore_index=True)
