import pytest

import lumina_app
from lumina_engine.results import record


@pytest.fixture(scope="session")
def ramp():
    """From light load to beyond all the capacity."""
    return lumina_app.screen("case118", scale=(0.9, 1.6, 71), model="none")


@pytest.fixture(scope="session")
def outages():
    """N-1 on a light, a heavy and an infeasible scenario."""
    return lumina_app.screen("case30", scale=(0.7, 1.1, 3), outages="n-1", model="none")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(record, "_chunk_rows", lambda study: 40)


@pytest.fixture
def feeder(tmp_path):
    """Writes a case whose answers can be worked by hand: a unit, two lossless lines, 100 MW."""

    def write(name="feeder", rating=60, rate_b=0, pmin=0, pmax=300, costs=True, extra=""):
        line = f"1 2 0 0.001 0 {rating} {rate_b} 0 0 0 1 -360 360;"
        path = tmp_path / f"{name}.m"
        path.write_text(
            f"""function mpc = feeder
            mpc.version = '2';
            mpc.baseMVA = 100;
            mpc.bus = [
                1 3 0 0 0 0 1 1 0 138 1 1.05 0.95;
                2 1 90 0 0 0 1 1 0 138 1 1.1 0.9;
                7 1 10 0 0 0 2 1 0 69 1 1.1 0.9;
            ];
            mpc.gen = [1 0 0 100 -100 1 100 1 {pmax} {pmin}; 1 0 0 0 0 1 100 0 55 0];
            mpc.branch = [{extra} {line} {line} 2 7 0 0.001 0 0 0 0 0 0 1 -360 360];
            {"mpc.gencost = [2 0 0 2 20 0; 2 0 0 2 30 0];" if costs else ""}
            """
        )
        return path

    return write
