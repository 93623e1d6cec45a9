"""The manual's commands and Python run, page by page and in order, on few trials."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import trialdesign
from trialdesign import api
from trialdesign.cli.commands import app

ROOT = Path(__file__).parents[2]
TRIALS = 400
SIMULATING = ("simulate", "calibrate", "compare", "size", "sweep", "stress")
OPTIONS = {name: [f"--trials={TRIALS}"] for name in SIMULATING} | {
    "simulate": [f"--trials={TRIALS}", "--no-check"],
    "stress": ["--trials=100", "--points=3"],
    "analyze": ["--replays=19", "--no-check"],
    "qualify": ["--case=lee_and_liu"],
}
KEYWORDS = {name: {"trials": TRIALS} for name in SIMULATING} | {
    "simulate": {"trials": TRIALS, "check": False},
    "analyze": {"replays": 19, "check": False},
    "qualify": {"cases": ["lee_and_liu"]},
}


def examples(page):
    """Each block of Python and each `trialdesign` command, but for those that need a cluster."""
    found = []
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        pieces = [block] if language == "python" else re.findall(r"^trialdesign .*", block, re.MULTILINE)
        found += [(language, piece) for piece in pieces if "scheduler" not in piece]
    return found


def run_command(line):
    command, _, target = line.partition(" > ")
    _, name, *words = shlex.split(command, comments=True)
    run = CliRunner().invoke(app, [name, *words, *OPTIONS.get(name, [])], catch_exceptions=False)
    assert run.exit_code == 0, f"{line}\n{run.output}"
    if target:
        Path(shlex.split(target)[0]).write_text(run.stdout, encoding="utf-8")


def forcing(function, forced):
    return lambda *arguments, **keywords: function(*arguments, **keywords | forced)


def as_case(page):
    samples = any(re.search(r"import pymc|pm\.|historical", text) for _, text in examples(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.pymc] * samples)


PAGES = [as_case(page) for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if examples(page)]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "protocols", tmp_path / "protocols")
    monkeypatch.chdir(tmp_path)
    if "reports/P.json" in page.read_text(encoding="utf-8"):  # it stands for any saved run
        Path("reports").mkdir()
        shutil.copy(ROOT / "tests/scale/version_1.json", "reports/P.json")
    namespace = {"trialdesign": trialdesign}
    for language, text in examples(page):
        if language == "sh":
            run_command(text)
            continue
        with monkeypatch.context() as patch:
            for name, forced in KEYWORDS.items():
                patch.setattr(api, name, forcing(getattr(api, name), forced))
            if "pm.sample" in text:
                import pymc as pm

                few = {"draws": 50, "tune": 100, "chains": 1, "compute_convergence_checks": False, "random_seed": 1}
                patch.setattr(pm, "sample", forcing(pm.sample, few))
            exec(compile(text, page.name, "exec"), namespace)


def test_the_tests_that_the_validation_page_names_exist():
    rows = re.findall(
        r"`(\w+/test_\w+\.py)`((?:[:,] `\w+`)*)", (ROOT / "docs/validation.md").read_text(encoding="utf-8")
    )
    assert rows
    for file, names in rows:
        source = (ROOT / "tests" / file).read_text(encoding="utf-8")
        assert not [name for name in re.findall(r"\w+", names) if f"def test_{name}(" not in source], file


def test_the_protocol_for_adaptr_loads():
    (text,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/adaptr.md").read_text(encoding="utf-8"), re.DOTALL)
    assert trialdesign.parse(text).designs["proposed"].schedule == ("outcomes", (200, 400))
