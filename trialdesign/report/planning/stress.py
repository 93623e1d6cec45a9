"""What could break the design?"""

import math
from collections.abc import Iterator

import pandas as pd

from trialdesign.protocol.words.text import counted, percent
from trialdesign.report import charts, numbers, palette
from trialdesign.report.blocks import TONES, Answer, Sections
from trialdesign.report.phrases import ERROR_NOTE, alpha_of, labels, options
from trialdesign.report.planning.account import Account
from trialdesign.report.planning.parts import (
    error_text,
    highest_errors,
    highest_note,
)
from trialdesign.report.subsets import some_of
from trialdesign.report.tables import Table
from trialdesign.study.planning.shifting import quantity_of
from trialdesign.study.planning.stressing import Stress
from trialdesign.study.thresholds import CONFIDENCE

FAMILIES = {
    "planned": "As planned",
    "control": "Range of nulls",
    "prior_conflict": "Prior conflict",
    "partial_null": "Partial nulls",
    "drift": "Drift",
    "accrual": "Accrual",
    "dropout": "Dropout",
    "spread": "Variability",
    "protocol": "The protocol's scenarios",
}
LOOSE = "; that is too loose to be of use, and more --points would tighten it"
LOOSENESS = 4  # times the highest error simulated along the range, or alpha
METHOD = (
    "Each scenario is one change away from the planned null, in which every arm lies exactly on the boundary of a "
    "false claim. The design keeps its stated bounds, and non-binding futility is ignored. The highest of many "
    "estimates is too high by chance, so the worst cases of the three worst kinds are run again on fresh trials, and "
    "with futility followed too. Without --trials, a scenario that its first trials settle is run no further.",
    "The tilt bound (arXiv 2212.10042) limits how fast a probability can change with the truth, whatever the "
    "allocation and stopping rules. It turns each simulated point's upper confidence limit into one for the stretch "
    "around it. It covers the nulls along the range, with all else as planned: not drift or partial nulls. It is a "
    "guarantee, not an estimate, and lies well above the true error unless the points are dense; more --points, more "
    "--trials or a narrower --range tighten it.",
)


def account(result: Stress) -> Account:
    mapped = result.errors[result.errors.run == "map"]
    skipped = f"Not possible under this protocol: {some_of(result.skipped, 12)}." if result.skipped else None
    sections: Sections = {
        "The worst cases, run again": [_reruns(result)],
        "Every scenario": [_table("Type I error", mapped[mapped.family != "control"]), skipped],
        "Along the range of the true value": [_range(result, mapped[mapped.family == "control"])],
        "Method": [f"The scenarios are built on “{labels(result.source.scenarios)[result.base]}”.", *METHOD],
    }
    worst = mapped.loc[mapped.groupby("family").type_1_error.idxmax()].sort_values("type_1_error", ascending=False)
    answer = Answer(
        TONES[result.status],
        _headline(result),
        list(_sentences(result)),
        _table("The worst of each kind, in the first run", worst),
    )
    asked = {"design": result.design.name, "scenario": result.base, "trials": result.asked_trials, "seed": result.seed}
    words = options(asked | {"points": result.points}) + (["--range", *map(str, result.span)] if result.span else [])
    return Account("stress", [result.source], words, answer, _figure(result, mapped, worst), sections)


def _headline(result: Stress) -> str:
    alpha, count = alpha_of(result.design), counted(len(result.scenarios), "scenario")
    verdicts = {"holds": f"holds {alpha} in all {count}", "exceeds": f"exceeds {alpha} under stress"}
    return f"{result.design.name}: type I error {verdicts.get(result.status, f'is nowhere shown to exceed {alpha}')}"


