from pathlib import Path

import pytest

from trialdesign.protocol import from_document, load
from trialdesign.protocol.doubts import doubts

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ("efficacy.above = 0.025", "efficacy is met by a probability above 0.025"),
        ("efficacy.final = 0.05", "Is 0.95 meant?"),
        ("Z; efficacy.below = 0.975", "a p-value below 0.975"),
        ("FUTILE; futility.below = 0.9", "futility is met by a probability below 0.9"),
        ("harm = { probability = 'better', below = 0.975 }", "Is 0.025 meant?"),
        (
            "designs.other.efficacy = [{ test = 'z', below = 0 }, { test = 'z', final = 0.95 }]",
            "in other, efficacy[2]",
        ),
    ],
)
def test_a_rule_that_asks_for_nothing_is_doubted_once(edits, words, document):
    (doubt,) = doubts(from_document(document(edits)))
    assert words in doubt


@pytest.mark.parametrize(
    "edits",
    [
        "SPEND; FUTILE",
        "efficacy.and = [{ probability = 'better', margin = 0.2, above = 0.1 }]",
        "FUTILE; futility.final = 0.95",
        "SINGLE; efficacy = { test = 'responses', than = 0.3, above = 0 }",
    ],
)
def test_usual_rules_are_not(edits, document):
    assert doubts(from_document(document(edits))) == []


def test_nor_is_any_example():
    paths = [*ROOT.glob("protocols/*.toml"), *ROOT.glob("trialdesign/protocol/starters/*.toml")]
    assert paths
    assert [path.name for path in paths if doubts(load(path))] == []
