"""The closest calls are those of the whole sweep, though few rows' headroom is measured."""

import numpy as np
import pytest

import lumina_app
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options


@pytest.mark.parametrize(
    ("dispatch", "case", "rows"), [("optimal", "case118", 400), ("scheduled", "case14", 2000)]
)
def test_they_are_the_least_of_every_rows_headroom(dispatch, case, rows):
    run = lumina_app.screen(case, random=rows, dispatch=dispatch, model="none")
    ok = run.scenarios().filter(verdict="ok")
    study = open_study(case, random=rows, options=Options(dispatch=dispatch))
    every = BatchSolver(study).find_headroom(ok["row"].to_numpy())[0]
    assert run.summary().closest["headroom_pct"].to_list() == pytest.approx(
        np.sort(every)[:8], abs=0.02
    )
    assert ok["headroom_pct"].count() < len(ok) / 3
