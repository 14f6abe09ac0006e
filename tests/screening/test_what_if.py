"""A what-if starts from its row's solution, and is judged as that row was."""

from dataclasses import replace

import pytest

from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.results import Verdict
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options
from lumina_engine.study.whatif import WhatIf, what_if


def test_opening_a_branch_does_not_make_a_tight_hour_ok(feeder):
    """Branch 1 is a spare way to bus 7. Two lines of 60 MVA carry 118 MW with or without it."""
    study = open_study(feeder(extra="2 7 0 0.001 0 0 0 0 0 0 1 -360 360;"), scale="1.18")
    for dispatch in ("optimal", "scheduled"):
        judged = replace(study, options=Options(dispatch=dispatch))
        before, after = (what_if(judged, 0, WhatIf(opened=opened)) for opened in ((), (1,)))
        assert before.proof.verdict[0] == after.proof.verdict[0] == Verdict.TIGHT
        assert after.proof.headroom_pct[0] == pytest.approx(100 * (120 / 118 - 1), abs=0.15)


def test_rerating_an_unloaded_branch_keeps_the_optimum():
    study = open_study("case2000", scale="0.7")
    before = what_if(study, 0, WhatIf()).proof.optimum
    branch = int((before.loading_pct[0] + 100 * ~study.case.branch_on).argmin())
    after = what_if(study, 0, WhatIf(rating={branch + 1: 999.0})).proof.optimum
    assert after.cost == pytest.approx(before.cost, rel=1e-4)
    assert after.cost[0] <= 637_662 * (1 + 1e-5)


def test_a_rerated_row_starts_from_its_own_solution():
    solved = what_if(open_study("case118"), 0, WhatIf(rating={1: 200.0}))
    assert solved.proof.optimum.attempt[0] == Attempt.GIVEN


def test_a_rating_that_is_set_replaces_the_scenarios_own(feeder, tmp_path):
    (path := tmp_path / "derated.csv").write_text("scenario,scale,rating_1\nhot,1,30\n")
    solved = what_if(open_study(feeder(), path), 0, WhatIf(rating={1: 80.0}))
    assert solved.proof.optimum.loading_pct[0, 0] == pytest.approx(100 * 50 / 80, abs=0.1)
