"""The kernels' gradient, matrix and factor, against finite differences and dense algebra."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.network.state import Conditions
from lumina_engine.solver import symbolic
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.formulation import Formulation, MonitoredLimits, Softness
from lumina_engine.solver.kernels.kkt import linearise
from lumina_engine.solver.kernels.lanes import entry, get, lane_array, put, sin_cos
from lumina_engine.solver.kernels.ldl import backward, factor
from lumina_engine.solver.kernels.newton_step import aim, first_direction, next_direction
from lumina_engine.solver.kernels.program import BLOCK, LAM_P, LAM_Q, OBJECTIVE, SUPERNODE, VA, VM
from lumina_engine.solver.kernels.stream import enter
from lumina_engine.solver.problems.loadability import load_growth
from lumina_engine.solver.starts.cold import fresh_start
from lumina_engine.solver.symbolic import matrix_entry

STEP = 1e-6


@entry
def call(program, batch, lanes, stage):
    if stage == 0:
        enter(program.nodes.bus, batch, 0, lanes, 0)
    elif stage == 1:
        linearise(program, lanes.inputs, lanes.at, lanes.work)
    elif stage < 4:
        for k in range(len(lanes.step.s)):
            aim(lanes.work, lanes.step, k, get(lanes.step.s, k))
        if stage == 2:
            _, count = first_direction(program, lanes.inputs, lanes.at, lanes.work, lanes.step)
            put(lanes.work.metrics, OBJECTIVE, count)
        else:
            next_direction(program, lanes.inputs, lanes.at, lanes.work, lanes.step)
    else:
        sin, cos = sin_cos(get(lanes.step.x, 0))
        put(lanes.step.x, 0, sin)
        put(lanes.step.x, 1, cos)


class Probe:
    """case14 with shifters, a switched shunt, curved costs and some ratings that are currents.

    It sits at a random interior iterate.
    """

    def __init__(self, seed, extras=(), soft=False):
        case, random = read_case(find_case("case14")), np.random.default_rng(seed)
        costs = tuple(replace(c, coefficients=(1.0, 20.0, 0.05, 1e-4)) for c in case.gens.p_cost)
        rated_vm = np.tile(
            [[1.0, 1.0], [np.nan, np.nan], [1.05, 0.9], [0.95, 0.0], [np.nan] * 2], (4, 1)
        )
        case = replace(
            case,
            buses=replace(case.buses, gs=random.uniform(0, 5, 14)),
            listed_shunts=replace(case.shunts, bmin=case.shunts.bs - 30, bmax=case.shunts.bs + 50),
            gens=replace(case.gens, p_cost=costs),
            branches=replace(case.branches, shift=random.uniform(-5, 5, 20), rated_vm=rated_vm),
        )
        circuit = Circuit(case)
        monitor = MonitoredLimits(thermal=np.arange(20) % 4 > 0, angle=np.arange(20) % 3 > 0)
        softness = Softness(np.where(np.arange(14) % 2, 50, np.inf), 20, 30) if soft else None
        formulation = Formulation(circuit, circuit.equipment.priced, monitor, extras, softness)
        loads = Conditions.of(case)
        self.program, self.nodes = formulation.program, len(circuit)
        self.batch, self.lanes, _ = formulation.prepare(loads, fresh_start(formulation, loads))
        self.run(0)
        self.x, self.s, self.z = (part[:, 0] for part in self.lanes.at)
        self.x += random.uniform(-0.1, 0.1, len(self.x))
        self.s[:], self.z[:] = random.uniform(0.2, 2, (2, len(self.s)))
        kind = np.r_[np.arange(4 * self.nodes) % 4, np.full(len(self.x) - 4 * self.nodes, VM)]
        self.is_multiplier, self.is_angle = np.isin(kind, (LAM_P, LAM_Q)), kind == VA
        self.x[self.is_multiplier] *= 30

    def run(self, stage):
        call(self.program, self.batch, self.lanes, stage)

    def conditions(self):
        """The Lagrangian, its gradient as the kernel has it, and the limits' values."""
        self.run(1)
        work, pin = self.lanes.work, self.lanes.inputs.reference_weight[:, 0]
        residual, h = work.residual[:, 0].copy(), work.h[:, 0].copy()
        pinned = pin @ (self.x[self.is_angle] - self.program.nodes.reference_angle) ** 2 / 2
        balances = self.x[self.is_multiplier] @ residual[self.is_multiplier]
        return np.r_[
            work.metrics[OBJECTIVE, 0] + balances + self.z[: len(h)] @ h + pinned, residual, h
        ]

    def differences(self):
        columns = []
        for unknown, value in enumerate(self.x.copy()):
            sides = []
            for shift in (STEP, -STEP):
                self.x[unknown] = value + shift
                sides.append(self.conditions())
            self.x[unknown] = value
            columns.append((sides[0] - sides[1]) / (2 * STEP))
        gradient, hessian, slopes = np.split(np.array(columns).T, [1, 1 + len(self.x)])
        return gradient[0], hessian, slopes

    def whole_matrix(self):
        _, hessian, slopes = self.differences()
        return hessian + slopes.T @ ((self.z / self.s)[:, None] * slopes), slopes


@pytest.fixture(params=[1, 6, 400], ids=lambda blocks: f"panels of {blocks}")
def panels(request, monkeypatch):
    monkeypatch.setattr(symbolic, "PANEL_BLOCKS", request.param)
    monkeypatch.setattr(symbolic, "_eliminated", symbolic._eliminated.__wrapped__)
    return request.param


