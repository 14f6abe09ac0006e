"""`lumina-app pretrain`: make a model from a recipe."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from lumina_app.cli.finetune import follow
from lumina_app.cli.terminal import note, progress
from lumina_engine.errors import InputError


def pretrain(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE.toml", help="How to make the model.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace its model.")] = False,
    only: Annotated[
        Literal["optimum", "outages"] | None,
        typer.Option(help="Train just this one of its two networks, and keep the other."),
    ] = None,
) -> None:
    """Train a model from a recipe, logging JSON lines. The same command resumes it."""
    from lumina_engine.network import printable
    from lumina_engine.surrogate import Report, pretrain, read_recipe, unfinished

    plan = read_recipe(recipe)
    if plan.out.exists() and not (overwrite or unfinished(plan, "outages").exists()):
        raise InputError("This model exists.", "Add --overwrite to make it again.", plan.out)
    if plan.finetune.case:
        follow(plan.fine_tuning())
        return
    report = None
    with progress() as bar:
        task = bar.add_task("Training", total=100)
        for report in pretrain(plan, only=only):
            if isinstance(report, Report):
                bar.update(task, completed=100 * report.step / plan.run.steps)
            else:
                done = 100 * report.minutes / plan.outages.minutes
                bar.update(task, description="Training on outages", completed=done)
            print(json.dumps(asdict(report)), flush=True)
    if report:  # under torchrun, only the first rank has any
        note(f"Saved to {printable(str(plan.out))}")
