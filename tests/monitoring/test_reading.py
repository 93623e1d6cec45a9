from datetime import date, datetime

import numpy as np
import pytest
from openpyxl import Workbook

from tests.monitoring.trials import protocol
from trialdesign.errors import RequestError
from trialdesign.study.monitoring.reading import read_patients
from trialdesign.study.monitoring.request import Layout
from trialdesign.study.monitoring.schedule import cut

DELAYED = 'outcome = { type = "binary", better = "higher", delay = 2 }\naccrual = { rate = 1 }'
SURVIVAL = """
outcome = { type = "time_to_event", better = "longer", follow_up = 10 }
accrual = { rate = 1 }
scenarios.s.truth = { control = { median = 8 }, drug = { median = 9 } }
"""
ORDINAL = """
outcome = { type = "ordinal", better = "higher", categories = ["Worse", "None", "Better"] }
scenarios.s.truth = { control = [0.2, 0.3, 0.5], drug = 1 }
"""
COUNT = 'outcome = { type = "count", better = "lower", exposure = 2 }'
ADJUSTED = """
covariates = { age = { dist = "normal", mean = 60, sd = 8 }, male = { dist = "binary", probability = 0.4 } }
model = { covariates = ["male", "age"] }
"""
PLAIN = """id,arm,entry,outcome,outcome_date
P2,drug,2024-01-15,1,2024-01-22
P10,control,2024-01-15,0,2024-02-05
P1,control,2024-01-01,lost,
P11,drug,2024-02-12,,
"""
NO_UNIT = 'trial = { name = "T", max_patients = 100 }'
INF, NAN = np.inf, np.nan


@pytest.fixture
def read(file):
    def read(text, change=DELAYED, as_of=None, **layout):
        design = protocol(change).designs["proposed"]
        patients, _ = read_patients(file(text) if isinstance(text, str) else text, design, Layout(**layout))
        return patients if as_of is None else cut(design, patients, as_of)

    return read


def assert_table(patients, **columns):
    for name, values in columns.items():
        np.testing.assert_allclose(patients.table[name], values)


def dated(form):
    text = PLAIN
    for day in ("2024-01-15", "2024-01-22", "2024-02-05", "2024-01-01", "2024-02-12"):
        text = text.replace(day, form(datetime.fromisoformat(day)))
    return text


FORMS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y 09:30", "%Y/%m/%d", "%d%b%Y", '"%B %d, %Y"', "%d-%b-%y", "%Y%m%d")


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (PLAIN, {}),
        (PLAIN.replace("id,arm,entry,outcome,outcome_date", "PatientID,Arm,EntryDate,Outcome,OutcomeDate"), {}),
        (PLAIN.replace("id,arm,entry", "Patient no.,Treatment group,Date randomised"), {}),
        *((dated(lambda day, form=form: day.strftime(form)), {}) for form in (*FORMS, "%Y-%m-%dT08:00:00+02:00")),
        (dated(lambda day: day.strftime("%d/%m/%y")), {"dates": "dmy"}),
        (dated(lambda day: str((day - datetime(1899, 12, 30)).days)), {"dates": "excel"}),
        (dated(lambda day: str((day - datetime(2024, 1, 1)).days / 7)), {}),
        ("\ufeffCut 3\n\n" + PLAIN.upper().replace(",", " ; ").replace("; 1 ;", ";Yes;").replace("; 0 ;", ";0,0;"), {}),
        (PLAIN.replace("drug", "Drug  x").replace("12,,", "12,NA,"), {}),
        (
            PLAIN.replace("arm", "rx").replace("drug", "1").replace("control", "0").replace("15,1,", "15,cured,"),
            {"columns": {"arm": "RX"}, "codes": {"arm": {"1": "drug", "0": "control"}, "outcome": {"Cured": "1"}}},
        ),
    ],
)
def test_ways_of_writing_one_trial_read_alike(read, text, layout):
    patients = read(text, **layout)
    assert_table(patients, arm=[0, 1, 0, 1], entry=[0, 2, 2, 6], exit=[2, 3, 5, INF], value=[NAN, 1, 0, NAN])
    assert (patients.until, patients.lost.tolist()) == (6, [True, False, False, False])


