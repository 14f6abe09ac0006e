"""Writing a file so that a crash or a full disk never leaves half of one."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WAITS = (0.01, 0.05, 0.25)  # seconds


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}.draft")
    try:
        yield draft
        _rename(draft, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # a failed write names no file
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _rename(draft: Path, path: Path) -> None:
    """Windows refuses while a reader has the file open, as the console has a run's record."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(seconds)
    draft.replace(path)
