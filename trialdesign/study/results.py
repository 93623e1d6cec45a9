"""What a simulation gives."""

from dataclasses import dataclass, field

import pandas as pd

from trialdesign.model.check.result import SolverCheck
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.priors import PriorSummary
from trialdesign.study.thresholds import Threshold


@dataclass(frozen=True, repr=False)
class Results:
    """Every table starts with the columns `design` and `scenario`; `mcse` is a Monte Carlo standard error."""

    protocol: Protocol
    designs: dict[str, Design]  # those that ran, with the bounds that they ran with
    scenarios: dict[str, Scenario]
    trials: int
    seed: int
    metrics: pd.DataFrame  # arm, metric, estimate, mcse; the arm is "" for a metric of the whole trial
    verdicts: pd.DataFrame  # metric, type_1_error, lower, upper, alpha, null_scenarios, status; one row a design
    stopping: pd.DataFrame  # analysis (from 1), reason, probability, mcse
    sample_sizes: pd.DataFrame  # patients, probability, mcse
    allocation: pd.DataFrame  # enrolled, arm, share, mcse
    regret: pd.DataFrame  # enrolled, regret, mcse
    examples: pd.DataFrame  # a few trials, by analysis and arm
    thresholds: dict[str, Threshold]  # of the automatic design
    solvers: dict[str, str]  # by design
    checks: dict[str, SolverCheck]  # by design; empty if skipped
    versions: dict[str, str]
    # Any further field needs a default, for the results that were saved without it.
    # The first design's control value, borrowing, metric, estimate, mcse, trials; empty with no prior to conflict with.
    conflict: pd.DataFrame = field(default_factory=pd.DataFrame)
    # The bias of weighted estimators under the first design; empty unless it adapts with every share above 0.
    estimators: pd.DataFrame = field(default_factory=pd.DataFrame)
    priors: dict[str, dict[str, PriorSummary]] = field(default_factory=dict)  # by design and arm
    # The analyses that a fast solver handed to NUTS; no row where there were none.
    rescues: pd.DataFrame = field(default_factory=pd.DataFrame)

    def table(self) -> pd.DataFrame:
        """Estimates for the whole trial: a row for each scenario and design, a column for each metric."""
        whole = self.metrics[(self.metrics.arm == "") & ~self.metrics.metric.str.startswith("prob_stop_")]
        order = pd.MultiIndex.from_product([list(self.scenarios), list(self.designs)], names=["scenario", "design"])
        wide = whole.pivot(index=["scenario", "design"], columns="metric", values="estimate")
        return wide.reindex(index=order, columns=whole.metric.unique())

    def __repr__(self) -> str:
        return f"<Results: {len(self.designs)} designs × {len(self.scenarios)} scenarios × {self.trials:,} trials>"
