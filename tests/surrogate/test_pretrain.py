import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file
from torch_geometric.datasets import OPFDataset

from lumina_app.cli.app import run
from lumina_engine.errors import InputError
from lumina_engine.network.physics import mismatch
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.ops import Ops
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.registry import foundation_path
from lumina_engine.surrogate.training.augmentation import Variety, make_dataset
from lumina_engine.surrogate.training.opfdata import from_dataset, read_opfdata
from lumina_engine.surrogate.training.pretrain import Report, pretrain, unfinished
from lumina_engine.surrogate.training.recipe import read_recipe

RECIPE = """
[run]
steps = 8
save_every = 4
device = "cpu"
[method]
objective = "mse"
precision = "fp32"
[data]
pool = 3
refresh = 4
batches_a_grid = 1
cases = {case14 = 2, case30 = 1}
"""
# Packages that the application needs and training must do without.
ABSENT = "polars pandapower pandas textual typer rich lark platformdirs charset_normalizer filelock"

pytestmark = pytest.mark.usefixtures("torch_ops")


@pytest.fixture
def recipe(tmp_path):
    def write(text=RECIPE, name="tiny"):
        (tmp_path / f"{name}.toml").write_text(text)
        return tmp_path / f"{name}.toml"

    return write


def weights_of(path):
    arrays = Checkpoint.read(path.with_suffix(".safetensors")).arrays
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)])


def test_a_stopped_run_carries_on_to_the_same_model(recipe, capsys):
    whole, halves = recipe(name="whole"), recipe(name="halves")
    assert run(["pretrain", str(whole)]) == 0
    assert [json.loads(line)["step"] for line in capsys.readouterr().out.splitlines()] == [4, 8]
    assert run(["pretrain", str(whole)]) == 2  # it never replaces a model unasked

    assert next(pretrain(read_recipe(halves))).step == 4
    with pytest.raises(InputError, match="different recipe"):
        next(pretrain(read_recipe(recipe(RECIPE.replace("steps = 8", "steps = 9"), "halves"))))
    assert [report.step for report in pretrain(read_recipe(recipe(name="halves")))] == [8]
    np.testing.assert_allclose(weights_of(halves), weights_of(whole), atol=1e-6)
    assert not unfinished(read_recipe(halves)).exists()


def test_the_outage_network_resumes_and_joins_the_other_in_one_file(recipe):
    small = "[outage_model]\nwidth = 8\nlayers = 1\nheads = 1\nlimit_width = 8\n"
    text = f"{RECIPE}{small}[outages]\nminutes = 0.02\nlabellers = 1\ncases = {{case30 = 1}}"
    plan = read_recipe(recipe(text))
    for report in (reports := pretrain(plan)):
        if not isinstance(report, Report):
            reports.close()
    optimum = weights_of(plan.path)
    *_, last = resumed = list(pretrain(plan))
    assert not any(isinstance(one, Report) for one in resumed)
    assert last.outage_step > report.outage_step
    model = Checkpoint.read(plan.out)
    assert model.card.details["outages"]["recipe_digest"] == plan.outage_digest
    assert OutageNetwork(model, Ops()).architecture == plan.outage_model
    assert (weights_of(plan.path)[: len(optimum)] == optimum).all()
    assert sorted(path.name for path in plan.out.parent.iterdir()) == [plan.out.name, "tiny.toml"]


def test_the_heads_carry_on_from_a_model_whose_layers_stay(recipe, outage_examples57, tmp_path):
    (tmp_path / "kept").mkdir()
    example = {name: np.ascontiguousarray(x) for name, x in outage_examples57[0].items()}
    save_file(example, tmp_path / "kept" / "0-0.safetensors")
    text = '[outages]\nstart = "foundation"\nheads_only = true\nminutes = 1e-9\nlabellers = 0\n'
    text += 'labels = "kept"\nexamples_a_step = 1\ncases = {case30 = 1}\n'
    with pytest.raises(InputError, match="other sizes"):
        list(pretrain(read_recipe(recipe(f"{text}[outage_model]\nlayers = 2"))))
    list(pretrain(plan := read_recipe(recipe(text))))
    before, after = (Checkpoint.read(path).arrays for path in (foundation_path(), plan.out))
    changed = {name for name in before if (before[name] != after[name]).any()}
    assert "outages.limit.head.weight" in changed
    assert not any("layer" in name for name in changed)


