"""No setting may be accepted and ignored: changing each key in turn must move the results."""

from functools import cache

import pytest

import trialdesign as td
from trialdesign.protocol.design import Arm, Opening, Subgroup, Trial
from trialdesign.protocol.rules import Allocation, Decay, Every, Looks, Rule
from trialdesign.protocol.scenario import Relative, Scenario, Survival
from trialdesign.protocol.settings import with_settings
from trialdesign.protocol.world import Accrual, DelayByOutcome, Drift, DropoutOverTime, Outcome

BASE = """
trial = { name = "Keys", max_patients = 120 }
outcome = { type = "binary", better = "higher", delay = 4, dropout = 0.1 }
accrual = { rate = 2 }
arms = { control = { control = true }, a = {}, b = {}, c = {} }
allocation = { rule = "thompson", burn_in = 20 }
looks = { outcomes = [30, 60] }
efficacy = { probability = "better", above = 0.97 }
futility = { probability = "better", below = 0.2 }
scenarios.s.truth = { control = 0.4, a = 0.3, b = 0.45, c = 0.6 }
"""
TRUTH = "scenarios.s.truth"
NORMAL = ("outcome.type=normal", "outcome.sd=0.5")
COUNT = ("outcome.type=count",)
SURVIVAL = (
    *("outcome.type=time_to_event", "outcome.better=longer", "outcome.delay="),
    f"{TRUTH}={{control={{median=4}}, a={{hazard_ratio=1}}, b={{hazard=0.1}}, c={{hazard_ratio=0.5}}}}",
)
PLATFORM = ("arms.c.opens={enrolled=40}",)
SLOTS = ("arms.b.opens=when_slot_frees", "arms.c.opens=when_slot_frees", "arms.a.max_patients=12", "trial.slots=1")
PREDICTS = ("futility.probability=success_at_max",)
TESTS = ("efficacy={test='z', below=0.05}",)
DECAY = ("allocation.rule=epsilon_greedy", "allocation.epsilon={start=1, floor=0.1, over=100}")
BOUNDED = ("allocation.min=0.15",)
DRIFT = "scenarios.s.drift"
EFFECTS = "scenarios.s.covariate_effects"

