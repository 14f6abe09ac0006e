"""A pandapower net that is exactly the case, and power flows on it.

It is built from the case's own branch data. Every bus is given the same nominal voltage, which
per-unit results do not depend on. A transformer's "high-voltage" side is always its from bus,
where MATPOWER has the tap, and its charging is a pair of shunts: pandapower's is only inductive.
So is whatever else a branch connects to ground at its ends.
"""

from dataclasses import dataclass

import numpy as np
import pandapower as pp
import pandas as pd

from lumina_engine.arrays import Bools, Complexes, Floats, Ints
from lumina_engine.network.islands import energised, islands, slack_buses
from lumina_engine.network.model import Network
from lumina_engine.network.physics import end_shunts, end_weights, heavier_end, impedances
from lumina_engine.network.state import Conditions
from lumina_engine.verify.units import UnitSet

KV = 100.0
_EXACT, _FEASIBLE = 1e-9, 3e-6  # p.u. of mismatch, though pandapower's option is named in MVA
_ITERATIONS = 30


@dataclass(frozen=True, eq=False)
class State:
    """An operating point as pandapower has it."""

    voltage: Complexes  # NaN where it finds no path to a slack
    output: Complexes  # of the unit set
    mva: Floats  # at each branch's heavier end, as its rating counts it
    lacking: Complexes  # what a slack bus with no unit would have to supply


