"""A design, as the record that the engine reads. Rules are chosen by integer code, so one loop serves them all."""

import numpy as np

from trialdesign.engine.solver import MAX_ARMS, MAX_COVARIATES
from trialdesign.engine.world import WORLD

MAX_LOOKS = 2_000
MAX_CONDITIONS = 24

BY_OUTCOMES, BY_EVENTS, BY_ENROLLED, BY_TIME = range(4)

FIXED, THOMPSON, INFORMATION, TRIPPA, GREEDY, EPSILON_GREEDY, SOFTMAX, UCB = range(8)
CONTROL_ADAPTS, CONTROL_SHARE, CONTROL_SQRT, CONTROL_MATCH = range(4)

# What a condition measures. The two predictive ones come last.
(
    BETTER,
    BEST,
    WORST,
    BEST_EXPERIMENTAL,
    LOWEST_NEARLY_BEST,
    EQUIVALENT,
    Z_TEST,
    T_TEST,
    LOG_RANK,
    RESPONSES,
    SUCCESS_NOW,
    SUCCESS_AT_MAX,
) = range(12)

# Why an arm closed or a trial stopped. The first four are also the sections of rules, in the order that they are tried.
EFFICACY, HARM, EQUIVALENCE, FUTILITY, EXPECTED_SUCCESS, ONE_ARM_LEFT, REPLACED, UNDECIDED = range(8)

STOP_TRIAL, STOP_ARM, REPLACE_CONTROL, STOP_ENROLLING = range(4)

ARM = np.dtype(
    [
        ("ratio", "f8"),
        ("block", "i8"),  # its places in a block
        ("min", "f8"),
        ("max", "f8"),
        ("late", "?"),  # it waits for both of these, and for a slot
        ("opens_time", "f8"),
        ("opens_enrolled", "i8"),
        ("cap", "i8"),
    ],
    align=True,
)

ALLOCATION = np.dtype(
    [
        ("rule", "i8"),
        ("blocks", "?"),
        ("smallest_blocks", "?"),  # blocks shrink to the ratio's lowest terms as arms close
        ("burn_in", "i8"),
        ("update_every", "i8"),  # 0: at looks only
        ("window", "i8"),  # 0: all outcomes
        ("probability", "i8"),
        ("powers", "f8", (MAX_LOOKS + 1,)),  # by the number of looks taken
        ("power_growth", "f8"),  # the power is multiplied by (enrolled / max_patients) to this
        ("catch_up", "f8"),  # Trippa's nu
        ("epsilon", "f8"),
        ("epsilon_floor", "f8"),
        ("epsilon_over", "f8"),
        ("epsilon_geometric", "?"),
        ("temperature", "f8"),
        ("exploration", "f8"),  # UCB's c
        ("control", "i8"),
        ("control_share", "f8"),
        ("bounded", "?"),
        ("clip_once", "?"),
        ("rescale_bounds", "?"),
        ("suspend_below", "f8"),
    ],
    align=True,
)

CONDITION = np.dtype(
    [
        ("measure", "i8"),
        ("scale", "i8"),
        ("shift", "f8"),  # on that scale, the arm's boundary less its comparator
        ("than", "f8"),  # the boundary itself, as a parameter value and then on that scale; NaN against the control
        ("than_on_scale", "f8"),
        ("upward", "?"),  # whether it is a higher parameter that `better` or the test looks for
        ("above", "?"),
        ("any_arm", "?"),
        ("draws", "i8"),
        ("bounds", "f8", (MAX_LOOKS + 1,)),
    ],
    align=True,
)

RULE = np.dtype(
    [
        ("section", "i8"),
        ("first", "i8"),  # its conditions are conditions[first:last]
        ("last", "i8"),
        ("lead", "i8"),  # the one that carries the claim, and that calibration moves
        ("then", "i8"),
        ("ranks", "?"),  # it is on `best` or `worst`, so an arm that it closes for futility leaves the running
        ("first_control_only", "?"),
        ("probed", "?"),  # it never fires; how near it came is recorded instead
        ("applies", "u1", (MAX_LOOKS + 1,)),
    ],
    align=True,
)

DESIGN = np.dtype(
    [
        ("outcome", "i8"),
        ("higher", "?"),  # a higher parameter is better
        ("tolerance", "f8"),  # means nearer than this tie
        ("arm_count", "i8"),  # over all subgroups, each of which has `width` arms in a row
        ("width", "i8"),
        ("subgroup_count", "i8"),
        ("control", "i8"),  # within a subgroup
        ("max_patients", "i8"),
        ("max_events", "f8"),
        ("closing_follow_up", "f8"),
        ("platform", "?"),
        ("concurrent", "?"),
        ("slots", "i8"),
        ("trigger", "i8"),
        ("look_count", "i8"),  # also the index of the final analysis
        ("rule_count", "i8"),
        ("summable", "?"),  # predictive probabilities have an exact sum, if the solver gives predictive distributions
        ("needs_patients", "?"),  # the final analysis reads patients, not just their summaries
        ("draws_shape", "?"),  # a posterior draw includes category probabilities or piecewise hazards
        ("draws_adjustments", "i8"),  # and so many effects of periods and covariates
        ("adjusted", "i8", (MAX_COVARIATES,)),  # the places of the model's covariates among the world's
        ("nearly_best", "f8"),  # that margin, negative if lower is better; 0 without one
        ("nearly_best_scale", "i8"),
        ("curtail", "?"),  # a simulated predictive probability stops once its side of the bound is settled
        ("screens", "?"),  # a probability that is only held to a bound need not be worked out in full
        ("interdependent", "?"),  # closing one arm can change what the rules find of another
        ("probe_floor", "f8"),  # a probed rule may overlook an arm whose excess is under this
        ("estimates", "?"),  # follow up after the end, and estimate each effect
        ("estimate_scale", "i8"),
        ("estimate_against", "i8"),  # within a subgroup
        ("arms", ARM, (MAX_ARMS,)),
        ("allocation", ALLOCATION),
        ("assumed", WORLD),  # the world as the protocol plans it: all that an analysis may know of any scenario
        ("looks", "f8", (MAX_LOOKS,)),
        ("rules", RULE, (MAX_CONDITIONS,)),
        ("conditions", CONDITION, (MAX_CONDITIONS,)),
    ],
    align=True,
)
