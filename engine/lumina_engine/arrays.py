"""Array types, and row selection for records of arrays."""

from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Rows = Ints | Bools | slice

Record = TypeVar("Record", bound=Any)


def take(record: Record, rows: Rows) -> Record:
    """A copy of a dataclass with each of its arrays cut down to these rows."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return replace(record, **{k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)})
