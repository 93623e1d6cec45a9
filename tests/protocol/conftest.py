"""Protocols for tests are small edits of one base, written as TOML."""

import copy
import tomllib

import pytest

from trialdesign.protocol import ProtocolError, describe, describe_scenario, from_document

BASE = """
trial = { name = "Test", max_patients = 100 }
outcome = { type = "binary", better = "higher" }
arms = { control = { control = true }, drug = {} }
looks = { outcomes = [50] }
efficacy = { probability = "better", above = 0.99 }
scenarios.s.truth = { control = 0.3, drug = 0.3 }
"""
SHORTHAND = {
    "THREE": "arms.other = {}; truth.other = 0.3",
    "SINGLE": "-arms.control; -truth.control; efficacy.than = 0.3",
    "NO_CONTROL": 'arms.control = {}; efficacy.probability = "best"',
    "NORMAL": 'outcome.type = "normal"; outcome.sd = 2',
    "COUNT": 'outcome.type = "count"',
    "TIMED": 'outcome = { type = "time_to_event", better = "longer" }; accrual.rate = 5; '
    "truth = { control = { median = 10 }, drug = { hazard_ratio = 1 } }",
    "ORDINAL": 'outcome.type = "ordinal"; outcome.categories = ["a", "b", "c"]; '
    "truth = { control = [0.2, 0.3, 0.5], drug = 1 }",
    "THOMPSON": 'allocation.rule = "thompson"',
    "EVEN": 'accrual = { rate = 2, process = "even" }',
    "Z": 'efficacy = { test = "z", below = 0.01 }',
    "SPEND": 'efficacy = { test = "z", spending = "pocock" }',
    "FUTILE": 'futility = { probability = "better", below = 0.05 }',
    "PREDICT": 'futility = { probability = "success_at_max", below = 0.05 }',
    "SUBGROUPS": "subgroups = { mild = { share = 0.6 }, severe = { share = 0.4 } }",
}


def apply(document, edits):
    """Edits are separated by "; ": `a.b = value` sets a key, `-a.b` removes it, and a word in capitals is shorthand."""
    for edit in filter(None, edits.split("; ")):
        if edit in SHORTHAND:
            apply(document, SHORTHAND[edit])
            continue
        path, _, value = edit.partition(" = ")
        *parents, last = path.lstrip("-").split(".")
        if (parents or [last])[0] in ("truth", "drift"):
            parents = ["scenarios", "s", *parents]
        table = document
        for parent in parents:
            table = table.setdefault(parent, {})
        if path.startswith("-"):
            del table[last]
        else:
            table[last] = tomllib.loads(f"value = {value}")["value"]
    return document


@pytest.fixture
def document():
    return lambda edits="": apply(tomllib.loads(BASE), edits)


@pytest.fixture
def build(document):
    def build(edits=""):
        given = document(edits)
        untouched = copy.deepcopy(given)
        protocol = from_document(given)
        assert given == untouched
        return protocol

    return build


@pytest.fixture
def problems(build):
    def problems(edits):
        with pytest.raises(ProtocolError) as caught:
            build(edits)
        return caught.value.problems

    return problems


@pytest.fixture
def words():
    """All that is said of a protocol, with defaults in « »."""

    def words(protocol):
        paragraphs = [each for design in protocol.designs.values() for each in describe(protocol, design)]
        sentences = [sentence for paragraph in paragraphs for sentence in paragraph.sentences]
        sentences += [
            each for scenario in protocol.scenarios.values() for each in describe_scenario(protocol, scenario)
        ]
        spans = ("".join(f"«{text}»" if default else text for text, default in each.spans) for each in sentences)
        return " ".join(spans)

    return words
