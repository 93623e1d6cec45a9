"""`compare`: designs calibrated to one error, run on the same patients, and subtracted trial by trial."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from trialdesign.engine.simulator import Batch
from trialdesign.errors import RequestError
from trialdesign.protocol.base import MAX_PATIENTS
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.comparator import fixed_design
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.jobs import Job, Plan
from trialdesign.study.metrics import per_trial
from trialdesign.study.moments import Moments, mean_and_error, moments, pool
from trialdesign.study.planning.bounds import Bounds, find_bounds, safe_level, search_trials
from trialdesign.study.planning.calibration import BOUND_COLUMNS, bound_rows
from trialdesign.study.planning.rates import Rate, Z, normal_density
from trialdesign.study.planning.sizing import PowerCurve, block_of, scaled_designs, size_for
from trialdesign.study.planning.variants import Field, field_of, prefixes
from trialdesign.study.runner import Runner, Tally
from trialdesign.study.selection import Selection
from trialdesign.study.thresholds import fewest_trials, null_scenarios

METRICS = ("type_1_error", "power", "sample_size", "duration", "patients_on_inferior", "regret")
BLOCK = 100_000  # trials whose rows are held at once
RUNG, RUNGS = 1.25, 10  # fixed trials are run at sizes this far apart, and at most so many steps from the design's
MOST_MATCHED = 8  # scenarios
TOO_SURE = 0.999  # a higher power cannot be matched to a size

Row = tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class Comparison:
    sources: tuple[Protocol, ...]
    designs: dict[str, Design]  # with their calibrated bounds; the one in question first
    added: tuple[str, ...]  # the variants that the files do not hold
    benchmark: str
    searches: dict[str, Bounds]  # of the designs that make claims
    scenarios: dict[str, Scenario]
    trials: int
    seed: int
    bounds: pd.DataFrame  # as in `Calibration`
    metrics: pd.DataFrame  # design, scenario, metric, estimate, mcse
    # gain, design, against, scenario, metric, estimate, mcse, lower, upper: design less against, on the same patients.
    # For power, the 95% interval also allows for the Monte Carlo error of the two calibrations.
    differences: pd.DataFrame
    fixed_sizes: pd.DataFrame  # scenario, power, patients, mcse; patients is NaN where no size in reach matches

    def table(self) -> pd.DataFrame:
        sizes = self.fixed_sizes.dropna().rename(columns={"patients": "estimate"}).drop(columns="power")
        sizes = sizes.assign(design=self.benchmark, metric="patients_for_same_power")
        parts = [part for part in (self.differences, self.metrics, sizes) if len(part)]
        whole = pd.concat(parts, ignore_index=True).reindex(columns=self.differences.columns)
        return whole.fillna({"gain": "", "against": ""})

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(self.designs)}; {len(self.scenarios)} scenarios × {self.trials:,} trials>"


def compare(protocols: Sequence[Protocol], whole: Protocol, chosen: Selection, runner: Runner) -> Comparison:
    """`whole` is the protocols merged. Its null scenarios all count in calibration, chosen or not."""
    field = field_of(chosen.designs)
    if not field.contrasts:
        raise RequestError(
            "There is nothing to compare: the one design has no early stopping, adaptive allocation or informative "
            "prior. Add a design under [designs.NAME], or name a second file."
        )
    lead = next(iter(field.designs.values()))
    claiming = {name: each for name, each in field.designs.items() if claiming_rules(each)}
    trials = min((search_trials(each, whole.scenarios, runner) for each in claiming.values()), default=0)
    trials = max(min(trials, 10 * chosen.trials), chosen.trials, fewest_trials(lead.trial.alpha))
    level = safe_level(trials, lead.trial.alpha)
    searches = {
        name: find_bounds(design, whole.scenarios, trials, level, chosen.seed, runner)
        for name, design in claiming.items()
    }
    designs = field.designs | {name: found.design for name, found in searches.items()}
    metrics, differences = _paired(field._replace(designs=designs), searches, chosen, runner)
    sizes: list[Row] = []
    if lead.name in searches and field.benchmark != lead.name:
        nulls = null_scenarios(lead, chosen.scenarios)
        powers = metrics[(metrics.design == lead.name) & (metrics.metric == "power") & ~metrics.scenario.isin(nulls)]
        powers = powers.head(MOST_MATCHED)
        targets = {name: chosen.scenarios[name] for name in powers.scenario}
        at_size = _fixed_at(protocols, lead.name)
        curve = PowerCurve(at_size, whole.scenarios, targets, trials, level, chosen.trials, chosen.seed, runner)
        sizes = [
            (name, power, *_matching_size(curve, name, Rate(round(power * chosen.trials), chosen.trials), lead))
            for name, power in zip(powers.scenario, powers.estimate, strict=True)
        ]
    bounds = [row for name in searches for row in bound_rows(field.designs[name], designs[name])]
    return Comparison(
        sources=tuple(protocols),
        designs=designs,
        added=field.added,
        benchmark=field.benchmark,
        searches=searches,
        scenarios=chosen.scenarios,
        trials=chosen.trials,
        seed=chosen.seed,
        bounds=pd.DataFrame(bounds, columns=BOUND_COLUMNS),
        metrics=metrics,
        differences=differences,
        fixed_sizes=pd.DataFrame(sizes, columns=["scenario", "power", "patients", "mcse"]),
    )


def _columns(job: Job, batch: Batch) -> Tally:
    columns = per_trial(job, batch)
    return {metric: columns[metric, ""].astype(float) for metric in METRICS if (metric, "") in columns}


def _paired(
    field: Field, searches: dict[str, Bounds], chosen: Selection, runner: Runner
) -> tuple[pd.DataFrame, pd.DataFrame]:
    means: list[Row] = []
    differences: list[Row] = []
    for scenario in chosen.scenarios:
        totals = _moments(field, scenario, chosen, runner)
        figures = {key: tuple(map(float, mean_and_error(total))) for key, total in totals.items()}
        figures = {key: figure for key, figure in figures.items() if math.isfinite(figure[0])}
        means += [(key[0], scenario, key[1], *figure) for key, figure in figures.items() if len(key) == 2]
        for (*contrast, metric), (value, mcse) in figures.items():
            if len(contrast) == 3:
                pair = [name for name in contrast[1:] if metric == "power"]
                spread = math.hypot(mcse, *(_from_bounds(searches[name], figures[name, metric][0]) for name in pair))
                differences.append((*contrast, scenario, metric, value, mcse, value - Z * spread, value + Z * spread))
    figure = ["scenario", "metric", "estimate", "mcse"]
    return (
        pd.DataFrame(means, columns=["design", *figure]),
        pd.DataFrame(differences, columns=["gain", "design", "against", *figure, "lower", "upper"]),
    )


def _moments(field: Field, scenario: str, chosen: Selection, runner: Runner) -> dict[tuple[str, ...], Moments]:
    """By (design, metric) and (gain, design, against, metric). The first block meets `simulate`'s patients."""
    plans = [Plan(design, chosen.seed, estimates=False) for design in field.designs.values()]
    totals: dict[tuple[str, ...], Moments] = {}
    for start in range(0, chosen.trials, BLOCK):
        size, stream = min(BLOCK, chosen.trials - start), f"report from {start}" if start else "report"
        jobs = [Job(plan, scenario, chosen.scenarios[scenario], size, stream) for plan in plans]
        rows = {
            job.design.name: _joined(tallies) for job, tallies in runner.run(f"Comparing: {scenario}", jobs, _columns)
        }
        values: dict[tuple[str, ...], NDArray[np.float64]] = {
            (name, metric): column for name, columns in rows.items() for metric, column in columns.items()
        }
        for contrast in field.contrasts:
            own, other = rows[contrast.design], rows[contrast.against]
            values |= {(*contrast, metric): own[metric] - other[metric] for metric in own if metric in other}
        for key, column in values.items():
            totals[key] = pool(totals[key], moments(column)) if key in totals else moments(column)
    return totals


