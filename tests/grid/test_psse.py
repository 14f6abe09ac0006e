import io
import json
import random
import re
from pathlib import Path

import numpy as np
import powerio
import pytest
from pytest import approx

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.writer import case_text
from lumina_engine.io.cases.storage import network_bytes, network_from_bytes
from lumina_engine.network import labels
from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.physics import admittances, mismatch
from lumina_engine.network.state import Conditions, Point
from lumina_engine.network.summary import summarise_case
from lumina_engine.results.case_differences import edits
from lumina_engine.scenarios.limits import with_emergency_voltages, with_voltage_limits
from lumina_engine.scenarios.outages import n_minus_one

VALLEY = (Path(__file__).parent / "cases" / "valley.raw").read_text()
BRIDGE = "{bus}, 2, 30.0, 15.0, 0.0, {x}, 230.0, 0.5, 1.0, 1.5, 0.5, 0.01, 0, 0, 0, '1', 0.0"
VSC = (
    "'LINK', 1, 2.0\n"
    "2, 1, 1, 200.0, 1.01, 100.0, 0.0, 0.0, 0.0, 0.0, 1.0, 40.0, -30.0, 0\n"
    "4, 2, 2, 49.9, 0.8, 100.0, 0.0, 0.0, 0.0, 0.0, 1.0, 40.0, -30.0, 0"
)


def bus_admittance(case):
    y, ends = admittances(case), (case.branches.from_bus, case.branches.to_bus)
    matrix = np.diag(case.buses.gs + 1j * case.buses.bs) / case.base_mva
    for values, (row, column) in zip(y, ((0, 0), (0, 1), (1, 0), (1, 1)), strict=True):
        np.add.at(matrix, (ends[row], ends[column]), values)
    return matrix


def converted(form):
    module = powerio.parse(io.BytesIO(VALLEY.encode()), format="psse").sever_source()
    return powerio.emit(module, form).text


def test_elements_keep_their_identity(raw):
    case = raw()
    assert labels.branch_label(case, 1) == "branch 2 (1–2 circuit B)"
    assert labels.branch_label(case, 6) == "branch 7 (MILL T2, 2–4–5 circuit T2, winding at 4)"
    assert labels.gen_label(case, 2) == "generator 3 (bus 3 unit H2)"
    assert labels.shunt_label(case, 0) == "shunt R1 at bus 2"
    assert (case.area_names[2], case.zone_names[1]) == ("PLAIN", "UPPER")
    outages = {one.name: one.branches or one.gens for one in n_minus_one(case)}
    assert len(outages) == 9
    assert (outages["branch:2-4-5#T2"], outages["gen:3#H2"]) == ((5, 6, 7), (2,))


def test_loads_in_service_add_up_and_a_star_is_not_a_bus(raw):
    case = raw()
    assert case.buses.pd.tolist() == [0, 60, 0, 70, 10, 30, 0]
    summary = summarise_case(case)
    assert (summary.buses.total, summary.transformers) == (6, 2)
    assert with_voltage_limits(case, 0.9, 1.1).buses.vmin[5:].tolist() == [0.9, 0.5]
    assert with_emergency_voltages(case).buses.vmax.tolist() == [1.1] * 6 + [1.5]


def test_the_header_says_which_ratings_are_currents(raw):
    def rated_vm(xfrrat, nxfrat):
        return raw({"33, 0, 0,": f"33, {xfrrat}, {nxfrat},"}).branches.rated_vm

    assert rated_vm(0, -1) is None
    assert np.nan_to_num(rated_vm(0, 1), nan=-1).tolist() == [[1, 1]] * 4 + [[-1, -1]] * 4
    assert np.isnan(rated_vm(1, 0)[:4]).all()
    assert rated_vm(1, 0)[4:].tolist() == [[1, 1], [1, 0], [1, 0], [1, 0]]


def test_line_reactors_and_magnetising_sit_at_their_own_bus(raw):
    y = admittances(raw())
    assert (y.yff[1] - y.yff[0], y.ytt[1] - y.ytt[0]) == approx((-0.03j, 0))
    series = 1 / (0.002 + 0.08j)
    assert (y.yff[4], y.ytt[4]) == approx((series / 0.99**2 + 0.001 - 0.004j, series))


def test_a_resistance_of_zero_does_not_end_the_transformers(raw):
    assert raw({"0.002, 0.080": "0, 0.080"}).branches.r[4:6] == approx([0, 0.0015])


def test_a_star_has_the_measured_impedance_between_each_pair_of_windings(raw):
    legs = raw().branches
    z = (legs.r + 1j * legs.x)[5:]
    assert z + np.roll(z, -1) == approx([0.002 + 0.07j, 0.003 + 0.12j, 0.004 + 0.16j])
    assert legs.ratio[5:].tolist() == [0.98, 1, 1]


