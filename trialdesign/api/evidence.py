"""A design's priors, from Python."""

from dataclasses import dataclass

import pandas as pd

from trialdesign.api.sources import Source, as_protocol
from trialdesign.protocol.design import Design
from trialdesign.study.priors import PriorSummary, ess_unit, prior_table, summarise_priors
from trialdesign.study.selection import pick


@dataclass(frozen=True, repr=False)
class Priors:
    design: Design
    table: pd.DataFrame  # by arm: mean, sd, lower, median, upper (of the central 95%), ess (ELIR), moment_ess, remarks
    ess_unit: str  # "patients" or "events"
    arms: dict[str, PriorSummary]  # the same figures, with each mixture and meta-analysis

    def __repr__(self) -> str:
        return repr(self.table)


def priors(protocol: Source, design: str = "proposed") -> Priors:
    """Each arm's prior, fitted if it comes from evidence. A figure that does not exist is NaN, with a remark."""
    chosen = pick("design", as_protocol(protocol).designs, design)[design]
    summaries = summarise_priors(chosen)
    return Priors(chosen, prior_table(summaries), ess_unit(chosen.outcome), summaries)
