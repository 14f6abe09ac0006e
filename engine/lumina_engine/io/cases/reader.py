"""Reads a case in any format into the typed network, without ever running the file."""

from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.io.samples import find_case
from lumina_engine.network.model import Network

_LOADS = ("This is a table, not a case.", "Name the case first. Loads go after --loads.")
_NOT_READ = {
    ".sav": ("A .sav file can be read only by PSS/E or PSLF.", "Save the case there as .raw."),
    ".pwb": ("A .pwb file is PowerWorld's own.", "Save the case there as .raw or .aux."),
    ".p": ("A pickle can run code, so it is not opened.", "Save it with pandapower.to_json."),
    ".csv": _LOADS,
    ".xlsx": _LOADS,
    ".parquet": _LOADS,
}


def read_case(path: Path | str) -> Network:
    """Reads a file by its suffix, or a bundled sample by name. Bad input is an `InputError`."""
    path = find_case(path)
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(*_NOT_READ[suffix], path)
    try:
        return _read(path, suffix)
    except ArithmeticError:
        problem = "A value in the case is too large or too small to compute with."
        raise InputError(problem, "Look for a mistyped exponent.", path) from None


def _read(path: Path, suffix: str) -> Network:
    # Each reader brings its own library, so only the one in use is imported.
    if suffix in (".raw", ".rawx"):
        from lumina_engine.io.cases.psse.reader import read_psse

        return read_psse(path)
    if suffix in (".aux", ".epc"):
        from lumina_engine.io.cases.powerworld_pslf import read_powerworld, read_pslf

        return read_powerworld(path) if suffix == ".aux" else read_pslf(path)
    if suffix == ".json":
        from lumina_engine.io.cases.pandapower.reader import read_pandapower

        return read_pandapower(path)
    from lumina_engine.io.cases.matpower.reader import read_matpower

    return read_matpower(path)