@pytest.mark.parametrize(("status", "closed"), [(0, [0, 0, 0]), (2, [1, 0, 1]), (4, [0, 1, 1])])
def test_windings_out_of_service(raw, status, closed):
    case = raw({"'MILL T2     ',1": f"'MILL T2     ',{status}"})
    assert case.branch_on[5:].tolist() == closed
    assert case.bus_on[6] == any(closed)


def test_impedance_correction_follows_the_tap(raw):
    winding = "100.0, 0.0, 0, 0, 1.1, 0.9, 1.1, 0.9, 33, "
    case = raw({f"{winding}0": f"{winding}7"}, impedance="7, 0.9, 2.0, 1.0, 1.0, 1.1, 0.5")
    assert case.branches.x[4] == approx(0.08 * 1.1)


def test_a_switched_shunt_has_its_range_and_band(raw):
    case = raw()
    shunts = case.shunts
    assert shunts.is_switched.tolist() == [False, True]
    assert (shunts.bmin[1], shunts.bmax[1], shunts.vlow[1], shunts.vhigh[1]) == (-15, 30, 1, 1.04)
    assert case.buses.bs[[1, 3]].tolist() == [-10, 10]


def test_controls_hold_the_stored_state_and_say_so(raw):
    stored = {"1, 2, 1,1.00000": "1, 2, 1,1.01500", "2, 2, 2,1.00000": "2, 2, 2,0.98000"}
    remote = {"-30.0,1.02, 0,": "-30.0,1.02, 6,"}
    case = raw(stored | remote, load="6,'2 ',1, 2, 2, 0, 0, 10.0, 0, 20.0, -5.0")
    assert case.gens.vg.tolist() == [1.03, 1.015, 1.015]
    assert case.buses.pd[5] == approx(30 + 10 * 0.98 + 20 * 0.98**2)
    assert case.buses.qd[5] == approx(8 + 5 * 0.98**2)
    assert (case.shunts.vlow[1], case.shunts.vhigh[1]) == approx((0.98, 1.02))
    notes = " ".join(case.notes)
    assert all(word in notes for word in ("Voltage-dependent", "remote", "outside their band"))


def test_limits_left_out_are_unlimited_and_a_pump_is_no_load(raw):
    case = raw(generator="3,'W', 5.0\n3,'P', -20, 0, 9, -9, 1.02, 0, 50, 0,1,0,0,1,1,100, 0, -20")
    assert (case.gens.pmax[0], case.gens.qmin[0]) == (9999, -9999)
    assert not case.gens.is_load.any()


def test_a_swing_unit_that_states_no_reactive_limits_has_none(raw):
    case = raw({"0.0, 120.0, -60.0": "7.0, 0.0, 0.0", "0.0,  40.0, -30.0": "7.0, 0.0, 0.0"})
    assert case.gens.qmax.tolist() == [np.inf, 0, 0]
    assert "count as unlimited" in case.notes[0]


@pytest.mark.parametrize("ohms", [0.0, 6.0])
def test_line_commutated_converters_draw_reactive_power(raw, ohms):
    ends = [BRIDGE.format(bus=bus, x=ohms) for bus in (2, 4)]
    lines = raw(two_terminal="\n".join(["'DC', 1, 10.0, -56.0, 280.0", *ends])).dc_lines
    assert (lines.pf[0], lines.delivered(lines.pf)[0]) == approx((56.4, 56))
    # The power factor is close to the DC voltage over its ideal no-load value.
    ideal = 2 * 1.35047 * 115
    assert lines.qf[0] == approx(-56.4 * np.tan(np.arccos(282 / ideal)), rel=0.01)
    assert lines.qt[0] == approx(-56.0 * np.tan(np.arccos(280 / ideal)), rel=0.01)
    assert (lines.pmin == lines.pmax).all() and (lines.qminf == lines.qmaxf).all()


def test_a_vsc_line_and_a_statcom(raw):
    case = raw(vsc=VSC, facts="'SVG', 5, 0, 1, 0, 0, 1.01, 25.0")
    lines, ka = case.dc_lines, (200 - np.sqrt(200**2 - 8 * 50)) / 4
    assert (lines.from_bus[0], lines.vf[0], lines.qmaxf[0]) == (1, 1.01, 40)
    assert (lines.pf[0], lines.delivered(lines.pf)[0]) == approx((200 * ka + 0.1, 49.9))
    assert lines.qmint[0] == lines.qmaxt[0] == approx(49.9 * 0.75)
    assert (case.gens.pmax[3], case.gens.qmin[3], case.buses.kind[4]) == (0, -25, 2)


