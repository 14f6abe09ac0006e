"""Keeps the interpreter from holding up keys.

A full garbage collection takes some 0.3 s once the libraries are loaded, so it waits for a lull.
"""

import gc
import sys
import time

LULL_SECONDS = 10.0
_SWITCH_SECONDS = 0.001  # how soon a background thread hands the interpreter back
_SMALL_STEPS_ONLY = 2000, 3, 2**30
_STEPS_WORTH_COLLECTING = 50


def favour_keys() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(*_SMALL_STEPS_ONLY)


def collect_in_a_lull(last_input: float) -> None:
    if time.monotonic() - last_input > LULL_SECONDS and gc.get_count()[2] > _STEPS_WORTH_COLLECTING:
        gc.collect()
