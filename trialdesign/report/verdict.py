"""Each design's type I error in sentences, with everything that qualifies the figure."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from trialdesign.protocol.base import MAX_TRIALS
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import about, counted, number, percent
from trialdesign.report import numbers
from trialdesign.report.view import View, some_of
from trialdesign.study.verdicts import interval

Tone = Literal["good", "open", "bad", "none"]
Row = Any  # of Results.verdicts

TONES: dict[str, Tone] = {"holds": "good", "needs more trials": "open", "exceeds": "bad"}
SETTLING_ERRORS = 2.8  # standard errors from alpha at which four runs in five reach a verdict
Z_OF_WORST = 2.7  # standard errors: chance takes the highest of seven points so far 2.5% of the time


@dataclass(frozen=True)
class Finding:
    tone: Tone
    status: str  # completes "Type I error ..."
    brief: str  # the same in a few words, with the figure
    sentences: tuple[str, ...]


def findings(view: View) -> dict[str, Finding]:
    """By design."""
    rows, found = _rows(view), {}
    for name in view.results.designs:
        finding = _judged(view, rows[name]) if name in rows else _unjudged(view, name)
        found[name] = _with_other_scenarios(view, name, finding)
    return found | {view.lead: _with_prior_conflict(view, found[view.lead])}


def unequal_errors(view: View) -> str:
    """A warning if any design's worst error differs from the first's by more than chance explains."""
    rows, trials = _rows(view), view.results.trials
    if (lead := rows.get(view.lead)) is None:
        return ""
    # A calibrated design's error is alpha at most; an estimate above that is chance.
    errors = {
        name: min(row.type_1_error, row.alpha if name in view.results.thresholds else 1) for name, row in rows.items()
    }
    differing = [row for name, row in rows.items() if _differ(errors[view.lead], errors[name], trials)]
    if not differing:
        return ""
    others = some_of(f"{row.design} ({_figure(row.type_1_error, trials)})" for row in differing)
    return (
        f"Power is not directly comparable: the worst type I error of {view.lead} "
        f"({_figure(lead.type_1_error, trials)}) differs beyond Monte Carlo error from that of {others}. "
        "The command “trialdesign compare” calibrates them to the same error first."
    )


def worst_conflict(view: View) -> dict[str, object] | None:
    """The first design's highest type I error as the control's truth leaves its prior."""
    rows, alpha = view.results.conflict, view.design.trial.alpha
    if rows.empty or (errors := rows[rows.metric == "type_1_error"]).empty:
        return None
    borrowed = errors[errors.borrowing]
    worst = borrowed.loc[borrowed.estimate.idxmax()]
    plain = errors[~errors.borrowing & (errors.control == worst.control)].iloc[0]
    return {
        "control": number(worst.control),
        "with": numbers.with_error(worst.estimate, worst.mcse, as_percent=True),
        "without": numbers.with_error(plain.estimate, plain.mcse, as_percent=True),
        "exceeds": worst.estimate - Z_OF_WORST * worst.mcse > alpha,
        "at_an_end": worst.control in (borrowed.control.min(), borrowed.control.max()),
        "alpha": percent(alpha),
    }


def _rows(view: View) -> dict[str, Row]:
    return {row.design: row for row in view.results.verdicts.itertuples()}


def _differ(first: float, second: float, trials: int) -> bool:
    pooled = (first + second) / 2
    return abs(first - second) > numbers.Z * math.sqrt(2) * numbers.share_error(pooled, trials)


def _figure(error: float, trials: int) -> str:
    return numbers.percent(error, numbers.share_error(error, trials))


def _interval(row: Row) -> str:
    """Rounded outwards, and with a further digit wherever fewer would seem to contradict the verdict."""
    low, high, alpha = 100 * row.lower, 100 * row.upper, 100 * row.alpha
    coarsest = max(numbers.decimals(high, (high - low) / (2 * numbers.Z)), 0)
    for places in range(coarsest, coarsest + 6):
        lower, upper = math.floor(low * 10**places) / 10**places, math.ceil(high * 10**places) / 10**places
        if (lower > alpha, upper <= alpha) == (low > alpha, high <= alpha):
            break
    return f"{numbers.fixed(lower, places)}% to {numbers.fixed(upper, places)}%"


def _unjudged(view: View, name: str) -> Finding:
    design = view.results.designs[name]
    if not claiming_rules(design):
        return Finding(
            "none",
            "does not apply",
            "makes no claims",
            ("The design has no efficacy rule, so it makes no claim of benefit.",),
        )
    reason = "The protocol has no null scenario for this design."
    if nulls := view.nulls_of(name):
        reason = f"This run left out every null scenario ({some_of(nulls)}); run it without --scenario."
    return Finding("open", "was not assessed", "not assessed", (reason, *_calibration(view, name)))


def _judged(view: View, row: Row) -> Finding:
    results = view.results
    design, figure, span = results.designs[row.design], _figure(row.type_1_error, results.trials), _interval(row)
    alpha = f"the {'two' if design.trial.sides == 2 else 'one'}-sided alpha of {percent(row.alpha)}"
    status = f"needs more trials to be judged against {alpha}"
    if row.status != "needs more trials":
        status = f"{row.status} {alpha}"
    where = (
        "the one null scenario run"
        if row.null_scenarios == 1
        else f"the worst of {row.null_scenarios:,} null scenarios"
    )
    sentences = [f"In “{view.scenarios[row.scenario]}”, {where}, it is {figure} (95% interval {span})."]
    tone, brief, settling = TONES[row.status], f"{figure}, {row.status}", list(_settling(row, results.trials))
    threshold = results.thresholds.get(row.design)
    slack = 3 * numbers.share_error(row.alpha, threshold.trials) if threshold else 0.0  # calibration's own error
    if threshold and row.status != "holds" and row.lower <= row.alpha + slack:
        tone, brief, status, settling = (
            "good",
            f"{figure}, calibrated to {percent(row.alpha)}",
            f"is calibrated to {alpha}",
            [],
        )
    sentences += [*_futility(view, row), *settling, *_calibration(view, row.design)]
    if left_out := [name for name in view.nulls_of(row.design) if name not in view.scenarios]:
        count, names = counted(len(left_out), "null scenario"), some_of(left_out)
        sentences.append(f"This run left out {count} ({names}), where the error may be higher.")
        if tone == "good":
            tone, brief = "open", f"{brief} in the nulls run"
            status += ", but only some null scenarios were run"
    return Finding(tone, status, brief, tuple(sentences))


def _futility(view: View, row: Row) -> Iterator[str]:
    rules = view.results.designs[row.design].futility
    if row.metric == "type_1_error_nonbinding":
        followed = numbers.percent(*view.metrics(row.design, row.scenario)["type_1_error", ""])
        yield f"That is with non-binding futility ignored; with it followed, the error there is {followed}."
    elif not all(rule.binding for rule in rules):
        yield "It is no higher with non-binding futility ignored."
    if any(rule.binding for rule in rules):
        yield "The figure relies on binding futility always being followed."


def _settling(row: Row, trials: int) -> Iterator[str]:
    if row.status != "needs more trials":
        return
    gap, variance = abs(row.type_1_error - row.alpha), max(p * (1 - p) for p in (row.type_1_error, row.alpha))
    if gap**2 * MAX_TRIALS < SETTLING_ERRORS**2 * variance:
        yield "It is so close to alpha that no number of trials may settle it; a slightly stricter bound would."
    else:
        needed = about(max(SETTLING_ERRORS**2 * variance / gap**2, 2 * trials), 2)
        yield f"If the estimate is right, roughly {needed:,.0f} trials a scenario would settle it."


def _calibration(view: View, name: str) -> Iterator[str]:
    if threshold := view.results.thresholds.get(name):
        yield (
            f"This error was set by calibration: the bound is the most lenient that held alpha "
            f"in {threshold.trials:,} separate trials of each null scenario."
        )
    elif view.results.designs[name].automatic:
        yield "Its bound could not be calibrated."


def _with_prior_conflict(view: View, finding: Finding) -> Finding:
    """The tone stays, since the verdict is on the protocol's own scenarios."""
    worst = worst_conflict(view)
    if not (worst and worst["exceeds"]):
        return finding
    sentence = (
        f"If the control's true {PARAMETERS[view.design.outcome.type]} is {worst['control']}, the error with its prior "
        f"is {worst['with']}, above alpha: see the section on priors, and “trialdesign stress”."
    )
    return replace(finding, sentences=(*finding.sentences, sentence))