@pytest.mark.parametrize(
    "text",
    [
        re.sub(r"(?m)^0 /.*", "0", VALLEY),
        re.sub(r", BEGIN.*", "", VALLEY).replace("END OF", "end of"),
        VALLEY.replace("BEGIN BRANCH", "BEGIN NON-TRANSFORMER BRANCH"),
        VALLEY.replace("\n", "\r\n").removesuffix("Q\r\n"),
        VALLEY.replace(",", " "),
        VALLEY.replace("0 / END", "0 END"),
    ],
)
def test_sections_go_by_their_order_whatever_their_comments(raw, text):
    assert fingerprint(raw(text=text)) == fingerprint(raw())


@pytest.mark.parametrize(
    ("form", "suffix"), [("psse34", "raw"), ("psse35", "RAW"), ("psse-rawx", "rawx")]
)
def test_later_revisions_are_the_same_grid(raw, form, suffix):
    case = raw(text=converted(form), name=f"valley.{suffix}")
    assert bus_admittance(case) == approx(bus_admittance(raw()))
    assert (case.gens.id, case.branches.circuit) == (raw().gens.id, raw().branches.circuit)


@pytest.mark.parametrize("header", ["0, 100.0, 30", "0, 100.00 / PSS/E-30.3 MON"])
def test_revision_30_is_the_same_grid(raw, header):
    sections = re.split(r"(?m)^0 / END.*\n", VALLEY.split("Valley\n")[1])
    buses = re.sub(
        r"(?m)(,\d),( \d, \d),( \d),(1.0\d+, +0.0000).*", r"\1,0.0,0.0,\2,\4,\3", sections[0]
    )
    buses = buses.replace("230.0,1,0.0,0.0", "230.0,1,0.0,-10.0")
    switched = sections[16].replace("4,2,0,1,", "4,2,")
    lines = sections[4].replace("2, 3,", "2, -3,")
    parts = [buses, sections[1], sections[3], lines, *sections[5:9], switched, *sections[9:16]]
    case = raw(text=f"{header}\n\n\n" + "0\n".join(parts) + "0\n")
    assert bus_admittance(case) == approx(bus_admittance(raw()))
    assert sorted(case.shunts.bmax) == [-10, 30]
    assert (case.buses.vm[0], case.buses.owner[3], case.zone_names[2]) == (1.03, 2, "LOWER")


def test_a_short_branch_record_and_a_switch_of_revision_35(raw):
    added = {
        "branch": "1, 3, '7', 0.01, 0.1, 0.0, '', 55, 66",
        "system switching": "4, 6, '@1', 1e-4, 70",
    }
    branches = raw(text=converted("psse35"), **added).branches
    assert (branches.rate_a[0], branches.rate_b[0]) == (55, 66)
    assert (branches.circuit[-1], branches.x[-1], branches.rate_a[-1]) == ("@1", 1e-4, 70)


