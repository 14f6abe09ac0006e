"""Every column of every table: its type, unit and meaning. A value that does not apply is null."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import polars as pl

from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.results import Cause, Control, Family, Verdict
from lumina_engine.study.findings import ChangeFromIntact, Stage


def _names(kinds: type[IntEnum]) -> pl.Enum:
    return pl.Enum([kind.name.lower() for kind in kinds])


VERDICT, CAUSE, FAMILY = _names(Verdict), _names(Cause), _names(Family)
CONTROL, ATTEMPT = _names(Control), _names(Attempt)
DISPATCH = pl.Enum(["optimal", "scheduled"])
EVIDENCE = pl.Enum(["solved", "predicted"])
CHANGE, STAGE = _names(ChangeFromIntact), _names(Stage)
KIND = pl.Enum(["bus", "branch", "gen"])
SIDE = pl.Enum(["lower", "upper"])
BROKEN = ["serving_load", "before_redispatch"]
LIMITING = ["ends_headroom", "forces_relief"]

_FAMILIES = {
    "p_balance": ("bus", "MW", "MW lacking at a bus"),
    "q_balance": ("bus", "MVAr", "MVAr lacking at a bus"),
    "voltage": ("bus", "p.u.", "Bus voltage limits"),
    "thermal": ("branch", "MVA", "Branch ratings"),
    "angle": ("branch", "degrees", "Branch angle limits"),
    "gen_p": ("gen", "MW", "Generator MW limits"),
    "gen_q": ("gen", "MVAr", "Generator MVAr limits"),
    "voltage_change": ("bus", "%", "Bus voltage changes"),
}
FAMILY_KIND, FAMILY_UNIT, FAMILY_NAME = (
    {family: _FAMILIES[family][part] for family in FAMILY.categories} for part in range(3)
)
VERDICT_MEANING = {
    "ok": "Every limit holds, and still does with all loads higher by the margin.",
    "tight": "Every limit holds, but not with all loads higher by the margin.",
    "needs_action": "The power flow breaks a limit. Re-dispatch cures it, unless none was sought.",
    "load_lost": "The outage cuts off load.",
    "collapse": "No power flow exists before re-dispatch: the voltage collapses.",
    "infeasible": "No dispatch was found that meets every limit without shedding or spilling.",
    "unresolved": "The solver reached no conclusion.",
}


class Column(NamedTuple):
    dtype: pl.DataType
    unit: str
    meaning: str


def _text(meaning: str, dtype: pl.DataType | None = None) -> Column:
    return Column(dtype or pl.String(), "", meaning)


def _whole(meaning: str) -> Column:
    return Column(pl.Int64(), "", meaning)


def _real(unit: str, meaning: str) -> Column:
    return Column(pl.Float64(), unit, meaning)


_ROW = {"row": _whole("Place in the run, from 0, in input order. It joins the tables.")}

SCENARIOS = {
    "scenario": _text("The scenario's label."),
    "outage": _text("Empty for the intact grid; else `branch:12`, `gen:3` or a given name."),
    "verdict": _text("One of the verdicts, from `ok` to `unresolved`.", VERDICT),
    "evidence": _text("`solved`, or `predicted` by the model alone.", EVIDENCE),
    "cause": _text("Why it is infeasible, or what ends a tight row's headroom.", CAUSE),
    "load_mw": _real("MW", "Total load, before any is lost or shed."),
    "cost": _real("$/h", "Cost of the optimum or schedule; outage rows need `--outage-costs`."),
    "shed_mw": _real("MW", "Least load to shed so that every limit holds."),
    "surplus_mw": _real("MW", "Least generation to spill below the units' minimum."),
    "relief_mvar": _real("MVAr", "Reactive power to add or absorb, where MW cannot help."),
    "headroom_pct": _real("%", "How far all loads can rise: tight and the most stressed ok rows."),
    "families": _text("The families that break, with all load served or in the power flow."),
    "worst_bus": _whole("The bus with the most relief, else the one whose limit matters most."),
    "worst_branch": _whole("The branch whose limit matters most, else the most loaded."),
    "max_loading_pct": _real("%", "Highest loading after any action; if infeasible, unrelieved."),
    "min_vm": _real("p.u.", "Lowest voltage, at the same point."),
    "max_vm": _real("p.u.", "Highest voltage, at the same point."),
    "risk": _real("", "The model's probability that the row is flagged."),
    "predicted_cost": _real("$/h", "The model's estimate of the cost."),
    "reason": _text("The finding in plain words."),
    "intact_verdict": _text("Outage rows: the scenario's verdict without the outage.", VERDICT),
    "change": _text("Flagged outage rows beside the intact one: `new`, `worse`, `same`.", CHANGE),
    "lost_load_mw": _real("MW", "Load that the outage, or maintenance, cuts off."),
    "moved_mw": _real("MW", "The least re-dispatch that cures it; 0 if set points alone do."),
    "before_loading_pct": _real("%", "Highest loading in the power flow, before any action."),
    "before_min_vm": _real("p.u.", "Lowest voltage in that power flow."),
    "before_max_vm": _real("p.u.", "Highest voltage in that power flow."),
    "before_excess_pu": _real("p.u.", "How far its worst listed voltage is past its limit."),
    "binding_branches": _whole("How many branch ratings bind at the optimum."),
    "switched_off_mw": _real("MW", "Beside the cause `capacity`: generation that is switched off."),
    "mean_price": _real("$/MWh", "Load-weighted mean of the bus prices."),
    "max_price": _real("$/MWh", "Highest bus price."),
    "max_price_bus": _whole("The bus that has it."),
    "predicted_bus": _whole("The bus that the model thinks most at risk."),
    "predicted_family": _text("The family that the model thinks most at risk.", FAMILY),
    "out_of_range": _text("Whether the input lies outside what the model has seen.", pl.Boolean()),
    "time": _text("The scenario's time, in a time series.", pl.Datetime("ms")),
    "scenario_index": _whole("The scenario's place in the sweep, from 0."),
    **_ROW,
    "dispatch": _text("What the intact grid runs at: `optimal` or `scheduled`.", DISPATCH),
    "moved_vm_pu": _real("p.u.", "The largest change of a voltage set point in the least action."),
    "collapse_pct": _real("%", "Collapse: how far short of the row's load the power flow ends."),
    "voltage_change_pct": _real("%", "The largest change that the outage makes to a voltage."),
    "settled_by": _text("Where an OPF was solved: the attempt that settled it.", ATTEMPT),
    "support_mvar": _real(
        "MVAr", "Least reactive support that cures it with nothing shed, where that is far less."
    ),
    "curtailed_mw": _real(
        "MW", "Intact rows: availability that the sweep gives and the units do not use."
    ),
    "predicted_branch": _whole("Outage rows: the branch, if the model's likeliest limit is one's."),
    "predicted_loading_pct": _real("%", "The model's estimate of that branch's loading."),
    "predicted_vm": _real("p.u.", "Its estimate of the voltage at `predicted_bus`, if that is it."),
}

VERIFICATION = {
    **_ROW,
    "verification": _text("pandapower's opinion: `confirmed`, `disagrees` or `inconclusive`."),
    "verification_detail": _text("What was compared, or why it could not be."),
}

LIMITS = {
    **_ROW,
    "stage": _text("Where the limit shows: see the stages.", STAGE),
    "rank": _whole("Place among the row's limits of that stage, from 0; the worst comes first."),
    "family": _text("The kind of constraint.", FAMILY),
    "kind": _text("The kind of element: `bus`, `branch` or `gen`.", KIND),
    "element": _whole("Bus number, or 1-based row of the branch or generator."),
    "side": _text("Which limit: `lower` or `upper`.", SIDE),
    "value": _real("", "The quantity, in its family's unit."),
    "limit": _real("", "Its limit."),
    "excess": _real("", "How far a broken limit is passed."),
    "price": _real("", "Binding limits: $/h saved per unit of limit. Limiting ones: their share."),
    "change": _text("Broken in an outage row: `new`, `worse` or `same` as intact.", CHANGE),
    "verdict": SCENARIOS["verdict"],
    "cause": SCENARIOS["cause"],
    "intact_value": _real("", "Outage rows: the same quantity before the outage."),
}

ACTIONS = {
    **_ROW,
    "control": _text("What changes: `gen_mw`, `voltage`, `shunt_mvar` or `dc_line_mw`.", CONTROL),
    "kind": LIMITS["kind"],
    "element": LIMITS["element"],
    "bus": _whole("Bus number."),
    "before": _real("", "Its MW, p.u. or MVAr in the power flow."),
    "after": _real("", "The same after the least corrective action."),
}

RELIEF = {
    **_ROW,
    "bus": _whole("Bus number."),
    "shed_mw": _real("MW", "Load shed there."),
    "shed_mvar": _real("MVAr", "Reactive load that goes with it."),
    "spill_mw": _real("MW", "Generation spilled there."),
    "added_mvar": _real("MVAr", "Reactive power added there; negative where it is absorbed."),
    "cause": SCENARIOS["cause"],
}

CURTAILMENT = {
    **_ROW,
    "gen": _whole("1-based row of the generator."),
    "available_mw": _real("MW", "The most that it could produce."),
    "curtailed_mw": SCENARIOS["curtailed_mw"],
}

# Rankings and joined views. They also use the columns above, with the same meaning.
DERIVED = {
    "name": _text("The element in words."),
    "unit": _text("The unit of the value, limit and excess."),
    "branch": _whole("1-based row of the branch."),
    "scenarios": _whole("How many rows (a scenario, or a scenario with an outage) show it."),
    "new": _whole("Of those, the outage rows in which it is new or worse."),
    "ok": _whole("Rows with that verdict."),
    "tight": _whole("Rows with that verdict."),
    "needs_action": _whole("Rows with that verdict."),
    "load_lost": _whole("Rows with that verdict."),
    "collapse": _whole("Rows with that verdict."),
    "infeasible": _whole("Rows with that verdict."),
    "unresolved": _whole("Rows with that verdict."),
    "predicted": _whole("Rows that are only predicted."),
    "worst_row": _whole("The `row` in which it is worst."),
    "worst_scenario": _text("That row's scenario."),
    "worst_outage": _text("That row's outage."),
    "hours": _real("h", "Time series: the hours in which it shows."),
    "shed_mwh": _real("MWh", "Time series: energy shed in the intact hours in which it is worst."),
    "outage_name": _text("The outage in words; empty for the intact grid."),
    "loading_pct": _real("%", "A branch's flow as a share of its rating."),
    "excess_mwh": _real("MVAh", "Time series: a branch's flow above its rating, over those hours."),
    "unserved_mwh": _real("MWh", "Time series: energy cut off or shed, were the outage to last."),
    "violations": _whole("Rows in which a limit of the element breaks."),
    "max_excess_pu": _real("p.u.", "The bus voltage's furthest step past its limits."),
    "relieves": _whole("Rows in which relief at the bus helps."),
    "total_shed_mw": _real("MW", "Load shed at the bus, summed over those rows."),
    "max_shed_mw": _real("MW", "The most shed in one row."),
    "max_relief_mvar": _real("MVAr", "The most reactive relief in one row."),
    "limiting": _whole("Rows in which the element's limit ends the headroom or forces relief."),
    "price_spikes": _whole("Rows in which the bus has the highest price, at twice the mean."),
    "binding": _whole("Rows in which the element's limit binds at the optimum."),
    "mean_shadow_price": _real("$/MVAh", "Mean worth of one more MVA of rating while it binds."),
    "available_mwh": _real("MWh", "Energy that the unit has available."),
    "curtailed_mwh": _real("MWh", "The part of it that is not produced."),
    "curtailed_pct": _real("%", "The same, as a share."),
    "elements": _whole("How many elements break a limit of the family."),
}

STORED = {
    "limits": LIMITS,
    "relief": RELIEF,
    "actions": ACTIONS,
    "curtailment": CURTAILMENT,
    "scenarios": SCENARIOS,
}
COLUMNS = DERIVED | CURTAILMENT | ACTIONS | RELIEF | LIMITS | VERIFICATION | SCENARIOS


def schema(table: dict[str, Column]) -> pl.Schema:
    return pl.Schema({name: column.dtype for name, column in table.items()})


@cache
def empty(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=schema(STORED[table]))


def unit_of_family() -> pl.Expr:
    return pl.col("family").replace_strict(FAMILY_UNIT, return_dtype=pl.String)
