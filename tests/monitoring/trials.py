"""Protocols and patient files for the tests of real trials."""

import tomllib

import trialdesign.api.monitoring as api
from trialdesign.protocol import from_document
from trialdesign.study.monitoring.request import Conduct, Layout

BASE = """
trial = { name = "Test", max_patients = 100, time_unit = "week" }
outcome = { type = "binary", better = "higher" }
arms = { control = { control = true }, drug = { label = "Drug X" } }
looks = { outcomes = [30, 60] }
efficacy = { probability = "better", above = 0.99 }
scenarios.s.truth = { control = 0.3, drug = 0.5 }
"""


def protocol(*changes):
    """The base, with each key that a change gives replaced whole; `false` removes one."""
    document = tomllib.loads(BASE)
    for change in changes:
        document |= tomllib.loads(change)
    return from_document({key: value for key, value in document.items() if value is not False})


def analyze(protocol, path, as_of=None, layout=None, replays=0, **conduct):
    return api.analyze(
        protocol, path, as_of=as_of, layout=layout or Layout(), conduct=Conduct(**conduct), replays=replays, check=False
    )


def rows(**counts):
    """A file without dates. Each arm has (ones, zeros), and perhaps blanks."""
    lines = [
        f"{arm},{value}"
        for arm, own in counts.items()
        for value, count in zip((1, 0, ""), own, strict=False)
        for _ in range(count)
    ]
    return "\n".join(["arm,outcome", *lines])
