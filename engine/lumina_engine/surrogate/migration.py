"""Reads the arrays of a model that release 0.1 stored."""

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


def from_format_1(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    migrated = {}
    for name, x in arrays.items():
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        migrated[name] = x[..., :-_OUTAGE_SIGNALS] if re.search(_READ_OUTAGES, name) else x
    return migrated
