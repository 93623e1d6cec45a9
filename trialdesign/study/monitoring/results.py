"""What the analysis of a real trial gives."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from trialdesign.model.check.result import SolverCheck
from trialdesign.model.datasets import Dataset
from trialdesign.protocol.design import Design, Protocol
from trialdesign.study.monitoring.trend import Trend


@dataclass(frozen=True)
class Provenance:
    file: str
    data_sha256: str
    protocol_sha256: str  # of its text, as UTF-8; of the design, for a protocol built from a dictionary
    studies_sha256: dict[str, str]  # of each file of historical studies that the protocol names
    options: tuple[str, ...]  # as on the command line
    seed: int
    versions: dict[str, str]


@dataclass(frozen=True, repr=False)
class Analysis:
    protocol: Protocol
    design: Design
    # continue, between_looks, efficacy, harm, equivalence, futility, expected_success, one_arm_left, undecided or ended
    decision: str
    look: int | None  # the analysis whose bounds were applied, from 1; the final one follows the last look
    as_of: str | None
    headline: str
    recommendation: tuple[str, ...]
    position: str  # which analysis this is, and why
    cautions: tuple[str, ...]  # what could change the decision or its error rates
    notes: tuple[str, ...]  # what was assumed or left out
    # arm, status, patients, outcomes, pending, lost, total, exposure, mean, lower, upper, prob_best, prob_better,
    # versus, effect, effect_lower, effect_upper, prob_success, next_share
    arms: pd.DataFrame
    rules: pd.DataFrame  # section, rule, condition, quantity, arm, value, side, bound, crossed, met
    history: pd.DataFrame  # look, time, enrolled, outcomes, arm, call, followed
    prob_success: float  # of any open arm, if the trial runs to its end; NaN where that has no meaning
    success_draws: int  # 0 for an exact sum
    densities: pd.DataFrame  # arm, quantity, value, density
    conflicts: pd.DataFrame  # arm, prior_median, observed, p_value, conflict
    estimates: pd.DataFrame  # arm, versus, estimator, estimate, lower, upper
    estimates_note: str
    rerandomisation: pd.DataFrame  # arm, versus, p_value, mcse, replays
    rerandomisation_note: str
    trend: Trend | None
    solver: str
    check: SolverCheck | None  # None if skipped
    dataset: Dataset
    provenance: Provenance

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is undefined."""
        made = self.provenance
        tables = ("rules", "history", "conflicts", "estimates", "rerandomisation")
        content = {
            "decision": self.decision,
            "arms": self.arms.set_index("arm").to_dict("index"),
            "look": self.look,
            "final": self.look == self.design.analyses,
            "as_of": self.as_of,
            "position": self.position,
            "recommendation": [self.headline, *self.recommendation],
            "cautions": self.cautions,
            "notes": self.notes,
            "prob_success": self.prob_success,
            **{name: getattr(self, name).to_dict("records") for name in tables},
            "trend": self.trend and self.trend._asdict(),
            "solver": self.solver,
            "check": self.check.status if self.check else "skipped",
            "protocol_sha256": made.protocol_sha256,
            "data_sha256": made.data_sha256,
            "studies_sha256": made.studies_sha256,
        }
        return _plain(content)

    def __repr__(self) -> str:
        return f"<Analysis: {self.headline}. {self.position}>"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
