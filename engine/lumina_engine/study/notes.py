"""What a reader must know of a study before trusting its verdicts."""

from collections.abc import Iterator

import numpy as np

from lumina_engine.network.labels import branch_label, bus_label, counted
from lumina_engine.network.summary import summarise_case
from lumina_engine.scenarios.outages import outage_notes
from lumina_engine.study.definition import Study
from lumina_engine.study.options import Dispatch, Options, Span

_FALLBACK = {"a": "A", "b": "B (A where there is none)", "c": "C (B or A where there is none)"}


def input_notes(study: Study) -> tuple[str, ...]:
    outages = outage_notes(study.network, study.contingencies)
    case = summarise_case(study.case if study.monitor else study.intact).notes
    return (*case, *study.sweep.notes, *outages, *_monitored(study), *_stricter(study))


def _monitored(study: Study) -> Iterator[str]:
    if (monitor := study.monitor) is None:
        return
    buses = {bus for rule in monitor.outage_bands for bus in rule.buses}
    when = "Only" if study.dispatch == "scheduled" else "After an outage, only"
    yield (
        f"{when} the monitor file's {counted(len(monitor.branches), 'branch')} and"
        f" {counted(len(buses), 'bus')} are watched, and the buses of generators."
    )


def _stricter(study: Study) -> Iterator[str]:
    """The intact dispatch may already break such a limit, which then flags every outage."""
    if not study.contingencies:
        return
    lower, narrower = study.stricter_after_outage
    for stricter, what, label in (
        (lower, "Branches with a lower rating", branch_label),
        (narrower, "Buses with a narrower voltage band", bus_label),
    ):
        if len(rows := np.flatnonzero(stricter)):
            yield (
                f"{what} after an outage than before it: {len(rows):,}, first "
                f"{label(study.intact, rows[0])}. That alone can flag every outage."
            )


def method_notes(options: Options, dispatch: Dispatch) -> tuple[str, ...]:
    scheduled, margin = dispatch == "scheduled", options.intact_margin
    method = [
        "Scheduled dispatch (a power flow)" if scheduled else "Optimal dispatch (an AC-OPF)",
        f"rating {_FALLBACK[options.intact_rating]}",
        f"a margin of {margin:g} % more load" if margin else "no margin",
        "taps as in the case",
    ]
    if options.relax_pmin:
        method.append("units may run down to 0 MW")
    notes = ["; ".join(method) + "."]
    if options.outages:
        after = [f"After an outage: rating {_FALLBACK[options.outage_rating]}"]
        if band := options.emergency_voltage:
            after.append(f"voltages {band[0]:g}–{band[1]:g} p.u.")
        if watched := _region(options.monitor_areas, options.monitor_kv):
            after.append(f"limits watched only {watched}")
        if taken := _region(options.outage_areas, options.outage_kv):
            after.append(f"outages only {taken}")
        margin = options.outage_margin
        after.append(f"a margin of {margin:g} %" if margin else "no margin")
        if change := options.max_voltage_change:
            after.append(f"voltages may change by {change:g} %")
        if options.redispatch:
            after.append("each is re-dispatched on its own, which is not security-constrained OPF")
        notes.append("; ".join(after) + ".")
    if scheduled or options.outages:
        notes.append("; ".join(_power_flows(options)) + ".")
    return tuple(notes)


def _power_flows(options: Options) -> Iterator[str]:
    who = "all running units share" if options.slack == "shared" else "the reference bus takes"
    yield f"In a power flow {who} the slack"
    yield "MVAr limits " + ("hold" if options.q_limits else "are ignored")
    if options.tolerance != Options.tolerance:
        yield f"a rating may be passed by {options.tolerance:g} %"
    if not options.redispatch:
        yield "no corrective action was sought"


def _region(areas: tuple[int, ...], kv: Span | None) -> str:
    parts = ["in area " + ", ".join(map(str, areas))] if areas else []
    if kv:
        parts.append(f"from {kv[0]:g} kV" + (f" to {kv[1]:g} kV" if kv[1] < float("inf") else ""))
    return " ".join(parts)
