from pathlib import Path

import pytest

from lumina_engine.errors import InputError
from lumina_engine.io.cases.reader import read_case

PLAIN = (Path(__file__).parent / "cases" / "plain.m").read_text()
VALLEY = (Path(__file__).parent / "cases" / "valley.raw").read_text()


@pytest.fixture(scope="session")
def plain_text():
    return PLAIN


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads the plain five-bus case with statements added (from line 29) and text swapped."""
    path = tmp_path_factory.mktemp("cases") / "edited.m"

    def read(added="", swaps=None, text=PLAIN):
        for old, new in (swaps or {}).items():
            assert old in text
            text = text.replace(old, new)
        path.write_bytes((text + added).encode())
        return read_case(path)

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(*args, **kwargs):
        with pytest.raises(InputError) as caught:
            read(*args, **kwargs)
        assert "edited.m" in str(caught.value)
        return str(caught.value)

    return refusal


@pytest.fixture
def raw(tmp_path):
    """Reads the six-bus PSS/E case with text swapped, and records added to named sections."""

    def raw(swaps=None, text=VALLEY, name="valley.raw", **added):
        for old, new in (swaps or {}).items():
            assert old in text
            text = text.replace(old, new)
        for section, records in added.items():
            start = text.index("\n", text.index(f"BEGIN {section.replace('_', '-').upper()}")) + 1
            text = f"{text[:start]}{records}\n{text[start:]}"
        (tmp_path / name).write_bytes(text.encode())
        return read_case(tmp_path / name)

    return raw
