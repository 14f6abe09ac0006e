"""Contingency, monitor and subsystem files, on the six-bus PSS/E case."""

import re
from pathlib import Path

import numpy as np
import pytest

import lumina_app
from lumina_engine.errors import InputError
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.contingencies import con_file
from lumina_engine.io.contingencies.reader import read_contingencies
from lumina_engine.io.contingencies.subsystems import Subsystems
from lumina_engine.scenarios.outages import Contingency, n_minus_one
from lumina_engine.study import Options, open_study

VALLEY = Path(__file__).parents[1] / "grid" / "cases" / "valley.raw"
SUBSYSTEMS = """\
/PSS(R)E 35
COM It's a comment
SUBSYSTEM 'HIGH SIDE'
   KVRANGE 200.0 500.0
END
subsystem ALL areas 1 2 end
SYSTEM MIXED
   BUS 1
   JOIN 'LOW'
      AREA 2
      KV 115
   END
END
END
"""


@pytest.fixture
def study(tmp_path):
    def study(sub=SUBSYSTEMS, dispatch=None, **texts):
        paths = {}
        for suffix, text in (texts | {"sub": sub}).items():
            paths[suffix] = tmp_path / f"study.{suffix}"
            paths[suffix].write_text(text)
        files = {"outages": "con", "monitor": "mon", "subsystems": "sub"}
        given = {name: str(paths[suffix]) for name, suffix in files.items() if suffix in paths}
        return open_study(VALLEY, options=Options(**given, dispatch=dispatch))

    return study


@pytest.mark.parametrize(
    ("action", "elements"),
    [
        ("OPEN LINE FROM BUS 2 TO BUS 1 CIRCUIT 'b '", {"branches": (1,)}),
        ("trip branch from bus 1 to bus 2 / circuit 1 is meant", {"branches": (0,)}),
        ("OPEN LINE FROM BUS 'TOWN EAST   115.00' TO BUS 'RIVER' CKT T1", {"branches": (4,)}),
        ("DISCONNECT BRANCH FROM BUS 5 TO BUS 2 TO BUS 4 CKT T2", {"branches": (5, 6, 7)}),
        ("OPEN THREEWINDING AT BUS 5 TO BUS 2 TO BUS 4 CIRCUIT T2", {"branches": (7,)}),
        ("REMOVE UNIT H2 FROM BUS 3\nREMOVE MACHINE 'G1' FROM BUS 1", {"gens": (0, 2)}),
        ("REMOVE SHUNT R1 FROM BUS 2\nREMOVE SWSHUNT FROM BUS 4", {"shunts": (0, 1)}),
        ("DISCONNECT BUS 3", {"branches": (2, 4), "gens": (1, 2)}),
    ],
)
def test_named_contingencies(study, action, elements):
    found = study(con=f"CONTINGENCY 'O'HARE 1'\n {action}\nEND\nEND\n").contingencies
    assert found == (Contingency("O'HARE 1", **elements),)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("SINGLE BRANCH IN SUBSYSTEM 'high side'", "1-2#1 1-2#B 2-3#1"),
        ("SINGLE TIE FROM SUBSYSTEM 'HIGH SIDE'", "3-6#T1 2-4-5#T2"),
        ("SINGLE BRANCH IN AREA 2 3WLOWVOLTAGE", "4-6#Z 2-4-5#T2"),
        ("SINGLE LINE IN KV 230\nSKIP\n 2 TO 1 CKT B\n 2 3\nEND", "1-2#1"),
        ("SINGLE MACHINE IN ZONE 2", "3#H1 3#H2"),
        ("DOUBLE BRANCH IN KV 230", "1-2#1+1-2#B 1-2#1+2-3#1 1-2#B+2-3#1"),
        ("PARALLEL BRANCH IN SUBSYSTEM ALL", "1-2#1+1-2#B"),
        ("BUSDOUBLE UNIT IN SUBSYSTEM ALL", "3#H1+3#H2"),
    ],
)
def test_automatic_contingencies(study, text, names):
    found = [re.sub("branch:|gen:", "", one.name) for one in study(con=text).contingencies]
    assert found == names.split()


def test_a_subsystem_adds_up_its_selectors_and_a_join_narrows_them(tmp_path):
    (tmp_path / "a.sub").write_text(SUBSYSTEMS)
    case = read_case(VALLEY)
    inside = Subsystems(case, tmp_path / "a.sub").buses("SUBSYSTEM", "mixed")
    assert case.buses.number[inside].tolist() == [1, 4, 6]


def test_two_contingencies_of_one_name_stay_apart(study):
    text = "".join(f"CONTINGENCY A\nREMOVE UNIT H{n} FROM BUS 3\nEND\n" for n in (1, 2))
    assert [one.name for one in study(con=text).contingencies] == ["A", "A (2)"]


def test_a_list_takes_the_names_that_n_minus_one_gives(tmp_path):
    case, path = read_case(VALLEY), tmp_path / "list.txt"
    expected = [*n_minus_one(case), Contingency("shunt:2#R1", shunts=(0,))]
    path.write_text("\n".join(one.name for one in expected).replace("2#R1", "2"))
    assert read_contingencies(path, case) == expected
    path.write_text("name,from_bus,to_bus,circuit,shunt\nCable,1,2,B,2\n")
    assert read_contingencies(path, case) == [Contingency("Cable", (1,), shunts=(0,))]


