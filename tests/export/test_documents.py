"""The workbook and the report."""

import re
from html import unescape
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
import pytest

from lumina_app import screen
from lumina_engine.export import charts, sheets, workbook
from lumina_engine.remedy import finding_of

SHEETS = ["Summary", "Problems", "Scenarios", "Violations", "Relief", "Buses", "Branches"]


def report(run, folder):
    return run.export(folder / "report.html").path.read_text(encoding="utf-8")


def parts(path):
    with ZipFile(path) as book:
        return {name: book.read(name).decode() for name in book.namelist()}


def test_the_workbook_has_typed_cells_units_filters_and_frozen_headers(ramp, tmp_path):
    path = ramp.export(tmp_path / "book.xlsx").path
    book, flagged = pl.read_excel(path, sheet_id=0), ramp.flagged()
    assert list(book) == [*SHEETS, "Provenance"]
    assert book["Scenarios"]["Shed (MW)"].to_list() == pytest.approx(flagged["shed_mw"].to_list())
    assert book["Scenarios"]["Time"].to_list() == flagged["time"].to_list()
    assert book["Violations"]["Name"].to_list() == ramp.violations()["name"].to_list()
    for number in range(2, len(SHEETS) + 1):
        sheet = parts(path)[f"xl/worksheets/sheet{number}.xml"]
        assert "<autoFilter" in sheet
        assert 'state="frozen"' in sheet


def test_names_stay_text_in_the_workbook(awkward, tmp_path):
    path = awkward.export(tmp_path / "book.xlsx").path
    labels = pl.read_excel(path, sheet_name="Scenarios")["Scenario"]
    assert labels.to_list() == awkward.flagged()["scenario"].to_list()
    for text in parts(path).values():
        assert not ElementTree.fromstring(text.encode()).findall(".//{*}f")


def test_a_long_table_carries_on_in_another_sheet(outages, tmp_path, monkeypatch):
    most = outages.count_flagged()
    for module in (sheets, workbook):
        monkeypatch.setattr(module, "MAX_LINES", most)
    book = pl.read_excel(outages.export(tmp_path / "book.xlsx").path, sheet_id=0)
    lengths = [len(table) for name, table in book.items() if name.startswith("Violations")]
    assert (lengths[0], sum(lengths)) == (most, len(outages.violations()))
    assert len(lengths) > 1
    assert len(book["Outages"]) == outages.record.contingencies


def test_the_report_states_the_findings_and_fetches_nothing(ramp, tmp_path):
    page, summary = report(ramp, tmp_path), ramp.summary()
    assert f"<h1>{summary.headline}</h1>" in page
    assert f"cannot serve {ramp.scenarios()['shed_mw'].sum():,.1f} MWh" in page
    assert all(finding_of(note) in unescape(page) for note in summary.notes)
    assert page.count('<svg class="chart"') == 2
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", page)


def test_the_report_names_outages_in_words(outages, tmp_path):
    page = report(outages, tmp_path)
    assert "heat, without generator 1 (bus 1)" in page
    assert "up to 4.2 MW, without branch 34 (25–26)" in page
    assert "After an outage, no margin is asked." in page
    assert not re.search(r"(branch|gen):\d", page)


@pytest.mark.parametrize("name", ["ramp", "outages"])
def test_every_mark_lies_inside_its_chart(name, request, tmp_path):
    page = report(request.getfixturevalue(name), tmp_path)
    bars = re.findall(r'<rect class="\w*" x="(.+?)%" y="(.+?)" width="(.+?)%" height="(.+?)"', page)
    assert bars
    for x, y, width, height in (map(float, bar) for bar in bars):
        assert charts.LEFT <= x < x + width <= charts.RIGHT + 0.01
        assert charts.TOP <= y < y + height <= charts.BOTTOM + 0.5


def test_names_stay_text_in_the_report(awkward, tmp_path):
    page = report(awkward, tmp_path)
    assert "<script" not in page
    assert not re.search(r"<b>\d\)", page)
    assert "=&lt;b&gt;3" in page
    assert all(label in unescape(page) for label in awkward.flagged()["scenario"])


def test_predictions_are_never_shown_as_proofs(tmp_path):
    run = screen("case30", scale=(0.8, 1.4, 7), confirm="none")
    page = report(run, tmp_path)
    assert "predicted to be flagged" in page
    assert "predicted, not solved" in page
    book = pl.read_excel(run.export(tmp_path / "book.xlsx", everything=True).path, sheet_id=0)
    assert set(book["Scenarios"]["Evidence"]) == {"predicted"}
    assert "Verdict: infeasible (solved)" in run.export(tmp_path / "a.m", [6]).path.read_text(
        "utf-8"
    )


def test_a_bar_of_a_long_run_gives_its_exact_count():
    rows = pl.LazyFrame({"verdict": ["ok"] * 12_345 + ["tight"], "load_mw": 100.0})
    tips = {mark.tip for mark in charts.verdicts_by_load(rows, 90, 110, "scenarios").marks}
    assert tips == {"OK: 12,345 of 12,346", "Tight: 1 of 12,346"}


def test_the_map_marks_and_names_the_worst_overload(ramp, tmp_path):
    page, worst = report(ramp, tmp_path), ramp.branches().row(0, named=True)
    overloaded = ramp.branches().filter(pl.col("max_loading_pct") > 100)
    assert page.count('<line class="overload" x1="-6"') == 1  # the legend
    assert page.count('<line class="overload"') == 1 + len(overloaded)
    assert f"<li>{worst['name']}: loaded up to {worst['max_loading_pct']:,.1f} %" in page
    assert "Branch ratings" in page


def test_the_report_leaves_out_advice_on_what_to_type(tmp_path):
    run = screen("case14", scale=(1, 1.1, 3), confirm="none")
    (note,) = (note for note in run.summary().notes if "--confirm" in note)
    page = unescape(run.export(tmp_path / "report.html", everything=True).path.read_text("utf-8"))
    assert note.finding in page
    assert "--confirm" not in page


def test_the_report_lists_each_limit_by_outage_with_its_value_before_and_after(outages, tmp_path):
    table = outages.summary().contingency_violations.drop_nulls(["outage", "intact_value"])
    line = table.row(0, named=True)
    digits = 3 if line["unit"] == "p.u." else 1
    cells = (f"{line[name]:,.{digits}f} {line['unit']}" for name in ("intact_value", "value"))
    words = " ".join(re.sub("<.*?>", " ", report(outages, tmp_path)).split())
    assert " ".join([line["name"], line["outage_name"], *cells]) in words
