"""The priors that the analysis uses: what they say, where they come from, and what happens when they are wrong."""

from collections import defaultdict

from trialdesign.protocol.words.priors import describe_arm_prior
from trialdesign.protocol.words.text import Sentence
from trialdesign.report import palette
from trialdesign.report.page import Section
from trialdesign.report.palette import Style
from trialdesign.report.prior_section import Shared, prior_section
from trialdesign.report.sections import conflict
from trialdesign.report.subsets import some_of
from trialdesign.report.view import View
from trialdesign.study.priors import PriorSummary, summarise_designs


def build(view: View) -> Section:
    return prior_section(_distinct(view), view.design.outcome, conflict.context(view))


def _distinct(view: View) -> list[Shared]:
    """A further design is named only where it departs from the first."""
    summaries = view.results.priors or summarise_designs(view.results.designs)
    found: dict[tuple[Sentence, PriorSummary], dict[str, str]] = defaultdict(dict)
    for name in view.designs:
        for arm, summary in summaries[name].items():
            label, prior = view.arms.get(arm, arm), (describe_arm_prior(view.results.designs[name], arm), summary)
            if name == view.lead:
                found[prior][label] = arm
            elif found[prior].get(label) != arm:
                found[prior][f"{label} in {name}"] = arm
    distinct = []
    for prior, arms in found.items():
        styles = {view.arm_styles.get(arm, palette.BACKGROUND) for arm in arms.values()}
        style = styles.pop() if len(styles) == 1 and palette.BACKGROUND not in styles else palette.NEUTRAL
        distinct.append(Shared(some_of(arms), Style(style.colour), *prior))
    return distinct
