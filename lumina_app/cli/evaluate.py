"""`lumina-app evaluate`: measure a model against the solver."""

import json
import math
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lumina_app.cli.finetune import BareNumbers, Case, Loads, RelaxPmin, Where, read_inputs
from lumina_app.cli.study_options import ColumnMap
from lumina_app.cli.terminal import WIDEST, show, stdout, table

if TYPE_CHECKING:
    from rich.console import RenderableType

    from lumina_engine.surrogate import Scores

PLOT_HEIGHT = 12


def evaluate(
    case: Case,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="By default, the best for the case.")
    ] = None,
    loads: Loads = None,
    scenarios: Annotated[int, typer.Option(metavar="N", min=8, help="The most to solve.")] = 1000,
    columns: BareNumbers = None,
    map: ColumnMap = None,
    relax_pmin: RelaxPmin = False,
    device: Where = "auto",
    format: Annotated[Literal["summary", "json"], typer.Option(help="What to print.")] = "summary",
) -> None:
    """Measure a model on unseen scenarios, beside a prior that learns nothing."""
    from lumina_engine.surrogate import evaluate, resolve_model

    network, sweep = read_inputs(case, loads, columns, map, relax_pmin)
    scores = evaluate(resolve_model(network, model), network, sweep, scenarios, device)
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
    if scores["with_optimum"]:
        sections += _accuracy(scores)
    show(*sections, _risk(scores), *_plots(scores))


def _accuracy(scores: "Scores") -> "list[RenderableType]":
    from lumina_engine.surrogate import figure

    methods = scores, scores["estimate"], scores["prior"]
    errors = table("", ">model", ">learning off", ">prior")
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

    risk, rows = scores["risk"], table("Risk", ">")
    for label, key, style in (
        ("Recall", "recall", ".1%"),
        ("Precision", "precision", ".1%"),
        ("Calibration error", "calibration_error", ".4f"),
        ("Brier score", "brier", ".4f"),
        ("Brier score of a fit on total load", "brier_of_load_fit", ".4f"),
    ):
        rows.add_row(label, figure(risk[key], style))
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
