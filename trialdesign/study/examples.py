"""Single trials, analysis by analysis: to show in the report, and to check the solver on."""

from collections.abc import Iterator
from typing import Any

from trialdesign.engine.jit import Record
from trialdesign.engine.solver import COUNT, TIME_TO_EVENT
from trialdesign.model.datasets import Dataset
from trialdesign.study.running.jobs import Job
from trialdesign.study.scoring.summary import REASONS

COLUMNS = [
    *("design", "scenario", "trial", "analysis", "time", "enrolled"),
    *("arm", "patients", "outcomes", "observed", "next_share", "value", "bound", "status"),
]


def walk(job: Job, number: int) -> Iterator[Record]:
    return job.plan.simulator.walk(job.world, number, job.truths(number, 1)[0])


def example_rows(job: Job, number: int) -> Iterator[tuple[Any, ...]]:
    """`value` and `bound` are those of the first efficacy rule that applies; NaN where it was not tried."""
    record, nan = job.plan.record, float("nan")
    by_exposure = record["outcome"] in (COUNT, TIME_TO_EVENT)
    for state in walk(job, number):
        analysis = int(state["analysis"])
        leads = [rule["lead"] for rule in record["rules"][: len(job.design.efficacy)] if rule["applies"][analysis]]
        moment = job.design.name, job.scenario_name, number + 1, analysis + 1, state["now"], state["enrolled"]
        for index, cell in enumerate(job.design.cells):
            summary, result, group = (
                state["data"]["arms"][index],
                state["results"][index],
                state["groups"][cell.subgroup],
            )
            per = summary["exposure" if by_exposure else "outcomes"]
            recruits = state["next_arrival"] < float("inf") and group["recruiting"] >> index & 1
            share = state["arms"][index]["share"] * recruits
            value = state["measured"][leads[0], index] if leads else nan
            bound = record["conditions"][leads[0]]["bounds"][analysis] if leads else nan
            status = "waiting" if group["waiting"] >> index & 1 else REASONS[result["verdict"]]
            observed = summary["total"] / per if per else nan
            yield (
                *moment,
                cell.name,
                result["patients"],
                int(summary["outcomes"]),
                observed,
                share,
                value,
                bound,
                status,
            )


def datasets(jobs: list[Job]) -> list[Dataset]:
    """An early, a middle and a last analysis of the run's own trials, from as many scenarios as there are."""
    found = []
    for place, position in enumerate((0.0, 0.5, 1.0)):
        job, number = jobs[round(position * (len(jobs) - 1))], place % jobs[0].trials
        wanted = round(position * len(job.design.schedule[1]))
        state = next(state for state in walk(job, number) if state["analysis"] >= wanted or state["over"])
        label = f"{job.scenario_name}, trial {number + 1}, analysis {state['analysis'] + 1}"
        found.append(Dataset(label, state["data"].copy(), state["patients"][: state["enrolled"]].copy()))
    return found
