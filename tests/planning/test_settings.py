import copy
import re
import tomllib

import numpy as np
import pandas as pd
import pytest

import trialdesign as td
from tests.planning.helpers import EFFICACY, NORMAL, figure, two_arms
from trialdesign.protocol.editing import edited
from trialdesign.protocol.settings import read_grid, with_settings

TEXT = """# about the trial
trial.name = "T"   # stays
trial.max_patients = 60
outcome = { type = "binary", better = "higher" }

[arms."a b"]
control = true

[[efficacy]]
above = [0.9, 0.8]
and = [{ above = 0.5 }]

[arms.c.prior]
a = 1

# about the second rule
[[efficacy]]
final = 0.7

[futility]
below = 0.1

# about the scenario
[scenarios.x]
truth = { "a b" = 0.3, c = 0.4 }
"""


@pytest.mark.parametrize(
    ("setting", "key", "value"),
    [
        ('scenarios.x.truth."a b"=0.5', ("scenarios", "x", "truth", "a b"), 0.5),
        ("efficacy[1].above[2]=0.6", ("efficacy", 0, "above"), [0.9, 0.6]),
        ("efficacy[1].and[1].above = 1e-1", ("efficacy", 0, "and", 0, "above"), 0.1),
        ("futility[1].binding=true", ("futility", "binding"), True),
        ("allocation.power=n/2N", ("allocation",), {"power": "n/2N"}),
        ("trial.name=A = b, c", ("trial", "name"), "A = b, c"),
        ("designs.new.trial.alpha=0.1", ("designs",), {"new": {"trial": {"alpha": 0.1}}}),
        ("futility.below=", ("futility",), {}),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_setting_changes_its_key_and_keeps_the_rest(setting, key, value, ending):
    text = with_settings(TEXT.replace("\n", ending), [setting])
    found = tomllib.loads(text)
    for part in key:
        found = found[part]
    assert found == value
    assert text.count("\n") == text.count(ending)
    assert f"# about the scenario{ending}[scenarios.x]" in text
    assert "# stays" in text


def places(value, key=()):
    for part, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*key, part)
        yield from places(item, (*key, part))
    if isinstance(value, dict):
        yield (*key, "new")


DOTTED = """trial.name = "T"
scenarios.s.truth = { a = 1 }
scenarios.t.truth.a = 2
covariates = { age = { sd = 1 } }
arms.a = {}
trial.alpha = 0.1
[designs.d]
trial.alpha = 0.2
looks = false
"""


@pytest.mark.parametrize("text", [TEXT, DOTTED], ids=["headings", "dotted"])
def test_any_edit_of_the_text_is_that_edit_of_the_tables(text):
    document = tomllib.loads(text)
    for key in places(document):
        for value in (0.25, {"p": {"q": 1}, "r": 2}, [{"p": 1}], None):
            holder = expected = copy.deepcopy(document)
            for part in key[:-1]:
                holder = holder[part]
            if key[:-1] == ("efficacy",) and not isinstance(value, dict | None):
                continue
            if value is not None:
                holder[key[-1]] = value
            elif key[-1] == "new":
                continue
            else:
                del holder[key[-1]]
            if value is None and key == ("scenarios", "s", "truth"):  # which would move s behind t
                with pytest.raises(td.RequestError, match="a file of this layout"):
                    edited(text, [(key, value)])
                continue
            changed = edited(text, [(key, value)])
            assert without_empty_sections(tomllib.loads(changed)) == without_empty_sections(expected), (key, value)
            assert sorted(re.findall("#.*", changed)) == sorted(re.findall("#.*", text)), (key, value)


def without_empty_sections(document):
    return {name: section for name, section in document.items() if section != {}}


@pytest.mark.parametrize(
    ("text", "setting", "arms"),
    [
        ("[arms.a]\n[arms.b]\n", "arms.c={}", "abc"),
        ("[arms.a]\n[looks]\n[arms.b]\n", "arms.c.label=C", "abc"),
        ("arms.a.control = true\narms.b = {}\n", 'arms.a={ label = "A" }', "ab"),
        ("[arms.a]\n[arms.b.prior]\na = 1\n", "arms.b.prior=", "ab"),
        ('arms.a = {}\narms.b.label = "B"\n', "arms.b.label=", "ab"),
    ],
)
def test_a_setting_neither_loses_nor_reorders_arms(text, setting, arms):
    assert "".join(tomllib.loads(with_settings(text, [setting]))["arms"]) == arms


def test_the_only_rule_of_a_list_needs_no_number_and_a_decimal_no_zero():
    assert with_settings("[[efficacy]]\nabove = 0.9\n", ["efficacy.above=.99"]) == "[[efficacy]]\nabove = 0.99\n"


def test_a_list_keeps_its_lines_and_their_comments():
    text = "above = [\n  {},  # look 1\n  {},  # final\n]\n"
    assert edited(text.format(0.99, 0.9), [(("above",), [0.995, 0.97])]) == text.format(0.995, 0.97)
    assert edited(text.format(1, 0.9), [(("above",), [1.0, 0.97])]) == text.format(1, 0.97)


def test_a_removed_key_leaves_its_comment():
    text = 'a = "x # y"  # why\nb = 1\n'
    assert edited(text, [(("a",), None)]) == "# why\nb = 1\n"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("power", "write KEY=VALUE"),
        ("efficacy.above=1", r"name one of them, from efficacy\[1\]"),
        ("efficacy[0].above=1", "is a list of 2"),
        ("futility[2].below=1", "is not a list"),
        ("trial.name.x=1", "is a single value"),
        ("efficacy[1]=3", "needs a table"),
        ("looks=", "cannot be removed"),
        ("looks={ outcomes = [1 }", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_refused(setting, words):
    with pytest.raises(td.RequestError, match=words):
        with_settings(TEXT, [setting])


def test_a_grid_splits_at_outer_commas_and_expands_steps():
    grid = read_grid(["a=[1, 2],[3]", 'b={ x = "1,]" },word,', "c=0:0.3:.1", "d=300:100:-100,5"])
    assert grid == {
        "a": [[1, 2], [3]],
        "b": [{"x": "1,]"}, "word", None],
        "c": [0, 0.1, 0.2, 0.3],
        "d": [300, 200, 100, 5],
    }


def test_each_point_of_a_sweep_is_what_simulate_gives():
    protocol = two_arms(EFFICACY, 20, NORMAL)
    result = td.sweep(
        protocol, {"trial.max_patients": np.array([10, 30]), "scenarios.works.truth.treatment": [0.5, 1]}, trials=300
    )
    settings = ["trial.max_patients=30", "scenarios.works.truth.treatment=1"]
    alone = td.simulate(protocol, settings=settings, designs="proposed", trials=300, check=False).metrics
    point = result.metrics[(result.metrics.iloc[:, :2] == [30, 1]).all(axis=1)]
    pd.testing.assert_frame_equal(point.iloc[:, 2:].reset_index(drop=True), alone)


def test_a_sweep_of_rules_leaves_out_the_keys_that_a_rule_does_not_use():
    protocol = two_arms('[allocation]\nrule = "thompson"\nburn_in = 4\nupdate_every = 2', 20)
    result = td.sweep(protocol, {"allocation.rule": ["fixed", "thompson"], "allocation.power": [0.5, 1]}, trials=200)
    assert set(result.left_out) == {"allocation.burn_in", "allocation.update_every", "allocation.power"}
    treated = result.metrics.query("metric == 'patients' and arm == 'treatment' and scenario == 'works'").estimate
    assert treated.iloc[0] == treated.iloc[1] == 10 < treated.iloc[2] < treated.iloc[3]
    assert result.source.text == protocol.text


def test_a_calibrated_sweep_evens_out_the_error():
    grid = {"looks.outcomes": [[10], [2, 4, 6, 8, 10]]}
    plain, calibrated = (
        td.sweep(two_arms(EFFICACY, 12, NORMAL), grid, trials=3_000, calibrate=each) for each in (False, True)
    )
    assert figure(plain.verdicts, **{"looks.outcomes": "[2, 4, 6, 8, 10]"}).status == "exceeds"
    assert calibrated.verdicts.type_1_error.between(0.014, 0.033).all()


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({"simulation.trials": [5, 6]}, "changes nothing"),
        ({"trial.max_patients": [10, -1]}, "At trial.max_patients = -1"),
        ({"trial.max_patient": [10, 20]}, 'did you mean "max_patients"'),
        ({"allocation.power": [0.5, 1]}, "allocation.power has no effect"),
        ({"allocation": [{"power": 1}, {"method": "simple"}]}, "allocation.power has no effect"),
        ({"trial.max_patients": [10]}, "from 2 to 1,000 points"),
    ],
)
def test_a_bad_grid_is_refused(grid, words):
    with pytest.raises(td.RequestError, match=words):
        td.sweep(two_arms(), grid, trials=10)
