"""The analysis of a real trial's data, from the file to the tables."""

import hashlib
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from trialdesign.engine.solver import NO_ARM
from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import counted
from trialdesign.study.checker import checker
from trialdesign.study.monitoring import weighting
from trialdesign.study.monitoring.conflict import conflicts
from trialdesign.study.monitoring.decision import decide, forecast
from trialdesign.study.monitoring.doubts import data_cautions, data_notes
from trialdesign.study.monitoring.history import History, replay
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.posterior import Posterior, comparator
from trialdesign.study.monitoring.reading import read_patients
from trialdesign.study.monitoring.request import Conduct, Layout, Moment, as_options
from trialdesign.study.monitoring.rerandomise import rerandomise
from trialdesign.study.monitoring.results import Analysis, Provenance
from trialdesign.study.monitoring.schedule import cut
from trialdesign.study.monitoring.stepper import Stepper
from trialdesign.study.monitoring.timing import Timing
from trialdesign.study.monitoring.trend import time_trend
from trialdesign.study.running.jobs import Plan
from trialdesign.study.running.runner import Progress, Runner
from trialdesign.study.simulation import versions


class Request(NamedTuple):
    path: Path
    layout: Layout
    conduct: Conduct
    as_of: Moment | None
    replays: int | None
    check: bool


def analyze(protocol: Protocol, plan: Plan, request: Request, progress: Progress) -> Analysis:
    design = plan.design
    progress("Reading the patients", None)
    patients, notes = read_patients(request.path, design, request.layout)
    if request.as_of is not None:
        patients = cut(design, patients, request.as_of)
    with ExitStack() as stack:
        pymc = stack.enter_context(checker()) if request.check and plan.solver.name != "nuts" else None
        Runner(progress=progress).prepare([plan])
        progress("Replaying the trial", None)
        Timing(design, patients, request.conduct).respend(plan.record)
        stepper = Stepper(plan)
        stepper.start(patients)
        history = replay(stepper, request.conduct)
        checked = pymc.submit([(design, [stepper.dataset()], plan.seed)]) if pymc else None
        found = _findings(stepper, history)
        progress("Re-randomising", None)
        test = rerandomise(plan, patients, history, request.replays)
        progress("Checking the solver against PyMC", None)
        check = checked.result()[0] if checked else None
    if check and check.status != "agrees":
        found["cautions"] += ("NUTS did not converge well enough to confirm the solver on these data.",)
    return Analysis(
        protocol=protocol,
        design=design,
        look=None if history.analysis is None else history.analysis + 1,
        as_of=patients.clock.show(patients.until) if patients.clock and not request.layout.in_order else None,
        position=history.position,
        notes=(*notes, *data_notes(design, patients)),
        history=_history_table(design, patients, history),
        rerandomisation=test.table,
        rerandomisation_note=test.note,
        solver=plan.solver.name,
        check=check,
        provenance=_provenance(protocol, plan, request),
        **found,
    )


def _findings(stepper: Stepper, history: History) -> dict[str, Any]:
    """The order matters: all that describes the data comes before the decision, and the next patient after it."""
    design, patients, dataset = stepper.design, stepper.patients, stepper.dataset()
    sample = weighting.empty_sample(1, len(patients), len(design.cells))
    weighting.record_trial(sample, 0, design, stepper.state)
    posterior, densities = Posterior(stepper).tables()
    estimates, estimates_note = _estimates(stepper, sample)
    success = forecast(stepper, history)
    conflict, trend = conflicts(design, dataset.data), time_trend(sample) if patients.clock else None
    cautions = (*history.cautions, *data_cautions(stepper, sample.share[0], conflict, trend))
    decision = decide(stepper, history)
    over = history.analysis == design.analyses - 1
    shares = np.zeros(len(design.cells)) if over else stepper.next_shares()
    opened = zip(decision.statuses, shares, strict=True)
    statuses = ["open" if status == "waiting" and share else status for status, share in opened]
    arms = pd.concat([_counts(design, patients, dataset.data, statuses), posterior], axis=1)
    return {
        "decision": decision.name,
        "headline": decision.headline,
        "recommendation": (*decision.sentences, *_allocation_words(design, shares)),
        "cautions": cautions,
        "arms": arms.assign(prob_success=success.arms, next_share=shares),
        "rules": decision.rules,
        "prob_success": success.trial,
        "success_draws": success.draws,
        "densities": densities,
        "conflicts": conflict,
        "estimates": estimates,
        "estimates_note": estimates_note,
        "trend": trend,
        "dataset": dataset,
    }


