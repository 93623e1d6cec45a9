"""How many patients?"""

from collections.abc import Iterator

import pandas as pd

from trialdesign.plan.rules import lead_condition
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.words.text import abridged, counted, percent, unit
from trialdesign.report import charts, numbers, palette
from trialdesign.report.blocks import Answer, Code, Sections
from trialdesign.report.phrases import ERROR_NOTE, alpha_of, labels, options
from trialdesign.report.planning.account import Account
from trialdesign.report.planning.parts import (
    bounds_table,
    headings,
    metric_table,
    scenarios_told,
)
from trialdesign.report.subsets import some_of, subset_note
from trialdesign.report.tables import Table
from trialdesign.study.planning.sizing import Sizing
from trialdesign.study.planning.variants import written_designs

WEAKEST = 3  # scenarios
METHOD = (
    "At each size, all that the protocol counts in patients or events is scaled in proportion: looks, burn-in, caps, "
    "openings, max_events and bounds on responses. Looks by time keep their place within enrolment. Accrual, "
    "follow-up, priors and update_every stay as they are. The efficacy bounds are then calibrated to alpha in every "
    "null scenario, and power is simulated with futility followed. Sizes within 2.5% of each other share their bounds. "
    "A stated spending function is kept if its simulated error is within three standard errors of alpha.",
    "Every size meets the same patients. A rough pass finds the region, and a fine pass the smallest size whose "
    "estimated power reaches the target, to within its Monte Carlo error. The bounds aim at alpha itself, except with "
    "a discrete outcome whose power rises in teeth: there they keep the margin of safety of trialdesign calibrate, and "
    "neighbouring sizes are tried too. The range given allows for Monte Carlo error in both the bounds and the power.",
)


def account(result: Sizing) -> Account:
    names, written = labels(result.source.scenarios), result.protocol
    sections: Sections = {
        "The sizes tried": [_tried(result, names)],
        "The bounds at this size": [bounds_table(result.bounds, written.designs) if written else None],
        "Method": METHOD,
        "Scenarios": scenarios_told(result.source, result.source.scenarios),
        "The protocol at this size": [Code(written.text) if written else None],
    }
    asked = {"power": result.target, "design": result.design, "scenario": list(result.scenarios), "limit": result.limit}
    asked |= {"trials": result.asked_trials, "seed": result.seed}
    return Account("size", [result.source], options(asked), _answer(result, names), _figure(result, names), sections)


def _answer(result: Sizing, names: dict[str, str]) -> Answer:
    where, target = some_of(f"“{names[name]}”" for name in result.scenarios), percent(result.target)
    where = where if len(result.scenarios) < 3 else f"each of {len(result.scenarios):,} scenarios"
    if result.max_patients is None:
        worst = result.curve.loc[result.curve.groupby(["max_patients", "pass"]).power.idxmin()]
        last = worst.iloc[-1]
        sentence = (
            f"At {last.max_patients:,} patients, the largest size that could be tried, the power of {result.design} is "
            f"{numbers.share(last.power, last.trials)}. Futility rules, a margin, a drawn truth or too few events "
            "can cap power at any size; otherwise, raise --limit."
        )
        return Answer("bad", f"No size reaches {target} power in {where}", [sentence], _tried(result, names))
    whole = result.metrics[result.metrics.arm == ""]
    caption = f"{result.design} with at most {counted(result.max_patients, 'patient')}"
    named, design = whole.assign(scenario=whole.scenario.map(names)), result.source.designs[result.design]
    note = "These trials took no part in calibration, so their error can pass alpha by chance."
    note = "Futility is followed. " * bool(design.futility) + note
    table = metric_table(caption, named, {"scenario": "Scenario"}, headings(design), note)
    headline = f"{counted(result.max_patients, 'patient')} give {target} power in {where}"
    sentences = (" ".join(_sentences(result)), " ".join(_design(result)))
    return Answer("good", headline, [each for each in sentences if each], table)


