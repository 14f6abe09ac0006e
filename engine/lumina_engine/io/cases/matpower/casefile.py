"""A case file's fields as MATPOWER's `loadcase` would give them, and where each came from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.columns import BRANCH, GEN, Layout
from lumina_engine.io.cases.matpower.matlab.matfile import read_mat
from lumina_engine.io.cases.matpower.matlab.script import run_script
from lumina_engine.io.cases.matpower.matlab.values import Matrix, Struct, Value
from lumina_engine.network.labels import counted, printable

END_SHUNTS = ("branch_g", "branch_g_asym", "branch_b_asym")
RATED_VM = "branch_rated_vm"  # our own, for ratings that are currents
_ESSENTIAL = ("baseMVA", "bus", "gen", "branch")
_READ: tuple[str, ...] = (
    *_ESSENTIAL,
    "version",
    "gencost",
    "dcline",
    "dclinecost",
    "bus_name",
    "gen_name",
)
_READ += (*END_SHUNTS, RATED_VM)
# Descriptions, and what a solved case keeps of its solution.
_WITHOUT_EFFECT = (
    *("areas", "gentype", "genfuel", "name", "freq", "basekVA", "userfcn", "order", "internal"),
    *("om", "x", "mu", "f", "var", "nle", "nli", "lin", "qdc", "nlc", "cost", "raw", "et"),
    *("success", "iterations"),
)
_NOT_MODELLED = {
    name: meaning
    for meaning, names in {
        "user-defined constraints": "A l u user_constraints",
        "user-defined costs": "N Cw H fparm",
        "user-defined variables": "z0 zl zu",
        "reserve requirements": "reserves",
        "interface limits": "if",
        "soft limits": "softlims",
        "three-phase elements": "bus3p buslink line3p xfmr3p shunt3p load3p gen3p",
        "a meshed DC grid": "busdc convdc branchdc dcbus dcconv dcbranch bus_dc branch_dc vsc",
        "storage": "storage",
        "switches": "switch",
        "FACTS devices": "svc tcsc ssc",
        "current limits": "branch_currents",
        "series impedances that differ by direction": "branch_r_asym branch_x_asym",
    }.items()
    for name in names.split()
}


@dataclass
class CaseFile:
    path: Path
    struct: Struct
    notes: list[str] = field(default_factory=list)

    def error(self, name: str, problem: str, remedy: str) -> InputError:
        line = self.struct.lines.get(name)
        return InputError(problem, remedy, self.path, f"line {line}" if line else "")

    def matrix(self, name: str) -> Matrix:
        """Empty if the case has no such field."""
        value = self.struct.fields.get(name, Matrix(np.zeros((0, 0))))
        if not isinstance(value, Matrix) or value.is_cell:
            raise self.error(
                name, f"`{name}` is not made of numbers.", "See MATPOWER's caseformat."
            )
        rows = len(value.data) if value.data.size else 0
        return Matrix(value.data[:rows].astype(float, copy=False), value.row_lines()[:rows])

    def table(self, layout: Layout) -> dict[str, Floats]:
        """The columns by the network's names for them."""
        data = self.matrix(layout.table).data
        if len(data) and data.shape[1] < layout.required:
            raise self.error(
                layout.table,
                f"The {layout.table} table has {counted(data.shape[1], 'column')}.",
                f"It needs {layout.required}: {' '.join(list(layout.columns)[: layout.required])}.",
            )
        width = data.shape[1] if len(data) else 0
        if layout in (GEN, BRANCH) and self._is_version_1():
            width = min(width, layout.required)  # the rest hold a solution
        return {
            name: data[:, position].copy() if position < width else np.zeros(len(data))
            for position, name in enumerate(layout.columns.values())
            if name
        }

    def names(self, name: str, count: int) -> tuple[str, ...] | None:
        value = self.struct.fields.get(name)
        if value is None or _is_blank(value):
            return None
        cells = np.array([[value]], object) if not isinstance(value, Matrix) else value.data
        column = cells[0] if cells.shape == (1, count) else cells[:, 0]
        if len(column) == count and not isinstance(value, Struct):
            return tuple(cell if isinstance(cell, str) else f"{cell:.15g}" for cell in column)
        self.notes.append(f"{name} is not used: it does not have one name for each of {count:,}.")
        return None

    def _is_version_1(self) -> bool:
        version = self.struct.fields.get("version")
        if isinstance(version, Matrix) and version.data.size == 1:
            version = str(version.data.item()).removesuffix(".0")
        if version in ("1", "2"):
            return version == "1"
        if version is not None:
            raise self.error("version", "This case format version is unknown.", "Use '2' or '1'.")
        if self.matrix("gen").data.shape[1] >= len(GEN.columns):
            return False
        # MATPOWER now takes it for version 1, and drops any angle limits without a word.
        branch = self.matrix("branch").data
        angles = np.abs(branch[:, BRANCH.required :])
        if branch.shape[1] == len(BRANCH.columns) and ((angles > 0) & (angles < 360)).any():
            raise self.error(
                "branch",
                "The case has angle limits but no version, and only version 2 honours them.",
                "Add mpc.version = '2'; to the file.",
            )
        return True


