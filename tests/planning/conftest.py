import pytest

# Two buses and one lossless line of 100 MVA, so that capacities can be worked out by hand.
PAIR = """function mpc = pair
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [
    1 3  0 0 0 0 1 1 0 110 1 1.1 0.9;
    2 2 60 0 0 0 2 1 0 110 1 1.1 0.9;
];
mpc.gen = [
    1 40 0 300 -300 1 100 1 500 0;
    2 20 0 300 -300 1 100 1  20 0;
];
mpc.branch = [
    1 2 0 0.001 0 100 100 100 0 0 1 -360 360;
];
mpc.gencost = [
    2 0 0 2 30 0;
    2 0 0 2 10 0;
];
mpc.bus_name = {'Plant'; 'Town'};
"""


@pytest.fixture
def pair(tmp_path):
    """Writes the case, with each (old, new) piece of its text replaced."""

    def written(*edits, more=""):
        text = PAIR
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (path := tmp_path / "pair.m").write_text(text + more)
        return path

    return written
