"""`compare`: designs calibrated to one error, run on the same patients, and subtracted trial by trial."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from trialdesign.engine.simulator import Batch
from trialdesign.errors import RequestError
from trialdesign.protocol.claims import claiming_rules, is_null
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.planning.bounds import Bounds, Search, find_bounds, safe_level, search_trials
from trialdesign.study.planning.calibration import BOUND_COLUMNS, bound_rows
from trialdesign.study.planning.matching import fixed_designs, matching_size
from trialdesign.study.planning.power import Point, PowerCurve
from trialdesign.study.planning.rates import Rate, normal_density
from trialdesign.study.planning.variants import Field, field_of
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.running.runner import Runner, Tally
from trialdesign.study.scoring.metrics import per_trial
from trialdesign.study.scoring.moments import Moments, mean_and_error, moments, pool
from trialdesign.study.scoring.precision import Z
from trialdesign.study.selection import Selection
from trialdesign.study.thresholds import fewest_trials

METRICS = ("type_1_error", "power", "sample_size", "duration", "patients_on_inferior", "regret")
BLOCK = 100_000  # trials whose rows are held at once
MOST_MATCHED = 8  # scenarios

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
    search = Search(trials, safe_level(trials, lead.trial.alpha), chosen.seed, runner)
    searches = {name: find_bounds(design, whole.scenarios, search) for name, design in claiming.items()}
    designs = field.designs | {name: found.design for name, found in searches.items()}
    metrics, differences = _paired(field._replace(designs=designs), searches, chosen, runner)
    sizes: list[Row] = []
    if lead.name in searches and field.benchmark != lead.name:
        powers = _powers(metrics, lead.name, chosen)
        names = [name for name in powers if not is_null(lead, chosen.scenarios[name])][:MOST_MATCHED]
        curve = PowerCurve(fixed_designs(protocols, lead.name), whole.scenarios, {}, search, chosen.trials)
        if field.benchmark in searches:  # the first rung is run already
            curve.points[lead.trial.max_patients] = Point(
                searches[field.benchmark], _powers(metrics, field.benchmark, chosen)
            )
        sizes = [(name, powers[name].estimate, *matching_size(curve, name, powers[name], lead)) for name in names]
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


def _powers(metrics: pd.DataFrame, design: str, chosen: Selection) -> dict[str, Rate]:
    rows = metrics[(metrics.design == design) & (metrics.metric == "power")]
    return {row.scenario: Rate(round(row.estimate * chosen.trials), chosen.trials) for row in rows.itertuples()}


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