# (settings that make the key apply, the change)
CHANGES = [
    *(
        ((), change)
        for change in (
            "trial.max_patients=130",
            "trial.null_margin=0.1",
            "trial.max_events=35",
            "outcome.better=lower",
            "outcome.type=count",
            "outcome.delay=9",
            "outcome.dropout=0.2",
            "outcome.missing=failure",
            "accrual.rate=3",
            "accrual.process=even",
            "accrual.ramp_up=10",
            "accrual.pause=3",
            "arms.a.prior={dist='beta', a=5, b=2}",
            "arms.a.max_patients=10",
            "arms.a.opens={time=10}",
            "allocation.rule=greedy",
            "allocation.ratio={control=2, a=1, b=1, c=1}",
            "allocation.method=simple",
            "allocation.block_size=12",
            "allocation.burn_in=70",
            "allocation.update_every=5",
            "allocation.window=20",
            "allocation.power=0.5",
            "allocation.control=sqrt",
            "allocation.min=0.15",
            "allocation.max=0.55",
            "allocation.suspend_below=0.1",
            "looks.outcomes=[30, 70]",
            "looks={enrolled=[30, 60]}",
            "looks={events=[30, 60]}",
            "looks={time=[30, 60]}",
            "efficacy.probability=best",
            "efficacy.above=0.9",
            "efficacy.final=0.8",
            "efficacy.margin=0.1",
            "efficacy.than=0.4",
            "efficacy.at=[2]",
            "efficacy.then=stop_arm",
            "futility.below=0.3",
            "efficacy.and=[{probability='best', above=0.9}]",
            "scenarios.s.accrual={rate=5}",
            "scenarios.s.delay=1",
            "scenarios.s.dropout=0.3",
            f"{DRIFT}=0.2",
            f"{TRUTH}.a=0.5",
            f"{TRUTH}.a={{difference=0.1}}",
            f"{TRUTH}.a={{ratio=1.1}}",
            f"{TRUTH}.a={{odds_ratio=2}}",
        )
    ),
    (("efficacy.probability=best", "futility.probability=best"), "arms.control.control=false"),
    (("harm={probability='better', below=0.3}",), "trial.sides=2"),
    (("efficacy={test='z', spending='pocock'}",), "trial.alpha=0.1"),
    (("efficacy={test='z', spending='pocock'}",), "efficacy.spending=obrien_fleming"),
    (TESTS, "efficacy.adjust=dunnett"),
    ((*NORMAL, *TESTS), "efficacy.test=t"),
    (("efficacy.margin=1.1", "efficacy.scale=ratio"), "efficacy.scale=odds_ratio"),
    ((f"{TRUTH}={{control=0.4, a=0.4, b=0.4, c=0.4}}",), "futility.binding=true"),
    (("efficacy.then=replace_control",), "futility.first_control_only=true"),
    (PREDICTS, "futility.scope=trial"),
    ((*NORMAL, *PREDICTS, "futility.draws=10"), "futility.draws=20"),
    (("outcome.delay={event=1, no_event=5}",), "outcome.delay.event=3"),
    (("outcome.delay={event=1, no_event=5}",), "outcome.delay.no_event=9"),
    (("accrual.rate=[1, 3]", "accrual.changes_at=[10]"), "accrual.changes_at=[20]"),
    *(
        (("looks.outcomes={start=30, every=20}",), f"looks.outcomes.{change}")
        for change in ("start=20", "every=30", "until=50")
    ),
    *((NORMAL, change) for change in ("outcome.sd=1", "outcome.sd_known=true", "scenarios.s.sd=1")),
    *((COUNT, change) for change in ("outcome.exposure=2", "outcome.dispersion=1", "scenarios.s.dispersion=1")),
    *(
        (SURVIVAL, change)
        for change in (
            "trial.follow_up=2",
            "outcome.follow_up=3",
            f"{TRUTH}.control.median=6",
            f"{TRUTH}.control.shape=2",
            f"{TRUTH}.b.hazard=0.2",
            f"{TRUTH}.c.hazard_ratio=0.7",
            f"{TRUTH}.c.after=2",
        )
    ),
    ((*SURVIVAL, f"{TRUTH}.b={{hazard=[0.1, 0.3], changes_at=[2]}}"), f"{TRUTH}.b.changes_at=[5]"),
    *(
        ((*SURVIVAL, "outcome.dropout={probability=0.2, by=5}"), f"outcome.dropout.{change}")
        for change in ("probability=0.4", "by=9")
    ),
    *((PLATFORM, change) for change in ("trial.controls=all", "arms.c.opens.enrolled=60")),
    (("arms.c.opens={time=10}",), "arms.c.opens.time=20"),
    (SLOTS, "trial.slots=2"),
    (
        ("arms.a.dose=1", "arms.b.dose=2", "arms.c.dose=8", "model={dose_response='smooth', spread=0.3}"),
        "arms.b.dose=6",
    ),
    (("covariates.x={dist='normal', mean=0, sd=1}", f"{EFFECTS}={{x=1}}"), f"{EFFECTS}={{x=2}}"),
    (("subgroups={x={share=0.5}, y={share=0.5}}",), "subgroups={x={share=0.2}, y={share=0.8}}"),
    (("allocation.control=0.3",), "allocation.probability=better"),
    *((("allocation.rule=trippa",), f"allocation.{change}") for change in ("gamma=8", "eta=0.3", "nu=1")),
    *((DECAY, f"allocation.epsilon.{change}") for change in ("start=0.5", "floor=0.5", "over=50", "decay=geometric")),
    (("allocation.rule=epsilon_greedy", "allocation.epsilon=0.1"), "allocation.epsilon=0.5"),
    (("allocation.rule=softmax", "allocation.temperature=0.1"), "allocation.temperature=0.3"),
    (("allocation.rule=ucb",), "allocation.c=0.2"),
    *((BOUNDED, f"allocation.{change}") for change in ("bounds=clip", "rescale_bounds=true")),
    *(((f"{DRIFT}={{shape='step', size=0.2, at=20}}",), f"{DRIFT}.{change}") for change in ("size=0.3", "at=10")),
    *(
        ((f"{DRIFT}={{shape='seasonal', ratio=2, period=20}}",), f"{DRIFT}.{change}")
        for change in ("ratio=3", "period=50")
    ),
    (("outcome.delay=0", f"{DRIFT}=0.2"), f"{DRIFT}={{shape='step', size=0.2, at=20}}"),
]


@cache
def figures(settings):
    loaded = td.parse(with_settings(BASE, settings, None))
    metrics = td.simulate(loaded, trials=100, designs=["proposed"], scenarios=["s"], check=False).metrics
    return metrics.estimate.round(9).tolist()


@pytest.mark.parametrize(("context", "change"), CHANGES, ids=[change for _, change in CHANGES])
def test_the_result_moves(context, change):
    assert figures((*context, change)) != figures(context)


def test_no_key_is_left_out():
    tables = [Trial, Outcome, Accrual, Arm, Opening, Subgroup, Allocation, Decay, Looks, Every, Rule, Scenario]
    tables += [Relative, Survival, Drift, DelayByOutcome, DropoutOverTime]
    keys = {field.alias or name for table in tables for name, field in table.model_fields.items()}
    changes = " ".join(change for _, change in CHANGES).replace("{", ".")
    labels = {"name", "label", "time_unit", "origin", "categories"}
    assert {key for key in keys - labels if f".{key}=" not in changes and f".{key}." not in changes} == set()
