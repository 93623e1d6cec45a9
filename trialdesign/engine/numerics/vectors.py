"""Arithmetic on the first `count` numbers of rows. Loops vectorise only while they are short and count unsigned."""

import math

import numpy as np

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.numerics.elementary import exp_and_expm1, log_of
from trialdesign.engine.sampled.laplace import BATCH, Floats

# A product of whole powers, which saves a logarithm for each factor: by_bit[b] gathers those whose power has bit b.
PRODUCT = np.dtype([("bits", "i8"), ("by_bit", "f8", (64, BATCH)), ("factors", "f8", (BATCH,))])
MOST_FACTORS = 1_000  # each is between 1 and 2, so this many cannot overflow


@vector_kernel
def fill(value: float, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] = value


@vector_kernel
def fill_line(start: float, step: float, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] = start + step * np.int32(slot)


@vector_kernel
def copy(source: Floats, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] = source[slot]


@vector_kernel
def scale(factor: float, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] *= factor


@vector_kernel
def add_multiple(factor: float, source: Floats, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] += factor * source[slot]


@vector_kernel
def dot(first: Floats, second: Floats, count: int) -> float:
    total = 0.0
    for slot in range(at(count)):
        total += first[slot] * second[slot]
    return total


@vector_kernel
def exponentiate(values: Floats, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] = exp_and_expm1(values[slot])[0]


@vector_kernel
def add_combination(factors: Floats, rows: Floats, count: int, out: Floats) -> None:
    """Add each row times its factor. Zeros are skipped, and the rest go three to a pass."""
    first = second = -1
    for third in range(len(factors)):
        if factors[third] == 0:
            continue
        if first < 0:
            first, second = second, third
            continue
        a, b, c, x, y, z = factors[first], factors[second], factors[third], rows[first], rows[second], rows[third]
        for slot in range(at(count)):
            out[slot] += a * x[slot] + b * y[slot] + c * z[slot]
        first = second = -1
    if first >= 0:
        a, b, x, y = factors[first], factors[second], rows[first], rows[second]
        for slot in range(at(count)):
            out[slot] += a * x[slot] + b * y[slot]
    elif second >= 0:
        add_multiple(factors[second], rows[second], count, out)


@inline_kernel
def split(value: float) -> tuple[float, float]:
    """A positive value is the first, which is between 1 and 2, times the exponential of the second."""
    bits, exponent = np.float64(value).view(np.int64), 0x7FF << 52
    twos = np.int64(bits >> 52 & 0x7FF | 1075 << 52).view(np.float64) - (2.0**52 + 1023)  # read off the lowest bits
    return np.int64(bits & ~exponent | 1023 << 52).view(np.float64), twos * math.log(2)  # type: ignore[return-value]


@vector_kernel
def multiply(product: Record, power: int, count: int) -> None:
    """By `product.factors` to this power."""
    bit = 0
    while power >> bit:
        gathered, factors = product.by_bit[bit], product.factors
        if bit == product.bits:
            product.bits += 1
            fill(1.0, count, gathered)
        if power >> bit & 1:
            for slot in range(at(count)):
                gathered[slot] *= factors[slot]
        bit += 1


@vector_kernel
def _carry(upper: Floats, weight: float, count: int, lower: Floats, out: Floats) -> None:
    for slot in range(at(count)):
        fraction, size = split(upper[slot])
        lower[slot] *= fraction * fraction
        out[slot] -= weight * size


@vector_kernel
def _subtract_log(values: Floats, count: int, out: Floats) -> None:
    for slot in range(at(count)):
        out[slot] -= log_of(values[slot], values[slot] - 1)


@kernel
def subtract_log(product: Record, count: int, out: Floats) -> None:
    """Take the product's logarithm from `out`, and begin a new one."""
    for bit in range(product.bits - 1, 0, -1):
        _carry(product.by_bit[bit], float(1 << bit), count, product.by_bit[bit - 1], out)
    if product.bits:
        _subtract_log(product.by_bit[0], count, out)
    product.bits = 0
