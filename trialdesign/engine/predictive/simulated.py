"""Predictive probabilities by simulation: draw the parameters, complete the trial, and run its final analysis."""

import math

from trialdesign.engine import random, sets
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import Floats, ask
from trialdesign.engine.outcomes import normal
from trialdesign.engine.predictive.forecast import judged, succeeding
from trialdesign.engine.predictive.imputation import impute_patients, lay_out_patients
from trialdesign.engine.solver import DRAW, DRAW_ADJUSTMENTS, DRAW_SD, DRAW_SHAPE, IDENTITY, NORMAL, ORDINAL
from trialdesign.engine.state import DRAWS_AT_ONCE, Trial
from trialdesign.engine.summaries import copy_data
from trialdesign.engine.world import LUCK

SETTLED = 7.0  # log likelihood ratio against the bound; each test of it errs with a chance under exp(−7)


@kernel
def by_simulation(trial: Trial, group: Record, condition: Record, bound: float, asked: int, values: Floats) -> None:
    design, state, prediction = trial.design, trial.state, trial.state.prediction
    forecast = Trial(design, state, prediction.data, prediction.patients[:], trial.solve, trial.memory)
    stream = random.subkey(state.key, -2 - state.analysis)  # apart from every patient's own numbers
    by_patient = design.outcome != NORMAL or design.needs_patients
    enrolled = lay_out_patients(state, group) if by_patient else 0
    for arm in range(group.first, group.last):
        prediction.chances[arm] = 0.0
        values[arm] = math.nan if sets.holds(asked, arm) else values[arm]
    for draw in range(condition.draws):
        slot = draw % DRAWS_AT_ONCE
        if slot == 0:
            asked &= ~_settled(group, values, draw, bound) if draw and design.curtail else -1
            if asked == 0:
                return
            _draw_parameters(trial, group, stream, draw)
        if not _take_parameters(design, prediction, group, slot):
            return
        key = random.subkey(stream, 2 * draw + 1)
        copy_data(design, state, trial.data, prediction.data)
        if by_patient:
            impute_patients(design, state, group, key, enrolled)
        else:
            for arm in range(group.first, group.last):
                mean, sd = prediction.world.truth[arm], prediction.world.sd[arm]
                normal.add_sample(prediction.data.arms[arm], prediction.unseen[arm], mean, sd, key, LUCK * arm)
        claimed = succeeding(forecast, group, judged(group, condition, asked))
        for arm in range(group.first, group.last):
            if sets.holds(asked, arm):
                prediction.chances[arm] += claimed != 0 if condition.any_arm else sets.holds(claimed, arm)
                values[arm] = prediction.chances[arm] / (draw + 1)


@inline_kernel
def _settled(group: Record, values: Floats, draws: int, bound: float) -> int:
    """The arms whose side of the bound is no longer in doubt."""
    settled = 0
    for arm in range(group.first, group.last):
        share = values[arm]
        evidence = share * math.log(share / bound) if share > 0 else 0.0
        evidence += (1 - share) * math.log((1 - share) / (1 - bound)) if share < 1 else 0.0
        settled |= sets.only(arm) if draws * evidence >= SETTLED else 0
    return settled


@kernel
def _draw_parameters(trial: Trial, group: Record, stream: random.Key, start: int) -> None:
    """Several at once, since a solver would refit each time that it turned from a forecast back to the data."""
    design, state, prediction = trial.design, trial.state, trial.state.prediction
    everyone = (1 << group.last) - (1 << group.first)
    for slot in range(DRAWS_AT_ONCE):
        state.asked.key, state.asked_version = random.subkey(stream, 2 * (start + slot)), 0
        ask(trial, DRAW, everyone, everyone, IDENTITY, 0.0, False)
        for arm in range(group.first, group.last):
            prediction.parameters[slot, arm] = state.answer[arm]
        for arm in range(group.first, group.last):
            if design.outcome == NORMAL:
                ask(trial, DRAW_SD, everyone, everyone, IDENTITY, 0.0, False)
                prediction.shapes[slot, arm, 0] = state.answer[arm]
            elif design.draws_shape:
                ask(trial, DRAW_SHAPE, sets.only(arm), everyone, IDENTITY, 0.0, False)
                for piece in range(design.assumed.curves[arm].pieces):
                    prediction.shapes[slot, arm, piece] = state.answer[piece]
        if design.draws_adjustments:
            ask(trial, DRAW_ADJUSTMENTS, everyone, everyone, IDENTITY, 0.0, False)
            for index in range(design.draws_adjustments):
                prediction.adjustments[slot, index] = state.answer[index]


@inline_kernel
def _take_parameters(design: Record, prediction: Record, group: Record, slot: int) -> bool:
    """Make one draw the truth of the forecast's world. False if an arm with outcomes to come has no posterior yet."""
    world = prediction.world
    for arm in range(group.first, group.last):
        world.truth[arm], world.sd[arm] = prediction.parameters[slot, arm], prediction.shapes[slot, arm, 0]
        if math.isnan(world.truth[arm]) and prediction.unseen[arm] > 0:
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
