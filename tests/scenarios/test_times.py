import numpy as np
import pytest


def table(heading, *cells):
    return f"{heading};scale\n" + "".join(f"{cell};1\n" for cell in cells)


def labels(sweep):
    return sweep.labels(np.arange(len(sweep)))


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("timestamp", "2030-07-21 23:00", "2030-07-22"),
        ("Time (UTC)", "2030-07-21T23:00:00Z", "2030-07-22T00:00:00.000Z"),
        ("datetime", "2030-07-21T23:00+05:30", "2030-07-22T00:00+05:30"),
        ("datetime", "2030/7/21 23:00", "2030/7/21 24:00"),
        ("datetime", "2030-07-21 22:59:59.999", "2030-07-22 00:00 CEST"),
        ("Date/Time", "7/21/2030 11:00 PM", "7/22/2030 12:00 AM"),
        ("date", "21/07/30 23:00", "22/07/30 00:00"),
        ("date", "21.07.2030 23:00", "22.07.2030 00:00"),
        ("date", "21-Jul-2030 23:00", "Mon, July 22, 2030 0:00"),
        ("timestamp", "2030072123", "2030072200"),
        ("timestamp", "20300721T2300", "20300722T0000"),
        ("timestamp", "47685,958333", "47686"),
        ("timestamp", "1910905200", "1910908800"),
        ("timestamp", "1910905200000", "1910908800000"),
        ("", "2030-07-21 23:00", "2030-07-22 00:00"),
        ("utc_timestamp", "2030-07-21 23:00 UTC", "2030-07-22 00:00 (UTC)"),
        ("time", "2030-07-21 23:00 Europe/Oslo", "2030-07-22 00:00[Europe/Oslo]"),
        ("time", "2030-07-21 23:00-00:00", "2030-07-22 00:00-01:00"),
        ("Timestamp (Hour Ending)", "7/22/2030 12 a.m. PDT", "7/22/2030 1 a.m. PDT"),
        ("Interval End", "2030-07-22 00:00", "2030-07-22 01:00"),
        ("SETTLEMENTDATE", "2030/07/22 00:00:00", "2030/07/22 01:00:00"),
        ("SETTLEMENT_DATE;SETTLEMENT_PERIOD", "21-JUL-2030;24", "22-JUL-2030;1"),
        ("Period Start;Period End", "21.7.2030 23:00;22.7.2030", "22.7.2030;22.7.2030 1:00"),
        ("date;time (hour ending)", "2030-07-22;00:00", "2030-07-22;01:00"),
        ("date;time", "2030-07-21;23:00 - 00:00", "2030-07-22;00:00 - 01:00"),
        ("date;hour", "2030-07-21;23 - 00", "2030-07-22;00 - 01"),
        ("date;HE", "2030-07-21;HE24", "2030-07-22;HE01"),
        ("date;time", "2030-07-21;23:00", "2030-07-22;00:00"),
        ("date;hour", "2030-07-21;23", "2030-07-22;0"),
        ("date;hour", "2030-07-21;24", "2030-07-22;1"),
        ("Date;Hour Ending", "07/21/2030;24:00", "07/22/2030;01:00"),
        ("Year;Month;Day;Period", "2030;7;21;24", "2030;7;22;1"),
        ("year;month;day;hour;minute", "2030;July;21;23;0", "2030;Jul;22;0;0"),
    ],
)
def test_spellings_of_the_same_two_hours(read, heading, first, second):
    sweep = read(table(heading, first, second))
    assert labels(sweep) == ["2030-07-21 23:00", "2030-07-22 00:00"]
    assert sweep.timestamps(np.array([1])) == np.datetime64("2030-07-22")
    assert sweep.hours_per_row == 1


