"""Counter-based random numbers: each is a pure function of a key and an index (SplitMix64).

Patient i of trial t therefore meets the same luck under every design, batch size and worker count.
"""

import hashlib
import math

import numpy as np

from trialdesign.engine.jit import inline_kernel, kernel
from trialdesign.engine.special import normal_quantile, poisson_cdf

Key = np.uint64


def root_key(*parts: object) -> Key:
    """The key of a named family of streams, such as (seed, scenario)."""
    return Key(int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], "little"))


@inline_kernel
def subkey(key: Key, index: int) -> Key:
    bits = Key(key) + Key(index + 1) * Key(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> Key(30))) * Key(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> Key(27))) * Key(0x94D049BB133111EB)
    return bits ^ (bits >> Key(31))


@inline_kernel
def uniform(key: Key, index: int) -> float:
    """Strictly between 0 and 1."""
    return (float(np.int64(subkey(key, index) >> Key(12))) + 0.5) * 2.0**-52


@inline_kernel
def normal(key: Key, index: int) -> float:
    return normal_quantile(uniform(key, index))


@inline_kernel
def exponential(key: Key, index: int) -> float:
    return -math.log(uniform(key, index))


@kernel
def log_gamma(key: Key, index: int, shape: float) -> float:
    """The logarithm of a Gamma(shape, 1) draw, which a tiny shape cannot underflow (Marsaglia and Tsang)."""
    own = subkey(key, index)
    boost = math.log(uniform(own, 0)) / shape if shape < 1 else 0.0
    centre = (shape + 1 if shape < 1 else shape) - 1 / 3
    attempt = 1
    while True:
        z = normal(own, attempt)
        root = 1 + z / math.sqrt(9 * centre)
        if root > 0:
            cube = root * root * root
            if -exponential(own, attempt + 1) < z * z / 2 + centre * (1 - cube + math.log(cube)):
                return math.log(centre * cube) + boost
        attempt += 2


@kernel
def poisson(key: Key, index: int, mean: float) -> float:
    """By inversion, so that a patient's count rises with the mean."""
    target = uniform(key, index)
    count = 0.0
    mass = below = math.exp(-mean)
    if mean > 50:  # start just under the answer
        count = max(0.0, np.floor(mean + normal_quantile(target) * math.sqrt(mean) - 2))
        mass = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1))
        below = poisson_cdf(count, mean)
    while below < target and mass > 0:
        count += 1
        mass *= mean / count
        below += mass
    return count
