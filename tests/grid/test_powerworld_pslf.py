import io
from dataclasses import replace

import numpy as np
import powerio
import pytest
from pytest import approx

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.writer import case_text
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.physics import admittances, mismatch
from lumina_engine.network.state import Conditions, Point

FORMATS = {"aux": "powerworld", "epc": "pslf"}


@pytest.fixture(scope="module")
def solved(read):
    """With a transformer, and the loads that its stored voltages serve."""
    case = read("mpc.branch(5, [5 9]) = [0 0.97]; mpc.bus(:, 9) = [0 -1 -3 -4 -2]';")
    lack = mismatch(case, Conditions.of(case), Point.stated(case))[0]
    loads = {"pd": case.buses.pd - lack.real, "qd": case.buses.qd - lack.imag}
    return replace(case, buses=replace(case.buses, **loads))


def saved(case, folder, suffix, added=""):
    module = powerio.parse(io.BytesIO(case_text(case, "x").encode()), format="matpower")
    path = folder / f"case.{suffix}"
    path.write_text(powerio.emit(module, FORMATS[suffix]).text + added)
    return path


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_solved_case_agrees_with_its_matpower_twin(solved, tmp_path, suffix):
    case = read_case(saved(solved, tmp_path, suffix))
    assert np.array(admittances(case)) == approx(np.array(admittances(solved)))
    assert np.c_[case.buses.pd, case.buses.bs] == approx(np.c_[solved.buses.pd, solved.buses.bs])
    assert case.branches.rate_a == approx(solved.branches.rate_a)
    assert case.gens.pmax == approx(solved.gens.pmax)
    assert len(case.gens.id) == 3


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_case_that_does_not_balance_is_refused(solved, tmp_path, suffix):
    unread_shunt = replace(solved, buses=replace(solved.buses, bs=0 * solved.buses.bs))
    with pytest.raises(InputError, match=r"6.0 MVA unbalanced at bus 4.*\.raw"):
        read_case(saved(unread_shunt, tmp_path, suffix))


def test_a_value_that_is_not_finite_is_refused(solved, tmp_path):
    path = saved(solved, tmp_path, "epc")
    path.write_text(path.read_text().replace(" 260 ", " nan "))
    with pytest.raises(InputError, match="is NaN"):
        read_case(path)


def test_powerworld_dc_lines_are_refused(solved, tmp_path):
    line = "DATA (DCTransmissionLine, [BusNum, BusNum:1])\n{\n1 2\n}\n"
    with pytest.raises(InputError, match="DCTransmissionLine"):
        read_case(saved(solved, tmp_path, "aux", line))
