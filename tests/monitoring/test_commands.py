import hashlib
import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.monitoring.trials import BASE, analyze, protocol, rows
from trialdesign.api import monitoring as api
from trialdesign.cli.commands import app
from trialdesign.model.quiet import quietly
from trialdesign.report.analysis import tables


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(BASE)
    return lambda *words: CliRunner().invoke(app, [str(word) for word in words])


def test_json_is_all_that_is_printed(run, file):
    path = file(rows(A=(4, 11, 2), B=(9, 8)).replace("arm,", "rx,").replace(",1", ",cured"))
    mapping = "--column", "arm=rx", "--code", "arm:A=control", "--code", "arm:B=drug", "--code", "cured=1"
    result = run("analyze", "p.toml", path, *mapping, "--look", 1, "--json", "--no-check", "--replays", 0)
    found = json.loads(result.stdout)
    assert (found["decision"], found["look"]) == ("continue", 1)
    wanted = {"patients": 17, "outcomes": 15, "mean": pytest.approx(5 / 17), "prob_better": None, "next_share": 0.5}
    assert {key: found["arms"]["control"][key] for key in wanted} == wanted
    assert found["data_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert "planned at 30" in result.stderr
    assert not Path("reports").exists()


def test_a_dry_run(run):
    assert run("export", "p.toml", "dry.csv", "--scenario", "s", "--look", 1).exit_code == 0
    assert "already exists" in run("export", "p.toml", "dry.csv").stderr
    result = run("analyze", "p.toml", "dry.csv", "--no-check", "--replays", 99)
    assert "This is look 1 of 2" in result.stdout
    assert "The check was skipped" in Path("reports/p-look-1.html").read_text(encoding="utf-8")


def test_the_recommendation_comes_first(run, file):
    path = file("arm,outcome,entry\ncontrol,0,1\ndrug,1,38.56942")
    printed = run("analyze", "p.toml", path, "--no-check", "--replays", 0).stdout
    assert printed.startswith("Test, data to week 38.57\n\nNo planned analysis is due")
    assert "Responses" in printed


def test_the_record_holds_settings_and_historical_studies(run, file):
    Path("old.csv").write_text("study,patients,events\nA,40,12\n")
    setting = 'arms.control.prior={dist="power",studies="old.csv",fraction=0.5}'
    path = file(rows(control=(1, 1), drug=(1, 1)))
    result = run("analyze", "p.toml", path, "--set", setting, "--json", "--out", ".", "--no-check", "--replays", 0)
    found, digest = json.loads(result.stdout), hashlib.sha256(Path("old.csv").read_bytes()).hexdigest()
    assert (found["studies_sha256"], found["arms"]["control"]["mean"]) == ({"old.csv": digest}, pytest.approx(8 / 24))
    page = html.unescape(Path("p-status.html").read_text(encoding="utf-8"))
    assert digest in page
    assert f"patients.csv --set '{setting}'" in page


def test_protocols_without_a_text_have_hashes_of_their_own(file):
    path = file(rows(control=(1, 1), drug=(1, 1)))
    hashes = [analyze(protocol(change), path).provenance.protocol_sha256 for change in ("", "", "looks = false")]
    assert hashes[0] == hashes[1] != hashes[2]


def test_the_table_of_responses(run):
    result = run("boundaries", "p.toml", "--look", 1, "--outcomes", "4,5")
    assert re.search(r"\n0 +5 *\n", result.stdout)  # Beta(6, 1) beats Beta(1, 5) with probability 1 − 1/462
    assert Path("reports/p-boundaries.csv").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.csv"], "cannot be read"),
        (["patients.csv", "--save-posterior", "patients.csv"], "must end in .nc"),
        (["patients.csv", "--column", "arm"], "as in arm=rx"),
        (["patients.csv", "--column", "age=x"], "reads no column"),
        (["patients.csv", "--as-of", "2024-01-01"], "needs times of entry"),
        (["patients.csv", "--design", "fixed"], "only a comparator"),
        (["patients.csv", "--held", "x=1"], "no look x"),
    ],
)
def test_bad_requests(run, file, words, message):
    file(rows(control=(1, 1), drug=(1, 1)))
    result = run("analyze", "p.toml", *words, "--no-check")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_names_stay_text(tmp_path):
    arms = 'arms = { "=1+1" = { control = true }, "<script>" = {} }'
    design = protocol(arms, 'scenarios.s.truth = { "=1+1" = 0.3, "<script>" = 0.3 }')
    api.export_trial(design, tmp_path / "t.csv", look=1)
    assert ",=1+1" not in (tmp_path / "t.csv").read_text()
    analysis = analyze(design, tmp_path / "t.csv")
    assert analysis.arms.patients.tolist() == [15, 15]
    assert "<script" not in api.write_analysis(analysis, tmp_path).read_text(encoding="utf-8")


def test_a_value_is_never_rounded_onto_its_bound(file):
    design = protocol('efficacy = { probability = "better", above = 0.95001 }')
    analysis = analyze(design, file(rows(control=(0, 2), drug=(2, 0))), look=1)
    assert tables.rules(analysis).rows[0][2:] == ["0.95000", "> 0.95001", "No"]


@pytest.mark.pymc
def test_the_posterior_is_saved_for_arviz(file, tmp_path):
    analysis = analyze(protocol(), file(rows(control=(4, 11), drug=(9, 6))))
    api.save_posterior(analysis, tmp_path / "posterior.nc")
    with quietly():
        import arviz as az

        draws = np.asarray(az.from_netcdf(tmp_path / "posterior.nc").posterior["parameter"].sel(arm="drug"))
    assert abs(draws.mean() - 10 / 17) < 4 * np.asarray(az.mcse(draws)).item()
