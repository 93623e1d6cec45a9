"""Is adapting worth it?"""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import unit
from trialdesign.report import charts, numbers, palette
from trialdesign.report.planning.account import (
    HEADINGS,
    MOST_ROWS,
    Account,
    Answer,
    Sections,
    alpha_of,
    bounds_table,
    labels,
    metric_table,
    options,
    partial_null_warning,
    scenarios_told,
    share,
)
from trialdesign.report.tables import Table, trimmed
from trialdesign.report.verdict import Tone
from trialdesign.report.view import some_of, spread, subset_note
from trialdesign.study.planning.comparison import Comparison

JUDGED = {"power": 1, "sample_size": -1, "duration": -1, "patients_on_inferior": -1}  # the sign of a gain
NOUNS = {metric: HEADINGS[metric].lower() for metric in JUDGED} | {"patients_on_inferior": "patients on inferior arms"}
NEGLIGIBLE = 0.005  # of power; of the others, as a share of their mean
UNDERSPENT = 0.8  # an error below this share of another is not the same error
GAINS = {"adapting": "Adapting", "stopping": "Stopping", "allocation": "Allocation", "borrowing": "Borrowing"}
METHOD = (
    "Each design's bounds are calibrated to the first design's alpha in every null scenario, with non-binding futility "
    "ignored, so they may differ from the file's. Then every design meets the same patients, trial by trial, with "
    "futility followed. A difference is the mean of the differences within those pairs. Its 95% interval, for power, "
    "also allows for the Monte Carlo error of the two calibrations.",
    "Stopping is what the looks gain over one analysis, both with fixed allocation. Allocation is what adaptive "
    "allocation adds to that; the two sum to the whole gain from adapting. Borrowing is what informative priors and "
    "shared parameters gain over default priors on separate arms. Its price is paid only in the null scenarios that "
    "the protocol lists: trialdesign stress shows the error where the prior is further off.",
    "A gain or a loss is named where its interval excludes zero and it is over half a point of power, or half a "
    "percent of the mean.",
)


def account(result: Comparison) -> Account:
    names = labels(result.scenarios)
    metrics = result.metrics.assign(scenario=result.metrics.scenario.map(names))
    pairs = [pair for _, pair in result.differences.groupby(["gain", "against"], sort=False)]
    sections: Sections = {
        "The fixed trial of the same power": [_fixed_sizes(result, names)],
        "Each gain on its own": [_differences(result, pair, names) for pair in pairs[1:]],
        "Every design": [
            metric_table("At the calibrated bounds", metrics, {"scenario": "Scenario", "design": "Design"}),
            f"Added for this comparison: {listed(result.added)}." if result.added else None,
            bounds_table(result.bounds, result.designs),
        ],
        "Method": METHOD,
        "Scenarios": scenarios_told(result.sources[0], result.scenarios),
    }
    written = [name for name in result.designs if name not in result.added]
    asked = options({"design": written, "scenario": list(names), "trials": result.trials, "seed": result.seed})
    return Account(
        "compare", result.sources, asked, _answer(result, pairs, names), _figure(result, pairs, names), sections
    )


def _answer(result: Comparison, pairs: list[pd.DataFrame], names: dict[str, str]) -> Answer:
    first = _judged(result, pairs[0])
    design, against = pairs[0].design.iloc[0], pairs[0].against.iloc[0]
    gains, losses = (
        [NOUNS[each] for each in JUDGED if each in set(first.metric[first.sign == sign])] for sign in (1, -1)
    )
    mixed = [noun for noun in gains if noun in losses]
    parts = {
        "is better on {}": [noun for noun in gains if noun not in mixed],
        "is worse on {}": [noun for noun in losses if noun not in mixed],
        "is better or worse on {}, by scenario": mixed,
    }
    verdict = "; ".join(words.format(listed(nouns)) for words, nouns in parts.items() if nouns).replace("; is ", "; ")
    tone: Tone = "open" if gains and losses else "good" if gains else "bad" if losses else "none"
    headline = f"Against {against}, {design} {verdict or 'shows no clear difference'}"
    errors = sorted(result.searches[name].error.estimate for name in (design, against) if name in result.searches)
    if errors and errors[0] < UNDERSPENT * errors[-1]:
        tone, headline = "open", f"{headline}, but their type I errors could not be made equal"
    if warning := partial_null_warning(result.metrics, result.designs, names):
        tone = "bad" if tone == "bad" else "open"
    sentences = [" ".join(_terms(result, names)), *warning, *(_gain(result, pair) for pair in pairs[1:7])]
    return Answer(tone, headline, [each for each in sentences if each], _differences(result, pairs[0], names))


def _judged(result: Comparison, pair: pd.DataFrame) -> pd.DataFrame:
    """With `sign`: 1 for a clear gain, −1 for a clear loss."""
    rows = pair[pair.metric.isin(list(JUDGED))]
    means = result.metrics.set_index(["design", "scenario", "metric"]).estimate
    scale = [1 if row.metric == "power" else means[row.against, row.scenario, row.metric] for row in rows.itertuples()]
    clear = ((rows.lower > 0) | (rows.upper < 0)) & (rows.estimate.abs() > NEGLIGIBLE * pd.Series(scale, rows.index))
    return rows.assign(sign=clear * rows.metric.map(JUDGED) * ((rows.estimate > 0) * 2 - 1))


