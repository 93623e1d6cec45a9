"""Colours that readers with any common colour blindness can tell apart, with dashes for print in grey."""

from typing import NamedTuple


class Style(NamedTuple):
    colour: str
    dash: tuple[float, ...] = (1, 0)


def _styles(colours: str) -> tuple[Style, ...]:
    dashes = ((1, 0), (7, 2), (2, 2), (7, 2, 2, 2))
    return tuple(Style(colour, dashes[place % len(dashes)]) for place, colour in enumerate(colours.split()))


DESIGNS = _styles("#0072b2 #009e73 #cc79a7 #56b4e9 #d55e00 #000000 #8c6d31")  # after Okabe and Ito
BENCHMARK = Style("#e69f00", (4, 3))
ARMS = _styles("#332288 #44aa99 #cc6677 #999933 #882255 #66b2dd #117733")  # after Tol's muted set
CONTROL = Style("#555555", (4, 3))
BACKGROUND = Style("#c4c8cd")  # whatever has no colour of its own
REFERENCE = Style("#20262e", (1, 3))
MARGIN = Style("#d55e00", (7, 2, 2, 2))
WHISKER = Style("#20262e")
NEUTRAL = Style("#44566c")
ENDINGS = {
    "efficacy": Style("#004488"),
    "futility": Style("#bb5566"),
    "harm": Style("#000000"),
    "equivalence": Style("#997700"),
    "expected_success": Style("#6699cc"),
    "one_arm_left": Style("#eecc66"),
    "replaced": Style("#ee99aa"),
    "undecided": Style("#aab0b7"),
}
