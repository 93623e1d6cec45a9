import numpy as np
import pytest
from scipy import special, stats

from tests.engine import exact_reference as reference
from tests.engine.exact_reference import Case, beta, gamma, normal, student
from trialdesign.engine.solver import EXCEEDS, HIGHEST, IDENTITY, LOG, LOGIT, LOWEST, MEAN, VARIANCE, WITHIN

HALDANE, JEFFREYS = beta(0.001, 0.001), beta(0.5, 0.5)
VAGUE_RATE = gamma(0.001, 0.001)
SEPARATED = {"mixture": [beta(50, 950, weight=0.5), beta(900, 100, weight=0.5)]}
TWELVE = {
    "mixture": [
        {**(beta(20 * j, 260 - 20 * j) if j % 2 else normal(j / 2 - 3, 0.1 * j, "logit_normal")), "weight": 1 / 12}
        for j in range(1, 13)
    ],
    "robust": 0.1,
}
SD, KNOWN_SD = {"sd": 1.0}, {"sd": 1.0, "sd_known": True}

# kind, arms, the outcome's settings, scale, shift
HARD_CASES = {
    "margin near 0": ("binary", [(JEFFREYS, 30, 0), (JEFFREYS, 25, 1)], {}, IDENTITY, 0.02),
    "margin near 1": ("binary", [(JEFFREYS, 30, 30), (JEFFREYS, 25, 25)], {}, IDENTITY, -0.03),
    "margin near its limit": ("binary", [(HALDANE, 30, 0), (HALDANE, 25, 25)], {}, IDENTITY, 0.999),
    "ratio near 1": ("binary", [(JEFFREYS, 12, 11), (JEFFREYS, 25, 25)], {}, LOG, 0.05),
    "separated modes": ("binary", [(SEPARATED, 0, 0), (None, 10, 6), (SEPARATED, 2, 1)], {}, IDENTITY, 0.1),
    "twelve components": ("binary", [(TWELVE, 6, 2), (None, 10, 6)], {}, IDENTITY, 0.1),
    "small shapes": ("binary", [(beta(0.2, 0.8), 20, 0), (beta(0.2, 0.8), 3, 0)], {}, LOGIT, 0.5),
    "tiny shapes, no events": ("binary", [(HALDANE, 20, 0), (HALDANE, 30, 0)], {}, IDENTITY, 0.01),
    "tiny shapes, no margin": ("binary", [(HALDANE, 20, 0), (HALDANE, 30, 0)], {}, IDENTITY, 0.0),
    "tiny shapes, tiny margin": ("binary", [(HALDANE, 20, 0), (HALDANE, 30, 0)], {}, IDENTITY, 5e-17),
    "tiny shapes, only events": ("binary", [(HALDANE, 20, 20), (HALDANE, 3, 3)], {}, IDENTITY, -0.2),
    "tiny shapes, no data": ("binary", [(HALDANE, 0, 0), (HALDANE, 2, 1)], {}, LOG, -0.2),
    "sharp beside flat": ("binary", [(beta(1e5, 1e5), 0, 0), (None, 0, 0), (None, 3, 1)], {}, IDENTITY, 0.1),
    "vague log odds": ("binary", [(normal(0, 100, "logit_normal"), n, 0) for n in (0, 20)], {}, IDENTITY, 0.1),
    "log odds in conflict": ("binary", [(normal(-4, 0.1, "logit_normal"), 400, 390), (None, 50, 15)], {}, LOGIT, 0.3),
    "largest trial": ("binary", [(None, 100_000, 30_000), (None, 100_000, 30_400)], {}, IDENTITY, 0.003),
    "vague gamma": ("time_to_event", [(VAGUE_RATE, 0, 0, 0, 40), (VAGUE_RATE, 0, 0, 0, 9)], {}, LOG, -0.3),
    "vague gamma, difference": ("count", [(VAGUE_RATE, 4, 0, 0, 4), (VAGUE_RATE, 4, 2, 0, 4)], {}, IDENTITY, 0.2),
    "vague log rate": ("count", [(normal(0, 100, "lognormal"), 4, 0, 0, 4), (None, 4, 2, 0, 4)], {}, LOG, 0.2),
    "overdispersed": ("count", [(None, 2, 9, 0, 2), (gamma(2, 1), 5, 3, 0, 5)], {"dispersion": 3.0}, IDENTITY, -1.0),
    "wide beside narrow": ("normal", [(normal(0, 1000), 0), (None, 100, 20), (None, 100, 30)], KNOWN_SD, IDENTITY, 0.1),
    "two degrees of freedom": ("normal", [(student(2, 0, 1), 0), (None, 2, 3, 0.4)], SD, IDENTITY, 0.5),
    "Cauchy tails": ("normal", [(None, 1, 0.3), (None, 1, 2.0), (None, 400, 300, 380)], SD, IDENTITY, 0.5),
    "two peaks": ("normal", [(student(3, 0, 0.05), 3, 90, 2), (None, 5, 60, 3)], SD, IDENTITY, -1.0),
    "two peaks, known SD": ("normal", [(student(30, 0, 0.1), 1, 15.0), (None, 1, 7.0)], KNOWN_SD, IDENTITY, 1.0),
    "a shoulder": (
        "normal",
        [(normal(0.97675, 0.03315), 14, 18.5176, 22.8265), (student(5.9219, -1.16418, 0.1884), 20, 16.9889, 15.0695)],
        SD,
        IDENTITY,
        -0.10076,
    ),
    "normal prior in conflict": ("normal", [(normal(0, 1), 20, 220, 19), (None, 5, 40, 3)], SD, IDENTITY, 1.0),
}


