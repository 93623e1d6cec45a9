"""Reading, checking and describing evidence, none of which fits anything."""

import subprocess
import sys

import pytest

from tests.evidence.builders import EXAMPLE, design, studies, text
from trialdesign.protocol import ProtocolError, describe_prior, load

ONE = studies([(40, 10)])


@pytest.fixture
def from_file(tmp_path):
    def from_file(content, kind="binary", rest=""):
        (tmp_path / "earlier.csv").write_text(content, encoding="utf-8")
        (tmp_path / "p.toml").write_text(text('dist = "historical", studies = "earlier.csv"', kind, rest=rest))
        return load(tmp_path / "p.toml")

    return from_file


@pytest.mark.parametrize(
    "content",
    [
        "study,patients,events\nA,1070,23\nB,44,0\n",
        "\ufeffPlacebo arms\n\nTrial;R;N;Year\n A ;23;1070;2005\n\nB;0,0;44;2009\nTotal;23;1114;\n",
        "Study\tArm\tResponders\tSample size\nA\tPlacebo\t23\t1 070\nB\tplacebo\t0\t44\nSource: their tables\n",
    ],
)
def test_a_file_is_read_as_people_save_it(from_file, content):
    for built in from_file(content, rest="[designs.other]\ntrial.max_patients = 50").designs.values():
        rows = [(study.name, study.patients, study.events) for study in built.arms["control"].prior.studies]
        assert rows == [("A", 1070, 23), ("B", 44, 0)]


def test_what_is_left_out_of_a_file_is_told(from_file):
    built = from_file("study,n,mean,sd,year\nA,10,1.5,,2001\nB,20,-2,8,2002\nTotal,30,,,\n", "normal").designs[
        "proposed"
    ]
    prior = built.arms["control"].prior
    assert [(study.mean, study.sd) for study in prior.studies] == [(1.5, None), (-2, 8)]
    sentence = describe_prior(prior, built.outcome)
    assert all(part in str(sentence) for part in ("from earlier.csv", "Row 4 (“Total”)", "the column “year”"))
    assert [span.text for span in sentence.spans if span.default][1:] == ["100", "5", "0.2"]


@pytest.mark.parametrize(
    ("content", "kind", "reason"),
    [
        ("study,patients\nA,10\n", "binary", "no column “events”"),
        ("patients,events\n", "binary", "it has 0 studies"),
        ("patients,events\n10,3\n20,\n", "binary", "row 3, column “events”: an empty cell needs a number"),
        ("patients,events\n10,0.3\n", "binary", "row 2, column “events”: “0.3” must be a whole number"),
        ("patients,events\n10,30\n", "binary", "row 2, column “events”: “30” is more than the study's 10 patients"),
        ("patients,events\n-10,3\n", "binary", "row 2, column “patients”: “-10” must be at least 1"),
        ("patients,events\n10,30%\n", "binary", "is not a number"),
        ("study,patients,events\nA,10,3\nB,9,2\nPooled,19,5\n", "binary", "“Pooled” looks like a summary"),
        ("study,patients,events\nA,10,3\nB,9,2\nA,10,3\n", "binary", "repeats row 2"),
        ("study,patients,events\nA,10,3\nB,9,2\n,19,5\n", "binary", "row 4 is the sum of the rows above"),
        ("study,arm,patients,events\nA,placebo,10,3\nA,drug,9,7\n", "binary", "names several arms"),
        ("mean\n3\n", "normal", "a column “patients” is required"),
        ("events,patient years\n3,10\n", "time_to_event", "no column “exposure”"),
        ("events,patients,patient years\n3,10,25\n", "count", "“patient years” may be the exposure"),
    ],
)
def test_a_faulty_file_is_refused_by_row_and_column(from_file, content, kind, reason):
    with pytest.raises(ProtocolError) as caught:
        from_file(content, kind)
    (problem,) = caught.value.problems
    assert problem.key == "arms.control.prior.studies"
    assert reason in problem.message


@pytest.mark.parametrize(
    ("prior", "kind", "key", "reason"),
    [
        ('dist = "historical", studies = "absent.csv"', "binary", "studies", "cannot be read"),
        ('dist = "historical", studies = ""', "binary", "studies", "cannot be read"),
        ('dist = "historical", studies = []', "binary", "studies", "from 1 to 500"),
        (
            'dist = "historical", studies = [{ patients = 0, events = 0 }]',
            "binary",
            "studies[1].patients",
            "at least 1",
        ),
        (
            'dist = "historical", studies = [{ patients = 9, events = 1, mean = 2 }]',
            "binary",
            "studies[1].mean",
            "no effect",
        ),
        (f'dist = "historical", {ONE}', "time_to_event", "studies[1].exposure", "is required"),
        (f'dist = "historical", {ONE}, tau_scale = 44', "binary", "tau_scale", "already large"),
        (f'dist = "historical", {ONE}, mean = -1, mean_sd = 1e-30', "binary", "mean_sd", "at least 1e-06"),
        (f'dist = "historical", {ONE}, source = ["x"]', "binary", "source", "unknown key"),
        (
            'dist = "historical", studies = [{ patients = 9, mean = 250000 }], mean_sd = 2',
            "normal",
            "mean_sd",
            "contradicts",
        ),
        (
            'dist = "historical", studies = [{ events = 9, exposure = 9e5 }], mean_sd = 2',
            "time_to_event",
            "mean_sd",
            "drag",
        ),
        (
            'dist = "power", fraction = 1, studies = [{ patients = 100, mean = 1, sd = 9, se = 9 }]',
            "normal",
            "studies[1].se",
            "far",
        ),
        (f'dist = "power", {ONE}', "binary", "fraction", "is required"),
        (f'dist = "power", {ONE}, fraction = 50', "binary", "fraction", "write 0.5"),
        ('dist = "elicited", most_likely = 0.3, between = [0.1, 0.5]', "binary", "", "an elicited prior takes"),
        (
            'dist = "elicited", most_likely = 0.6, between = [0.1, 0.5], probability = 0.9',
            "binary",
            "most_likely",
            "inside",
        ),
        (
            'dist = "elicited", most_likely = 30, between = [15, 50], probability = 0.9',
            "binary",
            "between",
            "write 0.5",
        ),
        ('dist = "elicited", quantiles = [2, 1], probabilities = [0.1, 0.9]', "normal", "quantiles", "must increase"),
        ('dist = "elicited", quantiles = [0, 1], probabilities = [0.1, 0.9]', "count", "quantiles", "positive"),
        ('dist = "elicited", quantiles = [1, 2, 3], probabilities = [0.1, 0.9]', "count", "quantiles", "one for each"),
    ],
)
def test_a_faulty_prior_is_refused(prior, kind, key, reason):
    with pytest.raises(ProtocolError) as caught:
        design(prior, kind)
    (problem,) = caught.value.problems
    assert problem.key == f"arms.control.prior.{key}".removesuffix(".")
    assert reason in problem.message


def test_checking_the_example_needs_no_numerics():
    script = (
        "import sys; from trialdesign.protocol import describe, load; p = load(sys.argv[1]); "
        "print('127 events in 513 patients' in str(describe(p, p.designs['proposed'])), 'numpy' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, EXAMPLE], capture_output=True, text=True).stdout == "True False\n"
    )