@pytest.fixture
def probe(panels):
    return Probe(seed=panels)


def test_the_residual_is_the_gradient_of_the_lagrangian(probe):
    residual = probe.conditions()[1 : 1 + len(probe.x)]
    assert residual == pytest.approx(probe.differences()[0], abs=1e-5)


def test_the_matrix_is_the_hessian_with_limits_and_injections_eliminated(probe):
    whole, kept = probe.whole_matrix()[0], 4 * probe.nodes
    coupling = whole[:kept, kept:]
    expected = whole[:kept, :kept] - coupling @ np.linalg.solve(whole[kept:, kept:], coupling.T)
    probe.run(1)
    rows, columns = np.nonzero(np.abs(expected) > 1e-4)
    stored = probe.lanes.work.matrix[matrix_entry(probe.program.symbolic, rows, columns), 0]
    assert len(rows) > 500
    assert stored == pytest.approx(expected[rows, columns], abs=1e-5)


def test_the_factor_gives_the_newton_step_and_counts_the_saddles(probe):
    (whole, slopes), target = probe.whole_matrix(), 0.3
    residual, h = np.split(probe.conditions()[1:], [len(probe.x)])
    pull = (probe.z * h + target) / probe.s
    dx = np.linalg.solve(whole, -residual - slopes.T @ pull)

    for stage in (2, 3):  # while factoring, and with the factor kept
        probe.lanes.step.s[:, 0] = target / probe.z
        probe.run(stage)
        assert probe.lanes.step.x[:, 0] == pytest.approx(dx, rel=1e-4, abs=1e-4)
        assert probe.lanes.step.s[:, 0] == pytest.approx(-h - probe.s - slopes @ dx, abs=1e-3)
    negative = (np.linalg.eigvalsh(whole) < 0).sum()
    assert probe.lanes.work.metrics[OBJECTIVE, 0] == negative - 2 * probe.nodes


@entry
def solve_in_place(plan, matrix, scaled, b):
    factor(plan, matrix, scaled, b)
    backward(plan, matrix, b)


def test_a_meshed_grid_is_factored_by_supernodes(panels):
    random, nodes = np.random.default_rng(panels), 60
    a, b = np.nonzero(np.triu(random.random((nodes, nodes)) < 0.12, 1))
    place, plan = symbolic.eliminate(nodes, a, b)
    assert set(plan.width) >= {0, 1, SUPERNODE}
    joined = np.eye(nodes)
    joined[place[a], place[b]] = 1
    dense = np.kron(joined, np.ones((4, 4))) * random.normal(size=(4 * nodes, 4 * nodes))
    dense += dense.T + np.diag(np.tile([30, -30], 2 * nodes))
    matrix, x = lane_array(symbolic.matrix_size(plan)), lane_array(4 * nodes)
    matrix[matrix_entry(plan, *np.nonzero(dense))] = dense[dense != 0, None]
    x[:] = given = random.normal(size=x.shape)
    solve_in_place(plan, matrix, lane_array(BLOCK * SUPERNODE), x)
    assert dense @ x == pytest.approx(given, abs=1e-10)


def test_load_growth_has_its_gradient_and_its_newton_step():
    probe = Probe(seed=2, extras=(partial(load_growth, 0.5),))
    test_the_residual_is_the_gradient_of_the_lagrangian(probe)
    test_the_factor_gives_the_newton_step_and_counts_the_saddles(probe)


def test_soft_limits_take_the_newton_step_of_the_program_with_explicit_excesses():
    """A soft limit is h - e + s = 0 with e >= 0 at a price w, so e's multiplier is y = w - z."""
    probe, target = Probe(seed=3, soft=True), 0.3
    _, hessian, slopes = probe.differences()
    residual, h = np.split(probe.conditions()[1:], [len(probe.x)])
    (s, e), (z, y) = (np.split(part.copy(), [len(h)]) for part in (probe.s, probe.z))
    soft = np.eye(len(h))[:, probe.program.monitored.soft_rows]
    assert 0 < len(e) < len(h)

    # The unknowns are dx and dz, once ds and de are taken from s z = target and e y = target.
    matrix = np.block([[hessian, slopes.T], [slopes, -np.diag(s / z + soft @ (e / y))]])
    step = np.linalg.solve(matrix, -np.r_[residual, h + target / z - soft @ (target / y)])
    dx, dz = np.split(step, [len(probe.x)])
    probe.lanes.step.s[:, 0] = target / probe.z
    probe.run(2)
    ds, de = np.split(probe.lanes.step.s[:, 0], [len(h)])
    assert probe.lanes.step.x[:, 0] == pytest.approx(dx, rel=1e-4, abs=1e-4)
    assert probe.lanes.step.z[:, 0] == pytest.approx(np.r_[dz, -soft.T @ dz], rel=1e-4, abs=1e-3)
    assert h + slopes @ dx - soft @ (e + de) + s + ds == pytest.approx(0, abs=1e-3)


def test_sines_and_cosines_are_exact_to_rounding(probe):
    angles = np.array([0, 1e-9, -0.4, 1.5, np.pi, -3.0, 7.0, -40.0])
    probe.lanes.step.x[0] = angles
    probe.run(4)
    assert probe.lanes.step.x[:2] == pytest.approx(
        np.array([np.sin(angles), np.cos(angles)]), abs=1e-13
    )
