"""Distribution functions from masses on an even grid.

Both steps are linear in the masses, so they serve even for a control that is the hub, and has all its mass on one
node: the sum over the hub's nodes then applies them to a smooth function.
"""

import numpy as np

from trialdesign.engine.jit import Record, inline_kernel, vector_kernel
from trialdesign.engine.joint.nested.layout import PADDING, Star, tables, tie_of, window
from trialdesign.engine.laplace import Floats

# Euler and Maclaurin's corrections to a running sum, to the sixth order, as weights of central differences.
_NEAR, _MIDDLE, _FAR = -7843 / 120960, 1688 / 120960, -191 / 120960


@vector_kernel
def cumulate(padded: Floats, count: int, out: Floats) -> None:
    """The mass below each node. `padded` has PADDING places before the masses, and gets zeros after them."""
    for node in range(PADDING):
        padded[PADDING + count + node] = 0.0
    total, masses = 0.0, padded[PADDING:]
    for node in range(np.uintp(count)):
        out[node] = total
        total += masses[node]
    up1, up2, up3 = padded[PADDING + 1 :], padded[PADDING + 2 :], padded[PADDING + 3 :]
    down1, down2, down3 = padded[PADDING - 1 :], padded[PADDING - 2 :], padded[PADDING - 3 :]
    for node in range(np.uintp(count)):
        near, middle, far = up1[node] - down1[node], up2[node] - down2[node], up3[node] - down3[node]
        out[node] += masses[node] / 2 + _NEAR * near + _MIDDLE * middle + _FAR * far


@inline_kernel
def below(padded: Floats, cumulative: Floats, count: int, position: float) -> float:
    """The mass below a place that is counted in nodes, by Hermite's cubic."""
    if not 0 < position < count - 1:
        return 1.0 if position > 0 else 0.0
    node = np.uintp(position)
    after, t = node + np.uintp(1), position - node
    rise, left, right = cumulative[after] - cumulative[node], padded[PADDING:][node], padded[PADDING:][after]
    return cumulative[node] + t * (left + t * (3 * rise - 2 * left - right + t * (left + right - 2 * rise)))


@vector_kernel
def condition(star: Star, grid: Record, hub: int, cells: int) -> tuple[int, int]:
    """Fill these cells' rows of `work`, given the hub. Returns the first node that they cover, and the number."""
    state, low, high = star.state, grid.nodes, 0
    for cell in range(state.cells):
        if cells >> cell & 1:
            first, count, _ = window(grid, tie_of(state, grid, cell), hub)
            margin = PADDING if count == 1 else 0
            low, high = min(low, max(first - margin, 0)), max(high, min(first + count + margin, grid.nodes))
    for cell in range(state.cells):
        if cells >> cell & 1:
            first, count, place = window(grid, tie_of(state, grid, cell), hub)
            row = star.work[cell]
            if count < high - low:
                for node in range(np.uintp(PADDING + high - low)):
                    row[node] = 0.0
            target, own, tie = row[PADDING + first - low :], tables(star, grid, cell).own[first:], star.pool[place:]
            factor = 1 / tables(star, grid, cell).messages[hub]
            for node in range(np.uintp(count)):
                target[node] = own[node] * tie[node] * factor
            cumulate(row, high - low, star.work[state.cells + cell])
    return low, high - low
