"""Which part of a protocol a run covers, and with how many trials."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

from trialdesign.errors import RequestError
from trialdesign.protocol.base import MAX_TRIALS
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.scenario import Scenario

Item = TypeVar("Item")


@dataclass(frozen=True)
class Selection:
    designs: dict[str, Design]
    scenarios: dict[str, Scenario]
    trials: int
    seed: int


def select(
    protocol: Protocol,
    designs: Iterable[str] | None = None,
    scenarios: Iterable[str] | None = None,
    trials: int | None = None,
    seed: int | None = None,
) -> Selection:
    """What is left out comes from the protocol."""
    trials = protocol.simulation.trials if trials is None else trials
    seed = protocol.simulation.seed if seed is None else seed
    if not 1 <= trials <= MAX_TRIALS or trials % 1:
        raise RequestError(f"trials = {trials}: must be a whole number from 1 to {MAX_TRIALS:,}")
    if seed < 0 or seed % 1:
        raise RequestError(f"seed = {seed}: must be a whole number, 0 or more")
    chosen_designs = pick("design", protocol.designs, designs)
    return Selection(chosen_designs, pick("scenario", protocol.scenarios, scenarios), int(trials), int(seed))


def pick(kind: str, available: dict[str, Item], wanted: Iterable[str] | None) -> dict[str, Item]:
    """In the protocol's order; all of them if none is named."""
    names = [wanted] if isinstance(wanted, str) else list(wanted or available)
    for name in names:
        if name not in available:
            guess = "".join(f' Did you mean "{close}"?' for close in get_close_matches(name, available, n=1))
            raise RequestError(f'There is no {kind} "{name}".{guess} The choices are: {", ".join(available)}.')
    return {name: item for name, item in available.items() if name in names}
