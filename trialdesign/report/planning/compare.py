"""Is adapting worth it?"""

import math
from collections.abc import Iterator

import pandas as pd

from trialdesign.protocol import Design
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import unit
from trialdesign.report import charts, numbers, palette
from trialdesign.report.blocks import Answer, Sections, Tone
from trialdesign.report.phrases import ERROR_NOTE, alpha_of, cost_headings, labels, options
from trialdesign.report.planning.account import Account
from trialdesign.report.planning.parts import (
    MOST_ROWS,
    bounds_table,
    headings,
    metric_table,
    partial_null_warning,
    scenarios_told,
)
from trialdesign.report.subsets import some_of, spread, subset_note
from trialdesign.report.tables import Table, trimmed
from trialdesign.study.planning.comparison import Comparison
from trialdesign.study.planning.gains import JUDGED, have_unlike_errors, judged_pairs, underspending
from trialdesign.study.scoring.precision import share_error

NOUNS = {metric: metric.replace("_", " ") for metric in JUDGED} | {"patients_on_inferior": "patients on inferior arms"}
GAINS = {"adapting": "Adapting", "stopping": "Stopping", "allocation": "Allocation", "borrowing": "Borrowing"}
METHOD = (
    "Each design's bounds are calibrated to the first design's alpha in every null scenario, with non-binding futility "
    "ignored, so they may differ from the file's. Then every design meets the same patients, trial by trial, with "
    "futility followed. A difference is the mean of the differences within those pairs. Its Monte Carlo error, for "
    "power, also allows for that of the two calibrations.",
    "Stopping is what the looks gain over one analysis, both with fixed allocation. Allocation is what adaptive "
    "allocation adds to that; the two sum to the whole gain from adapting. Borrowing is what informative priors and "
    "shared parameters gain over default priors on separate arms. Its price is paid only in the null scenarios that "
    "the protocol lists: trialdesign stress shows the error where the prior is further off.",
    "A gain or a loss is named where its 95% interval excludes zero and it is over half a point of power, or half "
    "a percent of the mean.",
)