def test_two_ranks_share_their_gradients_and_the_first_ones_resume_file(recipe, tmp_path):
    """Each rank works in a folder of its own, as on two machines."""
    alone, paths = recipe(name="alone"), []
    list(pretrain(read_recipe(alone)))
    for rank in "01":
        (tmp_path / rank).mkdir()
        paths.append(recipe(name=f"{rank}/shared"))
    next(pretrain(read_recipe(paths[0])))
    launch = "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"
    local = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    code = "import os; os.chdir(os.environ['RANK']); from lumina_app.cli import main; main()"
    line = sys.executable, *launch, *local, sys.executable, "-c", code, "pretrain", "shared.toml"
    done = subprocess.run(line, capture_output=True, check=False, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    assert [json.loads(line)["step"] for line in done.stdout.splitlines()] == [8]
    # Rank 0 draws the grids that a lone run draws, so any difference is the other rank's doing.
    assert np.abs(weights_of(paths[0]) - weights_of(alone)).max() > 1e-4


def test_training_needs_only_the_numerical_libraries(recipe):
    path = recipe(RECIPE.replace("steps = 8", "steps = 1") + "[model]\nbackbone = 'gcn'")
    code = f"""
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys({ABSENT.split()!r}))
from lumina_engine.surrogate.training import finetune
from lumina_engine.surrogate.training import pretrain
from lumina_engine.surrogate.training import recipe
list(pretrain.pretrain(recipe.read_recipe(Path(sys.argv[1]))))
"""
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, check=False)
    assert path.with_suffix(".safetensors").exists(), done.stderr.decode()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[run", "not valid TOML"),
        ("[modle]", "no table 'modle'"),
        ("[run]\nstep = 1", r"\[run\]: there is no setting 'step'"),
        ("[run]\nsteps = '1'", "steps must be of type int"),
        ("[model]\nbackbone = 'mlp'", "one of hgt"),
        ("[model]\nwidth = 15", "multiple of heads"),
        ("[method]\nlearning_rate = nan", "learning_rate"),
        ("[variety]\nextreme = 2", "from 0 to 1"),
        ("[data]\ncases = {case14 = 0}", "weight above 0"),
        ("[data]\ncases = {nowhere = 1}", "nowhere"),
        ("[data]\nopfdata = ['tiny.toml']", "not an OPFData instance"),
        ("[run]\ndevice = 'tpu'\n[data]\ncases = {case14 = 1}", "no tpu device"),
        ("", "names no data"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_reason(recipe, text, said):
    with pytest.raises(InputError, match=said):
        next(pretrain(read_recipe(recipe(text))))


def test_variety_brings_extremes_and_other_equipment(sample):
    case, plain = sample("case30"), Variety(**dict.fromkeys(vars(Variety()), 0.0))

    def datasets(**changes):
        rngs = map(np.random.default_rng, range(6))
        return [make_dataset(case, replace(plain, **changes), 64, 4, rng) for rng in rngs]

    def share(name, found):
        return np.mean([dataset.batches[0][name].mean() for dataset in found])

    usual, repriced = datasets(), datasets(cost_spread=0.3, rating_spread=0.1)[0].network
    assert share("flagged", datasets(extreme=1.0)) > 2 * share("flagged", usual)
    assert repriced.gens.p_cost != case.gens.p_cost == usual[0].network.gens.p_cost
    assert (repriced.branches.rate_a != case.branches.rate_a).all()


def as_opfdata(network, pd, qd, point):
    """One solved scenario, in OPFData's layout."""
    buses, gens, lines, base = network.buses, network.gens, network.branches, network.base_mva
    costs = np.array([np.pad(cost.coefficients, (0, 3))[2::-1] for cost in gens.p_cost])
    powers = np.c_[gens.pg, gens.pmin, gens.pmax, gens.qg, gens.qmin, gens.qmax] / base
    loads, shunts = np.flatnonzero(pd), np.flatnonzero(buses.bs)
    angles, charging = np.radians(np.c_[lines.angmin, lines.angmax]), np.c_[lines.b, lines.b] / 2
    series = np.c_[lines.r, lines.x, np.tile(lines.rate_a / base, (3, 1)).T]

    def link(bus):
        return {"senders": np.arange(len(bus)), "receivers": bus}

    def branches(rows, *features):
        ends = {"senders": lines.from_bus[rows], "receivers": lines.to_bus[rows]}
        return ends | {"features": np.column_stack(features)[rows]}

    nodes = {
        "bus": np.c_[buses.base_kv, buses.kind, buses.vmin, buses.vmax],
        "generator": np.c_[gens.mbase, powers, gens.vg, costs * [base**2, base, 1]],
        "load": np.c_[pd, qd][loads] / base,
        "shunt": np.c_[buses.bs, buses.gs][shunts] / base,
    }
    edges = {
        "ac_line": branches(lines.ratio == 0, angles, charging, series),
        "transformer": branches(
            lines.ratio > 0, angles, series, lines.ratio, lines.shift, charging
        ),
        "generator_link": link(gens.bus),
        "load_link": link(loads),
        "shunt_link": link(shunts),
    }
    solved = {"bus": np.c_[np.radians(point[0]), point[1]], "generator": np.c_[*point[2:]] / base}
    flows = {kind: {"features": [[0.0] * 4]} for kind in ("ac_line", "transformer")}
    instance = {
        "grid": {"nodes": nodes, "edges": edges, "context": [[[base]]]},
        "solution": {"nodes": solved, "edges": flows},
        "metadata": {"objective": 0.0},
    }
    return json.dumps(instance, default=np.ndarray.tolist)


def test_opfdata_is_read_from_json_and_from_opf_dataset(sample, recipe, tmp_path):
    case, raw = sample("case14"), tmp_path / "dataset_release_1" / "pglib_opf_case14_ieee" / "raw"
    group = raw / "gridopt-dataset-tmp" / "dataset_release_1" / "pglib_opf_case14_ieee" / "group_0"
    group.mkdir(parents=True)
    (raw / "pglib_opf_case14_ieee_0.tar.gz").touch()  # so that nothing is downloaded
    conditions = random_sweep(case, 3).conditions(np.arange(3))
    optimum = OpfSolver(case).optimise(conditions)
    for row, number in enumerate((0, 14_000, 14_999)):  # one in each of its splits
        point = [getattr(optimum.point, name)[row] for name in ("va", "vm", "pg", "qg")]
        text = as_opfdata(case, conditions.pd[row], conditions.qd[row], point)
        (group / f"example_{number}.json").write_text(text)

    dataset = from_dataset(OPFDataset(str(tmp_path), num_groups=1))
    for [(network, labelled)], rows in ((read_opfdata([raw]), 3), (dataset, 1)):
        assert len(labelled.conditions) == rows
        assert np.abs(mismatch(network, labelled.conditions, labelled.point)).max() < 0.01
        cost = OpfSolver(network).optimise(Conditions.of(network)).cost
        np.testing.assert_allclose(cost, optimum.cost[0], rtol=1e-4)
    plan = read_recipe(
        recipe("[run]\nsteps = 2\n[data]\npool = 2\nopfdata = ['dataset_release_1']")
    )
    assert next(pretrain(plan, dataset)).samples > 0
