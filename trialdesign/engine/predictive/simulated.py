"""Predictive probabilities by simulation: draw the parameters, complete the trial, and run its final analysis."""

import math

from trialdesign.engine.design import BETTER, LOG_RANK, RESPONSES, T_TEST, Z_TEST
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import EQUAL, Floats, ask
from trialdesign.engine.numerics import random, sets
from trialdesign.engine.numerics.elementary import divergence
from trialdesign.engine.predictive import totals
from trialdesign.engine.predictive.forecast import final_measures, judged, succeeding, to_come
from trialdesign.engine.predictive.imputation import impute, lay_out_patients
from trialdesign.engine.solver import DRAW, DRAW_ADJUSTMENTS, DRAW_SD, DRAW_SHAPE, IDENTITY, NORMAL, ORDINAL
from trialdesign.engine.state import DRAWS_AT_ONCE, Trial
from trialdesign.engine.summaries import copy_data

SETTLED = 7.0  # log likelihood ratio against the bound; each test of it errs with a chance under exp(−7)
_TESTED_EVERY = 4
_PAIRWISE = sum(1 << measure for measure in (BETTER, Z_TEST, T_TEST, LOG_RANK, RESPONSES))


@kernel
def by_simulation(trial: Trial, group: Record, condition: Record, bound: float, asked: int, values: Floats) -> None:
    design, state, prediction = trial.design, trial.state, trial.state.prediction
    stream = random.subkey(state.key, -2 - state.analysis)  # apart from every patient's own numbers
    measures, joint = final_measures(design), design.needs_patients or design.outcome == ORDINAL
    pairwise = not (joint or measures & ~_PAIRWISE or design.max_events < math.inf)
    enrolled = 0 if totals.are_enough(design) else lay_out_patients(state, group)
    for arm in range(group.first, group.last):
        prediction.chances[arm] = 0.0
        values[arm] = math.nan if sets.holds(asked, arm) else values[arm]
    first = end = 0  # of the draws whose parameters are in hand
    for draw in range(condition.draws):
        if design.curtail and draw and draw % _TESTED_EVERY == 0:
            asked &= ~_settled(group, asked, values, draw, condition.draws, bound)
            if asked == 0:
                return
        arms = judged(group, condition, asked)
        needed = arms | sets.only(group.control) if pairwise else (1 << group.last) - (1 << group.first)
        if draw == end:
            first, end = draw, draw + min(max(draw, _TESTED_EVERY), DRAWS_AT_ONCE)
            _draw_parameters(trial, group, needed, stream, first, end)
        if not _take_parameters(design, state, group, needed, draw - first):
            return
        key = random.subkey(stream, 2 * draw + 1)
        copy_data(design, state, trial.data, prediction.data)
        if totals.are_enough(design):
            _add_totals(design, state, group, needed, key)
        else:
            impute(design, state, group, needed, key, enrolled, joint or sets.holds(measures, LOG_RANK))
        claimed = succeeding(trial, group, arms)
        for arm in range(group.first, group.last):
            if sets.holds(asked, arm):
                prediction.chances[arm] += claimed != 0 if condition.any_arm else sets.holds(claimed, arm)
                values[arm] = prediction.chances[arm] / (draw + 1)


@inline_kernel
def _add_totals(design: Record, state: Record, group: Record, arms: int, key: random.Key) -> None:
    world, data = state.prediction.world, state.prediction.data
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            totals.add_patients(design.outcome, world, arm, to_come(state, arm), key, data.arms[arm])


@inline_kernel
def _settled(group: Record, arms: int, values: Floats, draws: int, most: int, bound: float) -> int:
    """Those of `arms` whose side of the bound the draws to come cannot change, or is no longer in doubt."""
    settled = 0
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            share = values[arm]
            certain = max(share * draws / most - bound, (1 - share) * draws / most - (1 - bound)) > 2 * EQUAL
            settled |= sets.only(arm) if certain or draws * divergence(share, bound) >= SETTLED else 0
    return settled


@kernel
def _draw_parameters(trial: Trial, group: Record, arms: int, stream: random.Key, first: int, end: int) -> None:
    """Several at once, since a solver would refit each time that it turned from a forecast back to the data."""
    design, state, prediction = trial.design, trial.state, trial.state.prediction
    for slot in range(end - first):
        state.asked.key, state.asked_version = random.subkey(stream, 2 * (first + slot)), 0
        ask(trial, DRAW, arms, arms, IDENTITY, 0.0, False)
        for arm in range(group.first, group.last):
            prediction.parameters[slot, arm] = state.answer[arm]
        for arm in range(group.first, group.last):
            if design.outcome == NORMAL:
                ask(trial, DRAW_SD, arms, arms, IDENTITY, 0.0, False)
                prediction.shapes[slot, arm, 0] = state.answer[arm]
            elif design.draws_shape:
                ask(trial, DRAW_SHAPE, sets.only(arm), arms, IDENTITY, 0.0, False)
                for piece in range(design.assumed.curves[arm].pieces):
                    prediction.shapes[slot, arm, piece] = state.answer[piece]
        if design.draws_adjustments:
            ask(trial, DRAW_ADJUSTMENTS, arms, arms, IDENTITY, 0.0, False)
            for index in range(design.draws_adjustments):
                prediction.adjustments[slot, index] = state.answer[index]


@inline_kernel
def _take_parameters(design: Record, state: Record, group: Record, arms: int, slot: int) -> bool:
    """Make one draw the truth of the forecast's world. False if one of `arms` awaits outcomes but has no posterior."""
    prediction, world = state.prediction, state.prediction.world
    for arm in range(group.first, group.last):
        world.truth[arm], world.sd[arm] = prediction.parameters[slot, arm], prediction.shapes[slot, arm, 0]
        if math.isnan(world.truth[arm]) and sets.holds(arms, arm) and to_come(state, arm) > 0:
            return False
        if design.draws_shape:
            curve, level = world.curves[arm], 0.0
            world.truth[arm] = 1.0
            for piece in range(curve.pieces):
                level = prediction.shapes[slot, arm, piece] + (level if design.outcome == ORDINAL else 0.0)
                curve.levels[piece] = level
    for index in range(design.draws_adjustments):
        if index < world.periods.number:
            world.period_effects[index] = prediction.adjustments[slot, index]
        else:
            world.covariate_effects[design.adjusted[index - world.periods.number]] = prediction.adjustments[slot, index]
    return True
