import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lumina_app.cli.app import run

PROMISED = (
    "scenario,outage,verdict,evidence,cause,load_mw,cost,shed_mw,surplus_mw,relief_mvar,"
    "headroom_pct,families,worst_bus,worst_branch,max_loading_pct,min_vm,max_vm,risk,"
    "predicted_cost,reason,"
)
COMMAND = [sys.executable, "-c", "from lumina_app.cli import main; main()"]
RAMP = "screen case30 --scale 0.8:1.4:13 --model none"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(line):
        code = run(line.split())
        return (code, *capsys.readouterr())

    return call


def test_csv_and_json_have_a_row_a_scenario_in_order(cli):
    code, out, _ = cli(f"{RAMP} --format csv --out run")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert code == 0
    assert out.startswith(PROMISED)
    assert [row["scenario"] for row in rows] == [f"{n}%" for n in range(80, 141, 5)]
    assert (rows[0]["verdict"], rows[0]["shed_mw"], rows[0]["outage"]) == ("ok", "", "")
    assert (rows[-1]["verdict"], rows[-1]["cost"]) == ("infeasible", "")
    code, out, err = cli(f"{RAMP} --format json --out run --fail-on-flagged")
    assert code == 3
    assert "already complete" in err
    assert [row["reason"] for row in json.loads(out)] == [row["reason"] for row in rows]
    assert cli("screen case14 --model none --fail-on-flagged")[0] == 0


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            RAMP,
            [
                "of 13 scenarios are flagged",
                "MW short",
                "Overloads",
                "Optimal dispatch",
                "saved to",
            ],
        ),
        ("screen case14 --model none", ["The scenario is not flagged", "Loads can rise"]),
        (
            "screen case30 --outages n-1 --model none",
            ["Worst outages", "Load cut off by", "not security-constrained"],
        ),
        ("screen case30 --scale 120% --model none", ["all loads × 1.2", "120% "]),
        ("screen case30 --scale 1:1.3:4 --confirm none", ["Predicted at", "% risk"]),
        ("inspect case118", ["186", "4,242 MW", "pglib_opf_case118_ieee.m"]),
        ("help verify", ["--sample"]),
    ],
)
def test_summaries_fit_eighty_columns(cli, line, expected):
    code, out, _ = cli(line + (" --out run" if line.startswith("screen") else ""))
    assert code == 0
    assert all(text in " ".join(out.split()) for text in expected)
    rows = [row for row in out.splitlines() if not row.startswith("Read from")]
    assert all(len(row) <= 80 and row == row.rstrip() for row in rows)
    assert "\x1b" not in out
    assert "…" not in out


def test_labels_stay_text(cli, tmp_path):
    (tmp_path / "loads.csv").write_text("scenario,scale\n=1+1,1.3\n[red]x[/bold],1.4\n-5%,0.95\n")
    line = "screen case30 --loads loads.csv --model none"
    assert "[red]x[/bold]" in cli(line)[1]
    rows = csv.DictReader(io.StringIO(cli(f"{line} --format csv")[1]))
    assert [row["scenario"] for row in rows] == ["'=1+1", "[red]x[/bold]", "-5%"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("screen nowhere.m", "nowhere.m"),
        ("screen case14 --loads nowhere.csv", "nowhere.csv"),
        ("screen case14 --scale 1:2:3 --random 4", "only one"),
        ("screen case14 --scale high", "LO:HI:STEPS"),
        ("screen case14 --margin nan", "--margin"),
        ("screen case14 --jobs 0", "--jobs"),
        ("screen case14 --model none --confirm flagged", "needs a model"),
        ("screen case14 --monitor-kv 100", "--outages"),
        ("screen case14 --outages n-1 --outage-area 9", "no area 9"),
        ("screen case14 --outages n-1 --emergency-voltage 90:110", "per unit"),
        ("screen case14 --outages n-2", "n-2"),
        ("compare here there", "no such run"),
        ("scren case14", "screen"),
        ("screen case14 --margin wide", "--margin 5"),
        ("screen case14 --scale 50:100:6", "1 is the case's own load"),
        ("screen case14 --out results.csv", "export RUN --to results.csv"),
        ("case14 --outages n-1", "lumina-app screen"),
        ("--outages n-1", "lumina-app screen"),
    ],
)
def test_bad_input_exits_with_2_and_a_remedy(cli, line, expected):
    code, out, err = cli(line)
    assert (code, out) == (2, "")
    assert expected in err


def test_compare_shows_what_a_wider_margin_flags(cli):
    cli(f"{RAMP} --out before")
    cli(f"{RAMP} --out after --margin 20%")
    code, out, _ = cli("compare before after")
    assert code == 0
    assert "ok → tight" in out
    assert "The options differ: --margin." in out
    rows = list(csv.DictReader(io.StringIO(cli("compare after before --csv")[1])))
    assert f"{len(rows)} newly flagged, 0 worse, 0 cured" in out
    assert "The two cases are the same." in out
    assert "its options (--margin)" in cli(f"{RAMP} --out after")[2]
    assert {row["effect"] for row in rows} == {"cured"}


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", "numpy polars numba textual torch"),
        ("screen case14 --model none", "torch pandapower pandas textual distributed"),
    ],
)
def test_a_command_imports_only_what_it_needs(line, unwanted):
    script = (
        f"import sys; from lumina_app.cli.app import run; assert run({line.split()}) == 0;"
        f"sys.exit(' '.join(set({unwanted.split()}) & set(sys.modules)) or None)"
    )
    command = [sys.executable, "-X", "utf8", "-c", script]  # `main` would set up the streams
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("more", "code"), [("--format csv", 0), ("--fail-on-flagged", 3)])
def test_a_closed_pipe_leaves_the_exit_code_as_it_is(more, code):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        result = subprocess.run([*COMMAND, *f"{RAMP} {more}".split()], stdout=pipe, stderr=pipe)
    assert result.returncode == code


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_a_fault_told_once():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [*COMMAND, "inspect", "case14"], stdout=full, stderr=subprocess.PIPE
        )
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)


def test_a_path_may_have_spaces_and_accents(cli, tmp_path):
    (folder := tmp_path / "Étude d'été [1]").mkdir()
    (loads := folder / "charges été.csv").write_text(
        "scenario,scale\nmidi à Orléans,1.3\n", "utf-8"
    )
    out = str(folder / "résultat 1")
    assert run(["screen", "case30", "--loads", str(loads), "--model", "none", "--out", out]) == 0
    assert (
        run(["export", out, "--to", str(folder / "cas été"), "--scenario", "midi à Orléans"]) == 0
    )
    assert run(["compare", out, out]) == 0
    assert len(list((folder / "cas été").glob("*.m"))) == 1
    assert run(["export", out, "--to", "-"]) == 2
