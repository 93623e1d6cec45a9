"""What is valid in a protocol, but more likely a slip than a choice."""

from collections.abc import Iterator
from itertools import compress

from trialdesign.protocol.bounds import applies, crosses_above, stated_bounds
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.rules import SECTIONS, Condition, Rule, Section

NARROW = 0.1  # a condition asks little if no more than this of the range from 0 to 1 fails it


def doubts(protocol: Protocol) -> list[str]:
    """Rules that ask for next to no evidence, as when a p-value's level is given as the bound on a probability."""
    designs_by_doubt: dict[str, list[str]] = {}
    for name, design in protocol.designs.items():
        for doubt in () if design.automatic else _lenient_rules(design):
            designs_by_doubt.setdefault(doubt, []).append(name)
    return [
        doubt if "proposed" in names else f"in {', '.join(names)}, {doubt}" for doubt, names in designs_by_doubt.items()
    ]


def _lenient_rules(design: Design) -> Iterator[str]:
    for section in SECTIONS:
        rules = getattr(design, section)
        for number, rule in enumerate(rules, 1):
            if (bound := _lenient_bound(rule, section, design.analyses)) is not None:
                key = f"{section}[{number}]" if len(rules) > 1 else section
                what = "a p-value" if rule.test else "a probability"
                side = "above" if crosses_above(rule, section) else "below"
                yield (
                    f"{key} is met by {what} {side} {bound:g}, which asks for next to no evidence. "
                    f"Is {1 - bound:.10g} meant?"
                )


def _lenient_bound(rule: Rule, section: Section, analyses: int) -> float | None:
    """The rule's own bound at the first analysis where none of its conditions asks for anything."""
    tried = applies(rule, analyses)
    if section == "futility":
        tried[-1] = False  # at the end, it may well close every arm that has not succeeded
    by_analysis = zip(*(stated_bounds(condition, analyses) for condition in rule.conditions), strict=True)
    for bounds in compress(by_analysis, tried):
        if all(_asks_little(each, section, bound) for each, bound in zip(rule.conditions, bounds, strict=True)):
            return bounds[0]
    return None


def _asks_little(condition: Condition, section: Section, bound: float | None) -> bool:
    if bound is None or condition.test == "responses":
        return False
    return bound <= NARROW if crosses_above(condition, section) else bound >= 1 - NARROW
