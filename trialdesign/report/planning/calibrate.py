"""Which bounds hold alpha?"""

from collections.abc import Iterator

import pandas as pd

from trialdesign.protocol.words.text import counted, percent
from trialdesign.report import charts, numbers, palette
from trialdesign.report.blocks import Answer, Code, Sections, Tone
from trialdesign.report.phrases import ERROR_NOTE, alpha_of, labels, options
from trialdesign.report.planning.account import Account
from trialdesign.report.planning.parts import (
    bounds_table,
    error_text,
    headings,
    highest_errors,
    highest_note,
    metric_table,
    partial_null_warning,
    scenarios_told,
)
from trialdesign.report.subsets import some_of, spread, subset_note
from trialdesign.report.tables import Table
from trialdesign.study.planning.calibration import Calibration
from trialdesign.study.thresholds import CONFIDENCE

METHOD = (
    "All of a design's efficacy bounds move together by one amount on the log-odds scale (bounds on responses, by one "
    "count), which keeps their shape. With sides = 2, the harm bounds move too. The search takes the most lenient "
    f"bounds whose count of false claims shows, with {percent(CONFIDENCE)} confidence, that the true error is at most "
    "alpha in every null scenario, with non-binding futility ignored. The bounds are then run on fresh trials. If "
    "those contradict the search, the bounds are tightened and run again.",
    "The error is held in the protocol's null scenarios only. trialdesign stress looks for worse ones, and can add "
    "them to the file.",
)


def account(result: Calibration) -> Account:
    names = labels(result.source.scenarios)
    effects = result.effects.assign(scenario=result.effects.scenario.map(names))
    effects = effects.sort_values("scenario", key=lambda column: column.map(list(names.values()).index), kind="stable")
    keys = {"scenario": "Scenario", "design": "Design", "bounds": "Bounds"}
    columns = headings(result.source.designs["proposed"])
    rewritten = result.protocol.text != result.source.text
    sections: Sections = {
        "The confirmation": [_confirmation(result, names)],
        "What the change costs": [metric_table("Where a claim can be true", effects, keys, columns)],
        "Method": METHOD,
        "Scenarios": scenarios_told(result.source, result.source.scenarios),
        "The calibrated protocol": [Code(result.protocol.text) if rewritten else None],
    }
    asked = options({"design": list(result.searches), "trials": result.asked_trials, "seed": result.seed})
    return Account("calibrate", [result.source], asked, _answer(result, names), _figure(result, names), sections)


def _answer(result: Calibration, names: dict[str, str]) -> Answer:
    designs, statuses = result.source.designs, result.statuses
    stuck = [name for name, status in statuses.items() if status == "unreachable"]
    alphas = {alpha_of(designs[name]) for name in statuses}
    tone: Tone = "good" if set(statuses.values()) == {"calibrated"} else "open"
    headline = f"These bounds hold {alphas.pop() if len(alphas) == 1 else 'each alpha'}"
    headline += f", with {percent(CONFIDENCE)} confidence"
    warning = partial_null_warning(result.effects[result.effects.bounds == "calibrated"], designs, names)
    if warning or any(_worst(result, name).type_1_error > designs[name].trial.alpha for name in statuses):
        tone = "open"
    if stuck:
        tone, headline = "bad", f"No usable bound holds alpha for {some_of(stuck)}"
    sentences = [" ".join(_design_sentences(result, name, names)) for name in statuses] + warning
    changed = [
        name
        for name, design in result.protocol.designs.items()
        if name not in statuses and not design.automatic and design.rules != designs[name].rules
    ]
    if changed:
        sentences.append(f"Not calibrated, but inheriting the new bounds in the written file: {some_of(changed)}.")
    return Answer(tone, headline, sentences, bounds_table(result.bounds[~result.bounds.design.isin(stuck)], designs))


def _worst(result: Calibration, name: str) -> pd.Series:
    confirmed = result.confirmed(name)
    full = confirmed[confirmed.trials == confirmed.trials.max()]
    return full.loc[full.type_1_error.idxmax()]


