from datetime import datetime
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from trialdesign.sheets import SheetError, read_sheet

WANTED = {"arm": ["arm", "treatment", "group"], "value": ["value"], "entry": ["entry_date"]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(tmp_path / name, WANTED, ["arm", "value"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "arm,value\na,1234.5\nb,-0.5\nc,\n",
        "\ufeff ARM ; Value \r\na;1.234,5\r\n;\r\nb ;−0,5\r\nc;NA\r\n;;\r\n",
        "sep=;\nMy trial, cut 3\n\nTreatment;value\na;1\u00a0234,5\nb;-5E-1\nc\n\nExported by the data centre",
        'value\tarm\t\r"1,234.5"\ta\t\r-.5\tb\t\r\tc\t\rTotal\t\t',
        'arm, value\n"a", "1234,5",\n"b", "-0,5",\n"c",,\n',
    ],
)
def test_ways_of_saving_read_alike(read, text):
    sheet = read(text)
    assert sheet.texts("arm") == ["a", "b", "c"]
    assert sheet.numbers("value") == [1234.5, -0.5, None]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("arm,value\na,1.234", 1.234),
        ("arm;value\na;1.234\nb;0,5", 1234),
        ("arm;value\na;1,234\nb;0,5", 1.234),
        ('arm,value\na,"1,234"\nb,0.5', 1234),
        ("arm;value\na;0.234", 0.234),
        ("arm;value\na;112,650\nb;126,494", 112.65),
    ],
)
def test_other_numbers_settle_the_decimal_mark(read, text, first):
    assert read(text).numbers("value")[0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("arm;value\na;7\n\nb;1.234", "row 4, column “value”: “1.234” could be 1.234 or 1234"),
        ('arm,value\na,"1,234"', "could be 1.234 or 1234"),
        ("arm;value\na;1,234\nb;0,5\nc;0.5", "could be"),
        ("arm,value\na,inf", "not a number"),
        ("arm,value\na,1e999", "not a number"),
        ("arm,value\na,1_0", "not a number"),
        ("arm,value,entry_date\na,1,5,\nb,2,", "row 2 has 4 cells"),
        ('arm,value\na,1\n"b,2\nc,3\n', "row 3: a quotation mark is never closed"),
        ("treatment,group,value\na,b,1", "could each be “arm”"),
        ("Title\narm,score\na,1", "no column “value”; its headings seem to be: arm, score"),
        ("", "empty"),
        ("arm,value\né,1".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_what_would_need_a_guess_is_refused(read, content, message):
    with pytest.raises(SheetError, match=message):
        read(content).numbers("value")


def test_a_table_past_its_limit_is_refused_before_the_rest_is_read(tmp_path):
    (path := tmp_path / "long.csv").write_text("n\n" + "1\n" * 100 + '"never closed')
    with pytest.raises(SheetError, match="limit of 10 rows"):
        read_sheet(path, {"n": ["n"]}, ["n"], most_rows=10)


def test_a_last_row_with_only_a_known_long_name_is_data(read):
    sheet = read("arm,value\nDrug X 10 mg,1\nDrug X 10 mg,\nTotal,1")
    assert sheet.rows == (2, 3)
    assert "Row 4" in sheet.skipped[0]


def test_workbooks(tmp_path, read):
    book = Workbook()
    book.active.append(["Read me"])
    data = book.create_sheet("Data")
    for row in [["Title"], [], ["Arm", "Value", "Entry date"], [1, 1.234, datetime(2024, 2, 1)], ["b", "=1+1"]]:
        data.append(row)
    book.save(tmp_path / "t.XLSX")
    sheet = read_sheet(tmp_path / "t.XLSX", WANTED, ["arm"])
    assert (sheet.rows, sheet.texts("arm")) == ((4, 5), ["1", "b"])
    assert sheet.columns["entry"] == (datetime(2024, 2, 1), "")
    with pytest.raises(SheetError, match=r"^t.XLSX: row 5, column “Value”: “=1\+1” is not a number$"):
        sheet.numbers("value")

    book.copy_worksheet(data).title = "Old"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(SheetError, match="several worksheets"):
        read_sheet(tmp_path / "t.xlsx", WANTED, ["arm"])
    assert read_sheet(tmp_path / "t.xlsx", WANTED, ["arm"], "old").rows == (4, 5)
    with pytest.raises(SheetError, match="not a workbook"):
        read("arm,value", "text.xlsx")


def edited_workbook(path, rows, old, new):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    with ZipFile(path) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with ZipFile(path, "w") as file:
        for name, content in parts.items():
            file.writestr(name, content.replace(old, new))
    return path


def test_a_workbook_is_read_no_further_than_the_limit(tmp_path):
    path = edited_workbook(tmp_path / "t.xlsx", [["n"], *([n] for n in range(500))], b"<v>499</v>", b"<v>x</v>")
    with pytest.raises(SheetError, match="limit of 10 rows"):
        read_sheet(path, {"n": ["n"]}, ["n"], most_rows=10)
    with pytest.raises(SheetError, match="damaged"):
        read_sheet(path, {"n": ["n"]}, ["n"])


def test_formulas_give_their_saved_results(tmp_path):
    rows = [["n"], [1], ["=3+4"], [], *[[2]] * 150, ["=3+4"], [3]]
    path = edited_workbook(tmp_path / "t.xlsx", rows, b"<f>3+4</f>", b"<f>3+4</f><v>7</v>")
    assert read_sheet(path, {"n": ["n"]}, ["n"]).numbers("n") == [1, 7, *[2] * 150, 7, 3]
