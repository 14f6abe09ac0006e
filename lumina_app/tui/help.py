"""Help: what has the focus, the keys that work there, and every verdict and term."""

from typing import Any

from textual.screen import Screen

from lumina_app.tui.keys import described_keys
from lumina_app.tui.widgets.dialog import Reader, Section
from lumina_app.tui.widgets.frame import TabbedScreen
from lumina_app.tui.words import FAMILIES, VERDICTS, toned

_CAUSES = {
    "capacity": "The units that are running cannot cover the load and the losses.",
    "surplus": "The units cannot run that low. Usually the sweep has no unit commitment.",
    "thermal": "Branch ratings keep power from reaching the load.",
    "voltage": "Voltage limits do.",
    "angle": "Angle limits do.",
    "reactive": "Only adding or absorbing MVAr helps.",
}
_TERMS = {
    "flagged": "Any verdict but ok. Congestion alone does not flag a scenario.",
    "sweep": "The list of load scenarios that is screened.",
    "run": "A screened sweep. It is saved as it goes, and listed on the first screen.",
    "margin": "The rise in all loads that an ok scenario must bear: 3 % unless you change it.",
    "headroom": "How far all loads can rise together before no dispatch meets every limit.",
    "short, relief": "The least load to shed, by bus, so that every limit holds. The remedy is "
    "often far from the fault.",
    "all load served": "An infeasible scenario's other view: nothing is shed, so limits break.",
    "binding": "A limit that the least-cost dispatch sits on. Its worth is the saving from one "
    "more unit of it.",
    "loading": "A branch's MVA at its heavier end, as a share of its rating.",
    "price": "What one more MW at a bus would cost, in $/MWh.",
    "N-1": "Each branch and each generator is taken out in turn, under emergency ratings. Each "
    "outage is re-dispatched on its own: this is not security-constrained OPF.",
    "before re-dispatch": "The power flow just after an outage, with the units where they were.",
    "new, worse, same": "An outage's finding beside that of the intact grid.",
    "cut off": "Load that an outage disconnects. The verdict is for the rest of the grid.",
    "solved": "The exact solver proved the verdict. Infeasible rests on local evidence from two "
    "different starts, as with any AC solver.",
    "predicted": "Only the model has seen this scenario. That is an estimate, never a proof.",
    "risk": "The model's estimate of the chance that a scenario is flagged. It sets the order of "
    "proof, and never changes a solved verdict.",
    "model, prior": "The model is a neural network that estimates a scenario's solution. The prior "
    "is the estimate that it starts from, which needs no learning.",
    "fine-tuning": "Training the model further on your case. It is kept only if it is better.",
    "verify": "A second opinion from pandapower, an independent program: confirmed, disagrees, or "
    "inconclusive if it could not converge.",
}


class HelpScreen(Reader):
    def __init__(self, beneath: Screen[Any]) -> None:
        from lumina_engine.study import VERDICT_MEANING

        nodes = (beneath.focused or beneath).ancestors_with_self
        about = next((node.HELP for node in nodes if node.HELP), "")
        keys = [
            (beneath.app.get_key_display(binding), f"{binding.description}. {binding.tooltip}")
            for _, binding in described_keys(beneath)
        ]
        if isinstance(beneath, TabbedScreen):
            keys.append((f"1–{len(beneath.panes)}", "Tabs. Press a tab's number, or click it."))
        verdicts = [(toned(m, m.tone, True), VERDICT_MEANING[name]) for name, m in VERDICTS.items()]
        super().__init__(
            "Help",
            Section("This view", text=about),
            Section("Verdicts", verdicts),
            Section("Keys", keys),
            Section("Columns", getattr(beneath.focused, "meanings", ())),
            Section("Terms", list(_TERMS.items())),
            Section("Families of limits", list(FAMILIES.items())),
            Section("Causes", list(_CAUSES.items())),
        )
