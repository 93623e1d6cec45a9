"""Probabilities that compare cells: sums over the strata and the hub's nodes, given which cells are independent."""

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.joint.nested.curves import below, condition_and_cumulate, cover, expect
from trialdesign.engine.joint.nested.layout import PADDING, Star
from trialdesign.engine.joint.nested.moments import likeliest_link, link_of
from trialdesign.engine.numerics import sets, vectors
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.scales import rescaled, to_link
from trialdesign.engine.solver import (
    EXCEEDS,
    HIGHEST,
    IDENTITY,
    LOG,
    LOWEST,
    WITHIN,
)

_FAINT = 5e-6  # a hub node with less of the posterior is left out of comparisons
_SURPLUS = 1.1  # the nodes visited hold all of the posterior only roughly
_RIPPLE = 0.1  # and where the control is the hub, one node's chance can lie outside 0 to 1


@vector_kernel
def _add_leads(star: Star, among: int, count: int, highest: bool, weight: float) -> None:
    """Products of the others' distribution functions, as those before a cell times those after it."""
    state, product = star.state, star.state.product[:]
    start, sign = (0.0, 1.0) if highest else (1.0, -1.0)
    vectors.fill(1.0, count, product)
    for cell in range(state.cells):
        if among >> cell & 1:
            masses, own, kept = star.work[cell][PADDING:], star.work[state.cells + cell], star.work[-1 - cell]
            for node in range(at(count)):
                kept[node] = product[node] * masses[node]
                product[node] *= start + sign * own[node]
    vectors.fill(1.0, count, product)
    for cell in range(state.cells - 1, -1, -1):
        if among >> cell & 1:
            own, kept, total = star.work[state.cells + cell], star.work[-1 - cell], 0.0
            for node in range(at(count)):
                total += kept[node] * product[node]
                product[node] *= start + sign * own[node]
            state.sums[cell] += weight * total


@kernel
def _aim(state: Record, grid: Record, scale: int, shift: float) -> None:
    """For each node, the place on the grid that lies `shift` above it on this scale."""
    link = link_of(state)
    for node in range(grid.nodes):
        if scale == link or shift == 0:
            state.targets[node] = node + shift / grid.step
        else:
            target = to_link(rescaled(grid.origin + node * grid.step, link, scale) + shift, link, scale)
            state.targets[node] = (target - grid.origin) / grid.step


@kernel
def _from_control(star: Star, query: Record) -> bool:
    """Whether to sum over the control's nodes: a margin's boundary must move no faster than the cell summed over."""
    link = link_of(star.state)
    if query.scale == link or query.shift == 0:
        return False
    from_lower = link == LOG or (query.scale == IDENTITY and likeliest_link(star.state, query.control) < 0)
    return from_lower == (query.shift > 0)


@kernel
def _under_targets(star: Star, grid: Record, hub: int, cell: int, low: int, high: int) -> None:
    """Put in `product` the chance that the cell lies under the target of each of these nodes."""
    state, last = star.state, grid.nodes - 1.0
    start = max(int(min(max(state.targets[low], 0.0), last)) - PADDING, 0)
    end = min(int(min(max(state.targets[high - 1], 0.0), last)) + PADDING + 1, grid.nodes)
    condition_and_cumulate(star, grid, hub, 1 << cell, start, end)
    masses, cumulative = star.work[cell], star.work[state.cells + cell]
    targets = state.targets[low:high]
    if targets[0] == low and targets[-1] == high - 1:  # there is no margin
        vectors.copy(cumulative[low - start :], high - low, state.product[:])
        return
    for node in range(at(high - low)):
        state.product[node] = below(masses, cumulative, end - start, targets[node] - start)


