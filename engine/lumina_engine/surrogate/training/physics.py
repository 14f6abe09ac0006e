"""The AC constraints in torch, so that gradients flow through them. Per unit and radians.

Voltage and generator limits are not here: the model's outputs are held within them.
"""

import numpy as np

from lumina_engine.network.model import Network
from lumina_engine.network.physics import admittances, end_power
from lumina_engine.surrogate.hgt.features import WIDEST
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.torch_ops import TorchOps

EQUALITIES = ("p_balance", "q_balance")
FAMILIES = (*EQUALITIES, "thermal", "angle")


class Physics:
    def __init__(self, network: Network, ops: TorchOps) -> None:
        buses, branches, base = network.buses, network.branches, network.base_mva
        y = admittances(network)
        # Each branch appears twice: seen from its from end, then from its to end.
        near, far = (
            np.r_[branches.from_bus, branches.to_bus],
            np.r_[branches.to_bus, branches.from_bus],
        )
        own, mutual = np.r_[y.yff, y.ytt], np.r_[y.yft, y.ytf]
        is_current = np.tile(branches.is_rated_by_current, 2)
        rated_vm = 1.0 if branches.rated_vm is None else branches.rated_vm.ravel("F")
        constants = {
            "own_g": own.real,
            "own_b": own.imag,
            "g": mutual.real,
            "b": mutual.imag,
            "rating": np.tile(branches.rate_a / base, 2),
            "is_current": 1.0 * is_current,
            "rated_vm": np.where(is_current, rated_vm, 1.0),
            "widest": np.radians(np.r_[branches.angmax, -branches.angmin]),
            "gs": buses.gs / base,
            "bs": buses.bs / base,
        }
        for limit in ("rating", "widest"):
            constants[limit] = np.minimum(constants[limit], WIDEST)
        self._constants = ops.load({name: x[:, None] for name, x in constants.items()})
        self._near, self._far = ops.gatherer(near), ops.gatherer(far)
        self._from_ends = ops.adder(near, len(buses))
        self._from_units = ops.adder(network.gens.bus, len(buses))
        self._ops = ops

    def residuals(self, batch: Arrays, values: Arrays) -> Arrays:
        """[constraint, scenario]: what each bus lacks, and how far each limit is exceeded."""
        c, near, far = self._constants, self._near(values["bus"]), self._far(values["bus"])
        closed = self._ops.concat([batch["closed"][:, 0]] * 2, 0)
        lead, y = near[:, 0] - far[:, 0], (c["own_g"], c["own_b"], c["g"], c["b"])
        p, q = (closed * s for s in end_power(*y, near[:, 1], far[:, 1], lead.cos(), lead.sin()))
        drawn, squared = batch["demand"] - self._from_units(values["gen"]), values["bus"][:, 1] ** 2
        rating = c["rating"] * (1 + c["is_current"] * (near[:, 1] - 1))
        return {
            "p_balance": self._from_ends(p) + drawn[:, 0] + c["gs"] * squared,
            "q_balance": self._from_ends(q) + drawn[:, 1] - c["bs"] * squared,
            "thermal": ((p * p + q * q + 1e-12).sqrt() * c["rated_vm"] - rating).relu(),
            "angle": closed * (lead - c["widest"]).relu(),
        }
