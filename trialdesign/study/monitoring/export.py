"""One simulated trial as a patient file, for a dry run."""

import numpy as np
import pandas as pd

from trialdesign.engine.solver import LOST, PENDING
from trialdesign.errors import RequestError
from trialdesign.protocol.joint import centre_and_scale
from trialdesign.study.examples import walk
from trialdesign.study.monitoring.schedule import analysis_name
from trialdesign.study.running.jobs import Job


def patient_file(job: Job, number: int, analysis: int | None = None) -> pd.DataFrame:
    """Trial `number` (from 0) as it stood at this analysis, or at its last. Nothing later is in it."""
    design, kind = job.design, job.design.outcome.type
    state = next(state for state in walk(job, number) if state["analysis"] == analysis or state["over"])
    if analysis not in (None, state["analysis"]):
        ended = analysis_name(design, int(state["analysis"]))
        raise RequestError(f"This trial has no such analysis: it ends at {ended}. Try another with --trial.")
    patients, now = state["patients"][: state["enrolled"]], float(state["now"])
    pending, lost = patients["seen"] == PENDING, patients["seen"] == LOST
    subgroups, arms = np.divmod(patients["arm"], len(design.arms))
    table = pd.DataFrame({"id": np.arange(1, len(patients) + 1), "arm": np.array(list(design.arms))[arms]})
    if design.subgroups:
        table["subgroup"] = np.array(list(design.subgroups))[subgroups]
    for place, (name, covariate) in enumerate(design.covariates.items()):
        centre, scale = centre_and_scale(covariate)
        stated = centre + scale * patients["covariates"][:, place].astype(float)
        table[name] = stated.round().astype(int) if covariate.dist == "binary" else stated
    table["entry"] = patients["entry"]
    values = pd.Series(np.where(pending | lost, np.nan, patients["value"]))
    if kind == "time_to_event":
        table["time"] = np.where(pending, np.maximum(now - patients["entry"], 0), patients["exposure"])
        table["event"] = values.fillna(0).astype(int)
    else:
        table["outcome"] = values if kind == "normal" else values.astype("Int64")
        if design.outcome.categories:
            table["outcome"] = values.map(dict(enumerate(design.outcome.categories)))
        table["outcome_date"] = np.where(pending, np.nan, patients["exit"])
    if kind == "count":
        table["exposure"] = np.where(pending | lost, np.nan, patients["exposure"])
    table["lost"] = np.where(lost, "yes", "no")
    table["allocation_probability"] = state["assigned_share"][: len(patients)]
    return table.assign(cutoff=now, dry_run=f"k{int(job.key):016x}t{number}")