def test_a_workbook(read, tmp_path):
    book = Workbook()
    for row in [
        ["Arm", "Entry date", "Outcome"],
        ["drug", date(2024, 1, 8), True],
        ["control", date(2024, 1, 1), None],
    ]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert_table(read(tmp_path / "t.xlsx"), arm=[0, 1], entry=[0, 1], exit=[INF, 3], value=[NAN, 1])


def test_as_of_hides_what_came_later(read):
    assert_table(read(PLAIN, as_of="2024-01-22"), exit=[2, 3, INF], value=[NAN, 1, NAN])
    assert_table(read(PLAIN, as_of=date(2024, 1, 14)), exit=[INF])
    timed = PLAIN.replace("2024-01-22", "2024-01-22 17:00")
    assert read(timed, as_of="2024-01-22").known.sum() == 1


def test_an_outcome_on_the_day_of_entry_needs_no_hour(read):
    assert_table(read("arm,outcome,entry,outcome_date\ndrug,1,2024-03-04 09:30,2024-03-04"), entry=[0], exit=[0])


def test_event_times(read):
    text = "arm,entry,time,event,lost\ndrug,0,12,1,\ndrug,1,4,1,\ncontrol,2,3,0,yes\ncontrol,3,5,0,\ncontrol,4,,,"
    assert_table(
        read(text, SURVIVAL), exposure=[10, 4, 3, 5, 0], value=[0, 1, NAN, NAN, NAN], exit=[10, 5, 5, INF, INF]
    )
    assert_table(read(text, SURVIVAL, as_of=4.5), exposure=[4.5, 3.5, 2.5, 1.5, 0], exit=[INF] * 5)
    assert_table(read("arm,entry,outcome_date,event\ndrug,2024-01-01,2024-01-22,yes", SURVIVAL), exposure=[3])


@pytest.mark.parametrize("heading", ["outcome", "Time (weeks)", "survival_time"])
def test_other_headings_of_an_event_time(read, heading):
    assert_table(read(f"arm,{heading},event\ndrug,4.5,1\ndrug,1,0", SURVIVAL), exposure=[4.5, 1], value=[1, NAN])


def test_a_status_tells_who_is_lost(read):
    patients = read("arm,outcome,status\ndrug,,Withdrawn\ndrug,,on study\ndrug,1,withdrawn")
    assert (patients.lost.tolist(), patients.pending.tolist()) == ([True, False, False], [False, True, False])


def test_dates_without_a_time_unit(read):
    change = f"{DELAYED}\n{NO_UNIT}"
    all_dated = PLAIN.replace("lost,", "lost,2024-01-15")
    assert_table(read(all_dated, change, as_of="2024-01-22"), exit=[14, 21, INF], value=[NAN, 1, NAN])
    patients = read(PLAIN, change)
    assert (patients.clock, patients.known.sum(), patients.lost.sum()) == (None, 2, 1)
    assert_table(read("arm,entry,time,event\ndrug,2024-01-01,3,1", SURVIVAL + NO_UNIT), exposure=[3], value=[1])
    with pytest.raises(RequestError, match="time_unit"):
        read(PLAIN, change, as_of="2024-01-22")


def test_only_the_lost_count_as_failures(read):
    failing = 'outcome = { type = "binary", better = "lower", dropout = 0.1, missing = "failure" }'
    assert_table(read("arm,outcome\ndrug,\ndrug,withdrawn\ndrug,0", failing), value=[NAN, 1, 0])


@pytest.mark.parametrize("codes", [("none", " BETTER", "worse"), (2, 3, 1), (1, 2, 0)])
def test_categories_by_name_or_number(read, codes):
    assert_table(read("arm,outcome\ndrug,{}\ndrug,{}\ndrug,{}".format(*codes), ORDINAL), value=[1, 2, 0])


def test_covariates(read):
    text = "arm,outcome,Age,sex\ndrug,1,68,M\ncontrol,0,56,F"
    patients = read(text, ADJUSTED, columns={"male": "sex"}, codes={"male": {"M": "yes", "F": "no"}})
    np.testing.assert_allclose(patients.table["covariates"][:, :2], [[1, 0.6], [-0.5, -0.4]], rtol=1e-6)


