"""CSV, Parquet, JSON and loads, and the rules that every export keeps."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import typer
from polars.testing import assert_frame_equal

from lumina_app import InputError, open_run, screen
from lumina_app.cli.app import app
from lumina_app.cli.app import run as command
from lumina_engine.export import selection
from lumina_engine.export.exporter import export_run
from lumina_engine.export.formats import FORMATS, TABLE_FORMATS
from lumina_engine.results import record

COMPARED = ["scenario", "outage", "verdict", "evidence", "cost", "shed_mw"]


def read(path):
    if path.suffix == ".json":
        return pl.DataFrame(json.loads(path.read_bytes())["scenarios"], infer_schema_length=None)
    if path.suffix == ".xlsx":
        return pl.read_excel(path, sheet_name="Scenarios").rename(
            lambda n: n.split(" (")[0].lower()
        )
    return pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".json"])
def test_tables_hold_the_flagged_rows_exactly(outages, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(selection, "_PIECE_ROWS", 7)
    exported = outages.export(tmp_path / f"flagged{suffix}")
    flagged = outages.flagged()
    assert 7 < exported.rows == len(flagged) < len(outages)
    assert read(exported.path)[COMPARED].rows() == flagged[COMPARED].rows()
    assert len(read(outages.export(tmp_path / f"all{suffix}", everything=True).path)) == len(
        outages
    )


def test_json_nests_violations_and_relief(outages, tmp_path):
    (row,) = outages.find("heat/branch:2")
    content = json.loads(outages.export(tmp_path / "one.json", [row]).path.read_bytes())
    (line,) = content["scenarios"]
    assert (content["format"], content["units"]["shed_mw"]) == (1, "MW")
    assert sum(at["shed_mw"] for at in line["relief"]) == pytest.approx(line["shed_mw"])
    assert [v["name"] for v in line["violations"]] == outages.violations([row])["name"].to_list()
    assert "not security-constrained" in " ".join(content["notes"])


def test_verification_appears_in_every_format(outages, tmp_path):
    run = open_run(shutil.copytree(outages.folder, tmp_path / "run"))
    row = run.flagged()["row"][0]
    outcome = {"row": row, "verification": "disagrees", "verification_detail": "Costs differ."}
    run.save_verification(pl.DataFrame([outcome]))
    for suffix in (".csv", ".parquet", ".json", ".xlsx"):
        assert read(run.export(tmp_path / f"out{suffix}").path)["verification"][0] == "disagrees"
    page = run.export(tmp_path / "out.html").path.read_text(encoding="utf-8")
    assert "1 disagrees" in page
    assert f"It has not checked {run.count_flagged() - 1} flagged cases" in page
    assert "disagrees. Costs differ." in run.export(tmp_path / "one.m", [row]).path.read_text(
        "utf-8"
    )


def test_csv_labels_are_never_formulas(awkward, tmp_path):
    assert read(awkward.export(tmp_path / "out.csv").path)["scenario"][0] == "'=1+1"


@pytest.mark.parametrize("suffix", TABLE_FORMATS)
@pytest.mark.parametrize("sweep", [{"random": 30}, {"loads": "case30_day"}], ids=["random", "long"])
def test_flagged_loads_screen_again_to_the_same_verdicts(tmp_path, suffix, sweep):
    first = screen("case30", model="none", **sweep)
    again = screen(
        "case30", first.export(tmp_path / f"loads{suffix}", loads=True).path, model="none"
    )
    assert 0 < len(again) < len(first)
    assert_frame_equal(again.scenarios()[COMPARED], first.flagged()[COMPARED], abs_tol=1e-3)


@pytest.mark.parametrize("suffix", FORMATS)
def test_nothing_is_overwritten_unasked_or_by_half(ramp, tmp_path, suffix):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    path = ramp.export(tmp_path / f"out{suffix}", [0, 1]).path
    before = contents()
    with pytest.raises(InputError, match="--overwrite"):
        ramp.export(path, [2])
    with pytest.raises(KeyboardInterrupt):
        export_run(ramp, path, [2], overwrite=True, progress=interrupt)
    assert contents() == before
    ramp.export(path, [2], overwrite=True)
    assert contents() != before


@pytest.mark.parametrize("suffix", [suffix for suffix in FORMATS if suffix])
def test_a_clean_run_exports_an_empty_table(clean, tmp_path, suffix):
    exported = clean.export(tmp_path / f"out{suffix}")
    assert exported.rows == 0
    assert exported.path.stat().st_size


def test_a_partial_run_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "_CHUNK_ROWS", (8, 8))
    folder = screen("case30", scale=(1, 1.2, 24), model="none").folder
    for chunk in sorted((folder / "scenarios").iterdir(), reverse=True):
        chunk.unlink()
        for suffix in (".html", ".json", ".xlsx"):
            exported = open_run(folder).export(tmp_path / f"{chunk.stem}{suffix}")
            assert exported.notes[0].startswith("Partial")
        assert "Partial" in (tmp_path / f"{chunk.stem}.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--to out.pdf", "cannot be exported as .pdf"),
        ("--to out.html --loads", "Loads cannot be exported as .html"),
        ("--to out.m", "holds one case"),
        ("--to 1-st.m --scenario day/gen:1", "Try case_1_st.m"),
        ("--to out.csv --scenario night", "no scenario 'night'"),
        ("--to notes/out.csv", "cannot be written"),
        ("--to notes --overwrite", "not a folder"),
        pytest.param(f"--to {'x' * 300}.csv", "cannot be written", id="long name"),
    ],
)
def test_bad_input_leaves_nothing(outages, tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    assert command(["export", str(outages.folder), *line.split()]) == 2
    assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["notes"]


def test_the_command_writes_one_scenario_with_its_outages(outages, tmp_path, capsys):
    path = tmp_path / "new" / "day.CSV"
    assert command(["export", str(outages.folder), "--to", str(path), "--scenario", "day"]) == 0
    assert "Exported 48 chosen cases" in capsys.readouterr().err
    assert set(pl.read_csv(path)["scenario"]) == {"day"}


@pytest.mark.parametrize("name", ["export", "verify"])
def test_every_option_is_documented(name):
    page = (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text(encoding="utf-8")
    parameters = typer.main.get_command(app).commands[name].params
    options = [option for parameter in parameters for option in parameter.opts if option[0] == "-"]
    assert options
    assert [option for option in options if f"`{option}" not in page] == []
