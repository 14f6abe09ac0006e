"""Reads `gencost` and `dclinecost` rows: MODEL, STARTUP, SHUTDOWN, NCOST, then the cost itself."""

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.io.cases.matpower.casefile import CaseFile
from lumina_engine.io.cases.matpower.columns import PIECEWISE, POLYNOMIAL
from lumina_engine.io.cases.validation import CaseErrors, is_concave, is_unordered
from lumina_engine.network.labels import counted
from lumina_engine.network.model import Cost, Piecewise, Polynomial

MAX_TERMS = 1000

_FREE = Polynomial((0.0,))
_HEAD = 4


def read_costs(
    case: CaseFile,
    errors: CaseErrors,
    table: str,
    element: str,
    on: Bools,
    blocks: tuple[int, ...] = (1,),
) -> tuple[Cost, ...]:
    """One cost a row. The table has one of `blocks` rows for each element, or none at all."""
    data = case.matrix(table).data
    if not len(data) or not len(on):
        return ()
    if len(data) not in [len(on) * count for count in blocks]:
        raise case.error(
            table,
            f"The {table} table has {counted(len(data), 'row')} for {counted(len(on), element)}.",
            "Give one row for each" + ", then one more each for reactive costs." * (2 in blocks),
        )
    if data.shape[1] < _HEAD:
        raise case.error(
            table,
            f"The {table} table has {counted(data.shape[1], 'column')}.",
            "It needs MODEL STARTUP SHUTDOWN NCOST, then the cost.",
        )
    readable = _check_shape(case, errors, table, data)
    costs = [_cost(row) if ok else _FREE for row, ok in zip(data.tolist(), readable, strict=True)]
    unordered = np.array([is_unordered(cost) for cost in costs])
    concave = np.array([not bad and is_concave(c) for c, bad in zip(costs, unordered, strict=True)])
    in_use = np.resize(on, len(costs))
    errors.add(
        table,
        unordered & in_use,
        f"row {{row}} of {table} has points whose outputs do not rise.",
        "List the points as MW, $/h, MW, $/h from the lowest output to the highest.",
    )
    errors.add(
        table,
        concave & in_use,
        f"row {{row}} of {table} is not convex: a segment is cheaper per MW than the one before.",
        "An OPF would charge more than the curve says. Drop the points above its lower envelope.",
    )
    if idle := np.flatnonzero(unordered & ~in_use).tolist():
        case.notes.append(
            f"{counted(len(idle), 'unusable cost curve')} of {element}s out of service"
            f" (first in {table} row {idle[0] + 1}) will count as zero if switched on."
        )
    return tuple(_FREE if bad else cost for cost, bad in zip(costs, unordered, strict=True))


def _check_shape(case: CaseFile, errors: CaseErrors, table: str, data: Floats) -> Bools:
    model, terms, values = data[:, 0], data[:, 3], data[:, _HEAD:]
    piecewise, row = model == PIECEWISE, f"row {{row}} of {table}"
    known = piecewise | (model == POLYNOMIAL)
    errors.add(
        table, ~known, f"{row} has MODEL = {{0}}.", "Use 1 (piecewise) or 2 (polynomial).", model
    )
    counts = known & (terms == np.trunc(terms)) & (terms >= 2 * piecewise) & (terms <= MAX_TERMS)
    remedy = f"NCOST counts the coefficients, or at least 2 points; {MAX_TERMS:,} at most."
    errors.add(table, known & ~counts, f"{row} has NCOST = {{0}}.", remedy, terms)
    width = terms * (1 + piecewise)
    fits = counts & (width <= values.shape[1])
    problem = f"{row} needs {{0}} values after NCOST, but has {values.shape[1]}."
    errors.add(table, counts & ~fits, problem, "Correct NCOST, or add the values.", width)
    used = np.arange(values.shape[1]) < width[:, None]
    finite = (np.isfinite(values) | ~used).all(axis=1)
    errors.add(table, fits & ~finite, f"{row} has a NaN or Inf.", "Give finite costs.")
    if len(spare := np.flatnonzero(((np.nan_to_num(values) != 0) & ~used).any(axis=1))):
        case.notes.append(
            f"Values past NCOST are not used, as in MATPOWER: {counted(len(spare), 'row')}"
            f" of {table}, first row {spare[0] + 1}."
        )
    return np.asarray(fits & finite)


def _cost(row: list[float]) -> Cost:
    terms = int(row[3])
    if row[0] == POLYNOMIAL:
        return Polynomial(tuple(reversed(row[_HEAD : _HEAD + terms]))) if terms else _FREE
    points = row[_HEAD : _HEAD + 2 * terms]
    return Piecewise(tuple(points[::2]), tuple(points[1::2]))
