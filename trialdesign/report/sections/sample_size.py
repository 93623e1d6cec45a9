"""The distribution of a trial's size and duration."""

import numpy as np

from trialdesign.report import charts, numbers
from trialdesign.report.page import Section, section
from trialdesign.report.tables import Table
from trialdesign.report.view import View, spread
from trialdesign.study.summary import KEPT_TRIALS

STEPS = 80  # of a curve
QUANTILES = {"q10": "10th", "q25": "25th", "median": "Median", "q75": "75th", "q90": "90th"}


def build(view: View) -> Section:
    sizes = view.results.sample_sizes
    varies = bool(sizes.groupby(["design", "scenario"]).patients.nunique().max() > 1)
    context = {
        "figure": _figure(view) if varies else None,
        "table": _table(view) if varies or _timing_varies(view) else None,
    }
    return section("sample_size", "Sample size and duration", context)


def _timing_varies(view: View) -> bool:
    metrics = view.results.metrics
    return bool((metrics.mcse[metrics.metric == "duration"] > 0).any())


def _figure(view: View) -> charts.Figure:
    scenarios = view.featured()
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
    errors = [numbers.share_error(share, min(view.results.trials, KEPT_TRIALS)) for share in heights]
    return charts.Series(view.designs[design], [0, *sizes[kept], end], heights, errors)


def _table(view: View) -> Table:
    scenarios, rows = view.fitting(len(view.designs)), []
    for scenario in scenarios:
        for design in view.designs:
            own = view.metrics(design, scenario)
            sizes = [own[f"sample_size_{level}", ""] for level in QUANTILES]
            cells = [numbers.fixed(size.value, min(numbers.decimals(*size), 0)) for size in sizes]
            cells += [numbers.estimate(*own[f"duration_{level}", ""]) for level in QUANTILES]
            rows.append([view.scenarios[scenario], design, *cells])
    spans = [("Patients enrolled", len(QUANTILES)), (view.headings["duration"], len(QUANTILES))]
    note = f"Each is rounded to its Monte Carlo error. {view.note(scenarios)}"
    if view.results.trials > KEPT_TRIALS:
        note += f" These and the curves rest on the first {KEPT_TRIALS:,} trials or so."
    return Table("Percentiles over trials", ["Scenario", "Design", *[*QUANTILES.values()] * 2], rows, 2, note, spans)
