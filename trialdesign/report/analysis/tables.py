"""An analysis as tables of text, for the report and the terminal alike."""

import math
from typing import Any

from trialdesign.protocol.design import Design
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import unit
from trialdesign.report import numbers
from trialdesign.report.numbers import MISSING, interval
from trialdesign.report.phrases import ESTIMATORS, RATIOS
from trialdesign.report.tables import Table, trimmed
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.scoring.precision import share_error

STATUSES = {
    "waiting": "Not yet open",
    "efficacy": "Effective",
    "harm": "Harmful",
    "equivalence": "Equivalent",
    "futility": "Futile",
    "undecided": "No claim",
}
PAST_LOOKS = 40


def capital(text: str) -> str:
    return text[:1].upper() + text[1:].replace("_", " ")


def probability(value: float) -> str:
    """To four places, and never rounded to a certainty."""
    if math.isnan(value):
        return MISSING
    return "<0.0001" if value < 0.00005 else ">0.9999" if value >= 0.99995 else f"{value:.4f}"


def share(value: float) -> str:
    return MISSING if math.isnan(value) else "<0.1%" if 0 < value < 0.0005 else f"{value:.1%}"


def effect_name(design: Design) -> str:
    return RATIOS.get(design.outcome.type, f"difference in {PARAMETERS[design.outcome.type]}")


def parameter_name(design: Design) -> str:
    if design.outcome.type == "ordinal":
        return f"odds ratio against {next(iter(design.arms))}"
    timed = design.outcome.type == "time_to_event"
    return f"hazard per {unit(design)}" if timed else PARAMETERS[design.outcome.type]


def status(analysis: Analysis, row: Any) -> str:
    is_control = row.arm in set(analysis.arms.versus) and row.status in ("open", "undecided")
    return "Control" if is_control else STATUSES.get(row.status, capital(row.status))


def patients(analysis: Analysis) -> Table:
    arms, kind = analysis.arms, analysis.design.outcome.type
    columns = {"patients": "Enrolled", "outcomes": "Outcomes", "pending": "Pending", "lost": "Lost"}
    if kind == "time_to_event":
        columns |= {"outcomes": "Completed", "pending": "In follow-up"}
        if (arms.outcomes == arms.total).all():  # follow-up has ended only by an event
            del columns["outcomes"]
    if kind in ("binary", "count", "time_to_event"):
        columns["total"] = "Responses" if kind == "binary" and analysis.design.outcome.higher_is_better else "Events"
    if kind in ("count", "time_to_event"):
        columns["exposure"] = "Exposure" if kind == "count" else f"{capital(unit(analysis.design, True))} at risk"
    labels = {cell.name: analysis.design.arms[cell.arm].label for cell in analysis.design.cells}
    rows = [
        [
            f"{row.arm} ({labels[row.arm]})" if (labels[row.arm] or row.arm).lower() != row.arm.lower() else row.arm,
            status(analysis, row),
            *(numbers.plain(getattr(row, name)) for name in columns),
        ]
        for row in arms.itertuples()
    ]
    rows += [["All arms", "", *(numbers.plain(arms[name].sum()) for name in columns)]] * (len(arms) > 1)
    failures = analysis.design.outcome.missing == "failure"
    note = "A lost patient counts as a failure, and so among the outcomes too." * failures
    return Table("Patients", ["Arm", "Status", *columns.values()], rows, 2, note)


def categories(analysis: Analysis) -> Table:
    names, patients = analysis.design.outcome.categories or (), analysis.dataset.patients
    known = patients[patients["seen"] >= 0]
    rows = [
        [cell.name, *(f"{((known['arm'] == arm) & (known['value'] == level)).sum():,}" for level in range(len(names)))]
        for arm, cell in enumerate(analysis.design.cells)
    ]
    return Table("Outcomes by category, lowest first", ["Arm", *names], rows)


def posteriors(analysis: Analysis) -> Table:
    design = analysis.design
    rows = [
        [row.arm, interval(row.mean, row.lower, row.upper), interval(row.effect, row.effect_lower, row.effect_upper)]
        for row in analysis.arms.itertuples()
    ]
    head = ["Arm", capital(parameter_name(design)), capital(effect_name(design))]
    ratio = design.control and design.outcome.type in RATIOS
    note = "A ratio against the control is the geometric mean of its posterior." if ratio else ""
    return trimmed("Posterior means, with 95% credible intervals", head, rows, 1, note)


def chances(analysis: Analysis) -> Table:
    design, arms, several = analysis.design, analysis.arms, len(analysis.design.arms) > 1
    rows = [
        [
            row.arm,
            probability(row.prob_better),
            probability(row.prob_best) if several else MISSING,
            success(analysis, row.prob_success),
            share(row.next_share) if several and arms.next_share.any() else MISSING,
        ]
        for row in arms.itertuples()
    ]
    notes = ["P(better) is against the control, with no margin."] * bool(design.control)
    if math.isfinite(analysis.prob_success):
        notes.append(
            "P(success) is the predictive probability that the final efficacy rule will hold, if the trial runs to "
            "its end at the shares so far, with later looks ignored."
        )
    if arms.prob_success.count() > 1:
        notes.append(f"For any arm, it is {success(analysis, analysis.prob_success)}.")
    head = ["Arm", "P(better)", "P(best)", "P(success)", "Next share"]
    return trimmed("Probabilities", head, rows, 1, " ".join(notes))


