"""`runopp` on the problem that the case states, from a flat start or from a given point.

pandapower's tables cannot hold all of that problem, though the optimiser behind them can. So the
rest is written into its matrices on their way in: ratings, angle limits, reference angles,
transformer charging, any mix of costs, and the units' linear constraints. The patches are not
thread-safe.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandapower as pp
from pandapower import optimal_powerflow
from pandapower.pypower import idx_brch, idx_bus, idx_cost, idx_gen, opf_consfcn
from pandapower.pypower.add_userfcn import add_userfcn
from pandapower.pypower.opf import opf
from pandapower.pypower.totcost import totcost
from scipy import sparse

from lumina_engine.arrays import Bools, Complexes, Floats, Ints
from lumina_engine.network.model import Branches, BusKind, Cost, Network, Piecewise
from lumina_engine.network.state import Point
from lumina_engine.verify.current_limits import APPARENT_POWER, CURRENT, current_limits
from lumina_engine.verify.pandapower_net import PandapowerNet, fed
from lumina_engine.verify.units import Constraint, Unit, UnitSet, output_at

_SETTINGS = {"PDIPM_MAX_IT": 100, "PDIPM_FEASTOL": 1e-8}


class Optimum(NamedTuple):
    voltage: Complexes
    output: Complexes
    cost: float


def cost_of(units: Sequence[Unit], output: Complexes) -> float:
    return float(totcost(_cost_table(units), np.r_[output.real, output.imag]).sum())


def optimise(
    pandapower_net: PandapowerNet, case: Network, unit_set: UnitSet, start: Point | None = None
) -> Optimum | None:
    """None if it does not converge, which says nothing about the case."""
    net, live = pandapower_net.net, fed(case)
    references = np.flatnonzero(live & (case.buses.kind == BusKind.REFERENCE))
    # An idle slack generator at each reference marks its island as live.
    units = unit_set.units + [Unit("", bus, (0, 0), (0, 0)) for bus in references.tolist()]
    bus = np.array([unit.bus for unit in units])
    # The flat start is the middle of each range, so an open end needs a sensible stand-in.
    reach = 10 * (np.abs(case.buses.pd).sum() + case.base_mva)
    limits = np.nan_to_num([(*u.p, *u.q) for u in units], posinf=reach, neginf=-reach)
    # The optimiser would fix the power factor of any unit that ends at exactly 0 MW from below.
    limits[(limits[:, 0] < 0) & (limits[:, 1] == 0), 1] = 1e-12
    names = ("min_p_mw", "max_p_mw", "min_q_mvar", "max_q_mvar")
    pandapower_net.impose(case, charging_shunts=False)
    pandapower_net.fill("sgen", bus[:0])
    is_slack = np.arange(len(units)) >= len(unit_set.units)
    pandapower_net.fill(
        "gen", bus, controllable=True, slack=is_slack, **dict(zip(names, limits.T, strict=True))
    )
    net.bus["min_vm_pu"], net.bus["max_vm_pu"] = case.buses.vmin, case.buses.vmax

    def completed(matrices: dict[str, Any], options: dict[str, Any]) -> Any:
        kept = np.flatnonzero(net._is_elements["gen"])
        place = net._pd2ppc_lookups["bus"][references]
        matrices["bus"][place, idx_bus.BUS_TYPE] = idx_bus.REF
        matrices["bus"][place, idx_bus.VA] = case.buses.va[references]
        matrices["gencost"] = _cost_table([units[i] for i in kept])
        if start is not None:
            given = output_at(case, start)
            output = np.r_[given, np.zeros(len(units) - len(given))]
            _start_from(matrices, net._pd2ppc_lookups["bus"], live, start, output[kept])
            options["INIT"] = "pf"
        every_branch = np.r_[pandapower_net.lines, pandapower_net.trafos]
        branch_rows = every_branch[matrices["internal"]["branch_is"]]
        _complete_branches(matrices["branch"], case.branches, branch_rows)
        # With nothing rated the two are the same, and only the second runs.
        rated = matrices["branch"][:, idx_brch.RATE_A].any()
        options["OPF_FLOW_LIM"] = APPARENT_POWER if rated else CURRENT
        if unit_set.constraints:
            rows, least, most = _constraint_rows(unit_set.constraints, len(units))
            rows = rows[:, np.r_[kept, kept + len(units)]]
            used = rows.getnnz(axis=1) > 0
            constraints = rows[used], least[used] / case.base_mva, most[used] / case.base_mva
            add_userfcn(matrices, "formulation", _add_constraints, constraints)
        ends = matrices["branch"][:, [idx_brch.F_BUS, idx_brch.T_BUS]].real.astype(np.int64)
        with current_limits(case.branches, branch_rows, ends):
            return opf(matrices, options)

    with (
        patch.object(optimal_powerflow, "opf", completed),
        patch.object(opf_consfcn, "lil_matrix", _Jacobian),
        # The MVA limits' Hessian needs this, which SciPy has dropped.
        patch.object(sparse.csr_matrix, "H", property(lambda m: m.conj().T), create=True),
    ):
        try:
            pp.runopp(net, delta=0.0, numba=False, **_SETTINGS)
        except pp.OPFNotConverged:
            return None
    result = net.res_gen.iloc[: len(unit_set.units)]
    output = np.nan_to_num(np.asarray(result.p_mw + 1j * result.q_mvar))
    return Optimum(pandapower_net.voltage(), output, cost_of(unit_set.units, output))


def _start_from(
    matrices: dict[str, Any], place: Ints, live: Bools, start: Point, output: Complexes
) -> None:
    bus, gen, place = matrices["bus"], matrices["gen"], place[np.flatnonzero(live)]
    bus[place, idx_bus.VM], bus[place, idx_bus.VA] = start.vm[0, live], start.va[0, live]
    gen[:, idx_gen.PG], gen[:, idx_gen.QG] = output.real, output.imag
    gen[:, idx_gen.VG] = bus[gen[:, idx_gen.GEN_BUS].astype(int), idx_bus.VM]


class _Jacobian:
    """Stands in for a `lil_matrix` whose first columns are set at once, which makes them dense."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape

    def __setitem__(self, _: Any, block: sparse.csr_matrix) -> None:
        self.T = sparse.csr_matrix((block.data, block.indices, block.indptr), self.shape).T