def _counts(design: Design, patients: Patients, data: Any, statuses: list[str]) -> pd.DataFrame:
    cells, arms = len(design.cells), patients.table["arm"]
    who = {"patients": arms >= 0, "outcomes": patients.known, "pending": patients.pending, "lost": patients.lost}
    table = pd.DataFrame({"arm": [cell.name for cell in design.cells], "status": statuses})
    table = table.assign(**{name: np.bincount(arms[own], minlength=cells) for name, own in who.items()})
    exposure = data["arms"]["exposure"][:cells] if weighting.is_ratio(design) else np.nan
    return table.assign(total=data["arms"]["total"][:cells], exposure=exposure)


def _allocation_words(design: Design, shares: Any) -> Iterator[str]:
    given = [f"{cell.name} {share:.1%}" for cell, share in zip(design.cells, shares, strict=True) if share]
    if len(design.arms) > 1 and 0 < len(given) <= 8:
        yield f"Randomise the next patient{'s of each subgroup' * bool(design.subgroups)}: {listed(given)}."


def _estimates(stepper: Stepper, sample: weighting.Sample) -> tuple[pd.DataFrame, str]:
    design, patients, standing = stepper.design, stepper.patients, stepper.standing
    columns = ["arm", "versus", "estimator", "estimate", "lower", "upper"]
    unrecorded = np.isnan(patients.shares)
    shares = np.where(unrecorded, sample.share[0], patients.shares)
    reason = weighting.why_not(design)
    if patients.clock is None and unrecorded.any() and design.allocation.rule != "fixed":
        reason = reason or "Weights need the order of entry, or a column “allocation_probability”."
    if reason:
        return pd.DataFrame([], columns=columns), reason
    usable = sample._replace(share=shares[np.newaxis], counted=sample.counted & (shares > 0))
    rows = []
    for cell, (name, *_) in enumerate(design.cells):
        control = comparator(standing, cell, len(design.arms))
        if control == cell or not standing.results["patients"][cell]:
            continue
        versus, ratio = None if control == NO_ARM else design.cells[control].name, weighting.is_ratio(design)
        for estimator, (value, error) in weighting.effects(design, usable, cell, control if versus else None):
            figures = value + ndtri([0.5, 0.025, 0.975]) * error
            if patients.clock or estimator != "doubly_robust":
                with np.errstate(over="ignore"):
                    rows.append((name, versus, estimator, *(np.exp(figures) if ratio and versus else figures)))
    source = (
        "the file's" if not unrecorded.any() else "the design's" if unrecorded.all() else "the file's or the design's"
    )
    note = f"Weights come from {source} allocation probabilities."
    if not patients.clock:
        note += " The doubly robust estimate needs the order of entry."
    if off_plan := int((shares == 0).sum()):
        note += f" Left out, as their arm had no share: {counted(off_plan, 'patient')}."
    return pd.DataFrame(rows, columns=columns), note


def _history_table(design: Design, patients: Patients, history: History) -> pd.DataFrame:
    rows = []
    for past in history.looks:
        assert patients.clock
        moment = past.look + 1, patients.clock.show(past.time), past.enrolled, past.outcomes
        calls = [
            (design.cells[c].name, call, not past.overridden >> c & 1)
            for c, call in past.calls.items()
            if call != "ended"
        ]
        rows += [(*moment, *call) for call in calls or [("", "continue", True)]]
    return pd.DataFrame(rows, columns=["look", "time", "enrolled", "outcomes", "arm", "call", "followed"])


def _file_hash(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise RequestError(f"{path} cannot be read, to record its hash: {error.strerror}") from None


def _studies_files(part: Any) -> Iterator[str]:
    if isinstance(part, dict) and "dist" in part and isinstance(part.get("studies"), str):
        yield part["studies"]
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _studies_files(each)


def _provenance(protocol: Protocol, plan: Plan, request: Request) -> Provenance:
    stated = {"--as-of": request.as_of, "--replays": request.replays}
    stated["--design"] = None if plan.design.name == "proposed" else plan.design.name
    options = [word for option, value in stated.items() if value is not None for word in (option, str(value))]
    home = protocol.path.parent if protocol.path else Path()
    return Provenance(
        request.path.name,
        _file_hash(request.path),
        hashlib.sha256((protocol.text or repr(plan.design)).encode()).hexdigest(),
        {name: _file_hash(home / name) for name in _studies_files(tomllib.loads(protocol.text.removeprefix("\ufeff")))},
        (*options, *as_options(request.layout, request.conduct)),
        plan.seed,
        versions(),
    )
