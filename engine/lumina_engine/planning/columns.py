"""Every column of the planning tables: its type, unit and meaning."""

import polars as pl

from lumina_engine.planning.capacity import EndedBy
from lumina_engine.study.columns import LIMITS, Column

_TEXT, _WHOLE, _REAL = pl.String(), pl.Int64(), pl.Float64()
_ENDED_BY = pl.Enum([one.name.lower() for one in EndedBy])

# A line for each candidate and scenario.
STORED = {
    "candidate": Column(_WHOLE, "", "Place among the candidates, from 0."),
    "mw": Column(_REAL, "MW", "The most that is taken, intact and after every outage."),
    "row": Column(_WHOLE, "", "The run's row that sets it."),
    "ended_by": Column(_ENDED_BY, "", "What kind of thing ends it."),
    **{name: LIMITS[name] for name in ("family", "element", "side")},
    "unresolved": Column(_WHOLE, "", "Rows left out because the solver reached no conclusion."),
    "maximised": Column(_WHOLE, "", "Rows whose capacity was solved; the rest were pruned."),
}

VERIFICATION = {
    "candidate": STORED["candidate"],
    "verification": Column(_TEXT, "", "Once verified: `confirmed`, `disagrees` or `inconclusive`."),
    "verification_detail": Column(_TEXT, "", "What was checked, or why it could not be."),
}

RANKING = {
    "bus": Column(_WHOLE, "", "The candidate's bus number; empty for a transfer."),
    "name": Column(_TEXT, "", "The candidate in words."),
    "firm_mw": Column(_REAL, "MW", "Taken in every scenario and outage that is counted."),
    "p99_mw": Column(_REAL, "MW", "Taken in 99 % of the scenarios that are counted."),
    "median_mw": Column(_REAL, "MW", "Taken in half of them."),
    "limit": Column(_TEXT, "", "What stops it from taking more."),
    "scenario": Column(_TEXT, "", "The scenario that sets the value."),
    "outage": Column(_TEXT, "", "The outage that sets it; empty for the intact grid."),
    "curtailed_hours": Column(_REAL, "h", "With a size: the hours in which less than it is taken."),
    "curtailed_mwh": Column(_REAL, "MWh", "With a size: the energy by which it falls short."),
    "scenarios": Column(_WHOLE, "", "Scenarios that are counted."),
    "flagged_before": Column(_WHOLE, "", "Rows left out: they break a limit with nothing added."),
    "unresolved": STORED["unresolved"],
    "row": STORED["row"],
    **{name: column for name, column in VERIFICATION.items() if name != "candidate"},
}

BY_SCENARIO = "bus", "name", "scenario", "time", "mw", "limit", "outage", "unresolved", "row"