def _complete_branches(table: Floats, branches: Branches, rows: Ints) -> None:
    table[:, idx_brch.BR_B] = branches.b[rows]
    table[:, idx_brch.RATE_A] = np.nan_to_num(branches.rate_a[rows], posinf=0.0)
    for column, limit in ((idx_brch.ANGMIN, branches.angmin), (idx_brch.ANGMAX, branches.angmax)):
        # There, zero means no limit.
        table[:, column] = np.where(limit[rows] == 0, 1e-12, limit[rows].clip(-360, 360))


def _constraint_rows(
    constraints: Sequence[Constraint], units: int
) -> tuple[sparse.csr_matrix, Floats, Floats]:
    """Over every unit's P, then every unit's Q."""
    cells = [
        (row, *term)
        for row, constraint in enumerate(constraints)
        for term in constraint.terms.items()
    ]
    row, place, weight = zip(*cells, strict=True)
    weights = sparse.csr_matrix(
        (np.array(weight, complex), (row, place)), (len(constraints), units)
    )
    least, most = np.array([constraint.span for constraint in constraints]).T
    return sparse.hstack([weights.real, weights.imag], "csr"), least, most


def _add_constraints(model: Any, constraints: tuple[sparse.csr_matrix, Floats, Floats]) -> Any:
    model.add_constraints("units", *constraints, ["Pg", "Qg"])
    return model


def _cost_table(units: Sequence[Unit]) -> Floats:
    rows = [_cost_row(u.p_cost) for u in units] + [_cost_row(u.q_cost) for u in units]
    width = max(map(len, rows), default=0)
    return np.array([row + [0.0] * (width - len(row)) for row in rows]).reshape(len(rows), width)


def _cost_row(cost: Cost) -> list[float]:
    if isinstance(cost, Piecewise):
        points = np.ravel([cost.output, cost.cost], "F")
        return [idx_cost.PW_LINEAR, 0, 0, len(cost.output), *points]
    return [idx_cost.POLYNOMIAL, 0, 0, len(cost.coefficients), *reversed(cost.coefficients)]