def _design_sentences(result: Calibration, name: str, names: dict[str, str]) -> Iterator[str]:
    status, confirmed = result.statuses[name], result.confirmed(name)
    if status == "unreachable":
        yield (
            f"{name}: in “{names[result.searches[name].worst_scenario]}”, even the strongest result that occurs is "
            "too common, so a bound that holds alpha is crossed in no simulated trial. Enrol more patients, weaken "
            "the prior or raise alpha."
        )
        return
    worst, alpha = _worst(result, name), result.source.designs[name].trial.alpha
    yield (
        f"{name}: on {counted(int(worst.trials), 'fresh trial')}, type I error is {error_text(worst, alpha)} in "
        f"“{names[worst.scenario]}”{', the worst null scenario' * (confirmed.scenario.nunique() > 1)}"
        f"{', with futility ignored' * (worst.futility == 'ignored')}."
    )
    if worst.type_1_error > alpha:
        yield "That is within Monte Carlo error of alpha; so few trials cannot confirm the search."
    elif worst.upper > alpha:
        searched = counted(result.searches[name].error.trials, "other trial")
        yield f"The confidence comes from the search, on {searched}; this interval is only a check on it."
    if worst["round"] > 1:
        yield "An earlier confirmation came in above alpha, so the bounds were tightened."
    if status == "slack":
        yield "The rule's other conditions hold alpha whatever its bound, so that is left as stated."
    if status == "limited":
        yield "A more lenient bound would hold alpha, but would cross the futility or harm bound."
    if result.source.designs[name].automatic:
        yield "This design is added and calibrated at each run, so nothing is written for it."
    power = result.effects[(result.effects.design == name) & (result.effects.metric == "power")]
    if len(power):
        pair = power[power.scenario == power.scenario.iloc[0]]
        before, after = (numbers.percent(row.estimate, row.mcse) for row in pair.itertuples())
        change = f"stays at {after}" if before == after else f"goes from {before} to {after}"
        yield f"Power in “{names[pair.scenario.iloc[0]]}” {change}."


def _confirmation(result: Calibration, names: dict[str, str]) -> Table:
    rows = [
        [
            row.design,
            names[row.scenario],
            row.futility if result.source.designs[row.design].futility else "no rule",
            str(row.round),
            f"{row.trials:,}",
            numbers.with_error(row.type_1_error, row.mcse, True),
        ]
        for row in highest_errors(result.confirmation).itertuples()
    ]
    searched = some_of(f"{found.error.trials:,} for {name}" for name, found in result.searches.items())
    note = f"{ERROR_NOTE} The search used other trials: {searched}, in the worst null scenario. "
    note += highest_note(result.confirmation)
    return Table(
        "Type I error on fresh trials",
        ["Design", "Scenario", "Futility", "Round", "Trials", "Type I error"],
        rows,
        3,
        note,
    )


def _figure(result: Calibration, names: dict[str, str]) -> charts.Figure:
    shown = spread([name for name, found in result.searches.items() if found.status != "slack"], 4)
    worst = [result.searches[name].worst_scenario for name in shown]
    nulls = dict.fromkeys([*worst, *(null for name in shown for null in result.searches[name].curves)])
    styles = dict(zip(nulls, palette.ARMS, strict=False))
    panels = []
    for name in shown:
        found, alpha = result.searches[name], result.source.designs[name].trial.alpha
        curves = {null: curve for null, curve in found.curves.items() if null in styles and curve}
        series = [
            charts.Series(styles[null], *zip(*((at, rate.estimate, rate.mcse) for at, rate in curve), strict=True))
            for null, curve in curves.items()
        ]
        span = [found.shift, *(at for curve in curves.values() for at, _ in curve)]
        series += [charts.level(alpha, span), charts.Series(palette.NEUTRAL, [found.shift] * 2, [0, alpha])]
        x = charts.Axis("Shift; higher is stricter")
        panels.append(charts.Panel(name, charts.lines(series, x, charts.Axis("Type I error", (0, 3 * alpha), "share"))))
    legend = {names[null]: style for null, style in styles.items()}
    legend |= {"Alpha": palette.REFERENCE, "The bounds chosen": palette.NEUTRAL}
    note = f"At 0 the bounds are as stated. {charts.BANDS} {subset_note(len(styles), len(nulls), 'null scenarios')}"
    return charts.Figure("Type I error as the bounds move", panels, legend, note)