class PandapowerNet:
    """One grid. Each call brings a case of it: its own loads, statuses, limits and units."""

    def __init__(self, grid: Network) -> None:
        self.grid, buses, branches = grid, grid.buses, grid.branches
        self.net = net = pp.create_empty_network(sn_mva=grid.base_mva)
        ratio = np.where(branches.ratio == 0, 1.0, branches.ratio)
        self._has_ties = branches.is_tie.any()  # their flows carry more rounding
        is_line = (ratio == 1) & (branches.shift == 0)
        self.lines = np.flatnonzero(grid.branch_on & is_line)
        self.trafos = trafos = np.flatnonzero(grid.branch_on & ~is_line)
        every_bus = pp.create_buses(net, len(buses), KV, in_service=grid.bus_on)
        pp.create_loads(net, every_bus, 0.0)
        self._create_lines()
        self._create_trafos(ratio[trafos])
        charging = 0.5j * branches.b * ~is_line * np.array([1 / ratio**2, np.ones(len(ratio))])
        grounded = np.array(end_shunts(branches))
        self._shunted = np.flatnonzero(grid.branch_on & (charging + grounded != 0).any(axis=0))
        self._charging, self._grounded = (y[:, self._shunted] for y in (charging, grounded))
        ends = branches.from_bus[self._shunted], branches.to_bus[self._shunted]
        pp.create_shunts(net, np.concatenate([every_bus, *ends]), q_mvar=0.0, vn_kv=KV)
        pp.create_gen(net, 0, 0.0)
        pp.create_sgen(net, 0, 0.0)
        self._defaults = {table: net[table].iloc[0].to_dict() for table in ("gen", "sgen")}

    def flow(
        self,
        case: Network,
        unit_set: UnitSet,
        output: Complexes,
        voltage: Complexes,
        q_limits: bool = False,
        as_given: bool = False,
    ) -> State | None:
        """`runpp` with units holding this output and, at their buses, these voltages.

        Each unit is a fixed injection. One generator at each regulated bus makes up the difference,
        which is then shared among the units there. None if it does not converge.

        It starts from the voltages rounded, so that it has to find the digits itself. `as_given`
        starts from them exactly, and accepts the mismatch that a feasible point may have.
        """
        net, count = self.net, len(case.buses)
        bus = np.array([unit.bus for unit in unit_set.units], dtype=np.int64)
        regulates = np.array([unit.regulates for unit in unit_set.units], dtype=bool)
        spare_q = np.array([unit.q for unit in unit_set.units]).reshape(-1, 2).T - output.imag
        least, most = (np.bincount(bus[regulates], q[regulates], count) for q in spare_q)
        sharers = np.bincount(bus[regulates], minlength=count)
        # A point that reports an island's balance as broken has voltages there, with no source.
        live = fed(case) if q_limits else fed(case) | (np.abs(voltage) > 0)
        slack = slack_buses(case, Conditions.of(case))[0] & live
        if not slack.any():  # a blackout
            nothing = np.zeros(count, dtype=complex)
            return State(
                np.full(count, complex(np.nan)), 0 * output, np.zeros(len(case.branches)), nothing
            )
        held = np.flatnonzero(slack | (sharers > 0))
        start = np.where(np.abs(voltage) > 0, voltage, 1.0)
        vm, va = np.abs(start), np.degrees(np.angle(start))
        self.impose(case)
        self.fill("sgen", bus, p_mw=output.real, q_mvar=output.imag)
        limits = {"min_q_mvar": least[held], "max_q_mvar": most[held]} if q_limits else {}
        limits = {name: np.where(np.isfinite(q), q, np.nan) for name, q in limits.items()}
        self.fill("gen", held, vm_pu=vm[held], slack=slack[held], **limits)
        try:
            pp.runpp(
                net,
                init_vm_pu=vm if as_given else vm.round(3),
                init_va_degree=np.where(slack | as_given, va, va.round(1)),
                trafo_model="pi",
                enforce_q_lims=q_limits,
                tolerance_mva=_FEASIBLE if as_given else _EXACT * (10 if self._has_ties else 1),
                max_iteration=_ITERATIONS,
                numba=False,
                lightsim2grid=False,
            )
        except pp.LoadflowNotConverged:
            return None
        made_up = np.zeros(count, dtype=complex)
        made_up[held] = _power(net.res_gen, "p_mw", "q_mvar")
        shared = output + regulates * (made_up / np.maximum(sharers, 1))[bus]
        return State(self.voltage(), shared, self._mva(), made_up * (sharers == 0))

    def impose(self, case: Network, charging_shunts: bool = True) -> None:
        """Only branches are opened: pandapower finds for itself which buses that cuts off."""
        net, closed = self.net, case.branches.status
        net.load["p_mw"], net.load["q_mvar"] = case.buses.pd, case.buses.qd
        net.line["in_service"], net.trafo["in_service"] = closed[self.lines], closed[self.trafos]
        of_branches = (self._grounded + self._charging * charging_shunts) * closed[self._shunted]
        y = np.r_[case.buses.gs + 1j * case.buses.bs, of_branches.ravel() * case.base_mva]
        net.shunt["p_mw"], net.shunt["q_mvar"] = y.real, -y.imag

    def fill(self, table: str, bus: Ints, **columns: np.ndarray | bool) -> None:
        """Replaces a table of units, much faster than pandapower's own functions."""
        self.net[table] = pd.DataFrame(self._defaults[table] | {"bus": bus} | columns)

    def voltage(self) -> Complexes:
        result = self.net.res_bus
        return np.asarray(result.vm_pu * np.exp(1j * np.radians(result.va_degree)))

    def _mva(self) -> Floats:
        net, power = self.net, np.zeros((2, len(self.grid.branches)), dtype=complex)
        for rows, results, ends in (
            (self.lines, net.res_line, ("from", "to")),
            (self.trafos, net.res_trafo, ("hv", "lv")),
        ):
            power[:, rows] = [_power(results, f"p_{end}_mw", f"q_{end}_mvar") for end in ends]
        shunts = _power(net.res_shunt, "p_mw", "q_mvar")[len(net.bus) :]
        power[:, self._shunted] += shunts.reshape(2, -1)
        branches, vm = self.grid.branches, np.abs(self.voltage())[None]
        weights = end_weights(branches.rated_vm, branches.from_bus, branches.to_bus, vm)
        return np.asarray(heavier_end(power[:, None], weights)[0])

    def _create_lines(self) -> None:
        branches, lines, ohms = self.grid.branches, self.lines, KV**2 / self.grid.base_mva
        if len(lines):
            pp.create_lines_from_parameters(
                self.net,
                branches.from_bus[lines],
                branches.to_bus[lines],
                length_km=1.0,
                r_ohm_per_km=impedances(branches).real[lines] * ohms,
                x_ohm_per_km=impedances(branches).imag[lines] * ohms,
                c_nf_per_km=branches.b[lines] / ohms / (2 * np.pi * self.net.f_hz) * 1e9,
                max_i_ka=1.0,
            )

    def _create_trafos(self, ratio: Floats) -> None:
        branches, trafos = self.grid.branches, self.trafos
        r, x = impedances(branches).real[trafos], impedances(branches).imag[trafos]
        if len(trafos):
            pp.create_transformers_from_parameters(
                self.net,
                branches.from_bus[trafos],
                branches.to_bus[trafos],
                sn_mva=self.grid.base_mva,
                vn_hv_kv=KV * ratio,
                vn_lv_kv=KV,
                vk_percent=100 * np.copysign(np.hypot(r, x), x),
                vkr_percent=100 * r,
                pfe_kw=0.0,
                i0_percent=0.0,
                shift_degree=branches.shift[trafos],
            )


def fed(case: Network) -> Bools:
    """The buses of the islands that have a source."""
    return np.asarray(energised(case, Conditions.of(case), islands(case))[0])


def _power(results: pd.DataFrame, p: str, q: str) -> Complexes:
    return np.nan_to_num(results[p].to_numpy(float) + 1j * results[q].to_numpy(float))
