"""`lumina-app pretrain`: make a model from a recipe."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lumina_app.cli.finetune import follow
from lumina_app.cli.terminal import note, progress
from lumina_engine.errors import InputError


def pretrain(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE.toml", help="How to make the model.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace its model.")] = False,
) -> None:
    """Train a model from a recipe, logging JSON lines. The same command resumes it."""
    from lumina_engine.network import printable
    from lumina_engine.surrogate import pretrain, read_recipe

    plan = read_recipe(recipe)
    if plan.out.exists() and not overwrite:
        raise InputError("This model exists.", "Add --overwrite to make it again.", plan.out)
    if plan.finetune.case:
        follow(plan.fine_tuning())
        return
    with progress() as bar:
        task = bar.add_task("Training", total=plan.run.steps)
        for report in pretrain(plan):
            bar.update(task, completed=report.step)
            print(json.dumps(asdict(report)), flush=True)
            if report.step == plan.run.steps:
                note(f"Saved to {printable(str(plan.out))}")
