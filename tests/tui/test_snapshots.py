"""The main screens as text. After a change that is meant, run pytest with --snapshot-update.

Decimals are masked, since a solver's last digits differ between machines. The other tests compare
what is shown with the run's own numbers.
"""

import re

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

SMALL, LARGE = (80, 24), (160, 48)


class TextFile(SingleFileSnapshotExtension):
    _file_extension = file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture
def tour(console, snapshot):
    """Each stop is named, and is reached by its keys from the one before."""

    async def take(arguments, size, **stops):
        async with console(*arguments, size=size) as operator:
            for name, keys in stops.items():
                await operator.press(*keys.split())
                shown = re.sub(
                    r"(?<=\d\.)\d+", lambda digits: "#" * len(digits[0]), operator.screen
                )
                assert shown == snapshot(name=name, extension_class=TextFile)

    return take


async def test_start(tour):
    await tour([], SMALL, first="", form="o")


async def test_run(tour, ramp):
    await tour(
        [ramp], SMALL, scenarios="", map="2", problems="3", buses="4", branches="5", help="?"
    )


async def test_scenario(tour, ramp):
    stops = {"diagram": "3", "voltages": "4", "dispatch": "6", "prices": "7", "loading": "5"}
    await tour([ramp], SMALL, infeasible="enter", ok="escape end enter", **stops)


async def test_outages(tour, outages):
    await tour([outages], SMALL, scenarios="", ranking="3")


async def test_large(tour, ramp):
    await tour([ramp], LARGE, problems="3", scenarios="1", what_if="end enter w 9 9 enter")
