"""How far a model can be trusted on a case, in an operator's words."""

from dataclasses import dataclass, replace

from lumina_engine.network.labels import counted
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.surrogate.evaluation.report import evaluate
from lumina_engine.surrogate.evaluation.scores import Scores
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.registry import ModelRef

GOOD_COST_GAP_PCT, GOOD_BRIER, GOOD_CLOSURE_PCT, FEW_PCT = 0.1, 0.01, 99.0, 5.0
GOOD_SOLVED = 1.8  # times the flagged share
FEWEST_ROWS = 16  # in a shorter sweep, each scenario is more or less its own base point
QUICK_NODES = 100_000  # scenarios times buses


@dataclass(frozen=True)
class Reliability:
    headline: str
    facts: list[tuple[str, str]]
    advice: str


def reliability_report(
    model: ModelRef,
    network: Network,
    sweep: Sweep | None = None,
    rows: int = 256,
    outages: OutageSetup | None = None,
) -> Reliability:
    rows = min(rows, max(QUICK_NODES // len(network.buses), FEWEST_ROWS))
    if sweep is not None and (len(sweep) >= FEWEST_ROWS or (outages and outages.scheduled)):
        return reliability_of(evaluate(model, network, sweep, rows, "cpu", outages))
    trust = reliability_of(evaluate(model, network, None, rows, "cpu", outages))
    return replace(trust, headline=f"{trust.headline} Those had each load varied ±20 %.")


def reliability_of(scores: Scores) -> Reliability:
    parts = [_of_intact(scores)] if "risk" in scores else []
    if "outages" in scores:
        parts.append(_of_outages(scores["outages"]))
    return Reliability(
        " ".join(part.headline for part in parts),
        [fact for part in parts for fact in part.facts],
        " ".join(
            [*(part.advice for part in parts), "Solved verdicts never depend on it."]
        ).lstrip(),
    )


def _of_outages(scores: Scores) -> Reliability:
    if not scores["outages"]:
        return Reliability("No outage could be checked: the model rates none of these.", [], "")
    headline = f"Of {counted(scores['outages'], 'outage')} solved to check it, "
    if not scores["flagged"]:
        alarms = counted(scores["false_alarms"], "false alarm")
        return Reliability(f"{headline}none broke a limit, and it raised {alarms}.", [], "")
    share, solved = 100 * scores["flagged"] / scores["outages"], scores["solved_pct"]
    headline += (
        f"{share:.1f} % broke a limit or had no power flow, and its riskiest "
        f"{solved['model']['99']:.1f} % held 99 % of those."
    )
    facts = list(outage_measures(scores).items())
    facts[1:1] = [
        ("… without the HGT", figure(solved["estimate"]["99"], ".1f", " %")),
        ("… by the LODF index", figure(solved["lodf"]["99"], ".1f", " %")),
    ]
    advice = "It ranks outages well."
    if solved["model"]["99"] > GOOD_SOLVED * share + 1:
        advice = "It ranks outages loosely here: fine-tuning on its outages should help."
    return Reliability(headline, facts, advice)


def outage_measures(scores: Scores) -> dict[str, str]:
    solved, location = scores["solved_pct"]["model"], scores["location"]["model"]
    cures, foreseen = scores["infeasible"], "–"
    if cures["infeasible"] or cures["false_alarms"]:
        foreseen = "{foreseen:,} of {infeasible:,}, and {false_alarms:,} false".format(**cures)
    return {
        "Outages to solve, to find 99 % of the flagged": figure(solved["99"], ".1f", " %"),
        "Outages flagged": figure(100 * scores["flagged"] / scores["outages"], ".1f", " %"),
        "Worst bus among its top five": figure(location["top_five_pct"], ".1f", " %"),
        "Worst limit's family named first": figure(location["family_pct"], ".1f", " %"),
        "Infeasible foreseen, in a sample": foreseen,
        "Outage risk error (log loss)": figure(scores["log_loss"], ".4f"),
    }


def _of_intact(scores: Scores) -> Reliability:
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
    facts[1:1] = [
        (label, figure(scores[stage]["solution_mse"]))
        for label, stage in (("… without the HGT", "without_hgt"), ("… with no model", "estimate"))
    ]
    return Reliability(f"{headline}.", facts, advice)


def measures(scores: Scores) -> dict[str, str]:
    risk, balance = scores["risk"], scores.get("violations", {}).get("p_balance", {})
    return {
        "Solution error (MSE)": figure(scores["solution_mse"]),
        "Cost gap": figure(scores["cost_gap_pct"], ".4f", " %"),
        "Power flow closes": figure(scores.get("closure_pct"), ".1f", " %"),
        "Mean imbalance at a bus": figure(balance.get("mean"), ".1e", " p.u."),
        "Flagged scenarios foreseen": figure(risk["recall"], ".1%"),
        "Limiting bus named": figure(scores["location"]["bus_pct"], ".1f", " %"),
        "Limiting family named": figure(scores["location"]["family_pct"], ".1f", " %"),
        "Risk error (Brier score)": figure(risk["brier"], ".4f"),
        "Outside what it has seen": figure(scores["out_of_range_pct"], ".1f", " %"),
    }


def figure(value: float | None, style: str = ".1e", unit: str = "") -> str:
    return "–" if value is None else f"{value:{style}}{unit}".replace("%", " %").replace("  ", " ")