@pytest.mark.parametrize(("periods", "hours"), [(24, 1), (48, 0.5), (96, 0.25), (288, 1 / 12)])
def test_periods_divide_the_day(read, periods, hours):
    sweep = read(table("date;period", *(f"2030-07-21;{p + 1}" for p in range(periods))))
    assert sweep.hours_per_row == pytest.approx(hours)
    assert labels(sweep)[periods // 2] == "2030-07-21 12:00"


def test_dates_that_could_be_either_way_round_are_not_guessed(read):
    sweep = read(table("time", "01/02/2030 00:00", "01/02/2030 01:00"))
    assert labels(sweep) == ["01/02/2030 00:00", "01/02/2030 01:00"]
    assert sweep.times is None and sweep.hours_per_row == 1
    assert "day or the month first" in sweep.notes[0]


@pytest.mark.parametrize(("order", "date"), [("day", "2030-02-01"), ("month", "2030-01-02")])
def test_the_map_settles_the_order(read, order, date):
    assert labels(read(table("d", "01/02/2030"), column_map=f"d=time ({order} first)")) == [date]


def test_times_that_cannot_be_read_become_labels_with_a_note(read):
    assert "'time' is not read as times" in read(table("time", "21 juillet", "22 juillet")).notes[0]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("HourEnding", [f"2030-11-03 {hour}" for hour in ("01:00", "02:00", "02:00 DST")]),
        ("date;Hr_End", [f"2030-11-03;{hour}" for hour in ("01", "02", "02X")]),
    ],
)
def test_marks_on_the_repeated_hour(read, heading, cells):
    found = labels(read(table(heading, *cells)))
    assert [label[11:] for label in found] == ["00:00", "01:00", "01:00 (2)"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("day", "ends", "starts"),
    [
        ("2030-03-10", "1 a.m. PST,3 a.m. PDT,4 a.m. PDT", "00:00,01:00,03:00"),
        ("2030-03-31", "01:00 CET,03:00 CEST,04:00 CEST", "00:00,01:00,03:00"),
        ("2030-03-10", "01:00-05,03:00-04,04:00-04", "00:00-05:00,01:00-05:00,03:00-04:00"),
        ("2030-11-03", "01:00-04,01:00-05,02:00-05", "00:00-04:00,01:00-04:00,01:00-05:00"),
    ],
)
def test_an_hour_that_ends_as_the_clocks_change(read, day, ends, starts, order):
    cells = [f"{day} {end}" for end in ends.split(",")][::order]
    found = labels(read(table("Hour Ending", *cells)))
    assert [label[11:] for label in found] == starts.split(",")[::order]


def test_the_hour_that_ends_as_daylight_saving_does(read):
    cells = [f"2030-11-03 {end}" for end in ("1 a.m. EDT", "1 a.m. EST", "2 a.m. EST")]
    found = labels(read(table("Hour Ending", *cells)))
    assert [label[11:] for label in found] == ["00:00", "01:00", "01:00 (2)"]


@pytest.mark.parametrize(("day", "third"), [(30, "03:00"), (27, "02:00")])
def test_a_spring_sunday_of_23_numbered_hours_skips_the_third(read, day, third):
    cells = [f"2025-03-{day};{hour}" for hour in range(1, 24)] + [f"2025-03-{day + 1};1"]
    assert labels(read(table("date;period", *cells)))[2][11:] == third


def test_one_clear_date_settles_the_column(read):
    assert labels(read(table("date", "01/02/2030", "13/02/2030")))[0] == "2030-02-01"
    assert labels(read(table("date", "01/02/2030", "02/13/2030")))[0] == "2030-01-02"


def test_the_hour_that_daylight_saving_repeats(read):
    night = [f"2030-11-03 0{hour}:00" for hour in (0, 1, 1, 2)]
    expected = [*night[:2], "2030-11-03 01:00 (2)", night[3]]
    assert labels(read(table("time", *night))) == expected
    long_day = read(table("date;period", *(f"2030-11-03;{p}" for p in range(1, 26))))
    assert labels(long_day)[:4] == expected and labels(long_day)[-1] == "2030-11-03 23:00"
    rows = "".join(f"{time},{bus},20\n" for time in night for bus in (2, 3))
    assert labels(read("time,bus,pd\n" + rows)) == expected
    assert read(table("scenario", *expected)).hours_per_row == 1


def test_offsets_tell_repeated_hours_apart(read):
    sweep = read(table("time", "2030-11-03T01:00-04:00", "2030-11-03T01:00-05:00"))
    assert labels(sweep) == ["2030-11-03 01:00-04:00", "2030-11-03 01:00-05:00"]
    assert sweep.hours_per_row == 1


@pytest.mark.parametrize(
    "cells", [["2030-07-21 01:00"] * 2, ["2030-11-03 15:00"] * 2, ["2030-11-03 01:00"] * 3]
)
def test_any_other_repeat_is_refused(refusal, cells):
    assert "is already in row" in refusal(table("time", *cells))


@pytest.mark.parametrize("cell", ["2030-02-30 01:00", "2030-02-01 25:00", "soon", "10:00"])
def test_a_bad_date_is_named(refusal, cell):
    assert f"row 3, column 'time': '{cell}'" in refusal(table("time", "2030-02-01 00:00", cell))


@pytest.mark.parametrize(
    ("heading", "cells", "expected", "hours"),
    [
        ("hour", ["1", "2", "3"], ["1", "2", "3"], 1),
        ("time", ["00:00", "00:30"], ["00:00", "00:30"], 0.5),
        ("time", ["peak", "valley"], ["peak", "valley"], None),
        ("date", ["2030-07-21", "2030-07-22"], ["2030-07-21", "2030-07-22"], None),
        ("year;season", ["2030;summer", "2035;summer"], ["2030 summer", "2035 summer"], None),
        ("scenario;hour", ["a;1", "b;2"], ["a", "b"], 1),
        ("scenario;hour", ["a;1", "a;2"], ["a 1", "a 2"], 1),
    ],
)
def test_labels_and_durations(read, heading, cells, expected, hours):
    sweep = read(table(heading, *cells))
    assert (labels(sweep), sweep.hours_per_row) == (expected, hours)
