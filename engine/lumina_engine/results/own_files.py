"""Keeps what is written away from the files that a run was made from, and from the run's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.results.folder import CAPACITY, ELEMENTS, VERIFICATION
from lumina_engine.results.record import FILE_NAME
from lumina_engine.results.run import Run
from lumina_engine.study.columns import STORED

_OF_THE_RUN = (FILE_NAME, ELEMENTS, VERIFICATION, CAPACITY, "inputs", *STORED)


def refuse_inputs(run: Run, targets: Iterable[Path]) -> None:
    """Inputs are known by name, since a study's files are often moved or copied together."""
    record = run.record
    named = (value for value in vars(record.options).values() if isinstance(value, str))
    noted = (note.partition(": ")[0] for note in record.notes)  # a note on a file starts with it
    inputs = "\n".join([record.case_file, record.sweep, *named, *noted])
    for path in targets:
        if any(path.resolve().is_relative_to(run.folder.resolve() / name) for name in _OF_THE_RUN):
            raise InputError("This is part of the run itself.", "Choose another place.", path)
        whole_name = rf"(?:^|[/\\]|[,+] | and ){re.escape(path.name)}(?:$|,| \+| and )"
        if path.is_file() and re.search(whole_name, inputs, re.IGNORECASE | re.MULTILINE):
            raise InputError(
                "The run was made from a file of this name, so it is never written over.",
                "Choose another name.",
                path,
            )
