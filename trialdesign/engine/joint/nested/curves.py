"""Distribution functions from masses on an even grid.

Both steps are linear in the masses, so they serve even for a control that is the hub, and has all its mass on one
node: the sum over the hub's nodes then applies them to a smooth function.
"""

from trialdesign.engine.jit import Record, at, inline_kernel, vector_kernel
from trialdesign.engine.joint.nested.layout import PADDING, Star, tables, tie_of, window
from trialdesign.engine.sampled.laplace import Floats

# Euler and Maclaurin's corrections to a running sum, to the sixth order, as weights of central differences.
_NEAR, _MIDDLE, _FAR = -7843 / 120960, 1688 / 120960, -191 / 120960


@vector_kernel
def cumulate(padded: Floats, count: int, start: float, out: Floats) -> None:
    """The mass below each node, from `start`. `padded` has PADDING places before the masses, and gets zeros after."""
    for node in range(PADDING):
        padded[PADDING + count + node] = 0.0
    total, masses = start, padded[PADDING:]
    for node in range(at(count)):
        out[node] = total
        total += masses[node]
    up1, up2, up3 = padded[PADDING + 1 :], padded[PADDING + 2 :], padded[PADDING + 3 :]
    down1, down2, down3 = padded[PADDING - 1 :], padded[PADDING - 2 :], padded[PADDING - 3 :]
    for node in range(at(count)):
        near, middle, far = up1[node] - down1[node], up2[node] - down2[node], up3[node] - down3[node]
        out[node] += masses[node] / 2 + _NEAR * near + _MIDDLE * middle + _FAR * far


@inline_kernel
def below(padded: Floats, cumulative: Floats, count: int, position: float) -> float:
    """The mass below a place that is counted in nodes, by Hermite's cubic."""
    if not 0 < position < count - 1:
        return 1.0 if position > 0 else 0.0
    node = at(position)
    after, t = node + at(1), position - node
    rise, left, right = cumulative[after] - cumulative[node], padded[PADDING:][node], padded[PADDING:][after]
    return cumulative[node] + t * (left + t * (3 * rise - 2 * left - right + t * (left + right - 2 * rise)))


@inline_kernel
def cover(state: Record, grid: Record, hub: int, cells: int) -> tuple[int, int]:
    """The first node that these cells reach from this hub node, and the one after the last."""
    low, high = grid.nodes, 0
    for cell in range(state.cells):
        if cells >> cell & 1:
            first, count, _ = window(grid, tie_of(state, grid, cell), hub)
            margin = PADDING if count == 1 else 0
            low, high = min(low, max(first - margin, 0)), max(high, min(first + count + margin, grid.nodes))
    return low, high


@vector_kernel
def _condition(star: Star, grid: Record, hub: int, cell: int, low: int, high: int) -> float:
    """Put the cell's masses on these nodes, given the hub, in its row of `work`. Returns the mass below them."""
    first, count, place = window(grid, tie_of(star.state, grid, cell), hub)
    start, end, row = min(max(first, low), first + count), min(first + count, high), star.work[cell]
    own, _, sent = tables(star, grid, cell)
    factor, left, right, under = 1 / sent[hub], own[first:], star.pool[place:], 0.0
    for node in range(at(start - first)):
        under += left[node] * right[node]
    if end - start < high - low:
        for node in range(at(PADDING + high - low)):
            row[node] = 0.0
    target, left, right = row[PADDING + max(start - low, 0) :], own[start:], star.pool[place + start - first :]
    for node in range(at(max(end - start, 0))):
        target[node] = left[node] * right[node] * factor
    return under * factor


@vector_kernel
def expect(star: Star, grid: Record, hub: int, cell: int, low: int, values: Floats) -> float:
    """The mean, given the hub, of a function of the cell that has these values from node `low` on."""
    first, count, place = window(grid, tie_of(star.state, grid, cell), hub)
    own, _, sent = tables(star, grid, cell)
    left, right, values, total = own[first:], star.pool[place:], values[first - low :], 0.0
    for node in range(at(count)):
        total += left[node] * right[node] * values[node]
    return total / sent[hub]


@inline_kernel
def condition_and_cumulate(star: Star, grid: Record, hub: int, cells: int, low: int, high: int) -> None:
    for cell in range(star.state.cells):
        if cells >> cell & 1:
            under = _condition(star, grid, hub, cell, low, high)
            cumulate(star.work[cell], high - low, under, star.work[star.state.cells + cell])
