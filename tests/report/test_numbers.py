import math
import subprocess
import sys

import numpy as np
import pytest

from trialdesign.report import numbers


@pytest.mark.parametrize(
    ("metric", "value", "mcse", "shown"),
    [
        ("power", 0.80134, 0.004, "80.1% ± 0.4"),
        ("type_1_error", 0.02491, 0.00049, "2.49% ± 0.05"),
        ("type_1_error", 0.02491, 0.00098, "2.5% ± 0.1"),
        ("coverage", 0.9996, 0.002, ">99.9% ± 0.2"),
        ("prob_harm", 0.0004, 0.002, "<0.1% ± 0.2"),
        ("power", 0.27, 0.2, "30% ± 20"),
        ("power", 0.0, 0.0, "0%"),
        ("power", 1.0, math.nan, "100%"),
        ("sample_size", 12345.6, 43.0, "12,350 ± 40"),
        ("sample_size", 200_000.0, 0.0, "200,000"),
        ("duration", 131.987, math.nan, "132"),
        ("bias", -0.0123, 0.002, "−0.012 ± 0.002"),
        ("bias", -0.0001, 0.002, "0.000 ± 0.002"),
        ("bias", math.nan, math.nan, "–"),
    ],
)
def test_metrics(metric, value, mcse, shown):
    assert numbers.metric(metric, value, mcse) == shown


def test_the_last_digit_is_about_the_size_of_the_error():
    random = np.random.default_rng(1)
    for value, mcse in zip(random.normal(0, 100, 500), 10 ** random.uniform(-6, 0, 500), strict=True):
        shown = numbers.estimate(value, mcse)
        step = 10.0 ** -len(shown.partition(".")[2])
        assert mcse / 10 < step < 1.06 * mcse
        assert abs(float(shown.replace("−", "-").replace(",", "")) - value) <= step / 2


@pytest.mark.parametrize(
    ("value", "shown"), [(0.9995, "0.9995"), (0.9999991234, "0.9999991234"), (0.99, "0.99"), (19.0, "19"), (1.0, "1")]
)
def test_bounds_keep_the_digits_that_tell_them_from_one(value, shown):
    assert numbers.bound(value) == shown


def test_a_half_rounds_alike_whatever_its_type():
    assert numbers.percent(np.float64(0.0195), 0.003) == numbers.percent(0.0195, 0.003)


def test_the_terminal_can_format_and_write_without_loading_charts():
    code = "import sys, trialdesign.report.files, trialdesign.report.numbers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "trialdesign.report.numbers" in loaded
    assert not {"leather", "jinja2", "numba"}.intersection(loaded)
