"""The distribution of a trial's size and duration."""

import numpy as np

from trialdesign.report import charts, numbers
from trialdesign.report.page import Section, section
from trialdesign.report.subsets import spread
from trialdesign.report.tables import Table
from trialdesign.report.view import View
from trialdesign.study.scoring.precision import share_error
from trialdesign.study.scoring.summary import KEPT_TRIALS

STEPS = 80  # of a curve
QUANTILES = {"q10": "10th", "q25": "25th", "median": "Median", "q75": "75th", "q90": "90th"}


def build(view: View) -> Section:
    kinds = view.results.sample_sizes.groupby(["scenario", "design"], sort=False).size()
    varying = list(dict.fromkeys(scenario for scenario, _ in kinds.index[kinds > 1]))
    varies = bool(varying)
    context = {
        "figure": _figure(view, varying) if varies else None,
        "tables": [_table(view, metric) for metric in ["sample_size"] * varies + ["duration"] * _timing_varies(view)],
    }
    return section("sample_size", "Sample size and duration", context)


def _timing_varies(view: View) -> bool:
    metrics = view.results.metrics
    return bool((metrics.mcse[metrics.metric == "duration"] > 0).any())


def _figure(view: View, varying: list[str]) -> charts.Figure:
    scenarios = view.featured(among=varying)
    most = max(view.results.designs[name].trial.max_patients for name in view.designs)
    x = charts.Axis("Patients enrolled", (0, 1.04 * most), "count")
    y = charts.Axis("Trials this size or smaller", (-0.01, 1.02), "share")
    panels = [
        charts.Panel(
            view.scenarios[scenario],
            charts.lines([_curve(view, design, scenario, 1.04 * most) for design in view.designs], x, y, steps=True),
        )
        for scenario in scenarios
    ]
    note = f"The sooner a curve rises, the smaller the trials. {charts.BANDS} {view.note(scenarios)}"
    return charts.Figure("Cumulative distribution of sample size", panels, view.designs, note)


def _curve(view: View, design: str, scenario: str, end: float) -> charts.Series:
    rows = view.rows("sample_sizes", design, scenario)
    sizes, shares = rows.patients.to_numpy(), rows.probability.to_numpy().cumsum()
    # Even steps in probability keep every large jump where it is.
    jumps = np.searchsorted(shares, np.linspace(0, shares[-1], STEPS))
    kept = sorted({*jumps, *spread(range(len(sizes)), STEPS // 2)})
    heights = [0.0, *shares[kept], 1.0]
    errors = [share_error(share, min(view.results.trials, KEPT_TRIALS)) for share in heights]
    return charts.Series(view.designs[design], [0, *sizes[kept], end], heights, errors)


def _table(view: View, metric: str) -> Table:
    scenarios, is_count = view.fitting(len(view.designs)), metric == "sample_size"

    def cell(value: float, mcse: float) -> str:
        return (
            numbers.fixed(value, min(numbers.decimals(value, mcse), 0)) if is_count else numbers.estimate(value, mcse)
        )

    rows = [
        [view.scenarios[scenario], design, *(cell(*own[f"{metric}_{level}", ""]) for level in QUANTILES)]
        for scenario in scenarios
        for design in view.designs
        if (own := view.metrics(design, scenario))
    ]
    note = f"Each is rounded to its Monte Carlo error. {view.note(scenarios)}"
    if view.results.trials > KEPT_TRIALS:
        note += f" They rest on the first {KEPT_TRIALS:,} trials or so."
    caption = f"{'Patients enrolled' if is_count else view.headings[metric]}: percentiles over trials"
    return Table(caption, ["Scenario", "Design", *QUANTILES.values()], rows, 2, note)
