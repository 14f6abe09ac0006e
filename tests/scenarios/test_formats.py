import io
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from lumina_engine.io.tables import sheet

CLEAN = "scenario,area_1,qd_4\nété,1200.5,-3.25\n007,985,4\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Loads for the 12" study, 2030\nYear,2030\n\n' + CLEAN,
        CLEAN + "# exported on Monday\n",
        CLEAN + "Total,2185.5,0.75\n",
        CLEAN.replace("qd_4\n", "qd_4\n,MW,(MVAr)\n"),
        "SCENARIO;Area 1;QD_4\nété;1.200,5;3,25-\n007;985;4\n",
        "scenario;area_1;qd_4\nété;1\u202f200,5;−3,25\n007;985;4\n",
        '"scenario", "area_1", "qd_4"\n"été", "1,200.5", "(3.25)"\n"007", "985", "4"',
        "qd_4,notes,area_1,scenario\n-3.25,hot,1200.5,été\n4,,985,007\n",
        ",scenario,area_1,qd_4\n0,été,1200.5,-3.25\n1,007,985,4\n",
    ],
)
def test_however_it_is_saved_it_is_the_same_sweep(read, saved):
    assert read(saved).digest == read(CLEAN).digest


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("scenario;scale\na;1,025\n", 1.025),
        ("scenario;scale\na;1.025\n", 1.025),
        ("scale\n1,025\n", 1.025),
        ("scenario;area_1\na;1 025,125\n", 1025.125),
        ('scenario,area_1\na,"1,025"\n', 1025),
        ("scenario;area_1\na;1.025\n", 1025),
    ],
)
def test_the_case_settles_a_mark_before_three_digits(read, text, value):
    assert read(text).source.arrays()["value"].tolist() == [value]


def test_marks_that_nothing_settles_are_refused(refusal):
    assert "thousands separator" in refusal("scenario;pd_7\na;1,025\n")
    assert "row 4" in refusal("scenario;pd_2\na;20,5\nb;21,5\nc;22.5\n")


def workbook(tabs):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "d/m/yy h:mm"}) as book:
        for name, (top, left, rows) in tabs.items():
            tab = book.add_worksheet(name)
            for offset, row in enumerate(rows):
                tab.write_row(top + offset, left, row)
    return buffer.getvalue()


def test_a_workbook_is_read_exactly_from_the_sheet_that_holds_the_sweep(read):
    rows = [["Loads"], ["Time", 2, 3], [datetime(2030, 2, 1, 5), 20.123456789012, "90"]]
    sweep = read(workbook({"Cover": (0, 0, [["A study"]]), "Data": (2, 1, rows)}), "s.xlsx")
    assert sweep.digest == read("time,2,3\n2030-02-01 05:00,20.123456789012,90\n").digest
    assert sweep.notes[0] == "Read sheet 'Data', and not 'Cover'."


def test_a_workbook_fault_has_the_row_that_excel_shows(refusal):
    rows = [["scenario", "pd_2"], ["a", 20], ["b", "soon"]]
    assert "row 6, column 'pd_2'" in refusal(workbook({"Data": (3, 2, rows)}), name="s.xlsx")


def test_parquet(read, refusal):
    def saved(**columns):
        pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()

    typed = saved(time=[datetime(2030, 2, 1, 5)], pd_2=np.array([20], np.int16), status_1=[True])
    text = "time,pd_2,status_1\n2030-02-01 05:00,20,1\n"
    assert read(typed, "loads [1].parquet").digest == read(text).digest
    assert "row 2, column 'pd_2'" in refusal(saved(pd_2=[20, None]))
    assert "neither numbers" in refusal(saved(pd_2=[[20, 21]]))
    assert "damaged" in refusal(typed[:-20])


def test_damaged_workbooks(refusal):
    assert "damaged" in refusal(workbook({"Data": (0, 0, [["scale"], [1]])})[:500])
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("sweep.csv", CLEAN)
    assert "not a workbook" in refusal(buffer.getvalue())


def test_size_limits(read, refusal, monkeypatch):
    far_corner = workbook({"Data": (0, 0, [["scale"], *[[]] * 100_000, [None] * 16_000 + [1]])})
    assert "The limits are" in refusal(far_corner)
    monkeypatch.setattr(sheet, "MAX_ROWS", 3)
    assert len(read("scale\n1\n1\n1\n")) == 3
    assert "The limits are" in refusal("scale\n1\n1\n1\n1\n")


def test_a_pandas_frame_is_a_sweep_with_or_without_its_index():
    import pandas as pd

    from lumina_app import screen

    times = pd.date_range("2030-07-21 17:00", periods=2, freq="h")
    for index, labels in ((times, ["2030-07-21 17:00", "2030-07-21 18:00"]), (None, ["1", "2"])):
        rows = screen("case14", pd.DataFrame({"total": [200.5, 210]}, index), model="none")
        assert rows.scenarios()["scenario"].to_list() == labels
        assert rows.scenarios()["load_mw"].to_list() == pytest.approx([200.5, 210])


def test_one_column_beside_an_index_without_a_heading(read):
    sweep = read(",total\n0,200\n1,210\n")
    assert sweep.conditions(np.arange(2)).pd.sum(axis=1) == pytest.approx([200, 210])
