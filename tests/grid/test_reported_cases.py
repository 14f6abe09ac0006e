"""Cases as other tools write them, screened from the file to the verdict."""

import numpy as np
import pytest
from scipy.io import savemat

import lumina_app

FEEDER = {
    "version": "2",
    "baseMVA": 100.0,
    "bus": np.array(
        [[1, 3, 0, 0, 0, 0, 1, 1, 0, 110, 1, 1, 1], [2, 1, 40, 0, 0, 0, 1, 1, 0, 110, 1, 1.1, 0.9]]
    ),
    "gen": np.array([[1, 0, 0, 90, -90, 1, 100, 1, 90, 0]], float),
    "branch": np.array([[1, 2, 0, 0.05, 0, 0, 0, 0, 0, 0, 1, -360, 360]]),
    "gencost": np.array([[2, 0, 0, 2, 10, 0]], float),
}


def screened(path):
    run = lumina_app.screen(path, model="none", jobs=1, out=path.with_name("run"))
    return run.scan().collect().row(0, named=True), run.record.notes


def test_iron_losses_are_paid_for(tmp_path):
    savemat(tmp_path / "iron.mat", {"mpc": FEEDER | {"branch_g": [0.01]}})
    row, _ = screened(tmp_path / "iron.mat")
    assert (row["verdict"], row["cost"]) == ("ok", pytest.approx(410, abs=0.01))


def test_an_angle_limit_counts_in_a_file_of_loose_variables(tmp_path):
    limited = np.c_[FEEDER["branch"][:, :11], -1, 1]
    savemat(tmp_path / "flat.mat", FEEDER | {"branch": limited})
    row, _ = screened(tmp_path / "flat.mat")
    assert (row["verdict"], row["cause"]) == ("infeasible", "angle")


def test_a_table_of_numbers_and_text_is_listed_as_unused(read):
    case = read("mpc.unit_ids = [\n 1 'A ';\n 2 'B ';\n];")
    assert case.notes == ("Fields that MATPOWER's model does not have are not used: unit_ids.",)
    assert case.gens.p_cost == read().gens.p_cost
