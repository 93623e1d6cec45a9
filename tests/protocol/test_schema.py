"""The JSON Schema takes whatever the loader takes, and refuses a key that the loader does not know."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from typer.testing import CliRunner

from trialdesign.cli.commands import app
from trialdesign.protocol import to_document
from trialdesign.protocol.schema import json_schema
from trialdesign.study.qualification.figures import edge_text

ROOT = Path(__file__).parents[2]
PATTERNS = (
    "protocols/*.toml",
    "benchmarks/workloads/*.toml",
    "trialdesign/*/starter.toml",
    "trialdesign/**/trials/*.toml",
)
FILES = [path for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
VALIDATOR = Draft7Validator(json_schema())
NAMED = {"arms", "scenarios", "designs", "subgroups", "covariates", "truth", "ratio", "min", "max", "covariate_effects"}


def read(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def tables(value, parent=None):
    """Each table within a value, with the key that holds it."""
    if isinstance(value, dict):
        yield parent, value
        for key, item in value.items():
            yield from tables(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from tables(item, parent)


def test_the_command_prints_a_valid_schema():
    printed = json.loads(CliRunner().invoke(app, ["schema"]).stdout)
    Draft7Validator.check_schema(printed)
    assert printed == VALIDATOR.schema


def test_every_key_is_described_and_no_description_is_idle():
    closed = [table for _, table in tables(VALIDATOR.schema) if table.get("additionalProperties") is False]
    used = {key["description"] for table in closed for key in table["properties"].values()}
    written = read(ROOT / "trialdesign/protocol/descriptions.toml")
    assert used == {text for table in written.values() for text in table.values()}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_protocol_is_valid(path):
    VALIDATOR.validate(read(path))


def test_every_example_of_the_reference_is_valid():
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/protocol.md").read_text(encoding="utf-8"), re.DOTALL)
    for example in examples:
        VALIDATOR.validate(tomllib.loads(examples[0]) | tomllib.loads(example))


def test_the_published_and_edge_cases_are_valid():
    folder = ROOT / "trialdesign/study/qualification"
    edges = read(folder / "edges.toml")
    texts = [case["protocol"] for case in read(folder / "published.toml")["case"]]
    texts += [edge_text(edges["base"], case) for case in edges["case"] if "expect" in case]
    for text in texts:
        VALIDATOR.validate(to_document(text))


@pytest.mark.parametrize("name", ["drug_x", "survival", "historical_borrowing", "dose_finding"])
def test_a_misspelt_key_fails_in_any_table(name):
    document = read(ROOT / "protocols" / f"{name}.toml")
    for parent, table in list(tables(document)):
        if parent not in NAMED:
            table["dropuot"] = 0.1
            assert not VALIDATOR.is_valid(document), parent
            del table["dropuot"]


@pytest.mark.parametrize(
    ("edits", "is_valid"),
    [
        ("efficacy = [{ probability = 'better', above = 0.99 }, { test = 'z', below = 0.001 }]", True),
        ("efficacy.and = { probability = 'better', margin = 0.1, above = 0.5 }", True),
        ("drift = 0.1", True),
        ("drift = { size = 0.1 }", True),
        ("EVEN; scenarios.s.accrual = { ramp_up = 3 }", True),
        ("SUBGROUPS; truth.drug = { mild = 0.3, severe = { odds_ratio = 2 } }", True),
        ("trial.alpha = 0.05; designs.d = { looks = false, trial = { alpha = false } }", True),
        ("designs.d.arms.drug.prior = { dist = 'beta', a = 2, b = 3 }", True),
        ("model.effect = { sd = 1 }; designs.d.model = false", True),
        ("TIMED; outcome.type = 'Time to event'; trial.max_patients = 1e2", True),
        ("outcome.type = 'binery'", False),
        ("drift = '0.1'", False),
        ("trial.alpha = 5", False),
        ("trial.max_patients = 99.5", False),
        ("-outcome.better", False),
        ("-scenarios", False),
        ("looks = false", False),
        ("truth.drug = { odds_ration = 2 }", False),
        ("scenarios.s.origin = 'file'", False),
        ("designs.d.looks = true", False),
        ("designs.d.trial.max_patients = false", False),
        ("designs.d.outcome.better = 'lower'", False),
        ("designs.proposed.looks = false", False),
        ("arms.drug.prior = { dist = 'beta', shape = 2, rate = 3 }", False),
    ],
)
def test_the_schema_and_the_loader_agree(document, build, problems, edits, is_valid):
    assert (build if is_valid else problems)(edits)
    assert VALIDATOR.is_valid(document(edits)) == is_valid
