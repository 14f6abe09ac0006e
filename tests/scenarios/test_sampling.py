import runpy
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from lumina_engine.bundled import bundled
from lumina_engine.errors import InputError
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import sample_cases, sample_sweeps
from lumina_engine.io.sweeps.reader import read_sweep
from lumina_engine.scenarios.sampling import base_sweep, parse_scale, random_sweep, scaled_sweep


def factors(sweep, rows):
    loaded = sweep.network.buses.pd != 0
    return sweep.conditions(rows).pd[:, loaded] / sweep.network.buses.pd[loaded]


def test_the_base_sweep_is_the_case(network):
    assert (base_sweep(network).conditions(np.array([0])).qd == network.buses.qd).all()


@pytest.mark.parametrize("text", ["0.8:1.2:5", "80%:120%:5", "0,8 : 1,2 : 5"])
def test_a_ramp_includes_both_ends(network, text):
    sweep = scaled_sweep(network, *parse_scale(text))
    assert factors(sweep, np.arange(5))[:, 0] == approx([0.8, 0.9, 1, 1.1, 1.2])


@pytest.mark.parametrize(
    "text", ["1:2", "a:b:3", "1:2:0", "1:2:1", "-1:1:3", "nan:1:3", "80:120:5"]
)
def test_bad_ramps(network, text):
    with pytest.raises(InputError):
        scaled_sweep(network, *parse_scale(text))


def test_random_loads_are_uniform_independent_and_keep_their_power_factor(network):
    sweep, rows = random_sweep(network, 20_000, seed=3), np.arange(20_000)
    drawn = factors(sweep, rows)
    quantiles = np.quantile(drawn, [0, 0.25, 0.5, 0.75, 1])
    assert quantiles == approx([0.8, 0.9, 1, 1.1, 1.2], abs=0.002)
    other_seed = factors(random_sweep(network, 20_000, seed=4), rows)
    correlation = np.corrcoef(np.hstack([drawn, np.roll(drawn, 1, axis=0), other_seed]).T)
    assert np.abs(correlation - np.eye(len(correlation))).max() < 0.035
    loads = sweep.conditions(rows)
    np.testing.assert_allclose(loads.qd * network.buses.pd, loads.pd * network.buses.qd)


def test_a_row_is_the_same_in_any_batch_of_any_sweep_length(network):
    alone = factors(random_sweep(network, 10**9), np.array([70]))
    assert (factors(random_sweep(network, 100), np.arange(100))[70] == alone).all()


def test_variation_by_area(network):
    drawn = factors(random_sweep(network, 1, spread_pct=50, by="area"), np.array([0]))[0]
    assert drawn[:4] == approx(drawn[0]) and drawn[4:] == approx(drawn[4])
    assert drawn[0] != approx(drawn[4])


def test_rows_outside_the_sweep_are_an_error(network):
    with pytest.raises(IndexError):
        random_sweep(network, 5).conditions(np.array([5]))


def test_training_needs_no_table_library():
    modules = ", ".join(f"lumina_engine.scenarios.{name}" for name in ("sampling", "outages"))
    code = f"import sys, {modules}; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_each_sample_case_has_a_sweep_that_the_script_remakes(tmp_path):
    runpy.run_path(str(bundled("sample_cases") / "make_sweeps.py"))["main"](tmp_path)
    assert {name.split("_")[0] for name in sample_sweeps()} == set(sample_cases())
    for name, path in sample_sweeps().items():
        network = read_case(name.split("_")[0])
        sweep = read_sweep(name, network)
        assert sweep.notes == ()
        if sweep.has_schedule:  # it comes from the solver, whose last digit depends on the machine
            remade = pl.read_csv(tmp_path / path.name)
            assert_frame_equal(pl.read_csv(path), remade, rel_tol=2e-3, abs_tol=0.11)
        else:
            assert sweep.digest == read_sweep(tmp_path / path.name, network).digest


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("0.8:1.2:41", "80%", "120%"),
        ("1.075", "107.5%", "107.5%"),
        ("1:1.1:4", "100%", "110%"),
        ("1:1.00001:5000", "100%", "100.001%"),
        ("1:1:3", "1", "3"),
        ("1:2:200000", "1", "200000"),
    ],
)
def test_steps_are_labelled_by_their_load_and_all_differently(text, first, last):
    sweep = scaled_sweep(read_case("case14"), *parse_scale(text))
    labels = sweep.labels(np.arange(len(sweep)))
    assert (labels[0], labels[-1], len(set(labels))) == (first, last, len(sweep))
