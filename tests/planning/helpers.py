"""Small protocols, and exact answers that owe nothing to the product."""

from functools import cache

import numpy as np
from scipy import stats

import trialdesign as td

NODES, WEIGHTS = np.polynomial.legendre.leggauss(64)  # exact for the polynomials of up to 126 patients
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2


@cache
def _posteriors(patients):
    successes = np.arange(patients + 1)[:, np.newaxis]
    posterior = stats.beta(1 + successes, 1 + patients - successes)
    return posterior.pdf(NODES) * WEIGHTS, posterior.cdf(NODES)


@cache
def better(controls, treated):
    """P(treatment is better) under flat priors, by successes on control and on treatment."""
    return _posteriors(controls)[1] @ _posteriors(treated)[0].T


def chance_of_claim(truth, bounds, burn_in, most, futility=-1):
    """Forward recursion over every state. `bounds` are by patients seen; allocation is equal until `burn_in`, and then
    by P(best) to the power n / 2N, within 0.1 and 0.9."""
    half = burn_in // 2
    states = {half: np.outer(*(stats.binom.pmf(np.arange(half + 1), half, each) for each in truth))}
    claimed = 0.0
    for seen in range(burn_in, most + 1):
        following = {}
        for controls, mass in states.items():
            chance = better(controls, seen - controls).clip(0, 1)
            if seen in bounds:
                crossed = chance > bounds[seen] + 1e-9
                claimed, mass = claimed + mass[crossed].sum(), mass * ~crossed * (chance >= futility - 1e-9)
            weight, rival = chance ** (seen / (2 * most)), (1 - chance) ** (seen / (2 * most))
            share = (weight / (weight + rival)).clip(0.1, 0.9)
            for arm, part in enumerate((mass * (1 - share), mass * share)):
                grown = np.zeros(np.add(mass.shape, (arm == 0, arm == 1)))
                grown[: len(mass), : mass.shape[1]] += part * (1 - truth[arm])
                grown[1 - arm :, arm:] += part * truth[arm]
                following[controls + 1 - arm] = following.get(controls + 1 - arm, 0) + grown
        states = following
    return claimed


EFFICACY = '[efficacy]\nprobability = "better"\nabove = 0.975\n'
BINARY = 'type = "binary"\nbetter = "higher"'
NORMAL = 'type = "normal"\nbetter = "higher"\nsd = 1\nsd_known = true'


def two_arms(rest=EFFICACY, patients=60, outcome=BINARY, truth=(0.3, 0.6), trial="", control=""):
    """With no null scenario, so that one is added."""
    return td.parse(f"""[trial]
name = "Test"
max_patients = {patients}
{trial}
[outcome]
{outcome}
[arms.control]
control = true
{control}
[arms.treatment]
[scenarios.works]
truth = {{ control = {truth[0]}, treatment = {truth[1]} }}
{rest}
""")


def one_arm(rest, patients=30, truth=0.45, trial="alpha = 0.05"):
    return td.parse(f"""[trial]
name = "Test"
max_patients = {patients}
{trial}
[outcome]
{BINARY}
[arms.drug]
[scenarios.works]
truth = {{ drug = {truth} }}
{rest}
""")


def figure(table, **columns):
    """The one row with these values."""
    (row,) = table.loc[(table[list(columns)] == list(columns.values())).all(axis=1)].itertuples()
    return row
