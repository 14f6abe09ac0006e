"""Every limited quantity of a case, read from pandapower's operating point."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.labels import branch_label, bus_label, gen_label
from lumina_engine.network.model import Network
from lumina_engine.verify.pandapower_net import State
from lumina_engine.verify.units import UnitSet

# Two values this close are the same. The slack gathers every bus's mismatch, hence the room.
VOLTAGE_TOLERANCE, POWER_TOLERANCE, ANGLE_TOLERANCE = 1e-5, 2e-4, 1e-3  # p.u., p.u., degrees

_LABEL = {"bus": bus_label, "branch": branch_label, "gen": gen_label}


class Family(NamedTuple):
    """A value is NaN where its element is off."""

    quantity: str
    unit: str
    kind: str
    numbers: Ints  # as the run's tables have them
    value: Floats
    lower: Floats
    upper: Floats
    tolerance: float


class LimitValues:
    def __init__(self, case: Network, unit_set: UnitSet, state: State) -> None:
        self.case, self.unit_set, self.state = case, unit_set, state
        self.power_tolerance = power = POWER_TOLERANCE * case.base_mva
        buses, gens, branches = case.buses, case.gens, case.branches
        closed = np.where(case.branch_on, 1.0, np.nan)
        voltage = state.voltage
        across = voltage[branches.from_bus] * voltage[branches.to_bus].conj()
        lead = closed * np.angle(across, deg=True)
        output = np.full(len(gens), complex(np.nan, np.nan))
        output[case.gen_on] = state.output[: case.gen_on.sum()]
        self.output = output  # of each generator
        rating = branches.rate_a
        at_bus = "bus", buses.number
        at_branch, at_gen = (
            ("branch", np.arange(len(branches)) + 1),
            ("gen", np.arange(len(gens)) + 1),
        )
        self.families = {
            "voltage": Family(
                "voltage",
                "p.u.",
                *at_bus,
                np.where(case.is_star, np.nan, np.abs(voltage)),
                buses.vmin,
                buses.vmax,
                VOLTAGE_TOLERANCE,
            ),
            "thermal": Family(
                "flow", "MVA", *at_branch, closed * state.mva, -rating, rating, power
            ),
            "angle": Family(
                "angle",
                "degrees",
                *at_branch,
                lead,
                branches.angmin,
                branches.angmax,
                ANGLE_TOLERANCE,
            ),
            "gen_p": Family("output", "MW", *at_gen, output.real, gens.pmin, gens.pmax, power),
            "gen_q": Family(
                "reactive output", "MVAr", *at_gen, output.imag, gens.qmin, gens.qmax, power
            ),
        }

    def extremes(self) -> tuple[float, float, float]:
        """The highest loading in percent, and the lowest and highest voltage."""
        flow, vm = self.families["thermal"], self.families["voltage"].value
        loading = np.nan_to_num(100 * flow.value / flow.upper).max(initial=0.0)
        vm = vm[np.isfinite(vm)]
        return float(loading), float(vm.min() if len(vm) else 0), float(vm.max(initial=0))

    def name(self, family: str, place: int) -> str:
        of = self.families[family]
        return f"{of.quantity} of {_LABEL[of.kind](self.case, place)}"

    def broken(self, allowance: Mapping[str, float] | None = None) -> dict[tuple[str, int], str]:
        """In words, by family and element. An allowance narrows it to its own families."""
        found = {}
        for name, family in self.families.items():
            if allowance is not None and name not in allowance:
                continue
            allowed: float | Floats = allowance[name] if allowance else 0.0
            if name == "thermal":
                allowed = allowed / 100 * np.nan_to_num(family.upper, posinf=0.0)
            limit = family.value.clip(family.lower, family.upper)
            past = np.abs(family.value - limit) > allowed + family.tolerance
            for place in np.flatnonzero(past).tolist():
                found[name, int(family.numbers[place])] = (
                    f"the {self.name(name, place)} is {family.value[place]:.6g} {family.unit}, "
                    f"past its limit of {limit[place]:.6g}"
                )
        return found

    def unbalanced(self) -> Iterator[str]:
        for bus in np.flatnonzero(np.abs(self.state.lacking) > self.power_tolerance).tolist():
            yield f"{bus_label(self.case, bus)} is out of balance"

    def faults(self) -> list[str]:
        """Whatever keeps this from being a point that meets every constraint."""
        output, gens, room = self.state.output, self.case.gen_on.sum(), self.power_tolerance
        spans = [
            (constraint.name, constraint.value(output), constraint.span)
            for constraint in self.unit_set.constraints
        ]
        for end, power in zip(self.unit_set.units[gens:], output[gens:], strict=True):
            spans += [(end.name, power.real, end.p), (end.name, power.imag, end.q)]
        strayed = [
            f"{name} is not kept to"
            for name, value, (least, most) in spans
            if not least - room <= value <= most + room
        ]
        return [*self.broken().values(), *strayed, *self.unbalanced()]
