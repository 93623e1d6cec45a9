"""Type I error in many scenarios, with most of the trials spent where it is highest or in doubt."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from trialdesign.protocol.claims import is_null
from trialdesign.protocol.design import Design
from trialdesign.study.planning.rates import Rate, rates
from trialdesign.study.planning.shifting import ignores_origin
from trialdesign.study.planning.stressors import Case
from trialdesign.study.running.jobs import without_optional_futility
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring.precision import lower_limit, upper_limit
from trialdesign.study.selection import Selection
from trialdesign.study.verdicts import interval

RERUN_FACTOR, RERUN_FAMILIES = 5, 3
PILOT_SHARE, SMALLEST_PILOT = 5, 1_000
SCREENING = 0.001  # the chance that a pilot wrongly settles a scenario
COLUMNS = ["family", "scenario", "label", "control_value", "is_null", "run", "futility"]
COLUMNS += ["trials", "type_1_error", "mcse", "lower", "upper"]

Errors = dict[str, Rate]


@dataclass(frozen=True)
class ErrorMap:
    design: Design
    cases: dict[str, Case]  # all possible
    chosen: Selection
    runner: Runner

    def run(self, screens: bool) -> pd.DataFrame:
        """Rows of COLUMNS: the map, and then the worst of it again on fresh trials."""
        unbound, trials = without_optional_futility(self.design), self.chosen.trials
        futility = "followed" if unbound.futility == self.design.futility else "ignored"
        alike = [name for name, case in self.cases.items() if case.family == "control" and ignores_origin(self.design)]
        mapped = self._map(unbound, [name for name in self.cases if name not in alike], screens)
        worst, stage = self._worst_of_each_kind(mapped)[:RERUN_FAMILIES], "Running the worst cases again"
        planned = [rate for name, rate in mapped.items() if self.cases[name].family == "planned"]
        mapped |= {name: rate for name in alike for rate in planned}
        runs = {
            ("map", futility): {name: mapped[name] for name in self.cases if name in mapped},
            ("rerun", futility): self._errors(unbound, worst, RERUN_FACTOR * trials, "rerun", stage),
        }
        if futility == "ignored":
            runs["rerun", "followed"] = self._errors(self.design, worst, trials, "rerun", stage)
        rows = [self._row(name, run, rate) for run, errors in runs.items() for name, rate in errors.items()]
        return pd.DataFrame(rows, columns=COLUMNS)

    def _map(self, design: Design, names: list[str], screens: bool) -> Errors:
        """A scenario stops at its pilot if that shows on which side of alpha it lies, and that it is not the worst."""
        trials, stage = self.chosen.trials, "Mapping type I error"
        if not screens or (pilot := trials // PILOT_SHARE) < SMALLEST_PILOT:
            return self._errors(design, names, trials, "map", stage)
        errors, alpha = self._errors(design, names, pilot, "pilot", f"{stage}: a first pass"), design.trial.alpha
        highest = max(rate.estimate - rate.mcse for rate in errors.values())
        limits = {
            name: (lower_limit(*rate, 1 - SCREENING), upper_limit(*rate, 1 - SCREENING))
            for name, rate in errors.items()
        }
        wanted = [name for name, (low, high) in limits.items() if high >= highest or low <= alpha <= high]
        while wanted := [name for name in (*wanted, *self._worst_of_each_kind(errors)) if errors[name].trials < trials]:
            rest = self._errors(design, wanted, trials - pilot, "map", stage)
            errors |= {name: Rate(errors[name].hits + rest.get(name, Rate(0, 0)).hits, trials) for name in set(wanted)}
        return errors

    def _worst_of_each_kind(self, errors: Errors) -> list[str]:
        """The worst first."""
        worst: dict[str, str] = {}
        for name in sorted(errors, key=lambda name: -errors[name].estimate):
            worst.setdefault(self.cases[name].family, name)
        return list(worst.values())

    def _errors(self, design: Design, names: Iterable[str], trials: int, run: str, stage: str) -> Errors:
        scenarios = {name: scenario for name in names if (scenario := self.cases[name].scenario)}
        found = rates(design, scenarios, trials, self.chosen.seed, self.runner, f"stress {run}", stage)
        return {name: each.error for name, each in found.items() if each.could_err}

    def _row(self, name: str, run: tuple[str, str], rate: Rate) -> tuple[object, ...]:
        family, label, scenario, value = self.cases[name]
        null = scenario is not None and is_null(self.design, scenario)
        return family, name, label, value, null, *run, rate.trials, rate.estimate, rate.mcse, *interval(*rate)


def status_of(errors: pd.DataFrame, alpha: float) -> str:
    """Each run counts as one more chance of a false alarm; every scenario's best evidence must clear alpha to hold."""
    for _, run in errors.groupby("run"):
        for share, trials in zip(run.type_1_error, run.trials, strict=True):
            if interval(round(share * trials), trials, 2 * len(run))[0] > alpha:
                return "exceeds"
    best = errors.sort_values("trials", kind="stable").drop_duplicates("scenario", keep="last")
    return "holds" if (best.upper <= alpha).all() else "needs more trials"
