"""Sets of arms, as the bits of an integer."""

from trialdesign.engine.jit import inline_kernel


@inline_kernel
def only(arm: int) -> int:
    """The set of one arm; NO_ARM gives the empty set."""
    return 1 << arm if arm >= 0 else 0


@inline_kernel
def holds(arms: int, arm: int) -> bool:
    return (arms >> arm) & 1 == 1


@inline_kernel
def size(arms: int) -> int:
    count = 0
    while arms:
        arms &= arms - 1
        count += 1
    return count
