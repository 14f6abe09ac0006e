import json

import polars as pl
import pytest

from lumina_app import InputError, screen
from lumina_app.cli.app import run
from lumina_engine.results.summary import worst_first
from lumina_engine.verify.verification import Verification


@pytest.fixture
def verify(own_study, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    return lambda line: (
        run(["verify", str(own_study.folder), *line.split()]),
        *capsys.readouterr(),
    )


def test_a_corrupted_row_fails_alone_and_its_outcome_is_saved(own_study, corrupt, verify):
    corrupt("day/branch:7", "scenarios", lambda line: line.with_columns(pl.col("moved_mw") + 10))
    code, out, _ = verify("--scenario day/branch:7 --scenario heat/branch:3 --format json")
    assert code == 3
    items = [(item["scenario"], item["outage"], item["outcome"]) for item in json.loads(out)]
    assert items == [("day", "branch:7", "disagrees"), ("heat", "branch:3", "confirmed")]
    saved = own_study.scenarios().drop_nulls("verification")
    assert saved["scenario", "outage", "verification"].rows() == items


def test_values_are_shown_side_by_side(capsys):
    assert run(["verify", str(screen("case14").folder), "--all"]) == 0
    out = capsys.readouterr().out
    assert "1 row verified: 1 confirmed, 0 disagree, 0 inconclusive." in out
    lines = [line.split() for line in out.splitlines()]
    assert ["predicted", "solved", "pandapower"] in lines
    cost = next(line for line in lines if line[:1] == ["Cost"])
    predicted, solved, theirs = (float(cell.replace(",", "")) for cell in cost[2:])
    assert solved == pytest.approx(theirs, abs=0.02)
    assert solved == pytest.approx(predicted, rel=0.05)


def test_the_flagged_rows_are_the_default_and_processes_share_them():
    ramp = screen("case30", scale=(1, 1.2, 11), model="none")
    verified = ramp.verify(jobs=2, optimise=2)
    assert verified["row"].to_list() == ramp.flagged()["row"].to_list() != list(range(11))
    assert set(verified["verification"]) == {"confirmed"}
    assert verified["verification_detail"].str.contains("Its optimiser").sum() == 2


def test_a_sample_runs_from_the_worst_row_to_the_mildest(own_study, verify):
    ranked = worst_first(own_study.flagged())["row"]
    code, out, _ = verify("--sample 4 --optimise 0")
    verified = own_study.verification()["row"]
    assert (code, len(verified)) == (0, 4)
    assert {ranked[0], ranked[-1]} <= set(verified)
    assert f"it leaves out {len(ranked) - 4}." in out


def test_an_outage_alone_names_its_rows(study):
    assert study.find("gen:2") == [study.find(s, "gen:2")[0] for s in ("day", "peak", "heat")]


def test_a_row_that_passes_the_time_limit_is_inconclusive(own_study):
    checked_rows = list(Verification(own_study, [0, 1], time_limit=1e-4))
    assert [checked_row.outcome for checked_row in checked_rows] == ["inconclusive"] * 2
    assert all("time limit" in checked_row.detail for checked_row in checked_rows)


def test_the_worst_rows_go_first_and_stopping_keeps_them(own_study):
    verification, seen = Verification(own_study, jobs=1, optimise=0), []
    for checked_row in verification:
        seen.append(checked_row.row)
        verification.cancel()
    assert 0 < len(seen) < len(verification)
    assert set(seen) <= set(worst_first(own_study.flagged())["row"][:8])
    assert own_study.verification()["row"].to_list() == sorted(seen)


def test_a_clean_run_has_nothing_to_verify(capsys):
    folder = str(screen("case14", model="none").folder)
    assert run(["verify", folder, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--scenario night", "no scenario 'night'"),
        ("--scenario day --all", "only one"),
        ("--optimise some", "a number of rows"),
        ("--time-limit 0", "above zero"),
        ("--time-limit nan", "above zero"),
    ],
)
def test_bad_input(verify, line, message):
    code, _, err = verify(line)
    assert code == 2
    assert message in err


def test_rows_that_the_run_lacks_are_refused(study):
    with pytest.raises(InputError, match="no row 1,000"):
        study.verify([0, 1000])
