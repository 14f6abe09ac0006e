"""The AC constraints in torch, so that gradients flow through them. Per unit and radians.

Voltage and generator limits are not here: the model's outputs are held within them.
"""

import numpy as np

from lumina_engine.grid.network import Network
from lumina_engine.grid.physics import admittances
from lumina_engine.surrogate.features import WIDEST
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.training.torch_ops import TorchOps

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
        constants = {
            "own_g": own.real,
            "own_b": own.imag,
            "g": mutual.real,
            "b": mutual.imag,
            "rating": np.tile(branches.rate_a / base, 2),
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
        lead, own, both = near[:, 0] - far[:, 0], near[:, 1] ** 2, near[:, 1] * far[:, 1]
        cos, sin = both * lead.cos(), both * lead.sin()
        p = closed * (c["own_g"] * own + c["g"] * cos + c["b"] * sin)
        q = closed * (c["g"] * sin - c["b"] * cos - c["own_b"] * own)
        drawn, squared = batch["demand"] - self._from_units(values["gen"]), values["bus"][:, 1] ** 2
        return {
            "p_balance": self._from_ends(p) + drawn[:, 0] + c["gs"] * squared,
            "q_balance": self._from_ends(q) + drawn[:, 1] - c["bs"] * squared,
            "thermal": ((p * p + q * q + 1e-12).sqrt() - c["rating"]).relu(),
            "angle": closed * (lead - c["widest"]).relu(),
        }