def _terms(result: Comparison, names: dict[str, str]) -> Iterator[str]:
    lead = next(iter(result.designs.values()))
    if result.searches:
        yield f"Every design is calibrated to {alpha_of(lead)} and meets the same patients."
    if under := [
        (name, each.error) for name, each in result.searches.items() if each.error.estimate < UNDERSPENT * each.level
    ]:
        errors = some_of(f"{name} ({share(error.estimate, error.trials)})" for name, error in under)
        yield f"No bound spends all of alpha for {errors}, which costs power."
    for row in result.fixed_sizes.dropna().head(1).itertuples():
        own = result.metrics.set_index(["design", "scenario", "metric"]).loc[lead.name, row.scenario, "sample_size"]
        yield (
            f"In “{names[row.scenario]}”, a fixed trial needs {numbers.with_error(row.patients, row.mcse)} patients "
            f"for the same power ({share(row.power, result.trials)}); {lead.name} enrols "
            f"{numbers.estimate(own.estimate, max(own.mcse, 1))} on average and {lead.trial.max_patients:,} at most."
        )


def _title(pair: pd.DataFrame) -> str:
    gain, design, against = pair[["gain", "design", "against"]].iloc[0]
    return f"{GAINS[gain]} ({design} − {against})" if gain in GAINS else f"{design} − {against}"


def _signed(metric: str, value: float, mcse: float) -> str:
    scale = 100 if metric == "power" else 1
    text = numbers.estimate(scale * value, scale * mcse)
    return f"+{text}" if value > 0 and text.strip("0.") else text


def _gain(result: Comparison, pair: pd.DataFrame) -> str:
    rows, parts = _judged(result, pair), []
    units = {"power": " points", "duration": f" {unit(next(iter(result.designs.values())), plural=True)}"}
    for metric in JUDGED:
        own = rows[rows.metric == metric].sort_values("estimate")
        if own.sign.any():
            ends = (_signed(metric, row.estimate, _spread(row)) for row in own.iloc[[0, -1]].itertuples())
            parts.append(f"{NOUNS[metric]} {' to '.join(dict.fromkeys(ends))}{units.get(metric, '')}")
    ranges = ", across the scenarios" * (bool(parts) and rows.scenario.nunique() > 1)
    return f"{_title(pair)}{ranges}: {'; '.join(parts) or 'no clear difference'}."


def _spread(row: Any) -> Any:
    """The standard error behind the interval of a row, or of each row of a table."""
    return (row.upper - row.lower) / (2 * numbers.Z)


def _differences(result: Comparison, pair: pd.DataFrame, names: dict[str, str]) -> Table:
    cells = {}
    for row in pair.itertuples():
        half = _spread(row) * numbers.Z * (100 if row.metric == "power" else 1)
        margin = f" ± {numbers.fixed(half, numbers.decimals(half, half / numbers.Z))}" if half > 0 else ""
        cells[row.scenario, row.metric] = _signed(row.metric, row.estimate, _spread(row)) + margin
    shown = spread(list(names), MOST_ROWS // 6)
    rows = [[names[name], *(cells.get((name, metric), numbers.MISSING) for metric in JUDGED)] for name in shown]
    head = ["Scenario", "Power (points)", *(HEADINGS[metric] for metric in list(JUDGED)[1:])]
    note = f"Here ± spans the 95% interval, from {result.trials:,} paired trials. {subset_note(len(shown), len(names))}"
    return trimmed(_title(pair), head, rows, 1, note)


def _fixed_sizes(result: Comparison, names: dict[str, str]) -> Table:
    lead = next(iter(result.designs.values()))
    own = result.metrics[(result.metrics.design == lead.name) & (result.metrics.metric == "sample_size")]
    means = {row.scenario: numbers.with_error(row.estimate, row.mcse) for row in own.itertuples()}
    rows = [
        [
            names[row.scenario],
            share(row.power, result.trials),
            numbers.MISSING if math.isnan(row.patients) else numbers.with_error(row.patients, row.mcse),
            means[row.scenario],
            f"{lead.trial.max_patients:,}",
        ]
        for row in result.fixed_sizes.itertuples()
    ]
    head = ["Scenario", f"Power of {lead.name}", "Fixed trial", f"{lead.name}, mean", f"{lead.name}, most"]
    note = "± is one Monte Carlo standard error. A power near alpha or 100% cannot be matched to a size."
    return Table("Patients needed", head, rows, 1, note)


def _figure(result: Comparison, pairs: list[pd.DataFrame], names: dict[str, str]) -> charts.Figure:
    styles = dict(zip(map(_title, pairs), palette.DESIGNS[:4], strict=False))
    shown, panels = spread(list(names), 5), []
    for metric in JUDGED:
        parts = [pair[(pair.metric == metric) & pair.scenario.isin(shown)] for pair in pairs]
        present = [name for name in shown if any(name in set(part.scenario) for part in parts)]
        scale = 100 if metric == "power" else 1
        series = [
            charts.Series(style, part.scenario.map(present.index), scale * part.estimate, scale * _spread(part))
            for style, part in zip(styles.values(), parts, strict=False)
        ]
        if present:
            axis = charts.Axis(
                f"Difference{' in points' * (scale > 1)}; {'higher' if scale > 1 else 'lower'} is better"
            )
            panels.append(
                charts.Panel(HEADINGS[metric], charts.dots(series, [names[name] for name in present], axis, 0))
            )
    return charts.Figure(
        "Paired differences, with 95% intervals", panels, styles, subset_note(len(shown), len(names)), "dot"
    )
