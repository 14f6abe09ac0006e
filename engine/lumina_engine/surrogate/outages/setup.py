"""Which outages a model is tuned or tested on, and how they are judged."""

from dataclasses import dataclass

from lumina_engine.network.model import Network
from lumina_engine.scenarios.outages import Contingency
from lumina_engine.solver.flow_results import FlowSettings

AT_OPTIMUM = FlowSettings(limits_reference=True)


@dataclass(frozen=True, eq=False)
class OutageSetup:
    network: Network  # with the limits that hold after an outage
    contingencies: tuple[Contingency, ...] = ()  # left out, N-1
    settings: FlowSettings = AT_OPTIMUM
    scheduled: bool = False  # else each scenario starts from its least-cost dispatch
    redispatch: bool = True  # so it matters whether a flagged outage can be cured
