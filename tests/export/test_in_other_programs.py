"""The report in a real browser and on paper, and the workbook in LibreOffice."""

import shutil
import subprocess

import polars as pl
import pytest

SMALLEST_LABEL = """Math.min(...[...document.querySelectorAll('svg text')]
    .map(text => text.getBoundingClientRect().height).filter(Boolean))"""
OFF_SCREEN = """[...document.querySelectorAll('td, dd, li, svg text')].filter(item => {
    const box = item.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth
        || (item.matches('td') && item.scrollWidth > item.clientWidth + 1);
}).map(item => item.textContent)"""


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.fixture
def page():
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def test_the_report_can_be_read_on_a_phone_and_on_a_desk(ramp, outages, page, tmp_path):
    for number, run in enumerate((ramp, outages)):
        page.goto(run.export(tmp_path / f"{number}.html").path.as_uri())
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(SMALLEST_LABEL) >= 11
            assert page.evaluate(OFF_SCREEN) == []


def test_a_click_or_the_printer_lists_every_flagged_row(ramp, page, tmp_path):
    labels = ramp.flagged()["scenario"].to_list()
    page.goto(ramp.export(tmp_path / "report.html").path.as_uri())
    page.pdf(path=tmp_path / "report.pdf")
    command = [program("pdftotext"), "-layout", tmp_path / "report.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    assert ramp.summary().headline in printed
    assert [label for label in labels if label not in printed] == []
    assert "List all" not in printed

    rows = page.locator(".long tbody tr:visible")
    assert rows.count() == 10 < len(labels)
    page.get_by_text("List all").click()
    assert rows.count() == len(labels)


def test_libreoffice_shows_the_workbooks_numbers_and_runs_no_label(awkward, tmp_path):
    book = awkward.export(tmp_path / "book.xlsx").path
    every_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,-1"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", every_sheet, book]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=300)
    shown, flagged = pl.read_csv(tmp_path / "book-Scenarios.csv"), awkward.flagged()
    assert shown["Scenario"].to_list() == flagged["scenario"].to_list()
    assert shown["Shed (MW)"].to_list() == pytest.approx(flagged["shed_mw"].to_list(), abs=0.051)