def assert_accurate(case, scale, shift):
    for name, (usual, precise) in reference.errors(case, scale, shift).items():
        assert usual < 5e-7, name
        assert precise < 1e-10, name


@pytest.mark.parametrize("name", HARD_CASES)
def test_hard_cases_match_adaptive_quadrature(name):
    kind, arms, outcome, scale, shift = HARD_CASES[name]
    assert_accurate(Case(kind, arms, **outcome), scale, shift)


@pytest.mark.parametrize("seed", range(25))
def test_random_cases_match_adaptive_quadrature(seed):
    rng = np.random.default_rng(seed)
    case = reference.random_case(rng, rng.integers(2, 4))
    assert_accurate(case, *reference.random_margin(rng, case))


def test_usual_answers_match_precise_ones_for_any_number_of_arms():
    rng = np.random.default_rng(1)
    for _ in range(300):
        case = reference.random_case(rng, rng.choice([2, 3, 4, 6, 12, 60], p=[0.3, 0.2, 0.2, 0.2, 0.08, 0.02]))
        scale, shift = reference.random_margin(rng, case)
        for quantity, details in (
            (HIGHEST, {}),
            (EXCEEDS, {"control": 0, "scale": scale, "shift": shift}),
            (WITHIN, {"scale": scale, "shift": 3 * abs(shift)}),
        ):
            usual, precise = case.ask(quantity, **details), case.ask(quantity, precise=True, **details)
            assert np.abs(usual - precise).max() < 6e-7
            assert np.all((usual >= 0) & (usual <= 1))
        assert case.ask(LOWEST, precise=True).sum() == pytest.approx(1, abs=1e-10)


def test_exact_fractions():
    case = Case("binary", [(None, 10, 3), (None, 10, 7)])
    for precise in (False, True):
        assert case.ask(EXCEEDS, control=0, precise=precise) == pytest.approx(56255 / 58786, abs=1e-12)
    case.observe([(2, 0), (2, 2)])
    assert case.ask(EXCEEDS, control=0, precise=True) == pytest.approx(19 / 20, abs=1e-12)


def test_sixty_arms_match_a_closed_form():
    """Beta(a, 1) is the highest of a uniforms."""
    counts = np.arange(60) % 7 * 3
    case = Case("binary", [(None, n, n) for n in counts])
    assert case.ask(HIGHEST) == pytest.approx((counts + 1) / (counts + 1).sum(), abs=5e-7)
    assert case.ask(HIGHEST, among=[3, 20, 59], arms=[20, 59]) == pytest.approx([19 / 39, 10 / 39], abs=5e-7)
    assert case.ask(LOWEST, among=[4]) == 1


@pytest.mark.parametrize("prior", [None, HALDANE, SEPARATED, normal(1, 2, "logit_normal")])
def test_identical_posteriors_get_equal_answers(prior):
    case = Case("binary", [(prior, 40, 9), (None, 30, 9), (prior, 40, 9), (None, 35, 5), (prior, 40, 9)])
    for answers in case.ask(HIGHEST), case.ask(LOWEST), case.ask(EXCEEDS, control=1, arms=[0, 1, 2, 3, 4], shift=0.1):
        assert np.ptp(answers[::2]) < 1e-15


