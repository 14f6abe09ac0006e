import numpy as np
import pytest
from pytest import approx

from lumina_engine.errors import InputError
from lumina_engine.study import open_study


@pytest.mark.parametrize(
    ("period", "first", "count"),
    [
        ("{}-07-21", "07-21 00:00", 24),
        ("{0}-07-21..{0}-07-27", "07-21 00:00", 168),
        ("{}-04", "04-01 00:00", 720),
        ("{0}-07-21 17:00 .. {0}-07-21T19:00", "07-21 17:00", 3),
    ],
)
def test_a_period_keeps_its_rows_as_they_are(period, first, count):
    whole = open_study("case118", "case118_year").sweep
    year = whole.names[0][:4]
    part = open_study("case118", "case118_year", period=period.format(year)).sweep
    rows = whole.names.index(f"{year}-{first}") + np.arange(count)
    assert list(part.names) == whole.labels(rows) and part.hours_per_row == 1
    assert (part.conditions(np.arange(count)).pd == whole.conditions(rows).pd).all()


def test_a_shape_peaks_over_the_whole_file(tmp_path):
    (path := tmp_path / "iso.csv").write_text("date,shape\n2030-01-01,500\n2030-07-21,1000\n")
    sweep = open_study("case14", path, period="2030-01").sweep
    assert sweep.conditions(np.arange(1)).pd.sum() == approx(259 / 2)
    assert sweep.name == "iso.csv, 2030-01"


@pytest.mark.parametrize(
    ("case", "loads", "period", "expected"),
    [
        ("case118", "case118_year", "1999-01-01", "The sweep runs from"),
        ("case118", "case118_year", "2030-02-30", "is not a period"),
        ("case118", "case118_year", "today", "is not a period"),
        ("case14", "case14_ramp", "2030", "needs a sweep with dates"),
        ("case14", None, "2030", "Add --loads"),
    ],
)
def test_faults_are_named(case, loads, period, expected):
    with pytest.raises(InputError, match=expected):
        open_study(case, loads, period=period)


@pytest.fixture
def overlapping(tmp_path):
    """A shape for 20 to 22 July, and wind for 21 to 24 July."""
    files = tmp_path / "load.csv", tmp_path / "wind.csv"
    files[0].write_text("date,shape\n2030-07-20,1000\n2030-07-21,500\n2030-07-22,800\n")
    files[1].write_text("date,pmax_2\n" + "".join(f"2030-07-{d},{d}\n" for d in range(21, 25)))
    return files


@pytest.mark.parametrize("order", [1, -1])
def test_files_need_only_cover_the_period(overlapping, order):
    sweep = open_study("case14", overlapping[::order], period="2030-07-21..2030-07-22").sweep
    conditions = sweep.conditions(np.arange(len(sweep)))
    assert conditions.pd.sum(axis=1) == approx([0.5 * 259, 0.8 * 259])
    assert conditions.pmax[:, 1].tolist() == [21, 22]
    assert not any("left out" in note for note in sweep.notes)


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        (None, "wind.csv: The file lacks 1 scenario of load.csv, from '2030-07-20'"),
        ("2030-07-24", "load.csv: The file lacks 1 scenario of wind.csv, from '2030-07-24'"),
        ("2030-08", "No scenario starts within 2030-08"),
    ],
)
def test_files_that_do_not_cover_it_are_named(overlapping, period, expected):
    with pytest.raises(InputError, match=expected):
        open_study("case14", overlapping, period=period)
