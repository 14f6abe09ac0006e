"""Reads a MATPOWER case file, without ever executing it."""

import re
from pathlib import Path

import numpy as np

from lumina_engine.grid.network import Branches, Buses, DcLines, Generators, Network, Polynomial
from lumina_engine.grid.samples import find_case


def read_case(path: Path | str) -> Network:
    file = find_case(path)
    text = re.sub(r"%.*", "", file.read_text(errors="replace"))
    t = {
        name: np.loadtxt(body.replace(";", " ").strip().splitlines(), ndmin=2)
        for name, body in re.findall(r"mpc\.(bus|gen|branch|gencost)\s*=\s*\[([^\]]*)\]", text)
    }
    base = float(re.findall(r"baseMVA\s*=\s*([\d.]+)", text)[0])
    b, g, br = (list(np.ascontiguousarray(t[k].T)) for k in ("bus", "gen", "branch"))
    for k in (0, 1, 6, 10):
        b[k] = b[k].astype(np.int64)
    order = np.argsort(b[0])
    g[0], br[0], br[1] = (order[np.searchsorted(b[0][order], n)] for n in (g[0], br[0], br[1]))
    g[7], br[10] = g[7] > 0, br[10] != 0
    br[5:8] = [np.where(r == 0, np.inf, r) for r in br[5:8]]
    br[11] = np.where(br[11] <= -360, -np.inf, br[11])
    br[12] = np.where(br[12] >= 360, np.inf, br[12])
    costs = tuple(Polynomial(tuple(r[4 : 4 + int(r[3])][::-1])) for r in t["gencost"].tolist())
    none = np.zeros(0, np.int64)
    return Network(
        file.stem,
        base,
        Buses(*b[:13]),
        Generators(*g[:10], *np.zeros((6, len(g[0]))), p_cost=costs),
        Branches(*br[:13]),
        DcLines(none, none, none > 0, *np.zeros((13, 0))),
    )
