import struct
import zlib

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.script import run_script
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.cases.storage import as_version_1
from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.physics import admittances


@pytest.fixture
def tables(plain_text, tmp_path):
    (tmp_path / "plain.m").write_text(plain_text)
    fields = run_script(tmp_path / "plain.m").fields["mpc"].fields
    return {name: value.data for name, value in fields.items() if name != "version"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "case.mat"


def test_a_struct_of_any_name(read, tables, path):
    names = np.array([["Zürich"], ["b"], [""], ["d"], ["e"]], object)
    results = tables | {"version": "2", "bus_name": names, "raw": {"info": 1}}
    savemat(path, {"results": results, "other": 3}, do_compression=True)
    case = read_case(path)
    assert fingerprint(case) == fingerprint(read())
    assert case.buses.name == ("Zürich", "b", "", "d", "e")


def test_version_1_variables(read, tables, path):
    savemat(path, tables | {"baseMVA": np.uint8(100)})
    assert fingerprint(read_case(path)) == fingerprint(read())


def test_octave_text(read, tables, path):
    records = ["version\n# type: sq_string\n# elements: 1\n# length: 1\n2\n"]
    for name, table in tables.items():
        rows = "".join(f" {' '.join(map(str, row))}\n" for row in table)
        records.append(
            f"{name}\n# type: matrix\n# rows: {len(table)}\n# columns: {table.shape[1]}\n{rows}"
        )
    records.append("gen_name\n# type: cell\n# rows: 3\n# columns: 1")
    records += [f"<cell-element>\n# type: string\n# elements: 1\n# length: 1\n{n}\n" for n in "abc"]
    head = (
        "# Created by Octave\n# name: mpc\n# type: scalar struct\n# ndims: 2\n 1 1\n# length: 7\n"
    )
    text = head + "".join(f"# name: {record}\n" for record in records)
    path.write_text(text)
    assert fingerprint(read_case(path)) == fingerprint(read())
    assert read_case(path).gens.name == ("a", "b", "c")
    path.write_text(text[: len(text) // 2])
    with pytest.raises(InputError, match="not a readable MAT-file"):
        read_case(path)


def test_user_constraints_are_refused(tables, path):
    savemat(path, {"mpc": tables | {"version": "2", "A": csc_array(np.eye(2))}})
    with pytest.raises(InputError, match="user-defined constraints"):
        read_case(path)


def test_a_damaged_type_tag_which_crashes_scipy(tables, path):
    savemat(path, tables)
    tag = struct.pack("<II", 9, tables["bus"].nbytes)
    path.write_bytes(path.read_bytes().replace(tag, b"\x0e" + tag[1:]))
    with pytest.raises(InputError, match="not a readable MAT-file"):
        read_case(path)


def test_other_files_are_refused_unread(path):
    path.write_bytes(b"MATLAB 7.3 MAT-file")
    with pytest.raises(InputError, match="-v7"):
        read_case(path)
    packed = zlib.compress(struct.pack("<II", 14, 2**31))
    path.write_bytes(b"MATLAB".ljust(126) + b"IM" + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(InputError, match="over 512 MB"):
        read_case(path)


def test_a_struct_saved_as_loose_variables_keeps_its_angle_limits(tables, path):
    tables["branch"][0, 11:13] = -1, 1
    savemat(path, tables | {"version": "2"})
    case = read_case(path)
    assert (case.branches.angmin[0], case.branches.angmax[0]) == (-1, 1)
    savemat(path, tables | {"version": "1"})
    assert fingerprint(read_case(path)) == fingerprint(as_version_1(case))


def test_iron_losses_from_pandapower(tables, path):
    tables["branch"][4, 8] = 0.95
    savemat(path, {"mpc": tables | {"version": "2"}})
    without = np.array(admittances(read_case(path)))
    savemat(path, {"mpc": tables | {"version": "2", "branch_g": [0, 0, 0, 0, 0.02]}})
    added = np.array(admittances(read_case(path))) - without
    assert added[:, 4] == pytest.approx([0.01 / 0.95**2, 0, 0, 0.01])
    assert not added[:, :4].any()
