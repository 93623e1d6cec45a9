"""What every planning command tells: an answer, which the terminal shows too, and the sections behind it."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from trialdesign.protocol import Design, Protocol, Scenario, describe_scenario
from trialdesign.protocol.words.text import number, percent
from trialdesign.report import numbers
from trialdesign.report.charts import Figure
from trialdesign.report.page import Section, page, section
from trialdesign.report.tables import Table, trimmed
from trialdesign.report.verdict import Tone
from trialdesign.report.view import distinct_labels, spread, subset_note
from trialdesign.study.simulation import versions

HEADINGS = {
    "type_1_error": "Type I error",
    "power": "Power",
    "sample_size": "Sample size",
    "duration": "Duration",
    "patients_on_inferior": "On inferior arms",
}
ERROR_NOTE = "± is one Monte Carlo standard error."
MOST_ROWS = 120


class Code(NamedTuple):
    code: str


Block = str | Table | Figure | Code | None
Sections = Mapping[str, Sequence[Block]]  # by title


class Answer(NamedTuple):
    tone: Tone
    headline: str
    sentences: Sequence[str]
    table: Table


class Account(NamedTuple):
    command: str
    sources: Sequence[Protocol]
    options: Sequence[str]  # that give the same numbers again
    answer: Answer
    figure: Figure | None  # on the first screen
    sections: Sections


def as_page(account: Account) -> str:
    opening = blocks_section("answer", "The answer", [account.figure, account.answer.table], account.answer)
    parts = {**account.sections, "How to reproduce this": _reproduction(account)}
    sections = (blocks_section(f"part-{place}", *part) for place, part in enumerate(parts.items(), 1) if any(part[1]))
    name = account.sources[0].designs["proposed"].trial.name
    return page(name, f"Planning report: trialdesign {account.command}", opening, sections)


def blocks_section(anchor: str, title: str, blocks: Sequence[Block], answer: Answer | None = None) -> Section:
    return section("planning", title, {"answer": answer, "blocks": blocks})._replace(anchor=anchor)


def _reproduction(account: Account) -> list[Block]:
    sources = list(enumerate(account.sources, 1))
    files = [each.path.name if each.path else f"protocol{place}.toml" for place, each in sources]
    blocks: list[Block] = [
        "Save the protocol below and run this with the same versions. The results do not depend on the number of "
        "cores. This command does not check the solver against PyMC; trialdesign simulate does.",
        Code(shlex.join(["trialdesign", account.command, *files, *account.options])),
        f"Versions: {', '.join(f'{name} {version}' for name, version in versions().items())}.",
    ]
    return blocks + [block for file, (_, each) in zip(files, sources, strict=True) for block in (file, Code(each.text))]


def options(values: Mapping[str, object]) -> list[str]:
    """Each list repeats its option; None leaves it out."""
    pairs = ((name, value) for name, each in values.items() for value in (each if isinstance(each, list) else [each]))
    return [word for name, value in pairs if value is not None for word in (f"--{name}", str(value))]


def labels(scenarios: Mapping[str, Scenario]) -> dict[str, str]:
    return distinct_labels({name: scenario.label for name, scenario in scenarios.items()})


def alpha_of(design: Design) -> str:
    return f"the {'two' if design.trial.sides == 2 else 'one'}-sided alpha of {percent(design.trial.alpha)}"


def share(value: float, trials: int) -> str:
    return numbers.percent(value, numbers.share_error(value, trials))


def error_text(row: pd.Series) -> str:
    """As "2.41% (95% interval 2.32% to 2.51%)"."""
    mcse = (row.upper - row.lower) / (2 * numbers.Z)
    value, lower, upper = (numbers.percent(each, mcse) for each in (row.type_1_error, row.lower, row.upper))
    return f"{value} (95% interval {lower} to {upper})"


def partial_null_warning(metrics: pd.DataFrame, designs: Mapping[str, Design], names: Mapping[str, str]) -> list[str]:
    """Bounds are calibrated in the null scenarios, but borrowing can raise the error where only some arms work."""
    errors = metrics[metrics.metric == "type_1_error"]
    above = [row for row in errors.itertuples() if row.estimate - 3 * row.mcse > designs[row.design].trial.alpha]
    return [
        f"In “{names[row.scenario]}”, the chance that {row.design} makes a false claim is "
        f"{numbers.percent(row.estimate, row.mcse)}, above alpha. Calibration holds the error only where no claim "
        "could be true."
        for row in sorted(above, key=lambda row: -row.estimate)[:1]
    ]


def metric_table(caption: str, rows: pd.DataFrame, keys: Mapping[str, str], note: str = "") -> Table:
    """A row for each combination of the `keys` columns, which map to their headings; a column for each metric."""
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for *key, metric, value, mcse in rows[[*keys, "metric", "estimate", "mcse"]].to_numpy():
        cells.setdefault(tuple(key), {})[metric] = numbers.metric(metric, value, mcse)
    shown = spread(list(cells), MOST_ROWS)
    body = [[*key, *(cells[key].get(metric, numbers.MISSING) for metric in HEADINGS)] for key in shown]
    note = f"{note} {ERROR_NOTE} {subset_note(len(shown), len(cells), 'rows')}"
    return trimmed(caption, [*keys.values(), *HEADINGS.values()], body, len(keys), note)


def bounds_table(bounds: pd.DataFrame, designs: Mapping[str, Design]) -> Table:
    rows = []
    for (name, kind, rule), own in bounds.groupby(["design", "section", "rule"], sort=False):
        design = designs[name]
        title = f"{kind} {rule}" if len(getattr(design, kind)) > 1 else kind
        for row in spread(list(own.itertuples()), 8):
            moment = "final" if row.analysis == design.analyses else f"look {row.analysis}"
            rows.append([name, f"{title}, {moment}", numbers.bound(row.stated), number(row.calibrated)])
    return Table(
        "Bounds", ["Design", "Rule", "Stated", "Calibrated"], rows, 2, subset_note(len(rows), len(bounds), "bounds")
    )


def scenarios_told(protocol: Protocol, scenarios: Mapping[str, Scenario]) -> list[Block]:
    shown = labels(scenarios)
    return [
        f"{shown[name]}: {' '.join(map(str, describe_scenario(protocol, scenarios[name])))}"
        for name in spread(list(scenarios), 30)
    ]
