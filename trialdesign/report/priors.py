"""Priors' figures in words, for the report and the terminal alike."""

import math

from trialdesign.protocol.evidence import LINKS
from trialdesign.protocol.words.text import counted
from trialdesign.protocol.world import Outcome
from trialdesign.report import numbers
from trialdesign.report.tables import Table
from trialdesign.study.priors import Forest, PriorSummary, ess_unit


def headings(outcome: Outcome) -> list[str]:
    return ["Arm", "Mean", "SD", "95% interval", f"ESS ({ess_unit(outcome)})", "By moments"]


def explanation(outcome: Outcome) -> str:
    return (
        f"The effective sample size (ESS) is how many {ess_unit(outcome)} the prior is worth, by the expected "
        "local-information ratio (ELIR). “By moments” is the size of the simple prior with the same mean and SD."
    )


def figures(summary: PriorSummary) -> list[str]:
    """Under `headings`, the arm aside."""
    if summary.lower is None or summary.upper is None:
        interval, width = numbers.MISSING, 0.0
    else:
        width = summary.upper - summary.lower
        interval = f"{located(summary.lower, width)} to {located(summary.upper, width)}"
    sizes = [numbers.MISSING if size is None else numbers.plain(size, 3) for size in (summary.ess, summary.moment_ess)]
    return [located(summary.mean, width), located(summary.sd, 0.0), interval, *sizes]


def table(summaries: dict[str, PriorSummary], outcome: Outcome) -> Table:
    rows = [[arms, *figures(summary)] for arms, summary in summaries.items()]
    return Table("What each prior is worth", headings(outcome), rows, note=explanation(outcome))


def located(value: float | None, width: float) -> str:
    """To three digits, or more where they would not tell it from the ends of an interval this wide."""
    if value is None:
        return numbers.MISSING
    more = math.floor(math.log10(abs(value) / width)) if 0 < width < abs(value) else 0
    return numbers.plain(value, 3 + min(more, 10))


def fit_in_words(forest: Forest, outcome: Outcome) -> list[str]:
    fit, found = forest.fit, forest.fit.diagnostics
    lower, median, upper = (numbers.plain(value, 2) for value in fit.tau)
    return [
        f"Between studies, the SD of the {LINKS[outcome.type]} (tau) is {median} (95%: {lower} to {upper}).",
        f"NUTS took {found.draws:,} draws in {found.chains} chains, with {counted(found.divergences, 'divergence')}; "
        f"by ArviZ, the largest R-hat is {found.r_hat:.3f} and the effective draws are at least "
        f"{found.ess_bulk:,.0f} in the bulk and {found.ess_tail:,.0f} in the tails.",
        f"A mixture of {counted(len(fit.mixture), 'component')} stands for the prediction, and matches its "
        f"probabilities to within {numbers.plain(fit.gap, 1)}.",
    ]