def test_a_monitor_file_sets_what_is_watched(study):
    mon = """MONITOR TIES FROM AREA 2
        MONITOR BRANCHES
          1 2 B
        END
        MONITOR VOLTAGE RANGE SUBSYSTEM MIXED 0.92 1.08 0.96 1.04
        MONITOR VOLTAGE RANGE BUS 4 0.93
        MONITOR VOLTAGE DEVIATION BUS 6 0.03
        END"""
    found = study(con="SINGLE UNIT IN AREA 1", mon=mon, dispatch="scheduled")
    after, before = found.emergency.buses, found.intact.buses
    assert np.flatnonzero(np.isfinite(found.emergency.branches.rate_a)).tolist() == [1, 4, 5, 6, 7]
    assert after.vmin[:6].tolist() == [0.92, 0.8, 0.9, 0.93, 0.8, 0.92]
    assert before.vmin[:6].tolist() == [0.96, 0.8, 0.95, 0.96, 0.8, 0.96]
    assert (after.max_drop[5], after.max_rise[5], after.max_drop[0]) == (0.03, np.inf, np.inf)
    optimal = study(mon=mon, dispatch="optimal").intact
    assert np.isfinite(optimal.branches.rate_a).all() and optimal.buses.vmin[1] == 0.95


def test_a_voltage_deviation_is_flagged_and_a_run_keeps_its_monitor(tmp_path):
    outage, mon = tmp_path / "a.con", tmp_path / "a.mon"
    outage.write_text("CONTINGENCY A\nOPEN LINE FROM BUS 3 TO BUS 6 CKT T1\nEND")

    def screen(drop):
        mon.write_text(f"MONITOR VOLTAGE DEVIATION BUS 5 {drop}")
        options = {"dispatch": "scheduled", "redispatch": False, "model": "none", "jobs": 1}
        return lumina_app.screen(
            VALLEY, outages=outage, monitor=mon, out=tmp_path / str(drop), **options
        )

    loose = screen(0.5)
    mon.unlink()
    before, after = (one.proof.before.point.vm[0, 4] for one in loose.solve(np.arange(2)))
    assert before - after > 0.002
    for drop, verdict in ((before - after + 1e-4, "ok"), (before - after - 1e-4, "needs_action")):
        assert screen(round(drop, 6)).scan().collect()["verdict"][1] == verdict


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"con": "CONTINGENCY A\nSET BUS 4 LOAD TO 0 MW\nEND"},
            "line 2: 'SET BUS 4 LOAD TO 0 MW' is not",
        ),
        ({"con": "\nDEFAULT DISPATCH\nEND"}, "con, line 2: 'DEFAULT DISPATCH' is not"),
        (
            {"con": "CONTINGENCY A\nOPEN LINE FROM BUS 1 TO BUS 3\nEND"},
            "line 2: The case has no branch",
        ),
        ({"con": "CONTINGENCY A\nREMOVE UNIT 1 FROM BUS 3\nEND"}, "Give one of H1, H2"),
        ({"con": "CONTINGENCY A\nREMOVE SHUNT FROM BUS 4\nEND"}, "no fixed shunt at bus 4"),
        ({"con": "CONTINGENCY A\nDISCONNECT BUS 3\n"}, "line 1: This is never closed"),
        (
            {"con": "CONTINGENCY A\nDISCONNECT BUS 3\nCONTINGENCY B\n"},
            "line 3: The contingency before",
        ),
        ({"con": "SINGLE BRANCH IN SUBSYSTEM WEST"}, "line 1: study.sub has no subsystem 'WEST'"),
        ({"con": "SINGLE BRANCH IN AREA 7"}, "No bus of the case is in area '7'"),
        ({"con": "END"}, "no contingency"),
        ({"mon": "MONITOR INTERFACE WEST RATING 200 MW"}, "mon, line 1: 'MONITOR INTERFACE"),
        ({"mon": "MONITOR VOLTAGE RANGE ALL BUSES 95 105"}, "Write 0.95"),
        ({"mon": "MONITOR VOLTAGE RANGE ALL BUSES 1.05 0.95"}, "from low to high"),
        ({"mon": "", "sub": "SUBSYSTEM A\nAREA 1\nEXCEPT BUS 2\nEND"}, "sub, line 3: 'EXCEPT"),
        ({"mon": "", "sub": "SUBSYSTEM A\nBUS 77\nEND"}, "sub, line 2: The case has no bus 77"),
        ({}, "--subsystems serves"),
    ],
)
def test_faults_are_refused_with_their_line(study, files, message):
    with pytest.raises(InputError, match=re.escape(message)):
        study(**files)


def test_too_many_pairs_are_refused_before_they_are_made(study, monkeypatch):
    monkeypatch.setattr(con_file, "MAX_CONTINGENCIES", 10)
    with pytest.raises(InputError, match="line 1: This makes 15 contingencies"):
        study(con="DOUBLE BRANCH IN SUBSYSTEM ALL")


def test_every_faulty_line_of_a_con_file_is_named_at_once(study):
    actions = "SET BUS 4 LOAD TO 0 MW", "DISCONNECT BUS 2", "DISCONNECT BUS 77", "DISCONNECT BUS 88"
    con = "".join(f"CONTINGENCY C{n}\n{action}\nEND\n" for n, action in enumerate(actions))
    with pytest.raises(InputError, match=r"line 2: 'SET BUS 4.* Faults follow in lines 8, 11\."):
        study(con=con)
