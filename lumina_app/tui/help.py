"""Help: what has the focus, the keys that work there, and every verdict and term."""

from typing import Any

from textual.screen import Screen

from lumina_app.tui.keys import described_keys
from lumina_app.tui.widgets.dialog import Reader, Section
from lumina_app.tui.widgets.frame import TabbedScreen
from lumina_app.tui.words import FAMILIES, VERDICTS, toned
from lumina_engine.study import DEFAULT_MARGIN_PCT

_CAUSES = {
    "capacity": "The units that are running cannot cover the load and the losses.",
    "surplus": "The units cannot run that low. Usually the sweep has no unit commitment.",
    "thermal": "Branch ratings keep power from reaching the load.",
    "voltage": "Voltage limits keep power from reaching the load.",
    "angle": "Angle limits keep power from reaching the load.",
    "reactive": "Only adding or absorbing MVAr helps.",
}
_TERMS = {
    "scenario": "One state of the grid's loads, such as an hour of a year.",
    "sweep": "The list of scenarios that is screened.",
    "run": "A screened sweep. It is saved as it goes, and listed on the first screen.",
    "flagged": "Any verdict but ok. Congestion alone does not flag a scenario.",
    "dispatch": "How the generators run. Optimal is the least-cost AC optimal power flow. "
    "Scheduled is a power flow at the MW and voltages that you gave.",
    "margin": "The rise in all loads that an ok scenario must bear. Unless you set one, it is "
    f"{DEFAULT_MARGIN_PCT:g} % on the intact grid and 0 after an outage.",
    "headroom": "How far all loads can rise together before a limit can no longer be met.",
    "short, relief": "The least load to shed, by bus, so that every limit holds. It is often far "
    "from the limit that breaks.",
    "all load served": "An infeasible scenario with nothing shed, which shows the limits that "
    "break.",
    "binding": "A limit that the least-cost dispatch sits on. Its worth is the saving from one "
    "more unit of it.",
    "loading": "A branch's MVA or current at its heavier end, as a share of its rating.",
    "price": "What one more MW at a bus would cost, in $/MWh: the locational marginal price.",
    "N-1": "Each branch and each generator is taken out in turn, under emergency ratings. Each "
    "outage is cured on its own: this is not security-constrained OPF.",
    "before re-dispatch": "The power flow before anyone acts, with the units where they were.",
    "moved": "The fewest MW of re-dispatch that cure a scenario.",
    "new, worse, same": "An outage's finding beside that of the intact grid.",
    "cut off": "Load that an outage disconnects.",
    "solved": "The verdict comes from the AC equations. As with any AC solver, infeasible means "
    "that no solution was found from several starting points.",
    "predicted": "Only the model has seen this scenario, so its verdict is an estimate.",
    "risk": "The model's estimate of the chance that a scenario is flagged. The riskiest are "
    "solved first. It never changes a solved verdict.",
    "model": "A graph neural network that estimates which scenarios are trouble.",
    "fine-tuning": "Training the model further on your case. It is kept only if it is better.",
    "verify": "Solve a scenario again with pandapower, an independent program. It confirms, "
    "disagrees, or is inconclusive if it does not converge.",
}


class HelpScreen(Reader):
    def __init__(self, beneath: Screen[Any]) -> None:
        from lumina_engine.study import FAMILY_NAME, VERDICT_MEANING

        nodes = (beneath.focused or beneath).ancestors_with_self
        about = next((node.HELP for node in nodes if node.HELP), "")
        keys = [
            (beneath.app.get_key_display(binding), f"{binding.description}. {binding.tooltip}")
            for _, binding in described_keys(beneath)
        ]
        if isinstance(beneath, TabbedScreen):
            keys.append((f"1–{len(beneath.panes)}", "Tabs. Press a tab's number, or click it."))
        verdicts = [(toned(m, m.tone, True), VERDICT_MEANING[name]) for name, m in VERDICTS.items()]
        families = [
            (FAMILY_NAME[name], f"{family.meaning} In the filter: {name}.")
            for name, family in FAMILIES.items()
        ]
        super().__init__(
            "Help",
            Section("This view", text=about),
            Section("Verdicts", verdicts),
            Section("Keys", keys),
            Section("Columns", getattr(beneath.focused, "meanings", ())),
            Section("Terms", list(_TERMS.items())),
            Section("Kinds of limit", families),
            Section("Causes", list(_CAUSES.items())),
        )
