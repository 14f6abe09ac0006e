"""How far a model can be trusted on a case, in an operator's words."""

from dataclasses import dataclass, replace

from lumina_engine.network.labels import counted
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.surrogate.evaluation.report import evaluate
from lumina_engine.surrogate.evaluation.scores import Scores
from lumina_engine.surrogate.registry import ModelRef

GOOD_COST_GAP_PCT, GOOD_BRIER, GOOD_CLOSURE_PCT, FEW_PCT = 0.1, 0.01, 99.0, 5.0
FEWEST_ROWS = 16  # in a shorter sweep, each scenario is more or less its own base point
QUICK_NODES = 100_000  # scenarios times buses


@dataclass(frozen=True)
class Reliability:
    headline: str
    facts: list[tuple[str, str]]
    advice: str


def reliability_report(
    model: ModelRef, network: Network, sweep: Sweep | None = None, rows: int = 256
) -> Reliability:
    rows = min(rows, max(QUICK_NODES // len(network.buses), FEWEST_ROWS))
    if sweep is not None and len(sweep) >= FEWEST_ROWS:
        return reliability_of(evaluate(model, network, sweep, rows, "cpu"))
    trust = reliability_of(evaluate(model, network, None, rows, "cpu"))
    return replace(trust, headline=f"{trust.headline} Those had each load varied ±20 %.")


def reliability_of(scores: Scores) -> Reliability:
    risk, gap = scores["risk"], scores["cost_gap_pct"]
    headline = f"On {scores['scenarios']:,} scenarios solved to check it, "
    if risk["flagged"]:
        found = round(risk["recall"] * risk["flagged"])
        headline += f"it foresaw {found:,} of the {risk['flagged']:,} flagged"
    else:
        headline += "none was flagged"
    if risk["false_alarms"]:
        headline += f", with {counted(risk['false_alarms'], 'false alarm')}"
    if gap is not None:
        off = "under 0.001" if gap < 0.001 else f"{gap:.2g}"
        headline += f", and its cost was off by {off} % on average"
    weaknesses = {
        "misjudges the risk too often": risk["brier"] > GOOD_BRIER,
        "is loose on cost": gap is not None and gap > GOOD_COST_GAP_PCT,
        "often has no power flow": scores.get("closure_pct", 100) < GOOD_CLOSURE_PCT,
        "has not seen such loads": scores["out_of_range_pct"] > FEW_PCT,
    }
    advice = "That is good enough to rank scenarios by."
    if weak := [text for text, applies in weaknesses.items() if applies]:
        cure = "fine-tuning for longer may" if scores["tuned"] else "fine-tuning should"
        advice = f"Here it {' and '.join(weak)}: {cure} help."
    facts = list(measures(scores).items())
    if scores["prior"]["solution_mse"] is not None:
        facts.append(("Solution error with no model", figure(scores["prior"]["solution_mse"])))
    return Reliability(
        f"{headline}.",
        facts,
        f"{advice} Outages were not checked. Solved verdicts never depend on it.",
    )


def measures(scores: Scores) -> dict[str, str]:
    risk, balance = scores["risk"], scores.get("violations", {}).get("p_balance", {})
    return {
        "Solution error (MSE)": figure(scores["solution_mse"]),
        "Cost gap": figure(scores["cost_gap_pct"], ".4f", " %"),
        "Power flow closes": figure(scores.get("closure_pct"), ".1f", " %"),
        "Mean imbalance at a bus": figure(balance.get("mean"), ".1e", " p.u."),
        "Flagged scenarios foreseen": figure(risk["recall"], ".1%"),
        "Risk error (Brier score)": figure(risk["brier"], ".4f"),
        "Outside what it has seen": figure(scores["out_of_range_pct"], ".1f", " %"),
    }


def figure(value: float | None, style: str = ".1e", unit: str = "") -> str:
    return "–" if value is None else f"{value:{style}}{unit}".replace("%", " %").replace("  ", " ")
