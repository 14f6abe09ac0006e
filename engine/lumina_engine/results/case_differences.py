"""How one case differs from another, so that a comparison says what it is a comparison of.

Branches and generators are matched by their buses and ids, so a line added in the middle of the
file does not pass for a change to all those after it.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.labels import branch_buses
from lumina_engine.network.model import Network
from lumina_engine.study.columns import KIND
from lumina_engine.study.tables import element_names

_FIELDS = {
    "branch": "status rate_a rate_b rate_c r x b ratio shift angmin angmax",
    "gen": "status pmax pmin qmax qmin",
    "bus": "pd qd gs bs vmax vmin",
}


def element_keys(network: Network) -> pl.DataFrame:
    """A `key` for each element that survives adding or removing others."""
    number, branches, gens = network.buses.number, network.branches, network.gens
    ends = np.sort(number[[branches.from_bus, branches.to_bus]], axis=0)
    between = [f"{one}-{other}" for one, other in ends.T.tolist()]
    for leg in network.windings:  # a star bus's number moves when a bus is added
        between[leg] = f"{sorted(branch_buses(network, leg))} at {number[branches.from_bus[leg]]}"
    places = {
        "bus": (number.astype(str).tolist(), None),
        "branch": (between, branches.circuit),
        "gen": (number[gens.bus].astype(str).tolist(), gens.id),
    }
    return pl.concat(
        pl.DataFrame({"place": place}, schema={"place": pl.String}).select(
            kind=pl.lit(kind, KIND),
            element=pl.Series(number) if kind == "bus" else pl.int_range(1, pl.len() + 1),
            key=pl.format(
                kind + " {} #{}",
                "place",
                pl.Series(ids) if ids else pl.int_range(1, pl.len() + 1).over("place"),
            ),
        )
        for kind, (place, ids) in places.items()
    )


def edits(before: Network, after: Network, scheduled: bool) -> tuple[str, ...]:
    """One line for each element that was added, removed or changed. Empty if the cases agree.

    Units' set points count only where the study is `scheduled`.
    """
    if fingerprint(before) == fingerprint(after):
        return ()
    fields = _FIELDS | {"gen": _FIELDS["gen"] + " pg vg" * scheduled}
    lines = [
        line for kind in fields for line in _edits_of(kind, fields[kind].split(), before, after)
    ]
    return tuple(lines) or ("other data, such as costs, DC lines or the order of rows",)


def _edits_of(kind: str, fields: list[str], before: Network, after: Network) -> Iterator[str]:
    old, new = _data(before, kind, fields), _data(after, kind, fields)
    for what, one, other in (("added", new, old), ("removed", old, new)):
        for name in one.join(other, on="key", how="anti", maintain_order="left")["name"]:
            yield f"{name}: {what}"
    both = new.join(old, on="key", suffix="_was", maintain_order="left")
    differs = pl.any_horizontal(pl.col(field) != pl.col(f"{field}_was") for field in fields)
    for line in both.filter(differs).iter_rows(named=True):
        changes = (
            f"{field.upper()} {_spelt(line[f'{field}_was'])} → {_spelt(line[field])}"
            for field in fields
            if line[field] != line[f"{field}_was"]
        )
        yield f"{line['name']}: {', '.join(changes)}"


def _data(network: Network, kind: str, fields: list[str]) -> pl.DataFrame:
    table = {"bus": network.buses, "branch": network.branches, "gen": network.gens}[kind]
    return pl.DataFrame(
        {
            "key": element_keys(network).filter(kind=kind)["key"],
            "name": element_names(network).filter(kind=kind)["name"],
            **{field: getattr(table, field).astype(float) for field in fields},
        }
    ).filter(~network.is_star if kind == "bus" else True)


def _spelt(value: float) -> str:
    return f"{value:.10g}" if np.isfinite(value) else "no limit"
