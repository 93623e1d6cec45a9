"""The cases that `trialdesign qualify` runs, and that it fails when it should."""

import math
import shutil

import pytest
from typer.testing import CliRunner

import trialdesign as td
from trialdesign.cli.commands import app
from trialdesign.study.qualification import cases
from trialdesign.study.qualification.figures import Figure

WITH_PYMC = "ankylosing_spondylitis"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.pymc] * (name == WITH_PYMC)) for name in cases.reference_cases()]
)
def test_case(name):
    result = td.qualify(cases=[name])
    assert result.passed, (result.cases.error[0], result.figures.query("not agrees").to_string())
    assert result.figures.figure.str.contains("against NUTS").any() == (name == WITH_PYMC)


def test_no_case_hides_another_of_its_name():
    listed = sum(path.read_text(encoding="utf-8").count("[[case]]") for path in cases.FOLDER.glob("*.toml"))
    assert len(cases.reference_cases()) == listed + len(list(cases.FOLDER.glob("trials/*.csv")))


def qualify(folder, *names):
    run = CliRunner().invoke(app, ["qualify", "--out", str(folder), *(f"--case={name}" for name in names)])
    return run.exit_code, " ".join(run.output.split())


def test_the_report_shows_versions_figures_and_sources(tmp_path):
    status, output = qualify(tmp_path, "lee_and_liu")
    page = (tmp_path / "qualification.html").read_text(encoding="utf-8")
    assert status == 0
    assert "not a full qualification" in output
    assert all(text in page for text in ("0.5655589", "Lee and Liu (2008)", "pymc ", "numba "))


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "told"),
    [
        ("single_arm", "trials/single_arm.csv", "0.8841956", "0.8641956", "power is 0.8"),
        ("single_arm", "trials/single_arm.csv", ",power,", ",powers,", "could not run"),
        ("prior_conflict", "trials/prior_conflict.toml", "a = 4,", "a = 5,", "disagrees"),
        ("lee_and_liu", "published.toml", "[16, 23]", "[15, 23]", "against 0.5655589"),
        ("windows_bom_and_crlf", "edges.toml", "99.54602", "99.0", "sample_size"),
        ("misspelt_key", "edges.toml", "dropuot = 0.1", "dropout = 0.1", "refused"),
    ],
)
def test_a_disagreement_fails_the_command(tmp_path, monkeypatch, name, file, old, new, told):
    copy = shutil.copytree(cases.FOLDER, tmp_path / "cases")
    (copy / file).write_text((copy / file).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    monkeypatch.setattr(cases, "FOLDER", copy)
    status, output = qualify(tmp_path, name, "mixture_worth")
    assert status == 1
    assert told in output
    assert "fails 1 of 2 reference cases" in (tmp_path / "qualification.html").read_text(encoding="utf-8")


def test_a_missing_value_agrees_with_nothing():
    assert not Figure("power", math.nan, 0.5, math.inf).agrees


def test_an_unknown_case_is_refused(tmp_path):
    status, output = qualify(tmp_path, "vacine")
    assert status == 2
    assert '"vaccine"' in output
