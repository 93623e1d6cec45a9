"""Protocol files: read and checked into a frozen `Protocol`, and told back in plain words."""

from trialdesign.protocol.blocks import block_counts
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.loading import from_document, load, parse
from trialdesign.protocol.problems import Problem, ProtocolError
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.source import starter_text, to_document
from trialdesign.protocol.words.design import describe
from trialdesign.protocol.words.priors import describe_prior
from trialdesign.protocol.words.scenarios import describe_scenario
from trialdesign.protocol.words.text import Paragraph, Sentence, Span

__all__ = [
    "Design",
    "Paragraph",
    "Problem",
    "Protocol",
    "ProtocolError",
    "Scenario",
    "Sentence",
    "Span",
    "block_counts",
    "describe",
    "describe_prior",
    "describe_scenario",
    "from_document",
    "load",
    "parse",
    "starter_text",
    "to_document",
]