def test_an_open_breaker_that_splits_a_bus_is_refused(raw):
    saved = json.loads(converted("psse-rawx"))

    def with_breaker(status):
        tables = {
            "sub": ("isub name lati long srg", [[1, "MILL", 46.5, 7.5, 0.1]]),
            "subnode": ("isub inode name ibus stat", [[1, 1, "A", 2, 1], [1, 2, "B", 2, 1]]),
            "subswd": ("isub inode jnode swdid type stat", [[1, 1, 2, "1", 2, status]]),
            "subterm": (
                "isub inode type eqid ibus jbus kbus",
                [[1, 1, "B", "1", 2, 3, 0], [1, 2, "L", "1", 2, 0, 0]],
            ),
        }
        for name, (fields, data) in tables.items():
            saved["network"][name] = {"fields": fields.split(), "data": data}
        return raw(text=json.dumps(saved), name="valley.rawx")

    assert with_breaker(1).buses.position[1].tolist() == [7.5, 46.5]
    with pytest.raises(InputError, match="split bus 2"):
        with_breaker(0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"facts": "'UPFC', 2, 3, 1"}, "line 52: The case has the series FACTS device 'UPFC'"),
        ({"induction": "5, '1', 1"}, "an induction machine at bus '5'"),
        ({"multi_terminal": "'MESH', 0, 0, 0, 1"}, "multi-terminal DC line 'MESH'"),
        ({"gne": "'MINE', 'model', 1, 2"}, "(GNE) device 'MINE'"),
        ({"swaps": {"100.00, 33": "100.00, 29"}}, "revision 29. Save it as revision 30 to 35"),
        ({"swaps": {"0, 100.00": "1, 100.00", "230.0,3": "230.0,2"}}, "IC = 1"),
        ({"swaps": {"0.006,": "0.0O6,"}}, "line 26: Cannot read the case"),
        ({"swaps": {"'T1',1,1,1": "'T1',1,7,1"}}, "line 29: The case cannot be read as it stands"),
        ({"swaps": {"250.0, 0.0": "250.0, 300.0"}}, "(bus 1 unit G1) has PMIN = 300 above PMAX"),
        ({"load": "9,'1 ',1, 1, 1, 5.0, 1.0"}, "unknown bus 9"),
        ({"text": VALLEY[: VALLEY.index("2, 3,'1 '")]}, "ends in its branch data"),
        ({"swaps": {"0 / END OF LOAD DATA, BEGIN FIXED SHUNT DATA\n": ""}}, "line 18: This ends"),
        ({"load": "2,'2 ',1, 1, 1, 5.0, 1.0\n0"}, "line 19: This ends the load data"),
        ({"load": "0,'2 ',1, 1, 1, 5.0, 1.0"}, "line 18: This ends the load data"),
        ({"text": "bus,load\n1,2\n"}, "not a PSS/E RAW case"),
        ({"name": "valley.sav"}, "Save the case there as .raw"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(raw, changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        raw(**changes)


def test_what_is_out_of_service_is_no_reason_to_refuse(raw):
    idle = raw(
        facts="'UPFC', 2, 3, 0", induction="5, '1', 0", multi_terminal="'M', 1, 0, 0, 0\n2, 4"
    )
    assert fingerprint(idle) == fingerprint(raw())


def test_the_matpower_export_is_the_same_circuit(raw, read):
    case = raw()
    text = case_text(case, "valley")
    assert bus_admittance(read(text=text)) == approx(bus_admittance(case))
    assert "% branch 2 (1–2 circuit B)" in text


def test_a_stored_network_comes_back_whole(raw, read):
    for case in (raw(vsc=VSC), read("mpc.gencost(2, 1:8) = [1 0 0 2 0 0 50 900];")):
        again = network_from_bytes(network_bytes(case))
        assert fingerprint(again) == fingerprint(case)
        assert (again.notes, again.area_names) == (case.notes, case.area_names)
        assert (again.gens.id, again.gens.p_cost) == (case.gens.id, case.gens.p_cost)


def test_the_network_that_release_0_2_stored_still_opens():
    case = network_from_bytes((Path(__file__).parents[1] / "stored" / "network-2.npz").read_bytes())
    assert fingerprint(case) == "fecbdd1a47b18aafc54e4116e947c807"
    assert labels.branch_key(case, 6) == "branch:2-4-5#T2"


def test_a_comparison_matches_elements_by_their_ids(raw):
    circuit_1 = re.search(r"1, 2,'1 '.*\n", VALLEY)[0]
    after = raw({circuit_1: "", "0 / END OF BUS": "9,'NEW',115.0,4\n0 / END OF BUS"})
    assert edits(raw(), after, scheduled=False) == (
        "branch 1 (1–2 circuit 1): removed",
        "bus 9 (NEW): added",
    )


def test_mangled_files_are_read_or_refused(raw):
    ends = [BRIDGE.format(bus=bus, x=6) for bus in (2, 4)]
    source = VALLEY.replace("VSC DC LINE DATA\n", f"VSC DC LINE DATA\n{VSC}\n").replace(
        "TWO-TERMINAL DC DATA\n", "\n".join(["TWO-TERMINAL DC DATA", "'D',1,10,56,280", *ends, ""])
    )
    words = list(re.finditer(r"[^\s,]+", source))
    pieces = ["", "0", "-1", "1e300", "1e-300", "nan", "inf", "x", "'", "/", "\n", "\n0\n", "é"]
    rng, outcomes = random.Random(0), set()
    for _ in range(400):
        word = rng.choice(words)
        try:
            case = raw(text=source[: word.start()] + rng.choice(pieces) + source[word.end() :])
            outcomes.add(bool(summarise_case(case).facts()))
        except InputError as error:
            assert error.file
            outcomes.add(False)
    assert outcomes == {True, False}


def test_units_at_a_load_bus_are_off_unless_the_stored_solution_needs_them(raw):
    as_load_bus = {"230.0,2, 1, 2": "230.0,1, 1, 2"}
    case = raw(as_load_bus)
    assert case.gens.status.tolist() == [True, False, False]
    assert "are off, as in PSS/E: 2 generators, first at bus 3" in case.notes[-1]
    surplus = -mismatch(running := raw(), Conditions.of(running), Point.stated(running))[0, 2]
    case = raw(as_load_bus, load=f"3,'1 ',1, 1, 2, {surplus.real}, {surplus.imag}")
    assert case.gens.status.all() and "hold their MW and MVAr" in case.notes[-1]


def test_a_case_without_generators_is_refused(raw):
    units = VALLEY[VALLEY.index("1,'G1'") : VALLEY.index("0 / END OF GENERATOR")]
    with pytest.raises(InputError, match="has no generator"):
        raw({units: ""})
