"""`lumina-app evaluate`: measure a model against the solver."""

import json
import math
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lumina_app.cli.finetune import Where, given_sweep
from lumina_app.cli.study_options import StudyArguments, takes_study
from lumina_app.cli.terminal import WIDEST, show, stdout, table

if TYPE_CHECKING:
    from rich.console import RenderableType

    from lumina_engine.surrogate import Scores

PLOT_HEIGHT = 12


@takes_study
def evaluate(
    arguments: StudyArguments,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="By default, the best for the case.")
    ] = None,
    scenarios: Annotated[int, typer.Option(metavar="N", min=8, help="The most to solve.")] = 1000,
    device: Where = "auto",
    format: Annotated[Literal["summary", "json"], typer.Option(help="What to print.")] = "summary",
) -> None:
    """Measure a model on unseen scenarios and their outages, with and without the HGT."""
    from lumina_engine.screening import outage_setup
    from lumina_engine.surrogate import evaluate, resolve_model

    study = arguments.open()
    chosen, sweep = resolve_model(study.intact, model), given_sweep(arguments, study)
    scores = evaluate(chosen, study.intact, sweep, scenarios, device, outage_setup(study))
    if format == "json":
        print(json.dumps(scores, indent=2))
    else:
        _show_summary(scores)


def _show_summary(scores: "Scores") -> None:
    from rich.text import Text

    from lumina_engine.network import printable
    from lumina_engine.surrogate import reliability_of

    trust, title = (
        reliability_of(scores),
        " · ".join(scores[key] for key in ("model", "case", "sweep")),
    )
    sections: list[RenderableType] = [
        Text.assemble((printable(title), "bold"), f"\n{trust.headline} {trust.advice}")
    ]
    if scores["outages"]["flagged"]:
        sections.append(_outages(scores["outages"]))
    if scores.get("with_optimum"):
        sections += _accuracy(scores)
    if "risk" in scores:
        sections += [_risk(scores), *_plots(scores)]
    show(*sections)


def _outages(scores: "Scores") -> "RenderableType":
    from lumina_engine.surrogate import figure

    rows = table("Outages, %", ">model", ">without the HGT", ">LODF index")
    for recall in scores["solved_pct"]["model"]:
        shares = (figure(method[recall], ".1f") for method in scores["solved_pct"].values())
        rows.add_row(f"To solve, to find {recall} % of the flagged", *shares)
    for label, key in (
        ("Worst bus among the top five", "top_five_pct"),
        ("Its family named first", "family_pct"),
    ):
        rows.add_row(label, *(figure(one[key], ".1f") for one in scores["location"].values()), "–")
    return rows


def _accuracy(scores: "Scores") -> "list[RenderableType]":
    from lumina_engine.surrogate import figure

    methods = scores, scores["without_hgt"], scores["estimate"], scores["prior"]
    errors = table("Intact optimum", ">model", ">without the HGT", ">learning off", ">prior")
    for label, key, style in (
        ("Solution MSE", "solution_mse", ".1e"),
        ("Cost gap, %", "cost_gap_pct", ".4f"),
        ("Cost gap before the power flow, %", "cost_gap_before_closure_pct", ".4f"),
        ("Power flow closes, %", "closure_pct", ".1f"),
    ):
        errors.add_row(label, *(figure(method.get(key), style) for method in methods))
    violations = table(
        "The model's violations, p.u.", ">mean", ">1 in 100", ">worst", ">prior's mean"
    )
    for family, found in scores["violations"].items():
        prior = scores["prior"].get("violations", {}).get(family, {}).get("mean")
        values = found["mean"], found["worst_p99"], found["worst"], prior
        violations.add_row(family, *map(figure, values))
    return [errors, violations]


def _risk(scores: "Scores") -> "RenderableType":
    from lumina_engine.surrogate import figure

    risk, rows = scores["risk"], table("Intact risk", ">")
    for label, key, style in (
        ("Recall", "recall", ".1%"),
        ("Precision", "precision", ".1%"),
        ("Calibration error", "calibration_error", ".4f"),
        ("Brier score", "brier", ".4f"),
        ("Brier score of a fit on total load", "brier_of_load_fit", ".4f"),
    ):
        rows.add_row(label, figure(risk[key], style))
    for label, key in (("Limiting bus named", "bus_pct"), ("Limiting family named", "family_pct")):
        rows.add_row(label, figure(scores["location"][key], ".1f", " %"))
    return rows


def _plots(scores: "Scores") -> "list[RenderableType]":
    plots = []
    for title, key, x in (
        ("log10 MSE against total load, MW", "error_by_load", "load_mw"),
        ("log10 MSE of va and vm against bus degree", "error_by_degree", "degree"),
    ):
        series = {
            name: [
                (point[x], math.log10(point["mse"]))
                for point in method.get(key, ())
                if point["mse"]
            ]
            for name, method in (("prior", scores["prior"]), ("model", scores))
        }
        if series["model"]:
            plots.append(_plot(title, series))
    if scores["risk"]["flagged"]:
        found = [(group["risk"], group["flagged"]) for group in scores["risk"]["reliability"]]
        plots.append(
            _plot("Share flagged against risk", {"ideal": [(0, 0), (1, 1)], "model": found})
        )
    return plots


def _plot(title: str, series: dict[str, list[tuple[float, float]]]) -> "RenderableType":
    import plotext
    from rich.text import Text

    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(min(stdout().width, WIDEST, 78), PLOT_HEIGHT)
    markers = {name: "•" if name == "model" else "·" for name in series}
    for name, points in series.items():
        if points:
            plotext.plot(*zip(*points, strict=True), marker=markers[name])
    legend = "  ".join(f"{markers[name]} {name}" for name, points in series.items() if points)
    drawing = plotext.uncolorize(plotext.build()).rstrip()
    return Text.assemble((title, "bold"), f"   {legend}\n{drawing}", no_wrap=True)
