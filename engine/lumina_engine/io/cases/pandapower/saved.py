"""A saved network as plain tables.

pandapower's own `from_json` imports the modules and builds the objects that a file names. This
reads only numbers and text, so a file can run nothing.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandapower
import pandas as pd
from pandapower.convert_format import convert_format

from lumina_engine.errors import InputError
from lumina_engine.io.text import read_text

Row = dict[str, Any]

_SETTINGS = ("version", "format_version", "f_hz", "sn_mva")
_OBJECTS = ("controller", "characteristic", "protection", "output_writer", "group", "measurement")
_TYPES = re.compile(r"bool(ean)?|(float|u?int|Int)(32|64)")


def open_net(path: Path) -> tuple[Any, dict[str, int]]:
    """The network in today's format, and how many rows each table of objects had."""
    try:
        saved = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        problem, place = f"This is not valid JSON: {error.msg}.", f"line {error.lineno}"
        raise InputError(problem, "Save the network again.", path, place) from None
    saved = _content(saved)
    if not isinstance(saved, dict) or not _is_table(saved.get("bus")):
        remedy = "Save one with pandapower.to_json. Name PSS/E's JSON with the suffix .rawx."
        raise InputError("This is not a pandapower network.", remedy, path)
    net, left_out = pandapower.create_empty_network(add_stdtypes=False), {}
    net["format_version"] = saved.get("version")
    for name, value in saved.items():
        if name in _SETTINGS:
            net[name] = _content(value)
        elif name == "user_pf_options":
            net[name] = {option: _content(setting) for option, setting in value.items()}
        elif name in _OBJECTS and _is_table(value):
            left_out[name] = len(_content(value)["index"])
        elif _is_table(value) and (name == "res_bus" or not name.startswith(("res_", "_"))):
            net[name] = _table(value)
    return convert_format(net, drop_invalid_geodata=True, donot_open_newer=False), left_out


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) and value.get("_class") == "DataFrame"


def _content(value: Any) -> Any:
    """What a wrapped value holds, whatever class it names."""
    if not isinstance(value, dict) or "_object" not in value:
        return value
    content = value["_object"]
    return json.loads(content) if isinstance(content, str) else content


def _table(value: dict[str, Any]) -> pd.DataFrame:
    split = _content(value)
    index = split["index"] or pd.RangeIndex(0)
    table = pd.DataFrame(split["data"], index=index, columns=split["columns"])
    for column, kind in value.get("dtype", {}).items():
        if _TYPES.fullmatch(kind) and column in table:
            has_gaps = kind.startswith(("int", "uint")) and table[column].isna().any()
            table[column] = table[column].astype("float64" if has_gaps else kind)
    return table


def rows(net: Any, table: str) -> Iterator[Row]:
    """Each row without its empty cells. `id` is like `line 3`, and `name` is text."""
    frame = net[table].astype(object)
    for index, row in zip(
        frame.index, frame.where(frame.notna(), None).to_dict("records"), strict=True
    ):
        filled = {column: value for column, value in row.items() if value is not None}
        yield filled | {"index": index, "id": f"{table} {index}", "name": text(filled.get("name"))}


def text(value: Any) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def save_net(net: Any, folder: Path) -> Path:
    """A network in memory goes through a file, so that it gets the same reading and checks."""
    if not isinstance(net, pandapower.pandapowerNet):
        problem = f"A case cannot be of the type {type(net).__name__}."
        raise InputError(problem, "Give a file's path, a sample's name or a pandapower network.")
    stem = re.sub(r"\W+", "_", text(net.name))[:60].strip("_") or "network"
    path = folder / f"{stem}.json"
    path.write_bytes(pandapower.to_json(net).encode())
    return path