@pytest.mark.parametrize("gap", [5, 6, 7, 8, 9, 10])
@pytest.mark.parametrize("patients", [1, 9, 100])
def test_tiny_chances_are_of_the_right_order(gap, patients):
    mean = gap * np.sqrt((1 + 1 / patients) / 2)
    case = Case("normal", [(None, 1, 0.0), (None, patients, patients * mean)], **KNOWN_SD)
    wanted = special.ndtr(-gap / np.sqrt(2))
    assert 0.4 < case.ask(HIGHEST)[0] / wanted < 2.5
    assert 0.4 < case.ask(LOWEST)[1] / wanted < 2.5


def test_margins_at_or_beyond_the_edge_of_the_range():
    case = Case("binary", [(HALDANE, 9, 0), (HALDANE, 9, 9)])
    for shift in (1.0, 1.5, np.inf):
        for control in (0, 1):
            assert case.ask(EXCEEDS, control=control, shift=shift) == 0
            assert case.ask(EXCEEDS, control=control, shift=-shift) == 1
        assert list(case.ask(WITHIN, shift=shift)) == [1, 1]
        assert list(case.ask(EXCEEDS, shift=shift)) == [0, 0]
        assert list(case.ask(EXCEEDS, shift=1 - shift)) == [1, 1]
    assert list(case.ask(EXCEEDS, scale=LOG, shift=0.0)) == [0, 0]
    assert list(case.ask(WITHIN, shift=0.0)) == [0, 0]


def test_fixed_values_far_into_tiny_shapes():
    """Below 1e-300 the distribution function is x^shape times a constant."""
    rate = Case("count", [(VAGUE_RATE, 1, 0, 0, 0.999)]).ask(EXCEEDS, scale=LOG, shift=-2000.0)
    assert rate == pytest.approx(1 - np.exp(-2) / special.gamma(1.001), abs=1e-12)
    risk = Case("binary", [(beta(0.001, 1), 0, 0)]).ask(EXCEEDS, scale=LOG, shift=-2000.0)
    assert risk == pytest.approx(1 - np.exp(-2), abs=1e-12)


def test_enormous_counts_keep_their_digits():
    totals = 2e9, 2e9 + 9e4
    case = Case("count", [(None, 1e5, total, 0, 1e5) for total in totals])
    wanted = stats.beta.sf(0.5, totals[1] + 0.5, totals[0] + 0.5)
    assert case.ask(EXCEEDS, control=0, scale=LOG) == pytest.approx(wanted, abs=5e-7)
    assert case.ask(EXCEEDS, control=0, scale=LOG, precise=True) == pytest.approx(wanted, abs=1e-10)


@pytest.mark.parametrize("prior", [None, gamma(2, 1, robust=0.2)])
def test_a_vanishing_dispersion_gives_the_poisson_answer(prior):
    arms = [(prior, 20_000, 7000, 0, 20_000), (None, 200, 80, 0, 200)]
    poisson, nearly = (Case("count", arms, dispersion=d).ask(HIGHEST, precise=True) for d in (0.0, 1e-11))
    assert nearly == pytest.approx(poisson, abs=1e-10)


def test_narrow_priors_far_from_zero_keep_their_digits():
    case = Case("normal", [(normal(1e9, 2**-10), 0), (normal(1e9 + 2**-10, 2**-10), 0)], **SD)
    assert case.ask(HIGHEST, precise=True)[1] == pytest.approx(special.ndtr(0.5**0.5), abs=1e-10)


