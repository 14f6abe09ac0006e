"""MATPOWER's tables: what each column is called there, and which field of the network holds it."""

from typing import NamedTuple


class Layout(NamedTuple):
    """`columns` maps MATPOWER's names, in order, to fields; an empty field is one not kept."""

    table: str
    element: str
    columns: dict[str, str]
    required: int  # later columns may be left out, and are then zero

    def heading(self, field: str) -> str:
        return next(name for name, kept in self.columns.items() if kept == field)


def _columns(names: str, **renamed: str) -> dict[str, str]:
    return {name: renamed.get(name, name.lower()) for name in names.split()}


BUS = Layout(
    "bus",
    "bus",
    _columns(
        "BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN",
        BUS_I="number",
        BUS_TYPE="kind",
        BUS_AREA="area",
    ),
    required=13,
)
GEN = Layout(
    "gen",
    "generator",
    _columns(
        "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN PC1 PC2 QC1MIN QC1MAX QC2MIN QC2MAX",
        GEN_BUS="bus",
        GEN_STATUS="status",
    )
    | dict.fromkeys(("RAMP_AGC", "RAMP_10", "RAMP_30", "RAMP_Q", "APF"), ""),
    required=10,
)
BRANCH = Layout(
    "branch",
    "branch",
    _columns(
        "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS ANGMIN ANGMAX",
        F_BUS="from_bus",
        T_BUS="to_bus",
        BR_R="r",
        BR_X="x",
        BR_B="b",
        TAP="ratio",
        BR_STATUS="status",
    ),
    required=11,
)
DC_LINE = Layout(
    "dcline",
    "DC line",
    _columns(
        "F_BUS T_BUS BR_STATUS PF PT QF QT VF VT PMIN PMAX QMINF QMAXF QMINT QMAXT LOSS0 LOSS1",
        F_BUS="from_bus",
        T_BUS="to_bus",
        BR_STATUS="status",
        PT="",
    ),
    required=17,
)

BUS_REFERENCES = ("bus", "from_bus", "to_bus")
RATINGS = ("rate_a", "rate_b", "rate_c")
CAPABILITY_CURVE = ("pc1", "pc2", "qc1min", "qc1max", "qc2min", "qc2max")
PIECEWISE, POLYNOMIAL = 1, 2
