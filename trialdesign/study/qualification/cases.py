"""The reference cases, read from the files beside this one."""

import tomllib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from trialdesign.study.qualification.figures import Figure, edge_figures, published_figures, trial_figures
from trialdesign.study.running.runner import Runner

FOLDER = Path(__file__).parent


class Case(NamedTuple):
    kind: str
    title: str
    source: str  # of its reference values
    figures: Callable[[Runner], Iterable[Figure]]


def reference_cases() -> dict[str, Case]:
    """By name."""
    edges, paths = _read(FOLDER / "edges.toml"), sorted((FOLDER / "trials").glob("*.toml"))
    cases = {path.stem: _trial(path) for path in paths}
    for entry in _read(FOLDER / "published.toml")["case"]:
        figures = partial(published_figures, entry)
        cases[entry["name"]] = Case("Priors and analyses", entry["title"], entry["source"], figures)
    for entry in edges["case"]:
        kind, source = ("Faulty protocols", "the protocol format.") if "refuse" in entry else ("Edge cases", "exact.")
        cases[entry["name"]] = Case(kind, entry["why"], source, partial(edge_figures, edges["base"], entry))
    return cases


def _trial(path: Path) -> Case:
    source = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# Expected values: ")
    return Case("Whole trials", _read(path)["trial"]["name"], source, partial(trial_figures, path))


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))
