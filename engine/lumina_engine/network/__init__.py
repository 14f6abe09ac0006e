"""The typed grid and its physics."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .labels import (
        branch_key,
        branch_label,
        bus_label,
        counted,
        gen_key,
        gen_label,
        printable,
        shunt_label,
    )
    from .model import Network
    from .physics import (
        InService,
        branch_flows,
        branch_ratings,
        by_bus,
        in_service,
        monitored_flows,
        output_limits,
    )
    from .state import Conditions, Point
    from .summary import summarise_case
else:
    __getattr__ = lazy_exports(__name__, __file__)
