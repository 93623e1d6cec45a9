"""When trials end, and why."""

import math
from itertools import pairwise

from trialdesign.report import charts, numbers, palette
from trialdesign.report.page import Section, section
from trialdesign.report.tables import Table
from trialdesign.report.view import View
from trialdesign.study.scoring.precision import share_error

SINGLE_LOOKS = 7  # any more are pooled into spans
SPANS = 4
ENDINGS = {
    "efficacy": "Efficacy",
    "expected_success": "Expected success",
    "equivalence": "Equivalence",
    "harm": "Harm",
    "futility": "Futility",
    "one_arm_left": "One arm left",
    "replaced": "Control replaced",
    "undecided": "No decision",
}


def build(view: View) -> Section | None:
    designs = view.stopping_designs
    if not designs:
        return None
    context = {"figure": _figure(view, designs[0]), "tables": {design: _table(view, design) for design in designs}}
    return section("stopping", "Stopping by look and reason", context)


def _spans(view: View, design: str) -> dict[str, range]:
    """The analyses that each column covers."""
    looks = view.results.designs[design].analyses - 1
    count = looks if looks <= SINGLE_LOOKS else SPANS
    edges = [math.ceil(looks * step / count) for step in range(count + 1)]
    spans = {
        str(last) if last == before + 1 else f"{before + 1}–{last}": range(before + 1, last + 1)
        for before, last in pairwise(edges)
    }
    return spans | {"Final": range(looks + 1, looks + 2)}


def _shares(view: View, design: str, scenario: str) -> dict[str, list[float]]:
    """For each reason that arose, the share of trials that it ended in each span."""
    rows, spans = view.rows("stopping", design, scenario), _spans(view, design).values()
    reasons, analyses, shares = (rows[column].to_numpy() for column in ("reason", "analysis", "probability"))
    return {
        reason: [shares[own & (analyses >= span.start) & (analyses < span.stop)].sum() for span in spans]
        for reason in ENDINGS
        if (own := reasons == reason).any()
    }


def _table(view: View, design: str) -> Table:
    trials, scenarios, spans = view.results.trials, view.fitting(3), _spans(view, design)

    def shown(share: float) -> str:
        share = round(share * trials) / trials  # a sum may fall a hair short of 1
        return numbers.with_error(share, share_error(share, trials), as_percent=True)

    rows = [
        [view.scenarios[scenario], ENDINGS[reason], *map(shown, [*shares, sum(shares)])]
        for scenario in scenarios
        for reason, shares in _shares(view, design, scenario).items()
    ]
    looks = [name if name == "Final" else f"Look{'s' * (len(span) > 1)} {name}" for name, span in spans.items()]
    head = ["Scenario", "Reason", *looks, "In all"]
    return Table(f"Trials ending at each analysis: {design}", head, rows, 2, view.note(scenarios))


def _figure(view: View, design: str) -> charts.Figure:
    shares = {scenario: _shares(view, design, scenario) for scenario in view.featured()}
    reasons = [reason for reason in ENDINGS if any(reason in own for own in shares.values())]
    spans = _spans(view, design)
    places = range(1, len(spans) + 1)

    def series(values: list[float], reason: str) -> charts.Series:
        errors = [share_error(value, view.results.trials) for value in values]
        return charts.Series(palette.ENDINGS[reason], places, values, errors)

    bars = {
        scenario: [series(own.get(reason, [0.0] * len(spans)), reason) for reason in reasons]
        for scenario, own in shares.items()
    }
    pooled = any(len(span) > 1 for span in spans.values())
    ticks = [name.rpartition("–")[2] for name in spans]
    x = charts.Axis(
        "Last look of each span" if pooled else "Look", (0.5, len(spans) + 0.5), ticks=dict(enumerate(ticks, 1))
    )
    y = charts.Axis("Trials ending", charts.reach(each for own in bars.values() for each in own), "share")
    panels = [charts.Panel(view.scenarios[scenario], charts.bars(own, x, y)) for scenario, own in bars.items()]
    legend = {ENDINGS[reason]: palette.ENDINGS[reason] for reason in reasons}
    note = f"{charts.WHISKERS} {view.note(list(shares))}"
    return charts.Figure(f"When and why trials end: {design}", panels, legend, note, "bar")
