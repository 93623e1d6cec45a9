"""The labels, headings and phrases that several reports share."""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from trialdesign.protocol import Design, Protocol
from trialdesign.protocol.words.text import percent, unit
from trialdesign.report import numbers
from trialdesign.study.scoring.precision import Z

ERROR_NOTE = "± is one Monte Carlo standard error."
RATIOS = {"count": "rate ratio", "time_to_event": "hazard ratio", "ordinal": "odds ratio"}
ESTIMATORS = {
    "posterior": "Posterior",
    "unweighted": "Unweighted",
    "ipw": "Inverse-probability weighted",
    "doubly_robust": "Doubly robust",
}


def labels(named: Mapping[str, Any]) -> dict[str, str]:
    """Of arms, scenarios or subgroups: each one's label, or its name; both where two would read alike."""
    shown = {name: (each.label or "").strip() or name for name, each in named.items()}
    uses = Counter(shown.values())
    return {name: label if uses[label] == 1 else f"{label} ({name})" for name, label in shown.items()}


def cost_headings(design: Design) -> dict[str, str]:
    """Of the metrics, besides error and power, that designs are compared on."""
    headings = {"sample_size": "Expected sample size", "duration": f"Duration ({unit(design, plural=True)})"}
    return headings | ({"patients_on_inferior": "Patients on inferior arms"} if len(design.arms) > 1 else {})


def alpha_of(design: Design) -> str:
    return f"the {'two' if design.trial.sides == 2 else 'one'}-sided alpha of {percent(design.trial.alpha)}"


def error_interval(lower: float, upper: float, alpha: float) -> str:
    """Rounded outwards, and with a further digit wherever fewer would put an end on the wrong side of alpha."""
    low, high, limit = 100 * lower, 100 * upper, 100 * alpha
    coarsest = max(numbers.decimals(high, (high - low) / (2 * Z)), 0)
    for places in range(coarsest, coarsest + 6):
        start, end = math.floor(low * 10**places) / 10**places, math.ceil(high * 10**places) / 10**places
        if (start > limit, end <= limit) == (low > limit, high <= limit):
            break
    return f"95% interval {numbers.fixed(start, places)}% to {numbers.fixed(end, places)}%"


def file_name(protocol: Protocol, otherwise: str = "protocol.toml") -> str:
    return protocol.path.name if protocol.path else otherwise


def options(values: Mapping[str, object]) -> list[str]:
    """Each list repeats its option; None leaves it out."""
    pairs = ((name, value) for name, each in values.items() for value in (each if isinstance(each, list) else [each]))
    return [word for name, value in pairs if value is not None for word in (f"--{name}", str(value))]


def command(name: str, words: Iterable[str]) -> str:
    return shlex.join(["trialdesign", name, *words])


def versions(known: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in known.items())
