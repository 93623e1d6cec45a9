"""Each design's type I error in sentences, with everything that qualifies the figure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import about, counted, number, percent
from trialdesign.report import numbers, phrases
from trialdesign.report.blocks import TONES, Tone
from trialdesign.report.subsets import some_of
from trialdesign.report.view import View
from trialdesign.study import caveats
from trialdesign.study.caveats import Row
from trialdesign.study.scoring.precision import trials_to_settle


@dataclass(frozen=True)
class Finding:
    tone: Tone
    status: str  # completes "Type I error ..."
    brief: str  # the same in a few words, with the figure
    sentences: tuple[str, ...]


def findings(view: View) -> dict[str, Finding]:
    """By design."""
    rows, found = {row.design: row for row in view.results.verdicts.itertuples()}, {}
    for name in view.results.designs:
        finding = _judged(view, rows[name]) if name in rows else _unjudged(view, name)
        found[name] = _with_other_scenarios(view, name, finding)
    return found | {view.lead: _with_prior_conflict(view, found[view.lead])}


def unequal_errors(view: View) -> str:
    """A warning if any design's worst error differs from the first's by more than chance explains."""
    verdicts, trials = view.results.verdicts, view.results.trials
    if not (differing := caveats.unlike_errors(view.results, view.lead)):
        return ""
    own = verdicts.type_1_error[verdicts.design == view.lead].item()
    others = some_of(f"{row.design} ({numbers.share(row.type_1_error, trials)})" for row in differing)
    return (
        f"Power is not directly comparable: the worst type I error of {view.lead} "
        f"({numbers.share(own, trials)}) differs beyond Monte Carlo error from that of {others}. "
        "The command “trialdesign compare” calibrates them to the same error first."
    )


def _unjudged(view: View, name: str) -> Finding:
    design = view.results.designs[name]
    if not claiming_rules(design):
        reason = "The design has no efficacy rule, so it makes no claim of benefit."
        return Finding("none", "does not apply", "makes no claims", (reason,))
    reason = "The protocol has no null scenario for this design."
    if nulls := view.nulls_of(name):
        reason = f"This run left out every null scenario ({some_of(nulls)}); run it without --scenario."
    return Finding("open", "was not assessed", "not assessed", (reason, *_calibration(view, name)))


def _judged(view: View, row: Row) -> Finding:
    results, alpha = view.results, phrases.alpha_of(view.results.designs[row.design])
    figure, span = (
        numbers.share(row.type_1_error, results.trials),
        phrases.error_interval(row.lower, row.upper, row.alpha),
    )
    nulls = row.null_scenarios
    where = "the one null scenario run" if nulls == 1 else f"the worst of {nulls:,} null scenarios"
    sentences = [f"In “{view.scenarios[row.scenario]}”, {where}, it is {figure} ({span}).", *_futility(view, row)]
    tone, status, brief = TONES[row.status], f"{row.status} {alpha}", f"{figure}, {row.status}"
    if caveats.is_calibrated(results, row):
        tone, status, brief = "good", f"is calibrated to {alpha}", f"{figure}, calibrated to {percent(row.alpha)}"
    elif row.status == "needs more trials":
        status = f"needs more trials to be judged against {alpha}"
        sentences.append(_settling(row, results.trials))
    sentences += _calibration(view, row.design)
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


def _settling(row: Row, trials: int) -> str:
    if (needed := trials_to_settle(row.type_1_error, row.alpha)) is None:
        return (
            "If the estimate is right, it is so close to alpha that no number of trials may settle it; "
            "a slightly stricter bound would. If it is not, more trials will."
        )
    return (
        f"If the estimate is right, roughly {about(max(needed, 2 * trials), 2):,.0f} trials a scenario would settle it."
    )


def _calibration(view: View, name: str) -> Iterator[str]:
    if threshold := view.results.thresholds.get(name):
        yield (
            f"This error was set by calibration: the bound is the most lenient that held alpha "
            f"in {threshold.trials:,} separate trials of the worst null scenario."
        )
    elif view.results.designs[name].automatic:
        yield "Its bound could not be calibrated."


def _with_prior_conflict(view: View, finding: Finding) -> Finding:
    """The tone stays, since the verdict is on the protocol's own scenarios."""
    conflict = caveats.worst_conflict(view.results)
    if not (conflict and conflict.exceeds):
        return finding
    worst = conflict.borrowing
    sentence = (
        f"If the control's true {PARAMETERS[view.design.outcome.type]} is {number(worst.control)}, the error with its "
        f"prior is {numbers.with_error(worst.estimate, worst.mcse, as_percent=True)}, above alpha: see the section on "
        "priors, and “trialdesign stress”."
    )
    return replace(finding, sentences=(*finding.sentences, sentence))


def _with_other_scenarios(view: View, name: str, finding: Finding) -> Finding:
    if (excess := caveats.excess_outside(view.results, name, view.nulls_of(name))) is None:
        return finding
    figure, clear = numbers.share(excess.error, view.results.trials), excess.is_clear
    more = f" It is also above alpha in {counted(excess.others, 'other such scenario')}." * bool(excess.others)
    sentence = (
        f"In “{view.scenarios[excess.scenario]}”, which is not a null scenario, the chance of a false claim is "
        f"{figure}: above alpha{'' if clear else ', though within Monte Carlo error'}."
    )
    finding = replace(finding, sentences=(*finding.sentences, sentence + more))
    if finding.tone == "good" and not clear:
        doubt = ", but may exceed it outside the null scenarios"
        return replace(
            finding,
            tone="open",
            status=finding.status + doubt,
            brief=f"{finding.brief}; may exceed alpha outside the nulls",
        )
    if not clear or finding.tone == "bad":
        return finding
    status = f"exceeds the alpha of {percent(view.results.designs[name].trial.alpha)} outside the null scenarios"
    brief = f"{figure}, exceeds outside the nulls"
    return replace(finding, tone="bad", status=status, brief=brief)
