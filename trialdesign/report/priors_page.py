"""The report of `trialdesign prior`."""

from collections import defaultdict

from trialdesign.protocol import Design, Protocol
from trialdesign.protocol.words.priors import PARAMETERS, describe_arm_prior
from trialdesign.protocol.words.text import Sentence
from trialdesign.report import palette, phrases
from trialdesign.report.blocks import Code
from trialdesign.report.page import page, section
from trialdesign.report.prior_section import Shared, prior_section
from trialdesign.report.subsets import some_of
from trialdesign.study.priors import PriorSummary


def priors_page(protocol: Protocol, design: Design, arms: dict[str, PriorSummary]) -> str:
    sharing: dict[tuple[Sentence, PriorSummary], list[str]] = defaultdict(list)
    for arm, label in phrases.labels(design.arms).items():
        sharing[describe_arm_prior(design, arm), arms[arm]].append(label)
    distinct = [Shared(some_of(labels), palette.DESIGNS[0], *prior) for prior, labels in sharing.items()]
    record = section("blocks", "The protocol", {"blocks": [Code(protocol.text)]})
    subtitle = f"The priors of {design.name} on the {PARAMETERS[design.outcome.type]}"
    return page(design.trial.name, subtitle, prior_section(distinct, design.outcome), [record])
