"""What someone who reads nothing else should know. The report and the workbook open with it."""

from collections.abc import Iterator

from lumina_engine.export.selection import Selection
from lumina_engine.export.words import capitalised, problem_text
from lumina_engine.network.labels import counted, printable
from lumina_engine.results.record import Record
from lumina_engine.results.top_elements import LOAD_CUT_OFF, top_elements
from lumina_engine.study.columns import VERDICT_MEANING

_CAUSES = {
    "capacity": "too little generation",
    "surplus": "too much generation",
    "thermal": "branch ratings",
    "voltage": "voltage limits",
    "angle": "angle limits",
    "reactive": "reactive power",
}


def findings(selection: Selection) -> Iterator[tuple[str, str]]:
    """Each is a label and its sentences."""
    summary, noun = selection.summary, selection.noun
    if summary.causes:
        causes = ", ".join(f"{_CAUSES[c]} in {counted(n, noun)}" for c, n in summary.causes.items())
        yield "Cause", f"Where no dispatch works, the cause is {causes}."
    if summary.energy_at_risk:
        yield "Energy at risk", summary.energy_at_risk
    if summary.curtailed:
        yield "Curtailment", summary.curtailed
    for line in summary.problems.head(1).to_dicts():
        where = f"{capitalised(line['name'])}, in {counted(line['scenarios'], noun)}"
        worst = problem_text(line)
        yield "Main limit", f"{where}. At its worst: {worst[0].lower()}{worst[1:]}."
    label, lines = ("Worst", summary.worst) if len(summary.worst) else ("Closest", summary.closest)
    for line in lines.head(1).to_dicts():
        row = f"{selection.label(line)}, at {line['load_mw']:,.0f} MW"
        yield f"{label} {noun}", f"{row}. {printable(line['reason'])}"
    if summary.run.record.contingencies and len(cutting := top_elements(summary, LOAD_CUT_OFF)):
        name, mw = cutting["name", "lost_load_mw"].row(0)
        outages = counted(len(cutting), "outage")
        yield "Load cut off", f"By {outages}: up to {mw:,.1f} MW, without {printable(name)}."
    yield "Independent check", selection.verification


def meanings(record: Record) -> dict[str, str]:
    """Of each verdict, with this run's own margins: an outage usually has none."""
    intact, outage = record.options.intact_margin, record.options.outage_margin
    scheduled = record.dispatch == "scheduled"
    holds = "The schedule meets every limit" if scheduled else "A dispatch meets every limit"
    ok = f"{holds}{f', even with {intact:g} % more load' if intact else ''}."
    if record.contingencies and intact != outage:
        ok += " After an outage, no margin is asked."
    tight = f"{holds}, but {'not' if scheduled else 'none does'} with {intact:g} % more load."
    cure = "Re-dispatch cures it." if record.options.redispatch else "No cure was sought."
    breaks = f"The power flow breaks a limit. {cure}"
    return VERDICT_MEANING | {"ok": ok, "tight": tight, "needs_action": breaks}
