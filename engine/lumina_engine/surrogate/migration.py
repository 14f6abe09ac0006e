"""Reads the arrays of a model that was stored in an earlier format."""

import re

import numpy as np

_RENAMED = {
    r"^(general|tuned)\.glance\.": r"\1.risk_mlp.",
    r"^guide\.lean\.": "guide.log_ratio.",
    r"^guide\.": "primal_dual.",
    r"^anchors\.": "base_points.",
    r"^planes\.l([pq])$": r"planes.lam_\1",
    r"^planes\.": "cuts.",
    r"^envelope$": "training_range",
}
# The last inputs of these layers described an outage, and are zero for the rows that they now rate.
_READ_OUTAGES, _OUTAGE_SIGNALS = r"\.(risk|risk_mlp)\.(0|direct)\.weight$", 5

# Format 3's outage network reads more features, which come last, and has one more head.
_FEATURES = {"bus.encode.0": 20, "outage.encode.0": 23, "limit.encode": 22}
_HEAD, _HEADS = "outages.outage.head.1", 4


def from_format_1(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    migrated = {}
    for name, x in arrays.items():
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        migrated[name] = x[..., :-_OUTAGE_SIGNALS] if re.search(_READ_OUTAGES, name) else x
    return migrated


def from_format_2(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Its outage network ignores the new features."""
    if f"{_HEAD}.weight" not in arrays:
        return arrays
    migrated = dict(arrays)
    for layer, count in _FEATURES.items():
        x = arrays[name := f"outages.{layer}.weight"]
        migrated[name] = np.pad(x, ((0, 0), (0, count - x.shape[1])))
    for name in (f"{_HEAD}.weight", f"{_HEAD}.bias"):
        migrated[name] = np.pad(arrays[name], ((0, _HEADS - len(arrays[name])), (0, 0)))
    return migrated
