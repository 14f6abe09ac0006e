"""An export never costs the user a file, and holds the rows as they were chosen."""

import json
import shutil

import polars as pl
import pytest

from lumina_app import InputError, hosting, screen
from lumina_engine.export import export_run
from lumina_engine.io import find_case


@pytest.fixture
def own_files(tmp_path):
    shutil.copy(find_case("case14"), tmp_path / "grid.m")
    (tmp_path / "my loads.csv").write_text("scenario,scale\nlow,0.9\nhigh,1.9\n")
    (tmp_path / "trips.csv").write_text("branch\n3\n")
    loads, outages = tmp_path / "my loads.csv", tmp_path / "trips.csv"
    return screen(tmp_path / "grid.m", loads, outages=outages, model="none", out=tmp_path / "run")


@pytest.mark.parametrize(
    "name",
    ["my loads.csv", "trips.csv", "grid.m", "run/run.json", "run/scenarios/000000.parquet"],
)
def test_inputs_and_the_run_are_never_written_over(own_files, tmp_path, name):
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match=r"never written over|part of the run"):
        own_files.export(tmp_path / name, [0], overwrite=True)
    assert (tmp_path / name).read_bytes() == before


def test_a_name_that_only_resembles_an_input_can_be_replaced(own_files, tmp_path):
    (tmp_path / "loads.csv").write_text("old")
    own_files.export(tmp_path / "loads.csv", overwrite=True)
    assert "high" in (tmp_path / "loads.csv").read_text()


def test_a_users_own_index_and_the_files_that_it_lists_stay(own_files, tmp_path):
    (tmp_path / "mine").mkdir()
    files = {"index.csv": "file,owner\nwinter.m,planning\n", "winter.m": "% mine"}
    for name, text in files.items():
        (tmp_path / "mine" / name).write_text(text)
    with pytest.raises(InputError, match="no earlier export wrote"):
        own_files.export(tmp_path / "mine", overwrite=True)
    assert {file.name: file.read_text() for file in (tmp_path / "mine").iterdir()} == files


def test_an_exported_case_that_was_screened_survives_a_new_export(own_files, tmp_path):
    own_files.export(tmp_path / "cases", [0])
    [case] = (tmp_path / "cases").glob("*.m")
    with pytest.raises(InputError, match="never written over"):
        screen(case, model="none").export(tmp_path / "cases", everything=True, overwrite=True)
    assert case.exists()


def test_chosen_rows_keep_their_order_and_say_what_chose_them(ramp, tmp_path):
    rows = [120, 3, 119, 50]
    export_run(ramp, tmp_path / "a.csv", rows)
    export_run(ramp, tmp_path / "a.parquet", rows)
    export_run(ramp, tmp_path / "a.json", rows, chosen_by="the filter 'thermal'")
    assert pl.read_csv(tmp_path / "a.csv")["row"].to_list() == rows
    assert pl.read_parquet(tmp_path / "a.parquet")["row"].to_list() == rows
    content = json.loads((tmp_path / "a.json").read_bytes())
    assert [line["row"] for line in content["scenarios"]] == rows
    assert content["provenance"]["Rows chosen by"] == "the filter 'thermal'"


def test_the_file_that_mapped_the_columns_is_an_input_too(tmp_path):
    (tmp_path / "series.csv").write_text("scenario,Demand\npeak,500\n")
    (meanings := tmp_path / "meanings.csv").write_text("Demand,shape\n")
    run = screen("case14", tmp_path / "series.csv", map=meanings, model="none")
    with pytest.raises(InputError, match="never written over"):
        run.export(meanings, [0], overwrite=True)


def test_the_record_lists_every_input_even_behind_a_link(tmp_path):
    (tmp_path / "load, v2.csv").write_text("scenario,scale\npeak,1\n")
    (tmp_path / "wind.csv").write_text("scenario,pmax_2\npeak,50\n")
    (tmp_path / "sites.csv").write_text("bus\n9\n")
    try:
        (tmp_path / "latest.csv").symlink_to(tmp_path / "wind.csv")
    except OSError:
        pytest.skip("needs symbolic links")
    loads = [tmp_path / "load, v2.csv", tmp_path / "latest.csv"]
    run = hosting("case14", loads, at=tmp_path / "sites.csv")
    assert run.record.inputs[1:] == ("load, v2.csv", "latest.csv", "wind.csv", "sites.csv")
    for name in run.record.inputs[1:]:
        with pytest.raises(InputError, match="never written over"):
            run.export(tmp_path / name, overwrite=True)
