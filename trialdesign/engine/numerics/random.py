"""Counter-based random numbers: each is a pure function of a key and an index (SplitMix64).

Patient i of trial t therefore meets the same luck under every design, batch size and worker count.
"""

import hashlib
import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import inline_kernel, kernel
from trialdesign.engine.numerics.special import normal_cdf, normal_quantile, poisson_cdf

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
    """Strictly between 0 and 1. The bits are made the fraction of a float from 1 to 2, which vectorises."""
    return Key(subkey(key, index) >> Key(12) | Key(1023 << 52)).view(np.float64) - (1 - 2.0**-53)


def _ziggurat() -> NDArray[np.float64]:
    """Right edges of 256 layers of equal area under exp(−x²/2). The lowest is widened to stand for the tail too."""
    height = math.exp(-(TAIL_START**2) / 2)
    area = TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(TAIL_START / math.sqrt(2))
    edges = [area / height, TAIL_START]
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * math.log(math.exp(-(edges[-1] ** 2) / 2) + area / edges[-1])))
    return np.array([*edges, 0.0])


TAIL_START = 3.6541528853610088
EDGES = _ziggurat()


@inline_kernel
def normal(key: Key, index: int) -> float:
    """By Marsaglia and Tsang's ziggurat, several times quicker than inversion."""
    bits = subkey(key, index)
    while True:
        layer = np.int64(bits & Key(255))
        z = float(np.int64(bits) >> 11) * 2.0**-52 * EDGES[layer]
        if abs(z) < EDGES[layer + 1]:
            return z
        if layer == 0:
            return math.copysign(normal_quantile(uniform(bits, 0) * normal_cdf(-TAIL_START)), z)
        low, high = math.exp(-(EDGES[layer] ** 2) / 2), math.exp(-(EDGES[layer + 1] ** 2) / 2)
        if low + uniform(bits, 0) * (high - low) < math.exp(-z * z / 2):
            return z
        bits = subkey(bits, 1)


@inline_kernel
def exponential(key: Key, index: int) -> float:
    return -math.log(uniform(key, index))


@inline_kernel
def _gamma_from_one(key: Key, shape: float) -> float:
    """For a shape of 1 or more, by Marsaglia and Tsang's rejection. Their squeeze spares most draws the logarithms."""
    centre, attempt = shape - 1 / 3, 1
    while True:
        z, place = normal(key, attempt), uniform(key, attempt + 1)
        root = 1 + z / math.sqrt(9 * centre)
        cube = root * root * root
        if root > 0 and (
            place < 1 - 0.0331 * z**4 or math.log(place) < z * z / 2 + centre * (1 - cube + math.log(cube))
        ):
            return centre * cube
        attempt += 2


@kernel
def log_gamma(key: Key, index: int, shape: float) -> float:
    """The logarithm of a Gamma(shape, 1) draw, which a tiny shape cannot underflow."""
    own = subkey(key, index)
    boost = math.log(uniform(own, 0)) / shape if shape < 1 else 0.0
    return math.log(_gamma_from_one(own, shape + 1 if shape < 1 else shape)) + boost


@kernel
def gamma(key: Key, index: int, shape: float) -> float:
    return math.exp(log_gamma(key, index, shape)) if shape < 1 else _gamma_from_one(subkey(key, index), shape)


@kernel
def poisson(key: Key, index: int, mean: float) -> float:
    """By inversion, so that a patient's count rises with the mean."""
    target = uniform(key, index)
    count = 0.0
    mass = below = math.exp(-mean)
    if mean > 30:  # start just under the answer
        count = max(0.0, np.floor(mean + normal_quantile(target) * math.sqrt(mean) - 2))
        mass = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1))
        below = poisson_cdf(count, mean)
    while below < target and mass > 0:
        count += 1
        mass *= mean / count
        below += mass
    return count
