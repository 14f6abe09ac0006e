import json
import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from lumina_engine.errors import InputError
from lumina_engine.folders import user_folder
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.predictor.inference import load_predictor
from lumina_engine.surrogate.registry import find_model, list_models, resolve_model, tuned_path

TUNED = "case118"


def test_a_tuned_model_is_for_its_grid_whatever_the_loads(sample):
    network = sample("case118")
    loaded = replace(network, name="x", buses=replace(network.buses, pd=network.buses.pd * 1.1))
    assert resolve_model(network).name == resolve_model(loaded).name == TUNED
    rating = network.branches.rate_a.copy()
    rating[7] += 1
    changed = replace(network, branches=replace(network.branches, rate_a=rating))
    assert resolve_model(changed).name == "foundation"
    with pytest.raises(InputError, match="other equipment"):
        resolve_model(changed, TUNED)


def test_your_own_model_comes_first_and_a_stray_file_stops_nothing(sample, home):
    network = sample("case118")
    user_folder("models").mkdir(parents=True, exist_ok=True)
    (user_folder("models") / "stray.safetensors").write_text("nonsense")
    shutil.copy(find_model(TUNED).path, tuned_path(network))
    assert resolve_model(network).path == tuned_path(network)
    assert "stray" not in [model.name for model in list_models()]
    with pytest.raises(InputError, match="foundation"):
        resolve_model(network, "no-such-model")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_is_refused_unopened(tmp_path):
    (path := tmp_path / "model.pt").write_bytes(pickle.dumps(Trap(str(tmp_path / "sprung"))))
    with pytest.raises(InputError, match="not a lumina-app model"):
        find_model(str(path))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        (None, "not a lumina-app model"),
        ({"lumina": "[]"}, "not a lumina-app model"),
        ({"lumina": json.dumps({"format": 99})}, "format 99"),
    ],
)
def test_other_safetensors_files_are_refused(tmp_path, metadata, said):
    save_file({"x": np.zeros(1)}, tmp_path / "other.safetensors", metadata)
    with pytest.raises(InputError, match=said):
        find_model(str(tmp_path / "other.safetensors"))


@pytest.mark.parametrize("damage", ["missing", "short", "nan"])
@pytest.mark.parametrize(
    "name",
    [
        "general.risk.0.weight",
        "tuned.risk.1.bias",
        "primal_dual.linear",
        "cuts.lam_p",
        "base_points.qd",
    ],
)
def test_a_damaged_array_is_reported_with_its_file(sample, tmp_path, name, damage):
    good = Checkpoint.read(find_model(TUNED).path)
    arrays, path = dict(good.arrays), tmp_path / "damaged.safetensors"
    array = arrays.pop(name)
    if damage != "missing":
        arrays[name] = array[:-1] if damage == "short" else array * np.nan
    Checkpoint(good.card, arrays).save(path)
    with pytest.raises(InputError, match=r"damaged\.safetensors: .*damaged"):
        load_predictor(find_model(str(path)), sample("case118"))


def test_an_absurd_architecture_is_refused(sample, tmp_path):
    good, path = Checkpoint.read(find_model("foundation").path), tmp_path / "vast.safetensors"
    card = replace(good.card, architecture=good.card.architecture | {"layers": 10**9})
    Checkpoint(card, good.arrays).save(path)
    with pytest.raises(InputError, match="layers must be"):
        load_predictor(find_model(str(path)), sample("case14"))