@pytest.mark.parametrize(("kind", "outcome"), [("normal", SD), ("count", {}), ("count", {"dispersion": 0.5})])
def test_arms_with_an_improper_prior_and_no_data(kind, outcome):
    case = Case(kind, [(None, 0), (None, 5, 4, 3, 5), (None, 0), (None, 5, 7, 3, 5)], **outcome)
    assert list(case.ask(EXCEEDS, control=0, shift=0.3)) == [0.5] * 3
    assert list(case.ask(EXCEEDS, control=1, arms=[0, 2], shift=-0.3)) == [0.5] * 2
    assert list(case.ask(EXCEEDS, arms=[0, 2], shift=2.0)) == [0.5] * 2
    assert list(case.ask(WITHIN, shift=5.0)) == [0] * 4
    assert list(case.ask(LOWEST, among=[0, 2])) == [0.5] * 2
    assert list(case.ask(LOWEST, among=[0, 1])) == [0.5] * 2
    second, fourth = case.ask(HIGHEST, among=[1, 3]) / 4
    assert case.ask(HIGHEST) == pytest.approx([3 / 8, second, 3 / 8, fourth])
    assert np.isnan(case.ask(MEAN, arms=[0]))
    assert case.ask(VARIANCE, arms=[0]) == np.inf


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-9), (0, 1e9)])
@pytest.mark.parametrize("known", [False, True])
def test_origin_and_unit_change_nothing(origin, unit, known):
    def answers(origin, unit):
        priors = None, normal(origin + unit / 4, unit / 2, robust=0.2), student(3, origin, unit)
        data = (3001, 1000.5, 3000), (2903, 950.25, 2800), (7, 2.5, 5)
        arms = [(p, n, n * origin + y * unit, s * unit**2) for p, (n, y, s) in zip(priors, data, strict=True)]
        case = Case("normal", arms, sd=unit, sd_known=known)
        return np.concatenate(
            [
                case.ask(HIGHEST),
                case.ask(EXCEEDS, control=0, shift=unit / 64),
                case.ask(EXCEEDS, shift=origin + unit * 5 / 16),
                case.ask(WITHIN, shift=unit / 8),
                case.ask(VARIANCE) / unit**2,
            ]
        )

    assert answers(origin, unit) == pytest.approx(answers(0, 1), abs=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_time_changes_nothing(unit):
    def answers(unit):
        priors = None, gamma(2, 30 * unit, robust=0.2), normal(-2.5 - np.log(unit), 1, "lognormal")
        case = Case("time_to_event", [(p, 0, 6 + k, 0, 90 * unit) for k, p in enumerate(priors)])
        difference = case.ask(EXCEEDS, control=0, shift=0.01 / unit)
        return np.concatenate([case.ask(LOWEST), difference, case.ask(MEAN) * unit])

    assert answers(unit) == pytest.approx(answers(1), abs=1e-9)


@pytest.mark.parametrize("priors", [(None, None), (beta(3.5, 9.25), JEFFREYS), (HALDANE, HALDANE)])
def test_two_arms_followed_outcome_by_outcome(priors):
    """The arms part until their overlap underflows, then cross; old outcomes leave; at times the data jump."""
    rng = np.random.default_rng(3)
    case, counts = Case("binary", [(prior, 0, 0) for prior in priors]), np.zeros((2, 2))
    for step in range(5000):
        arm = rng.integers(2)
        if step >= 4500 and counts[arm].min() > 0:
            counts[arm, rng.integers(2)] -= 1
        else:
            chance = 0.45 if step < 60 else (0.0, 1.0)[arm ^ (step > 2200)]
            counts[arm, int(rng.random() > chance)] += 150 if step == 4700 or step == 4400 else 1
        case.observe([(successes + failures, successes) for successes, failures in counts])
        quantity = (HIGHEST, LOWEST, EXCEEDS)[step % 3]
        details = {"control": step % 2} if quantity == EXCEEDS else {}
        answer = case.ask(quantity, **details)
        if step < 60 or step % 7 == 0:
            assert answer == pytest.approx(case.ask(quantity, precise=True, **details), abs=1e-9)
    assert 1e-6 < case.ask(HIGHEST)[0] < 1 - 1e-6


def test_no_answer_depends_on_an_earlier_series():
    used, fresh = (Case("binary", [(None, 40, 10), (None, 45, 19)]) for _ in range(2))
    used.observe([(38, 2), (41, 30)])
    used.ask(HIGHEST)
    used.data = fresh.data
    assert list(used.ask(HIGHEST)) == list(fresh.ask(HIGHEST))


def test_a_posterior_too_extreme_to_integrate_is_an_error():
    case = Case("normal", [(student(0.01, 0, 1), 0), (None, 5, 1, 4)], **SD)
    with pytest.raises(ArithmeticError, match="tails are too heavy"):
        case.ask(HIGHEST)