def _with_other_scenarios(view: View, name: str, finding: Finding) -> Finding:
    """False claims are possible outside the null scenarios too, as where one dose works and another does not."""
    results = view.results
    design, table = results.designs[name], view.errors
    own = table[(table.design == name) & ~table.scenario.isin(list(view.nulls_of(name)))]
    above = own[own.estimate > design.trial.alpha]
    if above.empty:
        return finding
    worst = above.loc[above.estimate.idxmax()]
    clear = interval(round(worst.estimate * results.trials), results.trials, len(own))[0] > design.trial.alpha
    more = f" It is also above alpha in {counted(len(above) - 1, 'other such scenario')}." * (len(above) > 1)
    sentence = (
        f"In “{view.scenarios[worst.scenario]}”, which is not a null scenario, the chance of a false claim is "
        f"{_figure(worst.estimate, results.trials)}: above alpha{'' if clear else ', though within Monte Carlo error'}."
    )
    finding = replace(finding, sentences=(*finding.sentences, sentence + more))
    if finding.tone == "good" and not clear:
        doubt = ", but may not outside the null scenarios"
        return replace(finding, tone="open", status=finding.status + doubt, brief=finding.brief + doubt)
    if not clear or finding.tone == "bad":
        return finding
    status = f"exceeds the alpha of {percent(design.trial.alpha)} outside the null scenarios"
    brief = f"{_figure(worst.estimate, results.trials)}, exceeds outside the nulls"
    return replace(finding, tone="bad", status=status, brief=brief)