@inline_kernel
def _add_exceeds(star: Star, query: Record, grid: Record, hub: int, from_control: bool, weight: float) -> None:
    state, control = star.state, query.control
    arms = query.arms & ~(1 << control)
    low, high = cover(state, grid, hub, 1 << control if from_control else arms)
    if low >= high:
        return
    if not from_control:
        _under_targets(star, grid, hub, control, low, high)
    for cell in range(state.cells):
        if arms >> cell & 1 and from_control:
            _under_targets(star, grid, hub, cell, low, high)
            state.sums[cell] += weight * (1 - expect(star, grid, hub, control, low, state.product[:]))
        elif arms >> cell & 1:
            state.sums[cell] += weight * expect(star, grid, hub, cell, low, state.product[:])


@kernel
def _add_within(star: Star, among: int, grid: Record, hub: int, weight: float) -> None:
    """Each cell in turn is the lowest, and the others lie between it and its target."""
    state = star.state
    low, high = cover(state, grid, hub, among)
    condition_and_cumulate(star, grid, hub, among, low, high)
    for cell in range(state.cells):
        for node in range(high - low if among >> cell & 1 else 0):
            mass, target = star.work[cell, PADDING + node], state.targets[low + node] - low
            for other in range(state.cells if mass > 1e-10 else 0):
                if other != cell and among >> other & 1:
                    cumulative = star.work[state.cells + other]
                    mass *= below(star.work[other], cumulative, high - low, target) - cumulative[node]
            state.sums[0] += weight * mass


@inline_kernel
def _add_ranks(star: Star, query: Record, grid: Record, hub: int, weight: float) -> None:
    """Only the arms' nodes are visited, which may be far fewer than the control's. It has the chance that is left."""
    state = star.state
    low, high = cover(state, grid, hub, query.among & ~sets.only(state.control))
    if low < high:
        condition_and_cumulate(star, grid, hub, query.among, low, high)
        _add_leads(star, query.among, high - low, query.quantity == HIGHEST, weight)


@inline_kernel
def _give_sides(state: Record, query: Record, total: float, out: Floats) -> bool:
    """Answer with 0 or 1 if, for every arm, the hub's nodes so far hold enough on one side of the bound."""
    for cell in range(state.cells):
        if sets.holds(query.arms, cell):
            above, under = state.sums[cell] - _RIPPLE * total, total - state.sums[cell] - _RIPPLE * total
            if cell == query.control or not (above > _SURPLUS * query.bound or under > _SURPLUS * (1 - query.bound)):
                return False
            out[cell] = above > _SURPLUS * query.bound
    query.sided = query.arms
    return True


@kernel
def compare(star: Star, query: Record, out: Floats) -> None:
    state, quantity, total = star.state, query.quantity, 0.0
    from_control = quantity == WITHIN or (quantity == EXCEEDS and _from_control(star, query))
    for cell in range(state.cells):
        state.sums[cell] = 0.0
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        if share and quantity in (EXCEEDS, WITHIN):
            _aim(state, grid, query.scale, query.shift if from_control else -query.shift)
        for hub in range(0, grid.hubs if share else 0, max(grid.skip, 1)):
            weight = share * star.pool[grid.tables + hub] * grid.skip
            if weight < _FAINT:
                continue
            total += weight
            if quantity == EXCEEDS:
                _add_exceeds(star, query, grid, hub, from_control, weight)
                if query.bound and _give_sides(state, query, total, out):
                    return
            elif quantity == WITHIN:
                _add_within(star, query.among, grid, hub, weight)
            else:
                _add_ranks(star, query, grid, hub, weight)
    if quantity in (HIGHEST, LOWEST) and query.among & sets.only(state.control):
        state.sums[state.control] = total
        for cell in range(state.cells):
            state.sums[state.control] -= state.sums[cell] if cell != state.control else 0.0
    for cell in range(state.cells):
        if query.arms >> cell & 1:
            out[cell] = min(max(state.sums[0 if quantity == WITHIN else cell] / total, 0.0), 1.0)
            if quantity == EXCEEDS and cell == query.control:
                out[cell] = 1.0 if query.shift < 0 else 0.0
