from dataclasses import replace

import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.slack_sharing import picked_up
from lumina_engine.network.state import Conditions, Point

# The slack unit has 10 MW of room, and the others 60 and 20. Bus 4 is an island of its own.
CASE = """function mpc = units
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [
    1 3 0 0 0 0 1 1 0 138 1 1.1 0.9;
    2 2 190 0 0 0 1 1 0 138 1 1.1 0.9;
    3 1 25 0 0 0 1 1 0 138 1 1.1 0.9;
    4 3 10 0 0 0 1 1 0 138 1 1.1 0.9;
];
mpc.gen = [
    1 90 0 50 -50 1 100 1 100 80;
    2 40 0 50 -50 1 100 1 100 10;
    2 30 0 50 -50 1 100 1 50 30;
    2 50 0 50 -50 1 100 1 50 50;
    2 5 0 50 -50 1 100 1 5 5;
    4 10 0 50 -50 1 100 1 500 0;
];
mpc.branch = [1 2 0 0.01 0 0 0 0 0 0 1 -360 360; 2 3 0 0.01 0 0 0 0 0 0 1 -360 360];
"""


@pytest.mark.parametrize(
    ("tripped", "cut_off", "expected"),
    [
        ([], [], [90, 40, 30, 50, 5, 10]),
        ([4], [], [90 + 5 / 9, 40 + 30 / 9, 30 + 10 / 9, 50, 0, 10]),
        ([3], [], [90 + 50 / 9, 40 + 300 / 9, 30 + 100 / 9, 0, 5, 10]),
        ([0, 3], [], [0, 100, 50, 0, 5, 10]),
        ([], [2], [83.75, 21.25, 30, 50, 5, 10]),
    ],
    ids=["nothing", "a small unit", "a large unit", "too little room", "load is lost"],
)
def test_units_make_up_a_loss_within_their_limits(tripped, cut_off, expected, tmp_path):
    (path := tmp_path / "units.m").write_text(CASE)
    network = read_case(path)
    conditions = replace(
        Conditions.of(network),
        gen_on=~np.isin(np.arange(6), tripped)[None],
        bus_on=~np.isin(np.arange(4), cut_off)[None],
    )
    assert picked_up(network, conditions, Point.stated(network)).pg[0] == pytest.approx(expected)
