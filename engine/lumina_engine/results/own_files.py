"""Keeps what is written away from the files that a run was made from, and from the run's own."""

from collections.abc import Iterable
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.folders import file_names
from lumina_engine.results.folder import CAPACITY, ELEMENTS, VERIFICATION
from lumina_engine.results.record import FILE_NAME
from lumina_engine.results.run import Run
from lumina_engine.study.columns import STORED

_OF_THE_RUN = (FILE_NAME, ELEMENTS, VERIFICATION, CAPACITY, "inputs", *STORED)


def refuse_inputs(run: Run, targets: Iterable[Path]) -> None:
    """Inputs are known by name, since a study's files are often moved or copied together."""
    inputs = {name.casefold() for name in run.record.inputs}
    for path in targets:
        if any(path.resolve().is_relative_to(run.folder.resolve() / name) for name in _OF_THE_RUN):
            raise InputError("This is part of the run itself.", "Choose another place.", path)
        if inputs.intersection(name.casefold() for name in file_names(path)):
            raise InputError(
                "The run was made from a file of this name, so it is never written over.",
                "Choose another name.",
                path,
            )
