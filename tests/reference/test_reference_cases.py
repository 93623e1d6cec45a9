"""Whole trials against exact recursions, rpact, adaptr and an independent implementation. Each file names its source."""

import csv
import math
import tomllib
from pathlib import Path

import pytest

import trialdesign as td

HERE = Path(__file__).parent
EDGES = tomllib.loads((HERE / "edges.toml").read_text(encoding="utf-8"))
PROPORTIONS = ("prob_", "power", "type_1_error", "coverage")


def run(protocol, designs, trials):
    metrics = td.simulate(protocol, trials=trials, seed=7, designs=designs, check=False).metrics
    return {tuple(row[:4]): row[4:] for row in metrics.itertuples(index=False)}


@pytest.mark.parametrize("path", sorted((HERE / "cases").glob("*.toml")), ids=lambda path: path.stem)
def test_case(path):
    trials = 5_000 if path.stem == "allocation_rules" else 20_000
    expected = list(csv.reader(path.with_suffix(".csv").read_text().splitlines()))
    rows = run(path, {row[0] for row in expected}, trials)
    for *key, value, error in expected:
        value, (estimate, mcse) = float(value), rows[tuple(key)]
        own = math.sqrt((value * (1 - value) + 1 / trials) / trials) if key[3].startswith(PROPORTIONS) else mcse
        assert estimate == pytest.approx(value, abs=4.5 * math.hypot(float(error), own) + 1e-6 * abs(value)), key


@pytest.mark.parametrize("case", [case for case in EDGES["case"] if "expect" in case], ids=lambda case: case["name"])
def test_edge(case, tmp_path):
    text = case.get("protocol", EDGES["base"])
    for old, new in case.get("edit", []):
        text = text.replace(old, new)
    (tmp_path / "p.toml").write_bytes((text + case.get("append", "")).encode())
    rows = run(tmp_path / "p.toml", ["proposed"], 20_000)
    for *key, value, tolerance in case["expect"]:
        assert rows["proposed", *key][0] == pytest.approx(value, abs=tolerance), key
