"""The main job: the operating characteristics of each design in each scenario."""

import platform
from collections import defaultdict
from collections.abc import Hashable
from concurrent.futures import Future
from contextlib import ExitStack
from importlib.metadata import version

import pandas as pd

from trialdesign.engine.jit import fingerprint
from trialdesign.model.check.result import SolverCheck
from trialdesign.model.identity import model_key
from trialdesign.model.solvers.nuts import refit_seconds
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.scenario import Scenario
from trialdesign.study import examples
from trialdesign.study.checker import Checker, checker
from trialdesign.study.conflict import prior_conflict
from trialdesign.study.monitoring.estimators import estimator_rows
from trialdesign.study.priors import summarise_designs
from trialdesign.study.results import Results
from trialdesign.study.running.jobs import Job, Plan, without_optional_futility
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring import summary
from trialdesign.study.selection import Selection
from trialdesign.study.thresholds import find_threshold, null_scenarios, shifted
from trialdesign.study.verdicts import verdicts

TABLES = {
    "metrics": (summary.metric_rows, ["arm", "metric", "estimate", "mcse"]),
    "stopping": (summary.stopping_rows, ["analysis", "reason", "probability", "mcse"]),
    "sample_sizes": (summary.sample_size_rows, ["patients", "probability", "mcse"]),
    "allocation": (summary.allocation_rows, ["enrolled", "arm", "share", "mcse"]),
    "regret": (summary.regret_rows, ["enrolled", "regret", "mcse"]),
    "rescues": (summary.rescue_rows, ["analyses"]),
}
EXAMPLES = 2  # from each of a null scenario and another


def simulate(
    protocol: Protocol, chosen: Selection, runner: Runner, solver: str = "auto", check: bool = True
) -> Results:
    with ExitStack() as stack:
        pymc = stack.enter_context(checker()) if check and solver != "nuts" else None
        plans = {name: Plan(design, chosen.seed, solver) for name, design in chosen.designs.items()}
        runner.prepare(plans.values())
        models, checked = _start_checks(pymc, plans, chosen)
        thresholds = {
            name: find_threshold(design, protocol.scenarios, chosen.seed, runner)
            for name, design in chosen.designs.items()
            if design.automatic and null_scenarios(design, protocol.scenarios)
        }
        for name, threshold in thresholds.items():
            plans[name] = Plan(shifted(chosen.designs[name], threshold.shift), chosen.seed, solver)
        tables = tabulate(list(plans.values()), chosen.scenarios, chosen.trials, runner)
        lead = next(iter(plans.values()))
        tables["estimators"] = estimator_rows(lead, chosen.scenarios, chosen.trials)
        tables["examples"] = _examples(lead, chosen)
        conflict = prior_conflict(next(iter(plans.values())), protocol.scenarios, chosen.trials, runner)
        runner.progress("Checking the solver against PyMC", None)
        by_model = dict(zip(models, checked.result(), strict=True)) if checked else {}
    designs = {name: plan.design for name, plan in plans.items()}
    return Results(
        protocol=protocol,
        designs=designs,
        scenarios=chosen.scenarios,
        trials=chosen.trials,
        seed=chosen.seed,
        verdicts=verdicts(tables["metrics"], designs, chosen.scenarios, chosen.trials),
        thresholds=thresholds,
        solvers={name: plan.solver.name for name, plan in plans.items()},
        checks={name: by_model[key] for name, design in designs.items() if (key := model_key(design)) in by_model},
        versions=versions(),
        conflict=conflict,
        priors=summarise_designs(designs),
        **tables,
    )


def nuts_workload(chosen: Selection) -> tuple[int, float]:
    """The most fits that NUTS could need, and their seconds. Fits take turns, whatever the number of cores."""
    fits, seconds = 0, 0.0
    for design in chosen.designs.values():
        plan = Plan(design, chosen.seed, "nuts")
        runs = len(chosen.scenarios) + len(unbound_jobs(plan, chosen.scenarios, chosen.trials))
        own = runs * chosen.trials * (plan.posteriors + plan.forecasts)
        fits, seconds = fits + own, seconds + own * refit_seconds(design, chosen.seed)
    return fits, seconds


def jobs_of(plan: Plan, scenarios: dict[str, Scenario], trials: int) -> list[Job]:
    return [Job(plan, name, scenario, trials) for name, scenario in scenarios.items()]


def unbound_jobs(plan: Plan, scenarios: dict[str, Scenario], trials: int) -> list[Job]:
    """The null scenarios again, on the same patients, with non-binding futility ignored."""
    design = without_optional_futility(plan.design)
    if design.futility == plan.design.futility:
        return []
    return jobs_of(
        Plan(design, plan.seed, plan.solver_name, estimates=False), null_scenarios(design, scenarios), trials
    )


def tabulate(plans: list[Plan], scenarios: dict[str, Scenario], trials: int, runner: Runner) -> dict[str, pd.DataFrame]:
    unbound = [job for plan in plans for job in unbound_jobs(plan, scenarios, trials)]
    jobs = [job for plan in plans for job in jobs_of(plan, scenarios, trials)]
    rows: dict[str, list[summary.Row]] = defaultdict(list)
    nonbinding: dict[tuple[str, str], summary.Row] = {}
    for job, tallies in runner.run("Simulating", [*unbound, *jobs], summary.tally):
        total, names = summary.combine(tallies), (job.design.name, job.scenario_name)
        if job.plan not in plans:
            error = next(row for row in summary.metric_rows(job, total) if row[1] == "type_1_error")
            nonbinding[names] = (*names, "", "type_1_error_nonbinding", *error[2:])
            continue
        for table, (make_rows, _) in TABLES.items():
            if job.plan.estimates or table == "metrics":
                rows[table] += [(*names, *row) for row in make_rows(job, total)]
        if names in nonbinding:
            rows["metrics"].append(nonbinding[names])
    return {
        table: pd.DataFrame(rows[table], columns=["design", "scenario", *own]) for table, (_, own) in TABLES.items()
    }


def _start_checks(
    pymc: Checker | None, plans: dict[str, Plan], chosen: Selection
) -> tuple[list[Hashable], Future[list[SolverCheck]] | None]:
    """One check for each distinct model, on the data of the first design that has it."""
    first: dict[Hashable, Plan] = {}
    for plan in plans.values():
        if plan.solver.name != "nuts":
            first.setdefault(model_key(plan.design), plan)
    if pymc is None:
        return [], None
    requests = [
        (plan.design, examples.datasets(jobs_of(plan, chosen.scenarios, chosen.trials)), chosen.seed)
        for plan in first.values()
    ]
    return list(first), pymc.submit(requests)


def _examples(plan: Plan, chosen: Selection) -> pd.DataFrame:
    jobs = jobs_of(plan, _contrasting(plan.design, chosen.scenarios), chosen.trials)
    numbers = range(min(EXAMPLES, chosen.trials))
    rows = [row for job in jobs for number in numbers for row in examples.example_rows(job, number)]
    return pd.DataFrame(rows, columns=examples.COLUMNS)


def _contrasting(design: Design, scenarios: dict[str, Scenario]) -> dict[str, Scenario]:
    nulls = null_scenarios(design, scenarios)
    others = [name for name in scenarios if name not in nulls]
    return {name: scenarios[name] for name in [*list(nulls)[:1], *others[:1]]}


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("pymc", "arviz", "numba", "numpy", "scipy")}
    return {
        "trialdesign": version("trialdesign-bayes"),
        "engine": fingerprint(),
        "python": platform.python_version(),
    } | libraries
