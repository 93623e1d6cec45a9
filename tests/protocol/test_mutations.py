"""Whatever is done to a protocol, it is refused clearly or loads whole."""

import copy
import random
from pathlib import Path

from trialdesign.protocol import ProtocolError, block_counts, from_document, parse, starter_text
from trialdesign.protocol.claims import claiming_rules, is_null
from trialdesign.protocol.priors import components
from trialdesign.protocol.truth import has_true_effect

LINES = Path(__file__).with_name("refusals.txt").read_text(encoding="utf-8").splitlines()
EDITS = [line.split(" | ")[0] for line in LINES if line and not line.startswith("#")]
ODD = [
    0,
    1,
    -1,
    2,
    0.5,
    0.01,
    50,
    100,
    1e30,
    1e-30,
    10**400,
    float("inf"),
    True,
    False,
    "",
    "x",
    [],
    [0],
    [[]],
    {},
    [{}],
]
ROUNDS = 3_000


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def mutate(document, donor, chance):
    table, key = chance.choice(list(places(document)))
    action = chance.random()
    if action < 0.2:
        del table[key]
    elif action < 0.5:
        table[key] = copy.deepcopy(chance.choice(ODD))
    elif action < 0.6:
        other, name = chance.choice(list(places(donor)))
        table[key] = copy.deepcopy(other[name])
    else:
        section = chance.choice(list(donor))
        mine, theirs = document.get(section), copy.deepcopy(donor[section])
        document[section] = mine | theirs if isinstance(mine, dict) and isinstance(theirs, dict) else theirs


def is_usable(load, given, words):
    try:
        protocol = load(given)
    except ProtocolError as error:
        assert error.problems
        assert str(error)
        return False
    assert words(protocol)
    for design in protocol.designs.values():
        assert not claiming_rules(design) or any(is_null(design, each) for each in protocol.scenarios.values())
        if design.allocation.method == "blocks":
            assert min(block_counts(design).values()) >= 1
        if design.outcome.type != "ordinal":
            assert all(components(arm.prior, design.outcome) for arm in design.arms.values())
        assert all(has_true_effect(design, each, 0) in (True, False) for each in protocol.scenarios.values())
    return True


def test_mutated_tables(document, words):
    chance, usable = random.Random(1), 0
    sources = [document(edits) for edits in EDITS] + [document(edits.rpartition("; ")[0]) for edits in EDITS]
    for _ in range(ROUNDS):
        given = copy.deepcopy(chance.choice(sources))
        for _ in range(chance.randint(1, 3)):
            mutate(given, chance.choice(sources), chance)
        usable += is_usable(from_document, given, words)
    assert ROUNDS / 20 < usable < ROUNDS / 2


def test_mutated_text(words):
    chance, text, usable = random.Random(2), starter_text(), 0
    for _ in range(300):
        start = chance.randrange(len(text))
        mutated = text[:start] + chance.choice(["", "0", "-", '"', "[", "}", ".", ",", "\n", "\0"]) + text[start + 2 :]
        usable += is_usable(parse, mutated, words)
    assert 30 < usable < 270
