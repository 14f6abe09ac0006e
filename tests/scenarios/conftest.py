from dataclasses import replace

import numpy as np
import pytest

from lumina_engine.errors import InputError
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.sweeps.reader import read_sweep


@pytest.fixture(scope="session")
def network():
    """The 14-bus case in two areas (buses 1-5, 6-14) and two zones (1-9, 10-14)."""
    case = read_case("case14")
    number = case.buses.number
    groups = {"area": np.where(number <= 5, 1, 2), "zone": np.where(number <= 9, 21, 22)}
    return replace(case, buses=replace(case.buses, **groups))


@pytest.fixture
def read(network, tmp_path):
    def read(content, name="sweep.csv", case=network, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sweep(path, case, **options)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        return str(caught.value)

    return refusal


@pytest.fixture(scope="session")
def same_conditions():
    def check(one, other):
        for field in vars(one):
            np.testing.assert_array_equal(getattr(one, field), getattr(other, field))

    return check