def _sentences(result: Stress) -> Iterator[str]:
    worst = result.worst
    yield (
        f"The worst of {len(result.scenarios):,} scenarios is “{worst.label}” ({FAMILIES[worst.family].lower()}): "
        f"{error_text(worst, result.design.trial.alpha)} when run again on {counted(int(worst.trials), 'fresh trial')}"
        f"{', with futility ignored' * (worst.futility == 'ignored')}."
    )
    if result.status == "needs more trials":
        yield "Nor is it shown to be below alpha everywhere: some intervals include it. More --trials narrow them."
    if result.no_bound:
        yield f"There is no bound between the simulated points, since {result.no_bound}."
    else:
        tiles, bound, quantity = result.tiles, result.tiles.bound.max(), quantity_of(result.design).lower()
        low, high = (numbers.plain(end, 3) for end in (tiles.low.min(), tiles.high.max()))
        yield (
            f"For any true {quantity} from {low} to {high}, with every arm on the null and all "
            f"else as planned, the error is at most {_rounded_up(bound)} with {percent(CONFIDENCE)} confidence "
            f"(the tilt bound){LOOSE * _is_loose(result)}."
        )
    if result.status == "exceeds" and worst.is_null and worst.family not in ("planned", "protocol"):
        yield "--write adds the worst null of each kind to the protocol. Keep the plausible ones, then calibrate."


def _is_loose(result: Stress) -> bool:
    along = result.errors.type_1_error[result.errors.family == "control"]
    return bool(result.tiles.bound.max() > LOOSENESS * max(along.max(), result.design.trial.alpha))


def _rounded_up(bound: float) -> str:
    return f"{numbers.fixed(math.ceil(1000 * bound) / 10, 1)}%"


def _error(row: pd.Series) -> str:
    return numbers.with_error(row.type_1_error, row.mcse, True)


def _table(caption: str, rows: pd.DataFrame) -> Table:
    body = [[FAMILIES[row.family], row.label, _error(row)] for row in highest_errors(rows).itertuples()]
    note = (
        f"{'Up to ' * (rows.trials.nunique() > 1)}{rows.trials.max():,} trials each. {ERROR_NOTE} {highest_note(rows)}"
    )
    return Table(caption, ["Kind", "Scenario", "Type I error"], body, 2, note)


def _reruns(result: Stress) -> Table:
    rows = result.errors[result.errors.run == "rerun"].sort_values("scenario", kind="stable")
    body = [
        [row.label, row.futility if result.design.futility else "no rule", f"{row.trials:,}", _error(row)]
        for row in rows.itertuples()
    ]
    return Table("On fresh trials", ["Scenario", "Futility", "Trials", "Type I error"], body, 2, ERROR_NOTE)


def _range(result: Stress, rows: pd.DataFrame) -> Table:
    bounds = dict(zip(result.tiles.scenario, map(_rounded_up, result.tiles.bound), strict=True))
    body = [
        [numbers.plain(row.control_value), _error(row), *[bounds.get(row.scenario, "")] * bool(bounds)]
        for row in highest_errors(rows).itertuples()
    ]
    head = [quantity_of(result.design), "Type I error", *["Tilt bound"] * bool(bounds)]
    note = f"{ERROR_NOTE} {highest_note(rows)}"
    return Table("Every arm on the null", head, body, 1, note)


def _figure(result: Stress, mapped: pd.DataFrame, worst: pd.DataFrame) -> charts.Figure:
    alpha, style, panels = result.design.trial.alpha, palette.DESIGNS[0], []
    legend = {"Simulated": style, "Alpha": palette.REFERENCE}
    if len(along := mapped[mapped.family == "control"]):
        series = [
            charts.Series(style, along.control_value, along.type_1_error, along.mcse),
            charts.level(alpha, along.control_value),
        ]
        if len(tiles := result.tiles) and not _is_loose(result):
            legend["Tilt bound"] = palette.BENCHMARK
            series.append(
                charts.Series(palette.BENCHMARK, tiles[["low", "high"]].to_numpy().ravel(), tiles.bound.repeat(2))
            )
        axes = charts.Axis(quantity_of(result.design)), charts.Axis("Type I error", charts.reach(series), "share")
        panels.append(charts.Panel("Every arm on the null", charts.lines(series, *axes)))
    for family in [each for each in worst.family if each not in ("control", "planned")][:3]:
        rows = highest_errors(mapped[mapped.family == family], 6)
        series = [charts.Series(style, range(len(rows)), rows.type_1_error, rows.mcse)]
        axis = charts.Axis("Type I error", charts.reach([*series, charts.level(alpha, [0])]), "share")
        panels.append(charts.Panel(FAMILIES[family], charts.dots(series, list(rows.label), axis, alpha)))
    return charts.Figure(
        "Where the error is highest",
        panels,
        legend,
        "Bands and whiskers are 95% Monte Carlo intervals.",
    )
