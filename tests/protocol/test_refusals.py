import pickle
from pathlib import Path

import pytest

from trialdesign.protocol import ProtocolError, from_document, load, starter_text

LINES = Path(__file__).with_name("refusals.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("line", [line for line in LINES if line and not line.startswith("#")])
def test_one_fault_gives_one_problem_at_its_key(line, problems):
    edits, key, words = line.split(" | ")
    found = problems(edits)
    assert [problem.key for problem in found] == [key], found
    assert words in found[0].message


def test_faults_of_form_and_of_sense_are_listed_together(problems):
    found = problems(
        "outcome.dropuot = 0.1; trial.alpha = 5; looks.outcomes = [70, 40]; truth.drug = 30; truth.control = 'x'; "
        "THOMPSON; allocation.min = 0.6; allocation.power = -1; efficacy.margin = 10; simulation.trials = 0"
    )
    assert {problem.key: problem.value for problem in found} == {
        "outcome.dropuot": 0.1,
        "trial.alpha": 5,
        "looks.outcomes": [70, 40],
        "scenarios.s.truth.drug": 30,
        "scenarios.s.truth.control": "x",
        "allocation.min": 0.6,
        "allocation.power": -1,
        "efficacy.margin": 10,
        "simulation.trials": 0,
    }


def test_the_error_shows_key_and_value_and_survives_pickling(problems):
    error = pickle.loads(pickle.dumps(ProtocolError(problems("truth.drug = 30; outcome.type = 'Bin'"), Path("p.toml"))))
    assert str(error).startswith('p.toml has 1 problem:\n  outcome.type = "Bin": must be')


@pytest.mark.parametrize(
    ("section", "count"), [("arms", 31), ("scenarios", 1001), ("designs", 101), ("subgroups", 31), ("efficacy", 25)]
)
def test_size_limits(section, count, document):
    given = document()
    given[section] = [given["efficacy"]] * count if section == "efficacy" else {f"n{i}": {} for i in range(count)}
    with pytest.raises(ProtocolError, match="limit") as caught:
        from_document(given)
    assert [problem.key for problem in caught.value.problems] == [section]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"# nothing\n", "empty"),
        (b"[trial]\nalpha = 0,05\n", r"line 2.*with a point"),
        ("[trial]\nname = “A”\n".encode(), r"line 2.*straight quotes"),
        ("a = −0.1".encode(), "minus sign"),
        (b"a = binary", "in quotes"),
        (b"```toml\n[trial]\n```", "remove the ```"),
        (b"[trial]\ralpha = 0.05\r", "line endings"),
        (b"a = True", "lower case"),
        (b"a = .5", "zero before"),
        (b"[efficacy]\n[efficacy]\n", "double brackets"),
        (b"a = 1\nb = [1,", "line 2"),
        ('a = 1\nname = "é"'.encode("cp1252"), r"not UTF-8.*line 2"),
        ("[trial]".encode("utf-16"), "not UTF-8"),
        pytest.param(b"#" * 1_000_001, "larger than", id="oversize"),
        pytest.param(b"a = " + b"[" * 100_000, "nested", id="deep list"),
        pytest.param(b"a" + b".a" * 100_000 + b" = 1", "nested", id="deep key"),
        pytest.param(b"a = " + b"9" * 5000, "not valid TOML", id="long number"),
        pytest.param(b"a = 0x" + b"f" * 9000, "unknown key", id="long hexadecimal"),
    ],
)
def test_unusable_files(content, words, tmp_path):
    (tmp_path / "p.toml").write_bytes(content)
    with pytest.raises(ProtocolError, match=words):
        load(tmp_path / "p.toml")


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(ProtocolError, match="cannot be read"):
        load(tmp_path / "absent.toml")
    with pytest.raises(ProtocolError, match="folder"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("trial", r'did you mean ".*trial\.toml"'),
        ("patients.csv", "this is a table"),
        (starter_text(), "`parse` reads"),
    ],
    ids=["no suffix", "data", "text"],
)
def test_what_stands_in_the_place_of_a_protocol_is_named(given, words, tmp_path):
    (tmp_path / "trial.toml").write_text(starter_text(), encoding="utf-8")
    with pytest.raises(ProtocolError, match=words):
        load(tmp_path / given)
