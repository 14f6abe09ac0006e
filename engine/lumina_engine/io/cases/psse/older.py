"""Records of RAW revisions 30 and 31 in the form of revision 33, which powerio reads."""

import re

Record = list[str]

_BRANCH_FIELDS = 14  # up to its status


def as_revision_33(section: str, fields: Record, revision: int) -> Record:
    if section == "swshunt":  # it gained ADJM and STAT
        return [*fields[:2], "0", "1", *fields[2:]]
    if section == "acline":  # a minus marked the metered end
        return [end.lstrip("-") for end in fields[:2]] + fields[2:_BRANCH_FIELDS]
    if section == "bus" and revision == 30:  # GL and BL moved out, and OWNER before VM and VA
        padded = fields + [""] * 11
        return [*padded[:4], *padded[6:8], padded[10], *padded[8:10]]
    return fields


def fixed_shunt(bus: Record) -> Record | None:
    """What a bus of revision 30 holds in GL and BL."""
    gl, bl = [*bus, *[""] * 6][4:6]
    is_zero = all(re.fullmatch(r"[-+.0]*([Ee][-+0-9]*)?", value) for value in (gl, bl))
    return None if is_zero else [bus[0], "1", "1", gl, bl]
