import io
import json
import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from lumina_engine.errors import InputError
from lumina_engine.io.contingencies.reader import read_contingencies
from lumina_engine.io.sweeps.storage import open_sweep, save_sweep, sweep_table
from lumina_engine.results.spreadsheet import csv_text
from lumina_engine.scenarios.sampling import base_sweep, random_sweep, scaled_sweep

FILES = {
    "wide.csv": "time,area_1,pd_3,qd_9,pmax_2,status_3\n"
    "2030-07-21 01:00,170.5,90,16,50,1\n2030-07-21 02:00,1,0.1,0,0,0\n",
    "periods.csv": "Year;Month;Day;Period;21;22\n2030;7;21;1;200,5;50\n2030;7;21;2;210;51,25\n",
    "long.csv": "scenario,bus,pd,qd\n" + "".join(f'"s,{b}",{b},30.1,5\n' for b in range(1, 8)),
    "changes.m": "define_constants;\nchgtab = [1 0 CT_TAREALOAD 1 CT_LOAD_ALL_P CT_REP 150\n"
    "2 0 CT_TGEN 2 PMAX CT_REP 5; 2 0 CT_TGEN 3 GEN_STATUS CT_REP 0];\n",
}
GENERATED = {
    "base": base_sweep,
    "ramp": lambda network: scaled_sweep(network, 0.001, 30, 7),
    "random": lambda network: random_sweep(network, 9, seed=5),
}
DEBRIS = [*',;\t"\n\r.-:/ %#()0919eE\0é', "", "NaN", "1e308", "pd_", "bus", "9" * 30, "24:00"]


@pytest.fixture(params=[*FILES, *GENERATED])
def sweep(request, read, network):
    name = request.param
    return read(FILES[name], name) if name in FILES else GENERATED[name](network)


def test_a_stored_sweep_reopens_exactly(sweep, tmp_path, same_conditions):
    save_sweep(sweep, tmp_path / "run [1]")
    again, rows = open_sweep(tmp_path / "run [1]", sweep.network), np.arange(len(sweep))
    same_conditions(again.conditions(rows), sweep.conditions(rows))
    np.testing.assert_array_equal(again.times, sweep.times)
    for field in ("digest", "name", "names", "notes", "hours_per_row"):
        assert getattr(again, field) == getattr(sweep, field)


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_chosen_rows_are_a_sweep_again(sweep, read, write, same_conditions):
    rows = np.arange(len(sweep))[::-2]
    write(sweep_table(sweep, rows), buffer := io.BytesIO())
    again = read(buffer.getvalue())
    same_conditions(again.conditions(np.arange(len(rows))), sweep.conditions(rows))
    assert again.labels(np.arange(len(rows))) == sweep.labels(rows)


def test_the_digest_follows_the_content(read, network):
    texts = ["name,pd_2\na,20\n", "name,pd_2\na,21\n", "name,pd_2\nb,20\n", "name,pd_3\na,20\n"]
    sweeps = [*map(read, texts), random_sweep(network, 5, 1), random_sweep(network, 5, 2)]
    assert len({sweep.digest for sweep in sweeps}) == 6


def test_a_damaged_or_newer_store_is_refused(read, network, tmp_path):
    save_sweep(read("pd_2\n20\n"), tmp_path)
    pl.DataFrame({"value": [21.0]}).write_parquet(tmp_path / "sweep-cells.parquet")
    with pytest.raises(InputError, match="damaged"):
        open_sweep(tmp_path, network)
    (tmp_path / "sweep.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="another version"):
        open_sweep(tmp_path, network)


@pytest.mark.parametrize("seed", range(60))
def test_random_tables_in_random_dialects(read, network, seed):
    chance = random.Random(seed)
    buses = sorted(chance.sample([2, 3, 4, 9, 13, 14], chance.randint(1, 6)))
    decimals, mark = chance.choice([0, 1, 3, 6]), chance.choice(".,")
    grouping = chance.choice(["", " ", "'", {".": ",", ",": "."}[mark]])
    base = 1000 * network.buses.pd[np.array(buses) - 1]
    kw = [[round(chance.uniform(0.5, 2) * one, decimals) for one in base] for _ in range(4)]
    marks = str.maketrans({",": grouping, ".": mark})
    rows = [["Scenario", *(f"PD_{bus} (kW)" for bus in buses)]]
    rows += [
        [f"s{i}", *(f"{load:,.{decimals}f}".translate(marks) for load in loads)]
        for i, loads in enumerate(kw)
    ]
    separator = chance.choice(",;\t")
    lines = [separator.join(f'"{c}"' if separator in c else c for c in row) for row in rows]
    text = chance.choice(["\n", "\r\n", "\n\n"]).join(["A title"] * chance.randint(0, 1) + lines)
    sweep = read(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
    found = sweep.conditions(np.arange(4)).pd[:, np.array(buses) - 1]
    assert (found == np.array(kw) / 1000).all()


def mangled(text, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(DEBRIS) + text[at + chance.choice([0, 0, 1, 3, 12]) :]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_a_mangled_sweep_is_refused_or_sound(read, name):
    chance, sound = random.Random(name), 0
    for _ in range(150):
        with suppress(InputError):
            sweep = read(mangled(FILES[name], chance), name)
            rows = np.arange(len(sweep))
            loads = sweep.conditions(rows)
            assert np.isfinite(loads.pd).all() and np.isfinite(loads.qd).all()
            assert len(set(sweep.labels(rows))) == len(sweep)
            sound += 1
    assert 0 < sound < 150


@pytest.mark.parametrize(
    "text", ["name,from,to,gen\na,1,2,\nb,,,3\n", "a: branch:1 gen:2\ngen:3\n"]
)
def test_a_mangled_contingency_file_is_refused_or_sound(network, tmp_path, text):
    chance, path = random.Random(text), tmp_path / "outages.csv"
    for _ in range(150):
        path.write_bytes(mangled(text, chance).encode())
        with suppress(InputError):
            for one in read_contingencies(path, network):
                assert one.name and (one.branches or one.gens)
                assert set(one.branches) <= set(range(20)) and set(one.gens) <= set(range(5))


def test_labels_that_look_like_formulas_come_back_the_same(read, network):
    names = ("=x", "-2+3", "@a", "+5%", "-2", "'=x", "''-2", "'plain")
    sweep = replace(scaled_sweep(network, 0.9, 1.1, len(names)), names=names)
    exported = csv_text(sweep_table(sweep, np.arange(len(names))))
    assert "\n'=x," in exported and read(exported).names == names
