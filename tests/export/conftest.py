from pathlib import Path

import polars as pl
import pytest

import lumina_app

PLAIN = Path(__file__).parents[1] / "grid" / "cases" / "plain.m"
AWKWARD = [
    "=1+1",
    "<script>alert(1)</script> & co",
    "../../up",
    "'; mpc.baseMVA = 1; %",
    "東京 _x0041_ {{ 7*7 }}",
    "Peak",
    "peak",
    "x" * 150,
]


@pytest.fixture(scope="session")
def ramp():
    """Hourly, from light load to more than all the capacity."""
    hours = pl.datetime_range(pl.datetime(2030, 1, 1), pl.datetime(2030, 1, 6), "1h", eager=True)
    loads = pl.DataFrame({"time": hours}).with_columns(scale=0.8 + pl.int_range(pl.len()) / 200)
    return lumina_app.screen("case30", loads, model="none")


@pytest.fixture(scope="session")
def outages():
    loads = pl.DataFrame({"scenario": ["day", "heat"], "scale": [0.9, 1.2]})
    return lumina_app.screen("case30", loads, outages="n-1", model="none")


@pytest.fixture(scope="session")
def clean():
    return lumina_app.screen("case14", model="none")


@pytest.fixture(scope="session")
def variant(tmp_path_factory):
    """The plain five-bus case, with statements added."""

    def write(statements):
        path = tmp_path_factory.mktemp("case") / "variant.m"
        path.write_text(PLAIN.read_text() + statements, encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def awkward(variant):
    """Every label and bus name is one that some program would act on. Every row is flagged."""
    case = variant("mpc.bus_name = {'<b>1'; '<b>2'; '=<b>3'; '<b>4'; '<b>5'};")
    loads = pl.DataFrame({"scenario": AWKWARD, "scale": 1.4})
    return lumina_app.screen(case, loads, model="none")
