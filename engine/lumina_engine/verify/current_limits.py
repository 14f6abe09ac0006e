"""Ratings that are currents, for an optimiser that limits either every current or every MVA.

Its constraints are evaluated both ways, and each branch takes its own.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from pandapower.pypower import pipsopf_solver
from pandapower.pypower.opf_consfcn import opf_consfcn
from pandapower.pypower.opf_hessfcn import opf_hessfcn
from scipy import sparse

from lumina_engine.arrays import Ints
from lumina_engine.network.model import Branches
from lumina_engine.network.physics import end_shunts

APPARENT_POWER, CURRENT = 0, 2  # the optimiser's OPF_FLOW_LIM


def current_limits(branches: Branches, rows: Ints, ends: Ints) -> AbstractContextManager[Any]:
    """`rows` are the optimiser's branches, and `ends` its from and to bus of each."""
    rated = np.isfinite(branches.rate_a[rows])
    rows, ends = rows[rated], ends[rated]
    is_current = np.tile(branches.is_rated_by_current[rows], 2)
    if branches.rated_vm is None or not is_current.any():
        return nullcontext()
    rated_vm, shunts = np.nan_to_num(branches.rated_vm[rows]), np.array(end_shunts(branches))

    def of_currents(om: Any, ybus: Any, yf: Any, yt: Any, options: Any, lines: Ints) -> Any:
        """The same arguments, but for each end's whole current in terms of its rating."""
        scaled = []
        for end, y in enumerate((yf, yt)):
            own = sparse.csr_matrix((shunts[end, rows], (range(len(rows)), ends[:, end])), y.shape)
            scaled.append(sparse.diags(rated_vm[:, end]) @ (y + own))
        return om, ybus, *scaled, options | {"OPF_FLOW_LIM": CURRENT}, lines

    def constraints(x: Any, *given: Any) -> Any:
        h, g, dh, dg = opf_consfcn(x, *given)
        h_current, _, dh_current, _ = opf_consfcn(x, *of_currents(*given))
        dh = dh @ sparse.diags(1.0 * ~is_current) + dh_current @ sparse.diags(1.0 * is_current)
        return np.where(is_current, h_current, h), g, dh, dg

    def hessian(x: Any, multipliers: dict[str, Any], *rest: Any) -> Any:
        *given, cost_weight = rest
        balances, limits = multipliers["eqnonlin"], multipliers["ineqnonlin"]
        others = {"eqnonlin": balances, "ineqnonlin": limits * ~is_current}
        currents = {"eqnonlin": 0 * balances, "ineqnonlin": limits * is_current}
        whole = opf_hessfcn(x, others, *given, cost_weight)
        return whole + opf_hessfcn(x, currents, *of_currents(*given), 0.0)

    return patch.multiple(pipsopf_solver, opf_consfcn=constraints, opf_hessfcn=hessian)
