"""Generated sweeps. Rows are computed when asked for, so their number costs no memory."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.sweep import Sweep, scaled_loads

MAX_GENERATED = 1_000_000_000
MAX_LABELLED = 100_000
MAX_FACTOR = 100.0
MAX_BARE_FACTOR = 20.0  # anything larger is a percentage that lacks its sign
DEFAULT_SPREAD_PCT = 20.0

Grouping = Literal["bus", "area", "zone"]


@dataclass(frozen=True)
class _Generated:
    count: int

    def __len__(self) -> int:
        return self.count

    def committed(self, network: Network) -> Bools:
        return network.gen_on

    @property
    def has_schedule(self) -> bool:
        return False

    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {}


@dataclass(frozen=True)
class Ramp(_Generated):
    """All loads together, in even steps from one factor to another."""

    low: float
    high: float

    def factors(self, rows: Ints) -> Floats:
        along = rows / max(self.count - 1, 1)
        return np.asarray(self.low * (1 - along) + self.high * along)

    def conditions(self, network: Network, rows: Ints) -> Conditions:
        return scaled_loads(network, self.factors(rows)[:, None])

    def labels(self) -> tuple[str, ...] | None:
        """`105%`, to the digits that tell the steps apart. None if too many or too fine."""
        step = 100 * abs(self.high - self.low) / (self.count - 1) if self.count > 1 else 0.1
        if self.count > MAX_LABELLED or step < 1e-9:
            return None
        decimals = max(1 + math.ceil(-math.log10(step) - 1e-9), 2)
        percents = (100 * self.factors(np.arange(self.count))).round(decimals)
        return tuple(f"{percent:.15g}%" for percent in percents.tolist())


@dataclass(frozen=True)
class RandomLoads(_Generated):
    """Each bus, area or zone gets its own factor, uniform within 1 ± spread."""

    seed: int
    spread: float
    by: Grouping

    def conditions(self, network: Network, rows: Ints) -> Conditions:
        # Draws are keyed by number, so reordering the case's rows changes no load.
        factor = uniform(self.seed, rows, numbers_of(network, self.by))
        factor *= 2 * self.spread
        factor += 1 - self.spread
        return scaled_loads(network, factor)


def numbers_of(network: Network, grouping: str) -> Ints:
    """Each bus's own number, or that of its area or zone."""
    buses = network.buses
    return {"bus": buses.number, "area": buses.area, "zone": buses.zone}[grouping]


def uniform(seed: int, rows: Ints, keys: Ints) -> Floats:
    """[row, key] draws in [0, 1), each a pure function of its seed, row and key.

    NumPy's generators take microseconds to jump to a row; SplitMix64 (Steele, Lea and Flood,
    2014) gives any element of its stream directly. Each row seeds a stream of its own.
    """
    streams = _splitmix(
        _splitmix(np.array([int(seed) % 2**64], np.uint64), np.zeros(1, np.int64)), rows
    )
    bits = _splitmix(streams[:, None], keys)
    bits >>= np.uint64(11)
    return np.multiply(bits.view(np.int64), 2.0**-53, dtype=np.float64)


def _splitmix(state: NDArray[np.uint64], position: Ints) -> NDArray[np.uint64]:
    bits = state + (position + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return bits


def base_sweep(network: Network) -> Sweep:
    """The case's own loads, as one scenario."""
    return Sweep(network, Ramp(1, 1.0, 1.0), "the case's own loads", names=("base",))


def scaled_sweep(network: Network, low: float, high: float, steps: int) -> Sweep:
    _check_count(steps)
    for factor in (low, high):
        if not 0 <= factor <= MAX_FACTOR:
            raise InputError(
                f"A load factor must lie between 0 and {MAX_FACTOR:g}, not {factor:g}.",
                "1 is the case's own load: 0.8:1.2:41 runs from 80 % to 120 %.",
            )
    if steps == 1 and low != high:
        raise InputError(f"One step cannot run from {low:g} to {high:g}.", "Ask for two or more.")
    ramp, name = Ramp(steps, float(low), float(high)), f"all loads × {low:g}"
    return Sweep(network, ramp, name + (f" to {high:g}" if steps > 1 else ""), ramp.labels())


def parse_scale(text: str) -> tuple[float, float, int]:
    """The arguments of `scaled_sweep`, from LO:HI:STEPS or one factor. 80% is 0.8."""
    parts = [part.strip().replace(",", ".") for part in text.split(":")]
    try:
        low, high, steps = (*parts * 2, "1") if len(parts) == 1 else parts
        return _factor(low), _factor(high), int(steps)
    except ValueError:
        raise InputError(
            f"{text!r} is not a range of load factors.",
            "Write one factor, or LO:HI:STEPS: 0.8:1.2:41 is 41 scenarios from 80 % to 120 %.",
        ) from None


def random_sweep(
    network: Network,
    count: int,
    seed: int = 0,
    spread_pct: float = DEFAULT_SPREAD_PCT,
    by: Grouping = "bus",
) -> Sweep:
    """A longer sweep with the same seed starts with the same rows."""
    _check_count(count)
    if not (math.isfinite(spread_pct) and 0 <= spread_pct <= 100):
        raise InputError(f"Loads can vary by 0 to 100 %, not {spread_pct:g} %.")
    name = f"random loads, ±{spread_pct:g} % by {by}, seed {seed}"
    return Sweep(network, RandomLoads(count, seed, spread_pct / 100, by), name)


def _factor(text: str) -> float:
    if text.endswith("%"):
        return float(text[:-1]) / 100
    if float(text) > MAX_BARE_FACTOR:
        raise InputError(
            f"A load factor of {text} looks like a percentage.",
            f"1 is the case's own load. Write {text}% or {float(text) / 100:g}.",
        )
    return float(text)


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_GENERATED:
        raise InputError(f"A generated sweep has 1 to {MAX_GENERATED:,} scenarios, not {count:,}.")
