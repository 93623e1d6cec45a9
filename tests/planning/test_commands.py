import codecs
import html
import re
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

import trialdesign as td
from tests.planning.helpers import EFFICACY, NORMAL, one_arm, two_arms
from trialdesign.cli.commands import app

NAME = "<script>[red]x"
TEXT = two_arms(f'label = "{NAME}"\n# why\n{EFFICACY}[looks]\noutcomes = [6]\n', 12, NORMAL, (0, 1.5)).text
OPTIONS = {
    "calibrate": "",
    "compare": "",
    "size": "--power 0.8",
    "sweep": "--set trial.max_patients=10,20",
    "stress": "--points 2 --range -1 0.5",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_bytes(codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode())
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize("command", OPTIONS)
def test_a_command_writes_a_page_that_says_how_to_get_the_same_table(command, run, tmp_path):
    before = (tmp_path / "p.toml").read_bytes()
    assert run(f"{command} p.toml --trials 200 --seed 3 --jobs 2 {OPTIONS[command]}").exit_code == 0
    page, table = (tmp_path / "reports" / f"p-{command}.{kind}" for kind in ("html", "csv"))
    assert set((tmp_path / "reports").iterdir()) == {page, table}
    assert (tmp_path / "p.toml").read_bytes() == before
    text = page.read_text(encoding="utf-8")
    assert "<script>" not in text
    assert "<svg" in text
    assert not re.search(r"\bnan\b", text)
    assert "mcse" in pd.read_csv(table)
    again = html.unescape(re.search(r"<pre>\s*trialdesign (.*?)</pre>", text)[1])
    assert run(f"{again} --jobs 1 --out again").exit_code == 0
    assert (tmp_path / "again" / table.name).read_bytes() == table.read_bytes()


def test_the_written_file_differs_in_the_bound_alone(run, tmp_path):
    assert run("calibrate p.toml --trials 500 --write new/q.toml").exit_code == 0
    bound = td.load(tmp_path / "new/q.toml").designs["proposed"].efficacy[0].above
    assert bound > 0.98
    expected = (tmp_path / "p.toml").read_bytes().replace(b"0.975", str(bound).encode())
    assert (tmp_path / "new/q.toml").read_bytes() == expected


def test_the_input_keeps_its_permissions_when_it_is_overwritten(run, tmp_path):
    (path := tmp_path / "p.toml").chmod(0o600)
    mode = path.stat().st_mode
    assert run("calibrate p.toml --trials 500 --write p.toml").exit_code == 0
    assert td.load(path).designs["proposed"].efficacy[0].above > 0.98
    assert path.stat().st_mode == mode


def test_size_names_the_designs_that_it_leaves_uncalibrated(run):
    told = run("size p.toml --design fixed --power 0.8 --trials 200").output
    assert "but not calibrated: proposed." in " ".join(told.split())


def test_nothing_is_written_when_no_bound_reaches_the_target(run, tmp_path):
    (tmp_path / "p.toml").write_text(
        one_arm('[efficacy]\nprobability = "better"\nthan = 0.5\nabove = 0.8', 3, 0.9).text
    )
    result = run("calibrate p.toml --trials 500 --write q.toml")
    assert (result.exit_code, (tmp_path / "q.toml").exists()) == (1, False)
    assert "No usable bound" in result.output


def test_a_protocol_saved_elsewhere_still_finds_its_studies(tmp_path):
    (tmp_path / "old.csv").write_text("patients,events\n100,30\n80,20\n")
    source = tmp_path / "p.toml"
    source.write_text(
        two_arms().text.replace(
            "control = true", 'control = true\nprior = { dist = "historical", studies = "old.csv" }'
        )
    )
    td.write_protocol(td.load(source), tmp_path / "deep/er/q.toml")
    assert 'studies = "../../old.csv"' in td.load(tmp_path / "deep/er/q.toml").text


def test_check_tells_the_design_as_set(run):
    assert "77" in run("check p.toml --set trial.max_patients=77").output
    assert run("check p.toml --set trial.size=77").exit_code == 2