def _sentences(result: Sizing) -> Iterator[str]:
    assert result.interval and result.protocol
    curve = result.table()
    row = curve.loc[curve[curve.chosen].power.idxmin()]
    design = result.source.designs[result.design]
    rules = claiming_rules(result.protocol.designs[result.design])
    is_kept = all(rule.conditions[lead_condition(rule)].spending for rule in rules)
    bounds = "spending function kept at" if is_kept else "bounds calibrated to"
    yield (
        f"With max_patients = {result.max_patients} and its {bounds} "
        f"{alpha_of(design)}, {result.design} has power {numbers.with_error(row.power, row.mcse, True)}. "
        f"The file has {design.trial.max_patients:,}."
    )
    low, high = result.interval
    if result.is_smallest_valid:
        yield "The protocol cannot be scaled any smaller and stay valid."
    elif low < high:
        yield f"Allowing for Monte Carlo error, the smallest size is {low:,} to {high:,} (95% interval)."
    if result.step > 1:
        yield f"Sizes go in steps of {result.step:,}."
    if result.falls_short:
        yield f"Power does not rise steadily: it falls short again at {abridged(result.falls_short)}."


def _design(result: Sizing) -> Iterator[str]:
    assert result.protocol
    design = result.protocol.designs[result.design]
    trigger, looks = design.schedule
    if looks:
        counting = unit(design, plural=True) if trigger == "time" else trigger.replace("enrolled", "patients enrolled")
        yield f"{'Looks come' if len(looks) > 1 else 'The look comes'} at {abridged(looks)} {counting}."
    if design.trial.max_events:
        yield f"The final analysis comes at {counted(design.trial.max_events, 'event')}."
    if design.allocation.burn_in:
        yield f"The burn-in is {counted(design.allocation.burn_in, 'patient')}."
    if others := [name for name in written_designs(result.protocol) if name != result.design]:
        yield f"Scaled with it in the protocol at this size, but not calibrated: {some_of(others)}."


def _curve(result: Sizing) -> pd.DataFrame:
    """Of the scenarios with least power, which decide the size; the fine pass, where both ran."""
    weakest = result.curve.groupby("scenario").power.mean().nsmallest(WEAKEST).index
    return result.curve[result.curve.scenario.isin(weakest)].drop_duplicates(["max_patients", "scenario"], keep="last")


def _weakest_note(result: Sizing) -> str:
    return subset_note(WEAKEST, len(result.scenarios), "scenarios, those with least power")


def _tried(result: Sizing, names: dict[str, str]) -> Table:
    curve = _curve(result)
    rows = [
        [f"{size:,}", names[scenario], f"{trials:,}", numbers.with_error(power, mcse, True)]
        for size, scenario, trials, power, mcse in curve[
            ["max_patients", "scenario", "trials", "power", "mcse"]
        ].to_numpy()
    ]
    return Table(
        "Power by size", ["Patients", "Scenario", "Trials", "Power"], rows, 2, f"{ERROR_NOTE} {_weakest_note(result)}"
    )


def _figure(result: Sizing, names: dict[str, str]) -> charts.Figure:
    curve = _curve(result)
    styles = dict(zip(curve.scenario.unique(), palette.DESIGNS, strict=False))
    fine = curve[curve["pass"] == "fine"]
    away = curve[
        (curve["pass"] == "fine") | ~curve.max_patients.between(fine.max_patients.min(), fine.max_patients.max())
    ]
    panels = []
    for title, part in (("All sizes tried", away), ("Near the answer", fine)):
        if part.max_patients.nunique() > (4 if part is fine else 1):
            own = {name: part[part.scenario == name] for name in styles}
            series = [
                charts.Series(styles[name], rows.max_patients, rows.power, rows.mcse) for name, rows in own.items()
            ]
            series.append(charts.level(result.target, part.max_patients))
            axes = charts.Axis("Patients at most", kind="count"), charts.Axis("Power", kind="share")
            panels.append(charts.Panel(title, charts.lines(series, *axes, points=True)))
    legend = {names[name]: style for name, style in styles.items()} | {"Target": palette.REFERENCE}
    return charts.Figure(
        "Power by size, with type I error held at each", panels, legend, f"{charts.BANDS} {_weakest_note(result)}"
    )
