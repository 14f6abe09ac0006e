"""The names that MATLAB and MATPOWER define."""

from lumina_engine.io.cases.matpower import columns


def _numbered(names: str, first: int = 1) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split(), first)}


def _in_order(numbers: dict[str, int], *outputs: str) -> dict[str, int]:
    return {name: numbers[name] for name in " ".join(outputs).split()}


_GEN, _BRANCH = list(columns.GEN.columns), list(columns.BRANCH.columns)
_GEN_PRICES = "MU_PMAX MU_PMIN MU_QMAX MU_QMIN"
_BRANCH_RESULTS = "PF QF PT QT MU_SF MU_ST"
_CHANGE_TABLE = (
    _numbered("CT_LABEL CT_PROB CT_TABLE CT_ROW CT_COL CT_CHGTYPE CT_NEWVAL")
    | _numbered("CT_TBUS CT_TGEN CT_TBRCH CT_TAREABUS CT_TAREAGEN CT_TAREABRCH")
    | _numbered("CT_TLOAD CT_TAREALOAD CT_TGENCOST CT_TAREAGENCOST", first=7)
    | _numbered("CT_REP CT_REL CT_ADD")
    | _numbered("CT_LOAD_ALL_PQ CT_LOAD_FIX_PQ CT_LOAD_DIS_PQ")
    | _numbered("CT_LOAD_ALL_P CT_LOAD_FIX_P CT_LOAD_DIS_P", first=4)
    | _numbered("CT_MODCOST_X CT_MODCOST_F", first=-2)
)

# What each function returns, in its order, which is not always the columns' order.
INDEX_FUNCTIONS = {
    "idx_bus": _numbered("PQ PV REF NONE")
    | _numbered(" ".join([*columns.BUS.columns, "LAM_P LAM_Q MU_VMAX MU_VMIN"])),
    "idx_gen": _in_order(
        _numbered(" ".join([*_GEN, _GEN_PRICES])), *_GEN[:10], _GEN_PRICES, *_GEN[10:]
    ),
    "idx_brch": _in_order(
        _numbered(" ".join([*_BRANCH, _BRANCH_RESULTS, "MU_ANGMIN MU_ANGMAX"])),
        *_BRANCH[:11],
        _BRANCH_RESULTS,
        "ANGMIN ANGMAX MU_ANGMIN MU_ANGMAX",
    ),
    "idx_cost": _numbered("PW_LINEAR POLYNOMIAL") | _numbered("MODEL STARTUP SHUTDOWN NCOST COST"),
    "idx_ct": _in_order(
        _CHANGE_TABLE,
        "CT_LABEL CT_PROB CT_TABLE CT_TBUS CT_TGEN CT_TBRCH CT_TAREABUS CT_TAREAGEN CT_TAREABRCH",
        "CT_ROW CT_COL CT_CHGTYPE CT_REP CT_REL CT_ADD CT_NEWVAL CT_TLOAD CT_TAREALOAD",
        "CT_LOAD_ALL_PQ CT_LOAD_FIX_PQ CT_LOAD_DIS_PQ CT_LOAD_ALL_P CT_LOAD_FIX_P CT_LOAD_DIS_P",
        "CT_TGENCOST CT_TAREAGENCOST CT_MODCOST_F CT_MODCOST_X",
    ),
}
DEFINE_CONSTANTS = {name: n for names in INDEX_FUNCTIONS.values() for name, n in names.items()}
IDX_DCLINE = _numbered(
    " ".join([*columns.DC_LINE.columns, "MU_PMIN MU_PMAX MU_QMINF MU_QMAXF MU_QMINT MU_QMAXT"])
)

KEYWORDS = frozenset(
    word
    for words in (
        "break case catch classdef continue else elseif end for function global if otherwise",
        "parfor persistent return spmd switch try while",
        "do until endfor endfunction endif endswitch endwhile unwind_protect",  # Octave's
    )
    for word in words.split()
)
