import dataclasses
import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trialdesign
from tests.scale.runs import PACKAGE, SMALL, python
from trialdesign import RequestError
from trialdesign.api.simulation import load_results
from trialdesign.study.storage import saved
from trialdesign.study.storage.plain import defaults_in
from trialdesign.study.storage.saved import to_json
from trialdesign.study.thresholds import shifted

VERSION_1 = Path(__file__).with_name("version_1.json")  # as users hold it: never edit it or write it afresh


def reloaded(results, folder):
    (folder / "saved.json").write_bytes(to_json(results))
    return load_results(folder / "saved.json")


def holds(whole, part):
    """Whether all of `part` is in `whole`, in the same order."""
    if isinstance(part, dict):
        return [key for key in whole if key in part] == list(part) and all(holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_version_1_opens_whole():
    results = load_results(VERSION_1)
    assert holds(json.loads(to_json(results))["results"], json.loads(VERSION_1.read_bytes())["results"])
    assert results.table().loc[("works", "proposed"), "duration"] == 7.960231688542533
    assert results.checks["proposed"].datasets[0].diagnostics.chains == 4
    design = results.designs["proposed"]
    assert design.efficacy[0].also[0].probability == "best"
    assert design.trial.given("max_patients")
    assert not design.trial.given("alpha")


def test_version_1_is_reported_without_compiling_simulating_or_pymc(tmp_path, monkeypatch):
    script = f"""
import sys, numba
from pathlib import Path
numba.core.dispatcher.Dispatcher.compile = None
sys.modules["pymc"] = None
from trialdesign.cli.report import report
report(Path({str(VERSION_1)!r}), Path("out"))
"""
    monkeypatch.chdir(tmp_path)
    with python("-c", script, stderr=None) as process:
        assert process.wait() == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["version_1.csv", "version_1.html"]
    assert "Saved in version 1" in Path("out/version_1.html").read_text(encoding="utf-8")
    stored = json.loads(VERSION_1.read_bytes())["results"]["metrics"]["columns"]
    np.testing.assert_allclose(pd.read_csv("out/version_1.csv").estimate, stored["estimate"], rtol=1e-9)


def test_a_run_comes_back_exactly_and_does_not_tell_where_or_how_it_ran(tmp_path):
    results = trialdesign.simulate(SMALL, trials=2100, jobs=1, check=False)
    loaded = reloaded(results, tmp_path)
    for field in dataclasses.fields(results):
        before, after = getattr(results, field.name), getattr(loaded, field.name)
        if isinstance(before, pd.DataFrame):
            pd.testing.assert_frame_equal(before, after, check_exact=True, check_dtype=False, check_column_type=False)
        else:
            assert after == (dataclasses.replace(before, path=Path(SMALL.name)) if field.name == "protocol" else before)
    (tmp_path / SMALL.name).write_bytes(SMALL.read_bytes())
    elsewhere = trialdesign.simulate(tmp_path / SMALL.name, trials=2100, jobs=3, check=False)
    assert to_json(results) == to_json(loaded) == to_json(elsewhere)


@pytest.mark.parametrize("path", sorted((PACKAGE.parent / "protocols").glob("*.toml")), ids=lambda path: path.stem)
def test_the_designs_of_each_example_come_back_with_their_defaults_marked(path, tmp_path):
    protocol = dataclasses.replace(trialdesign.load(path), path=None)
    designs = {name: shifted(design, 0.3) if design.automatic else design for name, design in protocol.designs.items()}
    loaded = reloaded(dataclasses.replace(load_results(VERSION_1), protocol=protocol, designs=designs), tmp_path)
    assert (loaded.protocol, loaded.designs) == (protocol, designs)
    assert defaults_in([loaded.protocol, loaded.designs]) == defaults_in([protocol, designs])


def test_any_table_comes_back_and_the_file_is_strict_json(tmp_path):
    table = pd.DataFrame(
        {
            "number": [math.nan, math.inf, -math.inf, 0.1 + 0.2],
            "whole number": [1.0, 2.0, 3.0, 4.0],
            "integer": [1, -2, 3, 2**62 + 1],
            "flag": [True, False, True, True],
            "text": ["", "NaN", "Inf", '=é"\n\u2028'],
        }
    )
    results = dataclasses.replace(load_results(VERSION_1), regret=table)
    pd.testing.assert_frame_equal(reloaded(results, tmp_path).regret, table, check_exact=True)
    json.loads(to_json(results), parse_constant=pytest.fail)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_laid_out_afresh_opens(tmp_path, encoding):
    text = json.dumps(json.loads(VERSION_1.read_bytes()), indent=2, ensure_ascii=False)
    (tmp_path / "saved.json").write_text(text, encoding, newline="\r\n")
    assert to_json(load_results(tmp_path / "saved.json")) == to_json(load_results(VERSION_1))


def resealed(text):
    document = json.loads(text)
    return json.dumps(document | {"sha256": saved._checksum({key: document[key] for key in ("results", "defaults")})})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "not valid JSON"),
        (lambda text: text[:-200], "damaged"),
        (lambda text: "[" * 100_000, "not a file of saved results"),
        (lambda text: SMALL.read_text(), "not a file of saved results"),
        (lambda text: "[1]", "not a file of saved results"),
        (lambda text: '{"version": 1}', "not a file of saved results"),
        (lambda text: text.replace('"version":1', '"version":2'), "version 2 .* Upgrade"),
        (lambda text: text.replace('"version":1,', ""), "does not state the version"),
        (lambda text: re.sub(r'"estimate":\[\d', '"estimate":[7', text), "checksum"),
        (lambda text: resealed(text.replace('"results":{', '"results":{"later":1,')), "later.* upgrade"),
        (lambda text: resealed(text.replace('"alpha":0.025', '"alpha":0.025,"later":1')), "later.* upgrade"),
        (lambda text: resealed(text.replace('"integer"', '"date"')), "date.* upgrade"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_refused(tmp_path, change, message):
    (tmp_path / "saved.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(RequestError, match=message):
        load_results(tmp_path / "saved.json")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(RequestError, match="cannot be read"):
        load_results(tmp_path / "none.json")