def open_case_file(path: Path) -> CaseFile:
    variables = read_mat(path) if path.suffix.lower() == ".mat" else run_script(path)
    case = CaseFile(path, _case_struct(variables, path))
    _check_fields(case)
    if "gencost" in variables.lines and "gencost" not in case.struct.fields:
        case.notes.append("gencost is not used, because the file's function does not return it.")
    return case


def _case_struct(variables: Struct, path: Path) -> Struct:
    structs = {
        name: value
        for name, value in variables.fields.items()
        if isinstance(value, Struct) and value.fields.keys() & set(_ESSENTIAL)
    }
    if len(structs) > 1 and "mpc" not in structs:
        names = printable(", ".join(list(structs)[:10]))
        raise InputError(f"The file holds several cases: {names}.", "Name one mpc.", path)
    if structs:
        return structs.get("mpc") or next(iter(structs.values()))
    if "version" in variables.fields and variables.fields.keys() >= set(_ESSENTIAL):
        return variables  # a struct's fields, saved with -struct
    # Version 1 has no struct. Its tables are known by name, or else by their place as outputs.
    spelt = {name.lower(): name for name in (*_ESSENTIAL, "gencost")}
    found = {spelt[name.lower()]: name for name in variables.fields if name.lower() in spelt}
    placed = dict(zip((*_ESSENTIAL, "areas", "gencost"), variables.fields, strict=False))
    if len(variables.fields) in (4, 6) and found.items() <= placed.items():
        found = placed
    if not found:
        raise InputError(
            "There is no MATPOWER case in this file.",
            "A case sets mpc.baseMVA, mpc.bus, mpc.gen and mpc.branch. Loads go after --loads.",
            path,
        )
    return Struct(
        {"version": "1"} | {key: variables.fields[name] for key, name in found.items()},
        {key: variables.lines.get(name, 0) for key, name in found.items()},
    )


def _check_fields(case: CaseFile) -> None:
    present = {name: value for name, value in case.struct.fields.items() if not _is_blank(value)}
    refused = {name: _NOT_MODELLED[name] for name in present if name in _NOT_MODELLED}
    if "userfcn" in present and not _only_dc_lines(present["userfcn"]):
        refused["userfcn"] = "callback functions"
    if refused:
        raise case.error(
            next(iter(refused)),
            f"The case has {' and '.join(dict.fromkeys(refused.values()))}, which would change the"
            " result and which lumina-app does not model.",
            f"To screen without them, remove {', '.join(f'`{name}`' for name in refused)}.",
        )
    missing = [name for name in _ESSENTIAL[:3] if name not in present]
    if missing := missing + ["branch"] * ("branch" not in case.struct.fields):
        raise InputError(
            f"The case has no {' or '.join(f'`{name}`' for name in missing)} data.",
            "Check the spelling, and that the file was not cut short.",
            case.path,
        )
    if unused := [name for name in present if name not in (*_READ, *_WITHOUT_EFFECT)]:
        names = printable(", ".join(unused[:10]))
        case.notes.append(f"Fields that MATPOWER's model does not have are not used: {names}.")


def _only_dc_lines(callbacks: Value) -> bool:
    status = callbacks.fields.get("status") if isinstance(callbacks, Struct) else None
    if not isinstance(status, Struct):
        return False
    return all(name == "dcline" or _is_zero(on) for name, on in status.fields.items())


def _is_zero(value: Value) -> bool:
    return isinstance(value, Matrix) and not value.data.any()


def _is_blank(value: Value) -> bool:
    if isinstance(value, Struct):
        return all(map(_is_blank, value.fields.values()))
    return not value if isinstance(value, str) else not value.data.size
