"""Protocol files: read and checked into a frozen `Protocol`, and told back in plain words."""

from trialdesign.protocol.blocks import block_counts
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.loading import from_document, load, parse
from trialdesign.protocol.problems import Problem, ProtocolError
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.source import to_document

__all__ = [
    "Design",
    "Problem",
    "Protocol",
    "ProtocolError",
    "Scenario",
    "block_counts",
    "from_document",
    "load",
    "parse",
    "to_document",
]
