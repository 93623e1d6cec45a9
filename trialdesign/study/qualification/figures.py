"""Each kind of reference case, worked out by the code that the commands run."""

import csv
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from trialdesign.model.check.result import SolverCheck
from trialdesign.protocol import Protocol, ProtocolError, load, parse
from trialdesign.study.monitoring.analysis import Request, analyze
from trialdesign.study.monitoring.request import Conduct, Layout
from trialdesign.study.priors import prior_table, summarise_priors
from trialdesign.study.running.jobs import Plan
from trialdesign.study.running.runner import Runner
from trialdesign.study.selection import select
from trialdesign.study.simulation import simulate

TRIALS = 20_000  # unless a case states its own
SEED = 7
STANDARD_ERRORS = 4.5  # chance passes this 7 times in a million
_PROPORTIONS = ("prob_", "power", "type_1_error", "coverage")

Entry = dict[str, Any]  # one [[case]] of a TOML file


class Figure(NamedTuple):
    figure: str
    value: float
    reference: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        """A value that is NaN does not."""
        return abs(self.value - self.reference) <= self.tolerance


def trial_figures(path: Path, runner: Runner) -> Iterator[Figure]:
    """The CSV file beside the protocol has rows of design, scenario, arm, metric, value and its standard error."""
    protocol = load(path)
    trials = protocol.simulation.trials if protocol.simulation.given("trials") else TRIALS
    expected = list(csv.reader(path.with_suffix(".csv").read_text(encoding="utf-8").splitlines()))
    found = _metrics(protocol, {row[0] for row in expected}, trials, runner)
    for *key, stated, error in expected:
        reference, (value, mcse) = float(stated), found[tuple(key)]
        if key[-1].startswith(_PROPORTIONS):  # a run's own error is 0 where it saw no such trial
            mcse = math.sqrt((reference * (1 - reference) + 1 / trials) / trials)
        tolerance = STANDARD_ERRORS * math.hypot(float(error), mcse) + 1e-6 * abs(reference)
        yield Figure(_label(key), value, reference, tolerance)


def edge_text(base: str, entry: Entry) -> str:
    text = entry.get("protocol", base)
    for old, new in entry.get("edit", []):
        text = text.replace(old, new)
    return text + entry.get("append", "")


def edge_figures(base: str, entry: Entry, runner: Runner) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "edge.toml")
        path.write_bytes(edge_text(base, entry).encode())
        if "refuse" in entry:
            yield from _refusal_figures(path, entry["refuse"])
            return
        found = _metrics(load(path), ["proposed"], entry.get("trials", TRIALS), runner)
    for *key, reference, tolerance in entry["expect"]:
        yield Figure(_label(key), found["proposed", *key][0], reference, tolerance)


def published_figures(entry: Entry, runner: Runner) -> Iterator[Figure]:
    table, check = _by_arm(parse(entry["protocol"]), entry, runner)
    for arm, column, reference, tolerance in entry["expect"]:
        yield Figure(_label([arm, column]), table.loc[arm, column], reference, tolerance)
    if check:
        yield from _check_figures(check)


def _label(parts: Iterable[str]) -> str:
    return ", ".join(filter(None, parts))


def _metrics(protocol: Protocol, designs: Iterable[str], trials: int, runner: Runner) -> dict[tuple, tuple]:
    """Estimates and their errors, by design, scenario, arm and metric."""
    results = simulate(protocol, select(protocol, designs, None, trials, SEED), runner, check=False)
    return {tuple(row[:4]): row[4:] for row in results.metrics.itertuples(index=False)}


def _refusal_figures(path: Path, words: list[str]) -> list[Figure]:
    message = ""
    try:
        load(path)
    except ProtocolError as error:
        message = " ".join(map(str, error.problems))
    return [Figure(f"refused, naming “{word}” (1 is yes)", word in message, 1, 0) for word in words]


def _by_arm(protocol: Protocol, entry: Entry, runner: Runner) -> tuple[pd.DataFrame, SolverCheck | None]:
    design = protocol.designs["proposed"]
    if "data" not in entry:
        return prior_table(summarise_priors(design)), None
    rows = [f"{arm},{int(place < ones)}" for arm, (ones, total) in entry["data"].items() for place in range(total)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "patients.csv")
        path.write_text("\n".join(["arm,outcome", *rows]), encoding="utf-8")
        request = Request(path, Layout(), Conduct(), as_of=None, replays=0, check=entry.get("pymc", False))
        analysis = analyze(protocol, Plan(design, SEED), request, runner.progress)
    return analysis.arms.set_index("arm"), analysis.check


def _check_figures(check: SolverCheck) -> Iterator[Figure]:
    yield Figure("gap from the log-density of the PyMC model", check.log_density_gap, 0, 1e-6)
    yield Figure("NUTS converged, by ArviZ's diagnostics (1 is yes)", check.status == "agrees", 1, 0)
    for each in (each for dataset in check.datasets for each in dataset.comparisons):
        yield Figure(f"{each.arm}, {each.label}, against NUTS", each.solver, each.nuts, STANDARD_ERRORS * each.mcse)
