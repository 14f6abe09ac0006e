"""Files as users have them: cases, sweeps and contingency lists."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .cases.pandapower.saved import save_net
    from .cases.reader import read_case
    from .samples import CASE_SUFFIXES, find_case
    from .sweeps.assignment import ColumnError
    from .sweeps.column_map import MEANINGS, MapEntries
    from .sweeps.reader import SWEEP_SUFFIXES, read_sweep
else:
    __getattr__ = lazy_exports(__name__, __file__)
