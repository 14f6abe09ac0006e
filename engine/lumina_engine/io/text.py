"""A file's bytes and text, within a size limit."""

from contextlib import suppress
from pathlib import Path

from lumina_engine.errors import InputError

MAX_FILE_MB = 128  # the 82,000-bus case is 23 MB

# Unicode and what Windows saves. Left to choose among all, a few accents pass for a DOS code page.
_ENCODINGS = [
    *(f"utf_{form}" for form in ("8", "16", "16_le", "16_be", "32", "32_le", "32_be")),
    *(f"cp{page}" for page in (1252, 1251, 932, 949)),
    "gb18030",
    "latin_1",
]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_MB * 2**20 + 1)
    except OSError as error:
        raise InputError(f"Cannot read the file: {error.strerror}.", file=path) from error
    if len(data) > MAX_FILE_MB * 2**20:
        raise InputError(
            f"The file is over the limit of {MAX_FILE_MB} MB.",
            "Check that it is the right one.",
            path,
        )
    return data


def read_text(path: Path) -> str:
    return as_text(read_bytes(path), path)


def as_text(data: bytes, path: Path) -> str:
    """From any encoding, with every line ending as a newline."""
    return _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, path: Path) -> str:
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):  # training machines need no more than this
            return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    decoded = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError("This is not a text file.", "Save it as UTF-8 text.", path)
    return str(decoded)
