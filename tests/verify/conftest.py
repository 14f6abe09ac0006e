import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import lumina_app
from lumina_engine.verify.evidence import reported_rows
from lumina_engine.verify.flows import flow_checks
from lumina_engine.verify.optima import optimum_checks
from lumina_engine.verify.pandapower_net import PandapowerNet


@pytest.fixture(scope="session")
def study():
    """Case30, N-1: an ok, a tight and an infeasible scenario, and outages of every kind."""
    loads = pl.DataFrame({"scenario": ["day", "peak", "heat"], "scale": [0.9, 1.03, 1.2]})
    return lumina_app.screen("case30", loads, outages="n-1", model="none")


@pytest.fixture
def own_study(study, tmp_path):
    """A copy that a test may change."""
    return lumina_app.open_run(shutil.copytree(study.folder, tmp_path / "run"))


@pytest.fixture
def corrupt(own_study):
    """Changes one stored row of `own_study`, and gives its number."""

    def corrupt(label, table, change):
        row = own_study.find(label)[0]
        (file,) = (own_study.folder / table).glob("*.parquet")
        stored = pl.read_parquet(file.read_bytes())
        lines = stored.filter(row=row)
        changed = change(lines).cast(stored.schema)
        assert not changed.equals(lines)
        others = stored.filter(pl.col("row") != row)
        pl.concat([others, changed]).sort("row", maintain_order=True).write_parquet(file)
        # As if the solver had been wrong: a damaged file would be refused before any check.
        shutil.rmtree(own_study.folder / "checksums", ignore_errors=True)
        return row

    return corrupt


@pytest.fixture(scope="session")
def judge():
    """The opinions that `verify` gives, without starting a process for them."""

    def judge(run, rows, optimise=False):
        pandapower_net, checked_rows = PandapowerNet(run.network), []
        for checked_row, reported in reported_rows(run, np.array(rows), ()):
            checks = [*checked_row.checks, *flow_checks(pandapower_net, reported)]
            if optimise:
                checks += optimum_checks(pandapower_net, reported)
            checked_rows.append(replace(checked_row, checks=checks))
        return checked_rows

    return judge