def account(result: Comparison) -> Account:
    names = labels(result.scenarios)
    metrics = result.metrics.assign(scenario=result.metrics.scenario.map(names))
    pairs, keys = judged_pairs(result), {"scenario": "Scenario", "design": "Design"}
    sections: Sections = {
        "The fixed trial of the same power": [_fixed_sizes(result, names)],
        "Each gain on its own": [_differences(result, pair, names) for pair in pairs[1:]],
        "Every design": [
            metric_table("At the calibrated bounds", metrics, keys, headings(_lead(result))),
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
    first = pairs[0]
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
    if have_unlike_errors(result, design, against):
        tone, headline = "open", f"{headline}, but their type I errors could not be made equal"
    if warning := partial_null_warning(result.metrics, result.designs, names):
        tone = "bad" if tone == "bad" else "open"
    sentences = [" ".join(_terms(result, names)), *warning, *(_gain(result, pair) for pair in pairs[1:7])]
    return Answer(tone, headline, [each for each in sentences if each], _differences(result, pairs[0], names))


def _lead(result: Comparison) -> Design:
    return next(iter(result.designs.values()))


def _headings(result: Comparison) -> dict[str, str]:
    return {"power": "Power (points)"} | cost_headings(_lead(result))


def _terms(result: Comparison, names: dict[str, str]) -> Iterator[str]:
    lead = _lead(result)
    if result.searches:
        yield f"Every design is calibrated to {alpha_of(lead)} and meets the same patients."
    if under := [(name, result.searches[name].error) for name in underspending(result)]:
        errors = some_of(f"{name} ({numbers.share(error.estimate, error.trials)})" for name, error in under)
        yield f"No bound spends all of alpha for {errors}, which costs power."
    for row in result.fixed_sizes.dropna().head(1).itertuples():
        own = result.metrics.set_index(["design", "scenario", "metric"]).loc[lead.name, row.scenario, "sample_size"]
        yield (
            f"In “{names[row.scenario]}”, a fixed trial needs {numbers.with_error(row.patients, row.mcse)} patients "
            f"for the same power ({numbers.share(row.power, result.trials)}); {lead.name} enrols "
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
    parts = []
    units = {"power": " points", "duration": f" {unit(_lead(result), plural=True)}"}
    for metric in JUDGED:
        own = pair[pair.metric == metric].sort_values("estimate")
        if own.sign.any():
            ends = (_signed(metric, row.estimate, row.error) for row in own.iloc[[0, -1]].itertuples())
            parts.append(f"{NOUNS[metric]} {' to '.join(dict.fromkeys(ends))}{units.get(metric, '')}")
    ranges = ", across the scenarios" * (bool(parts) and pair.scenario.nunique() > 1)
    return f"{_title(pair)}{ranges}: {'; '.join(parts) or 'no clear difference'}."


def _cell(metric: str, value: float, mcse: float) -> str:
    error = numbers.error(100 * mcse if metric == "power" else mcse)
    return _signed(metric, value, mcse) + f" ± {error}" * (mcse > 0)


def _differences(result: Comparison, pair: pd.DataFrame, names: dict[str, str]) -> Table:
    cells = {(row.scenario, row.metric): _cell(row.metric, row.estimate, row.error) for row in pair.itertuples()}
    columns = _headings(result)
    shown = spread(list(names), MOST_ROWS // 6)
    rows = [[names[name], *(cells.get((name, metric), numbers.MISSING) for metric in columns)] for name in shown]
    note = f"From {result.trials:,} paired trials. {ERROR_NOTE} {subset_note(len(shown), len(names))}"
    return trimmed(_title(pair), ["Scenario", *columns.values()], rows, 1, note)


def _fixed_sizes(result: Comparison, names: dict[str, str]) -> Table:
    lead = _lead(result)
    own = result.metrics[(result.metrics.design == lead.name) & (result.metrics.metric == "sample_size")]
    means = {row.scenario: numbers.with_error(row.estimate, row.mcse) for row in own.itertuples()}
    rows = [
        [
            names[row.scenario],
            numbers.with_error(row.power, share_error(row.power, result.trials), as_percent=True),
            numbers.MISSING if math.isnan(row.patients) else numbers.with_error(row.patients, row.mcse),
            means[row.scenario],
            f"{lead.trial.max_patients:,}",
        ]
        for row in result.fixed_sizes.itertuples()
    ]
    head = ["Scenario", f"Power of {lead.name}", "Fixed trial", f"{lead.name}, mean", f"{lead.name}, most"]
    note = f"{ERROR_NOTE} A power near alpha or 100% cannot be matched to a size."
    return Table("Patients needed", head, rows, 1, note)


def _figure(result: Comparison, pairs: list[pd.DataFrame], names: dict[str, str]) -> charts.Figure:
    styles = dict(zip(map(_title, pairs), palette.DESIGNS[:4], strict=False))
    shown, panels = spread(list(names), 5), []
    for metric, heading in _headings(result).items():
        parts = [pair[(pair.metric == metric) & pair.scenario.isin(shown)] for pair in pairs]
        moved = {name for part in parts for name in part.scenario[(part.estimate != 0) | (part.error > 0)]}
        present = [name for name in shown if name in moved]
        parts = [part[part.scenario.isin(present)] for part in parts]
        scale = 100 if metric == "power" else 1
        series = [
            charts.Series(style, part.scenario.map(present.index), scale * part.estimate, scale * part.error)
            for style, part in zip(styles.values(), parts, strict=False)
        ]
        if present:
            axis = charts.Axis(f"Difference; {'higher' if JUDGED[metric] > 0 else 'lower'} is better")
            panels.append(charts.Panel(heading, charts.dots(series, [names[name] for name in present], axis, 0)))
    note = f"{charts.WHISKERS} {subset_note(len(shown), len(names))}"
    return charts.Figure("Paired differences", panels, styles, note, "dot")