def test_counts_and_subgroups(read):
    change = COUNT + "\nsubgroups = { mild = { share = 0.5 }, severe = { share = 0.5 } }"
    assert_table(read("arm,subgroup,outcome\ndrug,Severe,3\ncontrol,mild,0", change), arm=[3, 0], exposure=[2, 2])
    assert_table(read("arm;outcome;exposure\ndrug;3;0,5", COUNT), exposure=[0.5])


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        (PLAIN.replace("P10,control", "P10,placebo"), DELAYED, "row 3, column “arm”: “placebo” is no arm"),
        (PLAIN.replace("P10,control", "P10,"), DELAYED, "row 3.*an empty cell"),
        (PLAIN.replace("P11", "p2"), DELAYED, "row 5.*also in row 2"),
        (PLAIN.replace("2024-02-05", "2024-01-05"), DELAYED, "row 3.*before the patient's entry"),
        (PLAIN.replace("2024-02-12", "02/12/2024"), DELAYED, "row 5.*12 February 2024 or 2 December 2024"),
        (PLAIN.replace("2024-02-12", "2024-02-30"), DELAYED, "row 5.*neither a date nor a number"),
        (PLAIN.replace("2024-02-12", "6"), DELAYED, "row 5.*must be a date"),
        (PLAIN.replace("2024-02-12", ""), DELAYED, "row 5.*no time of entry"),
        ("arm,outcome,entry\ndrug,1,13/01/2024\ndrug,1,01/13/2024\ndrug,1,01/02/2024", DELAYED, "row 4.*could be"),
        ("arm,outcome,entry\ndrug,1,45300", DELAYED, "--dates excel"),
        (PLAIN, f"{DELAYED}\n{NO_UNIT}\nlooks = {{ time = [5] }}", "time_unit"),
        (PLAIN.replace("2024-02-05", "2024-01-05"), f"{DELAYED}\n{NO_UNIT}", "row 3.*before the patient's entry"),
        ("arm,entry,exit,event\ndrug,2024-01-01,2024-01-22,1", SURVIVAL + NO_UNIT, "time_unit"),
        ("arm,event,outcome\ndrug,1,1\ndrug,0,0", SURVIVAL, "need a column “time”"),
        ("arm,event,time_days\ndrug,1,30", SURVIVAL, "need a column “time”"),
        ("arm,outcome,outcome_date\ndrug,1,03/04/2024", DELAYED, "row 2.*could be"),
        ("arm,outcome,entry,outcome_date\ndrug,1,2024-03-04 09:30,2024-03-04 08:00", DELAYED, "row 2.*before"),
        ("arm,outcome\ndrug,2", DELAYED, "row 2.*--code"),
        ("arm,outcome", DELAYED, "0 patients"),
        ("rx,outcome\ndrug,1", DELAYED, "(?s)no column “arm”.*--column"),
        ("arm,outcome,probability\ndrug,1,50", DELAYED, "row 2.*not the probability"),
        ("arm,outcome\ndrug,1\ndrug,2", ORDINAL, "from 0 or from 1"),
        ("arm,outcome\ndrug,1.5", COUNT, "not a count"),
        ("arm,outcome,exposure\ndrug,1,0", COUNT, "row 2.*no exposure"),
        ("arm,outcome,male\ndrug,1,1", ADJUSTED, "no column “age”"),
        ("arm,outcome,male,age\ndrug,1,1,", ADJUSTED, "row 2.*needs every patient's"),
        ("arm,outcome\ndrug,1", "model = { periods = { enrolled = [50] } }", "order of entry"),
        ("arm,event\ndrug,1", SURVIVAL, "need a column “time”"),
        ("arm,event,time\ndrug,1,", SURVIVAL, "row 2.*no time"),
        ("arm,event,time,entry,exit\ndrug,1,21,2024-01-01,2024-01-22", SURVIVAL, "times are read in weeks"),
    ],
)
def test_faults_name_the_row(read, text, change, message):
    with pytest.raises(RequestError, match=message):
        read(text, change)