def _joined(tallies: Iterator[Tally]) -> Tally:
    parts = list(tallies)
    return {metric: np.concatenate([part[metric] for part in parts]) for metric in parts[0]}


def _from_bounds(bounds: Bounds, power: float) -> float:
    """The standard error that the search for the bounds passes on to the power."""
    return bounds.probit_error * normal_density(float(special.ndtri(power)))


def _fixed_at(protocols: Sequence[Protocol], lead: str) -> Callable[[int], Design | None]:
    prefix, source = next(pair for pair in zip(prefixes(protocols), protocols, strict=True) if lead.startswith(pair[0]))
    design_at = scaled_designs(source, lead.removeprefix(prefix))
    return lambda size: fixed_design(design) if (design := design_at(size)) else None


def _matching_size(curve: PowerCurve, scenario: str, power: Rate, lead: Design) -> tuple[float, float]:
    """Between two rungs of a ladder of sizes that all scenarios share, the probit is linear in the size's root."""
    alpha, block = lead.trial.alpha / lead.trial.sides, block_of(fixed_design(lead))
    if not 2 * lead.trial.alpha < power.estimate < TOO_SURE:
        return math.nan, math.nan
    sizes = sorted({max(round(lead.trial.max_patients * RUNG**k / block), 1) * block for k in range(-RUNGS, RUNGS + 1)})
    sizes = [size for size in sizes if size <= MAX_PATIENTS]
    low, high, aim = -1, len(sizes), float(lead.trial.max_patients)
    seen: dict[int, Rate] = {}
    while high - low > 1:
        place = min(range(low + 1, high), key=lambda each: abs(math.log(sizes[each] / aim)))
        if (point := curve.at(sizes[place])) is None:
            return math.nan, math.nan
        seen[place] = point.powers[scenario]
        low, high = (low, place) if seen[place].probit >= power.probit else (place, high)
        aim = size_for(power.probit, sizes[place], seen[place].probit, alpha)
    if low < 0 or high == len(sizes) or point is None:
        return math.nan, math.nan
    slope = (seen[high].probit - seen[low].probit) / (math.sqrt(sizes[high]) - math.sqrt(sizes[low]))
    root = math.sqrt(sizes[low]) + (power.probit - seen[low].probit) / slope
    error = math.sqrt(2) * math.hypot(power.probit_error, point.bounds.probit_error)
    return root**2, 2 * root * error / slope