def success(analysis: Analysis, value: float) -> str:
    draws = analysis.success_draws
    if not draws or math.isnan(value):
        return probability(value)
    if value in (0, 1):
        return f"{value * draws:,.0f} of {draws:,} draws"
    return numbers.with_error(value, share_error(value, draws))


def _beside(value: float, bound: float) -> str:
    """With enough digits to show on which side of the bound it lies."""
    if math.isnan(value) or value == bound or (value % 1 == 0 and bound >= 1):
        return numbers.plain(value, 10)
    if 0 < bound < 0.001 and value < 0.001:
        return numbers.plain(value, 4)
    places = next((each for each in range(4, 12) if round(value, each) != round(bound, each)), 12)
    return probability(value) if places == 4 and 0 <= value <= 1 else f"{value:.{places}f}"


def rules(analysis: Analysis) -> Table:
    table = analysis.rules
    several = table.groupby("section").rule.transform("max") > 1
    rows = [
        [
            f"{capital(row.section)}{f' {row.rule}' * numbered}{', and' if row.condition > 1 else ':'} {row.quantity}",
            row.arm,
            _beside(row.value, row.bound),
            f"{row.side} {numbers.bound(row.bound)}",
            "Yes" if row.met else "This part only" if row.crossed else "No",
        ]
        for row, numbered in zip(table.itertuples(), several, strict=True)
    ]
    order = {label: place for place, label in enumerate(dict.fromkeys(row[0] for row in rows))}
    rows.sort(key=lambda row: order[row[0]])
    conflicting = table[table.met].groupby("arm").section.nunique().gt(1).any() if len(table) else False
    note = "Where rules of several kinds are met, the first in this table decides." * bool(conflicting)
    return Table("The rules of this analysis", ["Rule", "Arm", "Value", "Bound", "Met"], rows, 2, note)


def history(analysis: Analysis) -> Table:
    table = analysis.history
    shown = table[(table.call != "continue") | (table.look > table.look.max() - PAST_LOOKS)]
    rows = [
        [
            f"Look {row.look}",
            capital(row.time),
            f"{capital(row.call)}{f': {row.arm}' * bool(row.arm)}{' (overridden)' * (not row.followed)}",
            f"{row.enrolled:,}",
            f"{row.outcomes:,}",
        ]
        for row in shown.itertuples()
    ]
    note = "Each is replayed on the data as the file shows that they stood then; --held gives a look's real date."
    note += " Early looks at which nothing happened are left out." * (len(shown) < len(table))
    return Table("Earlier looks", ["Look", "Data cut", "The rules called for", "Enrolled", "Outcomes"], rows, 3, note)


def conflicts(analysis: Analysis) -> Table:
    rows = [
        [
            row.arm,
            *(numbers.plain(each, 3) for each in (row.prior_median, row.observed)),
            probability(row.p_value),
            "Yes" if row.conflict else "No",
        ]
        for row in analysis.conflicts.itertuples()
    ]
    head = ["Arm", "Prior median", "Observed", "Tail probability", "Conflict"]
    return Table(f"The prior beside the data: {parameter_name(analysis.design)}", head, rows)


def estimates(analysis: Analysis) -> Table:
    design, weighted = analysis.design, analysis.estimates
    against = weighted.versus.notna().any()
    name = effect_name(design) if against else parameter_name(design)
    rows = []
    for arm in analysis.arms[analysis.arms.arm.isin(weighted.arm)].itertuples():
        posterior = (arm.effect, arm.effect_lower, arm.effect_upper) if against else (arm.mean, arm.lower, arm.upper)
        own = {
            row.estimator: interval(row.estimate, row.lower, row.upper)
            for row in weighted[weighted.arm == arm.arm].itertuples()
        }
        own |= {} if design.outcome.type == "ordinal" else {"posterior": interval(*posterior)}
        rows.append([arm.arm, *(own.get(estimator, MISSING) for estimator in ESTIMATORS)])
    if design.outcome.type == "ordinal":
        name = "difference in mean category" if against else "mean category, counted from 0"
    return trimmed(f"{capital(name)}, with 95% intervals", ["Arm", *ESTIMATORS.values()], rows, 1)


def rerandomisation(analysis: Analysis) -> Table:
    rows = [
        [row.arm, row.versus, numbers.with_error(row.p_value, row.mcse), f"{row.replays:,}"]
        for row in analysis.rerandomisation.itertuples()
    ]
    return Table("Re-randomisation test", ["Arm", "Against", "One-sided p-value", "Replays"], rows, 2)


def trend(analysis: Analysis) -> Table:
    found, rows = analysis.trend, []
    if found:
        rows = [
            [
                "A steady trend, from the first patient to the last",
                numbers.plain(found.slope, 2),
                probability(found.slope_p_value),
            ],
            [
                f"A step, likeliest after patient {found.change_after:,}",
                numbers.plain(found.change, 2),
                probability(found.change_p_value),
            ],
        ]
    what = "mean category" if analysis.design.outcome.type == "ordinal" else parameter_name(analysis.design)
    return Table("Outcomes over the order of entry", ["Pattern", f"Change in {what}", "Two-sided p-value"], rows)
