"""`init`, `check` and `simulate`, as a user meets them."""

import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from trialdesign.cli.commands import app
from trialdesign.cli.init import Kind

ROOT = Path(__file__).parents[2]
ODD_NAMES = """
trial = { name = "[bold]Trial[/]", max_patients = 20 }
outcome = { type = "binary", better = "higher" }
arms = { "=1+1" = { control = true }, 'Placébo, "5 µg"' = {} }
efficacy = { probability = "better", above = 0.975 }
scenarios."[/red]".truth = { "=1+1" = 0.3, 'Placébo, "5 µg"' = 0.3 }
"""
QUICK = ["--trials", "200", "--no-check", "--design", "proposed"]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.mark.parametrize("kind", list(Kind))
def test_a_starter_protocol_checks_and_simulates(kind):
    assert run("init", "plans/my trial.v2.toml", "--kind", kind).exit_code == 0
    assert "is valid" in run("check", "plans/my trial.v2.toml").stdout
    done = run("simulate", "plans/my trial.v2.toml", *QUICK)
    assert done.exit_code == 0
    assert "Power" in done.stdout
    assert str(Path("reports/my trial.v2.html")) in done.stdout
    assert Path("reports/my trial.v2.csv").read_text().startswith("design,scenario,arm,metric,estimate,mcse\n")


def test_the_table_rounds_a_column_alike_and_a_next_step_follows():
    run("init", "my trial.toml")
    lenient = ["--set", "efficacy.final=0.8", "--design", "stopping_only"]
    told = run("simulate", "my trial.toml", *QUICK, *lenient).stdout
    durations = [line.split()[-2] for line in told.splitlines() if re.search(r"(proposed|stopping_only) +\S*\d", line)]
    assert len(durations) == 6
    assert len({len(each.partition(".")[2]) for each in durations}) == 1
    assert "Next: trialdesign calibrate 'my trial.toml' --set efficacy.final=0.8 --write" in told


@pytest.mark.parametrize("command", ["check", "boundaries"])
def test_a_bound_like_a_p_value_is_questioned(command):
    Path("p.toml").write_text(ODD_NAMES, encoding="utf-8")
    assert not run(command, "p.toml").stderr
    done = run(command, "p.toml", "--set", "efficacy.above=0.025")
    assert done.exit_code == 0
    assert "Is 0.975 meant?" in done.stderr


def test_the_step_after_export_can_be_typed_as_it_stands():
    Path("p.toml").write_text(ODD_NAMES, encoding="utf-8")
    told = run("export", "p.toml", "dry run.csv", "--set", "trial.max_patients=10").stdout
    _, *words = shlex.split(told.partition("Next: ")[2])
    assert run(*words, "--no-check").exit_code == 0
    assert Path("reports/p-final.html").exists()


def test_ctrl_c_during_the_imports_shows_no_traceback():
    script = """
import sys
from trialdesign.cli import main
class Interrupting:
    def find_spec(self, name, *_):
        if name == "typer":
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupting())
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (130, "")


def test_bytecode_that_python_does_not_keep_goes_to_the_cache(tmp_path):
    settings = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPYCACHEPREFIX": str(tmp_path / "none")}
    environment = os.environ | settings | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-m", "trialdesign", "--help"], env=environment, capture_output=True, check=True)
    assert any((tmp_path / "cache").rglob("commands.*.pyc"))
    assert not (tmp_path / "none").exists()


def test_prior_writes_a_page_when_asked():
    assert run("prior", ROOT / "protocols/drug_x.toml", "--out", "here").exit_code == 0
    assert "<svg" in Path("here/drug_x-priors.html").read_text(encoding="utf-8")


def test_init_keeps_an_existing_file():
    Path("protocol.toml").write_text("mine")
    assert run("init").exit_code == 2
    assert Path("protocol.toml").read_text() == "mine"


@pytest.mark.parametrize("command", ["check", "simulate"])
def test_every_fault_is_listed_at_once(command):
    Path("p.toml").write_text(ODD_NAMES.replace("above", "abvoe").replace("= 20", "= -20").replace("higher", "hihger"))
    done = run(command, "p.toml")
    assert done.exit_code == 2
    assert all(word in done.stderr for word in ["abvoe", '"above"', "max_patients", "-20", "hihger", '"higher"'])
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("option", "told"), [("--design", '"proposed"'), ("--scenario", "[/red]"), ("--trials", "--trials")]
)
def test_a_bad_option_is_named(option, told):
    Path("p.toml").write_text(ODD_NAMES, encoding="utf-8")
    done = run("simulate", "p.toml", option, "propsed")
    assert done.exit_code == 2
    assert told in done.stderr


def test_names_stay_text_in_the_terminal_and_in_spreadsheets():
    Path("p.toml").write_text(ODD_NAMES, encoding="utf-8")
    for done in (run("check", "p.toml"), run("simulate", "p.toml", *QUICK)):
        assert "[bold]Trial[/]" in done.stdout
        assert "[/red]" in done.stdout
    with Path("reports/p.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["arm"] for row in csv.DictReader(file)} == {"", "'=1+1", 'Placébo, "5 µg"'}


def test_files_are_the_same_for_any_number_of_workers():
    for jobs in (1, 3):
        options = ["--trials", 4100, "--no-check", "--design", "proposed", "--scenario", "rising"]
        run("simulate", ROOT / "protocols/drug_x.toml", *options, "--jobs", jobs, "--out", jobs)
    one, three = ({path.name: path.read_bytes() for path in Path(folder).iterdir()} for folder in "13")
    assert len(one) == 3
    assert one == three


@pytest.mark.parametrize("words", [["--help"], ["check", str(ROOT / "protocols/drug_x.toml")]])
def test_quick_commands_load_no_numerics_and_suit_any_console(words):
    command = [sys.executable, "-X", "importtime", "-m", "trialdesign", *words]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "numba", "pymc"}


@pytest.mark.pymc
def test_nuts_says_first_how_long_it_will_take():
    Path("p.toml").write_text(ODD_NAMES, encoding="utf-8")
    done = run("simulate", "p.toml", "--solver", "nuts", "--trials", "1", "--design", "proposed")
    assert done.exit_code == 0
    assert "up to 2 fits" in done.stderr


@pytest.mark.parametrize("path", sorted((ROOT / "protocols").glob("*.toml")), ids=lambda path: path.stem)
def test_each_example_is_valid(path):
    assert run("check", path).exit_code == 0
