"""Each rule's shares, on known data, against its formula worked out with SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from tests.trial.helpers import BINARY, Metrics, after_look, patients_of, protocol, responses

COUNTS = ((3, 12), (7, 10), (4, 9), (2, 11))
POSTERIORS = [stats.beta(1 + events, 1 + size - events) for events, size in COUNTS]
MEANS = np.array([each.mean() for each in POSTERIORS])
SIZES = np.array([size for _, size in COUNTS])


def shares(allocation, counts=COUNTS, control=False, outcome=BINARY, patients=200):
    names = ["control" if control else "a", *"bcdef"][: len(counts)]
    looks = f"[looks]\noutcomes = [{sum(size for _, size in counts)}]"
    loaded = protocol(patients, dict.fromkeys(names, 0.3), f"[allocation]\n{allocation}\n{looks}", outcome)
    return after_look(loaded, *responses(*counts))["arms"]["share"][: len(counts)].copy()


def best_of(posteriors):
    def chance(own):
        rivals = [each for each in posteriors if each is not own]
        return integrate.quad(lambda x: own.pdf(x) * math.prod(each.cdf(x) for each in rivals), 0, 1)[0]

    return np.array([chance(each) for each in posteriors])


def normalised(weights):
    return pytest.approx(np.array(weights) / sum(weights), abs=2e-5)


BEST, BEST_EXPERIMENTAL = best_of(POSTERIORS), best_of(POSTERIORS[1:])
BETTER = np.array([best_of([POSTERIORS[0], each])[1] for each in POSTERIORS[1:]])


@pytest.mark.parametrize(("power", "value"), [("1", 1), ("0.5", 0.5), ("0", 0), ('"n/2N"', 42 / 400), ("[0.7]", 0.7)])
def test_thompson(power, value):
    assert shares(f'rule = "thompson"\npower = {power}') == normalised(BEST**value)


def test_control_protection():
    rule = 'rule = "thompson"\ncontrol = '
    assert shares(rule + "0.3", control=True) == normalised([0.3, *0.7 * BEST_EXPERIMENTAL])
    assert shares(rule + '"sqrt"', control=True) == normalised([math.sqrt(3), *3 * BEST_EXPERIMENTAL])
    assert shares(rule + '"match"', control=True) == normalised([BEST_EXPERIMENTAL.max(), *BEST_EXPERIMENTAL])
    assert shares(rule + '"match"\nprobability = "best"', control=True) == normalised([BEST[1:].max(), *BEST[1:]])
    assert shares(rule + '0.5\nprobability = "better"', control=True) == normalised([BETTER.sum(), *BETTER])


def test_information_weighting():
    variances = np.array([each.var() for each in POSTERIORS])
    assert shares('rule = "information"') == normalised(np.sqrt(BEST * variances / (SIZES + 1)))


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_trippa(better):
    weights = (BETTER if better == "higher" else 1 - BETTER) ** (4 * (42 / 200) ** 0.5)
    expected = [math.exp(0.2 * (11 - 12)) / 3, *weights / weights.sum()]
    outcome = f'type = "binary"\nbetter = "{better}"'
    assert shares('rule = "trippa"\ngamma = 4\neta = 0.5\nnu = 0.2', control=True, outcome=outcome) == normalised(
        expected
    )


def test_rules_on_the_mean():
    assert shares('rule = "greedy"') == normalised([0, 1, 0, 0])
    assert shares('rule = "greedy"', ((1, 4), (2, 7), (0, 5))) == normalised([1, 1, 0])  # 2/6 ties with 3/9
    assert shares('rule = "epsilon_greedy"\nepsilon = 0.2') == normalised([0.05, 0.85, 0.05, 0.05])
    assert shares('rule = "softmax"\ntemperature = 0.2') == normalised(np.exp(MEANS / 0.2))
    lower = 'type = "binary"\nbetter = "lower"'
    assert shares('rule = "softmax"\ntemperature = 0.2', outcome=lower) == normalised(np.exp(-MEANS / 0.2))


@pytest.mark.parametrize(("decay", "half_way"), [("linear", 0.505), ("geometric", 0.1)])
def test_epsilon_decay(decay, half_way):
    rule = f'rule = "epsilon_greedy"\nepsilon = {{ start = 1, floor = 0.01, over = 50_000, decay = "{decay}" }}'
    assert 2 * shares(rule, ((10, 12_500), (900, 12_500)), patients=60_000)[0] == pytest.approx(half_way)


def test_ucb_scores_match_the_textbook():
    loaded = protocol(
        50,
        dict.fromkeys("abc", 0),
        '[allocation]\nrule = "ucb"\n[looks]\noutcomes = [20]',
        'type = "normal"\nbetter = "higher"\nsd = 1',
    )
    arms, values = [0] * 10 + [1] * 2 + [2] * 8, np.array([0.5] * 10 + [0.4] * 2 + [0.0] * 8)
    gap = 2.13 - 1.27  # the scores of mean 0.4 on 2 outcomes and of mean 0.5 on 10, at t = 20
    for lift, chosen in ((gap - 0.01, 1), (gap + 0.01, 0)):
        state = after_look(loaded, arms, values + lift * (np.array(arms) == 0), pending=[2] * 20)
        assert state["arms"]["share"][chosen] == pytest.approx(1)


def test_ucb_tries_arms_without_outcomes_first():
    assert shares('rule = "ucb"', ((5, 5), (0, 0), (0, 0))) == normalised([0, 1, 1])


@pytest.mark.parametrize("seed", range(8))
def test_bounds_scale_the_weights_until_they_hold(seed):
    generator = np.random.default_rng(seed)
    low, high, power = generator.uniform(0, 0.25), generator.uniform(0.25, 0.7), generator.uniform(0.2, 1.2)
    scale = optimize.brentq(lambda c: np.clip(c * BEST**power, low, high).sum() - 1, 0, 1e9, xtol=1e-12)
    found = shares(f'rule = "thompson"\npower = {power}\nmin = {low}\nmax = {high}')
    assert found == pytest.approx(np.clip(scale * BEST**power, low, high), abs=1e-4)


def test_other_kinds_of_bound():
    rule = 'rule = "thompson"\n'
    assert shares(rule + 'min = 0.1\nmax = 0.6\nbounds = "clip"') == normalised(BEST.clip(0.1, 0.6))
    assert shares(rule + "suspend_below = 0.05") == normalised(BEST * (BEST > 0.05))
    assert shares(rule + "min = { a = 0.4 }") == normalised([0.4, *0.6 * BEST[1:] / BEST[1:].sum()])


@pytest.mark.parametrize(("rescale", "least"), [("false", 0.15), ("true", 0.2)])
def test_bounds_can_grow_as_arms_close(rescale, least):
    rule = f'rule = "thompson"\nmin = 0.15\nrescale_bounds = {rescale}\n[futility]\nprobability = "best"\nbelow = 0.007'
    assert BEST[3] < 0.007 < BEST[0]
    assert shares(rule)[[0, 3]] == pytest.approx([least, 0])


def test_window_forgets_old_outcomes():
    # The latest 20 outcomes are those of the last two arms.
    recent = [stats.beta(1, 1), stats.beta(1, 1), *POSTERIORS[2:]]
    assert shares('rule = "thompson"\nwindow = 20') == normalised(best_of(recent))


@pytest.mark.parametrize(("setting", "size"), [("", 5), ("block_size = 15", 15)])
def test_blocks_are_balanced_and_shuffled(setting, size):
    loaded = protocol(3000, {"control": 0.3, "b": 0.3}, f"[allocation]\nratio = {{ control = 1, b = 1.5 }}\n{setting}")
    blocks = patients_of(loaded)["arm"].reshape(-1, size)
    assert set(blocks.sum(axis=1)) == {size * 3 // 5}
    assert np.abs(blocks.mean(axis=0) - 0.6).max() < 4.5 * math.sqrt(0.24 / len(blocks))


def test_simple_randomisation_among_many_arms():
    names = [f"arm{index}" for index in range(11)]
    ratio = ", ".join(f"{name} = {index + 1}" for index, name in enumerate(names))
    metrics = Metrics(
        protocol(66, dict.fromkeys(names, 0.3), f'[allocation]\nmethod = "simple"\nratio = {{ {ratio} }}'), 4000
    )
    for index, name in enumerate(names):
        metrics.near(index + 1, "patients", name)


def test_window_forgets_the_scatter_of_old_outcomes_too():
    def first_share(arms, values, window):
        rest = f'[allocation]\nrule = "thompson"\n{window}\n[looks]\noutcomes = [{len(arms)}]'
        loaded = protocol(50, {"a": 0, "b": 0}, rest, 'type = "normal"\nbetter = "higher"\nsd = 1')
        return after_look(loaded, arms, values)["arms"]["share"][0]

    arms, values = [0, 1] * 6, [30, -20, -9, 14, 1.2, 0.1, 0.4, 0.9, 2.0, -0.3, 1.1, 0.5]
    assert first_share(arms, values, "window = 8") == pytest.approx(first_share(arms[4:], values[4:], ""), abs=1e-5)


def test_each_look_has_its_own_power():
    rest = '[allocation]\nrule = "thompson"\npower = [0.3, 0.9]\n[looks]\noutcomes = [42, 80]'
    state = after_look(protocol(200, dict.fromkeys("abcd", 0.3), rest), *responses(*COUNTS))
    assert state["arms"]["share"][:4] == normalised(BEST**0.3)


def test_the_root_rule_counts_only_open_arms():
    rule = 'rule = "thompson"\ncontrol = "sqrt"\n[futility]\nprobability = "better"\nbelow = 0.5'
    assert (BETTER < 0.5).tolist() == [False, False, True]
    assert shares(rule, control=True) == normalised([math.sqrt(2), *2 * best_of(POSTERIORS[1:3]), 0])


@pytest.mark.parametrize("updates", ["update_every = 5", "[looks]\nenrolled = [10, 20]"])
def test_the_first_patient_after_the_burn_in_is_the_first_to_be_adapted(updates):
    rest = f'[allocation]\nrule = "greedy"\nburn_in = 10\n{updates}'
    assert Metrics(protocol(30, {"a": 0, "b": 1}, rest), 50)("patients", "a") == 5
