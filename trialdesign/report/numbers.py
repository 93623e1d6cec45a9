"""Numbers for people: an estimate never shows more digits than its Monte Carlo error supports."""

import math

from trialdesign.study.scoring.precision import share_error

MISSING = "–"
EXACT_DIGITS = 4  # significant digits of a figure that has no Monte Carlo error


def decimals(value: float, mcse: float) -> int:
    """The place of the error's first digit, negative for tens. Without an error, a few significant digits."""
    if mcse > 0 and math.isfinite(mcse):
        return -int(f"{mcse:.0e}".partition("e")[2])
    digits = EXACT_DIGITS if mcse == 0 else 2
    if not value or not math.isfinite(value):
        return 0
    places = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return next(fewer for fewer in range(places + 1) if round(value, fewer) == round(value, places))


def fixed(value: float, places: int) -> str:
    """With thousands separated, a true minus sign and no negative zero."""
    if not math.isfinite(value):
        return MISSING
    style = ".2e" if places > 9 or abs(value) >= 1e15 else f",.{max(places, 0)}f"
    return format(round(float(value), places) + 0.0, style).replace("-", "−")  # NumPy rounds halves otherwise


def estimate(value: float, mcse: float) -> str:
    return fixed(value, decimals(value, mcse))


def percent(value: float, mcse: float) -> str:
    """A probability; one that is not 0 or 1 is never rounded to either."""
    if not math.isfinite(value):
        return MISSING
    places = decimals(100 * value, 100 * mcse)
    shown, step = round(100 * float(value), places), 10.0**-places
    if shown == 0 and value > 0:
        return f"<{fixed(step, places)}%"
    if shown == 100 and value < 1:
        return f">{fixed(100 - step, places)}%"
    return f"{fixed(shown, places)}%"


def error(mcse: float) -> str:
    """A standard error, to its first digit."""
    return fixed(mcse, decimals(mcse, mcse))


def with_error(value: float, mcse: float, as_percent: bool = False) -> str:
    """As "2.4% ± 0.2". The error is left out where it is zero or unknown."""
    shown = percent(value, mcse) if as_percent else estimate(value, mcse)
    return f"{shown} ± {error(100 * mcse if as_percent else mcse)}" if mcse > 0 and math.isfinite(value) else shown


def is_probability(metric: str) -> bool:
    return metric.startswith(("prob_", "type_1_error", "power", "coverage"))


def metric(name: str, value: float, mcse: float) -> str:
    """An estimate of the named metric, with its error."""
    return with_error(value, mcse, is_probability(name))


def plain(value: float, digits: int = EXACT_DIGITS) -> str:
    """A setting or a computed value, to so many significant digits; whole numbers keep all of theirs."""
    if not math.isfinite(value):
        return MISSING
    if abs(value) >= 10**digits:
        return fixed(value, 0)
    return f"{value + 0.0:,.{digits}g}".replace("-", "−")


def bound(value: float) -> str:
    """A probability or a decision bound, keeping the digits that tell it from 1."""
    return plain(value, EXACT_DIGITS - 1 - math.floor(math.log10(1 - value))) if 0.9 < value < 1 else plain(value)


def interval(value: float, lower: float, upper: float) -> str:
    """With as many places as show two or three digits of its width."""
    if not 0 < upper - lower < math.inf:
        return plain(value, 3)
    if lower > 0 and upper > 20 * lower:
        return "{} ({} to {})".format(*(plain(each, 3) for each in (value, lower, upper)))
    places = max(1 - math.floor(math.log10((upper - lower) / 8)), 0)
    return "{} ({} to {})".format(*(fixed(each, places) for each in (value, lower, upper)))


def share(value: float, trials: int) -> str:
    """Of so many trials, without its error."""
    return percent(value, share_error(value, trials))
