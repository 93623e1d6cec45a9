"""The predictive probability that the final efficacy rule will hold."""

from trialdesign.engine.design import FIXED, SUCCESS_AT_MAX
from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.measure import Floats
from trialdesign.engine.predictive.forecast import plan_remainder
from trialdesign.engine.predictive.simulated import by_simulation
from trialdesign.engine.predictive.summed import by_summing
from trialdesign.engine.state import Trial
from trialdesign.engine.summaries import new_series


@kernel
def predict(trial: Trial, group: Record, condition: Record, bound: float, arms: int, values: Floats) -> None:
    """For each of `arms`; with `any_arm`, the chance for any open arm, given to each."""
    plan_remainder(trial.design, trial.state, group, condition.measure == SUCCESS_AT_MAX)
    if not (trial.design.summable and by_summing(trial, group, condition, bound, arms, values)):
        trial.state.result.simulated_prediction = True
        by_simulation(trial, group, condition, bound, arms, values)
    if trial.design.summable and trial.design.allocation.rule != FIXED:
        # What a sum asks of the solver depends on earlier trials, and would otherwise reach the shares' last digits.
        new_series(trial.state)
