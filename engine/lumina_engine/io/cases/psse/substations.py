"""Node-breaker data: the buses' coordinates, and a check that no open breaker splits a bus."""

from collections import defaultdict

import numpy as np

from lumina_engine.io.cases.draft import Draft
from lumina_engine.io.cases.powerio_tables import Record, is_live
from lumina_engine.network.islands import components


def read_substations(draft: Draft, tables: Record) -> None:
    detail = tables.get("detailed_connectivity") or {}
    if not detail.get("connectivity_nodes"):
        return
    _refuse_split_buses(draft, tables, detail)
    draft.notes.append("Breakers inside substations are not monitored, and are not outages.")
    stated = {
        item["component"]["local_id"]: item["properties"]
        for item in detail["component_metadata"]
        if item["component"]["component_type"] == "substation"
    }
    for level in detail["voltage_levels"]:
        place = stated.get((level.get("substation") or {}).get("local_id"), {})
        position = tuple(float(place.get(f"psse_{axis}", 0)) for axis in ("long", "lati"))
        for bus in level["buses"] if any(position) else ():
            draft.bus(bus)["position"] = position


def _refuse_split_buses(draft: Draft, tables: Record, detail: Record) -> None:
    bus_of = {
        node["component"]["local_id"]: node.get("calculated_bus")
        for node in detail["connectivity_nodes"]
    }
    rows = {node: row for row, node in enumerate(bus_of)}
    closed = [
        [rows[switch[f"endpoint{end}"]["component"]["local_id"]] for end in "12"]
        for switch in detail["switches"]
        if not switch["open"]
    ]
    joined = components(len(rows), *np.array(closed, np.int64).reshape(-1, 2).T)
    in_service = {
        element["uid"]
        for table in ("loads", "shunts", "generators", "branches", "hvdc", "transformers_3w")
        for element in tables[table]
        if element["in_service"]
    }
    sections = defaultdict(set)
    for terminal in detail["terminals"]:
        if terminal.get("node") and terminal["equipment"]["local_id"] in in_service:
            node = terminal["node"]["local_id"]
            sections[bus_of[node]].add(joined[rows[node]])
    for bus, parts in sections.items():
        if bus and len(parts) > 1 and is_live(draft, bus):
            raise draft.refusal(
                f"open breakers that split bus {bus} into {len(parts)} sections",
                "Give each section its own bus number, or save the case as bus-branch.",
            )
