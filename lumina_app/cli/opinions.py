"""pandapower's opinions, with the values side by side."""

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from lumina_app.cli.summary import row_name
from lumina_app.cli.terminal import show, table
from lumina_engine.grid.labels import counted, printable
from lumina_engine.verify.opinion import Opinion, tally
from lumina_engine.verify.verification import Verification

_SHOWN = 10
_STYLE = {"confirmed": "green", "disagrees": "bold red", "inconclusive": "yellow"}


def show_opinions(opinions: list[Opinion], verification: Verification) -> None:
    place = {row: place for place, row in enumerate(verification.ranked.tolist())}
    order = ("disagrees", "inconclusive", "confirmed")
    ranked = sorted(opinions, key=lambda o: (order.index(o.outcome), place[o.row]))
    doubted = [opinion for opinion in ranked if opinion.outcome != "confirmed"]
    shown = ranked if len(ranked) <= 3 else doubted[:_SHOWN] or ranked[:1]
    outcomes = tally(opinion.outcome for opinion in opinions)
    closing = [Text(f"{counted(len(opinions), 'row')} verified: {outcomes}.", "bold")]
    if left_out := verification.left_out:
        closing.append(
            Text(f"That is a sample, from worst to mildest: it leaves out {left_out:,}.")
        )
    if (optimised := len(verification.optimised)) < len(opinions):
        text = f"All had power flows, and {optimised or 'none'} had pandapower's optimiser"
        closing.append(Text(f"{text} (--optimise all gives it every row)."))
    if len(shown) < len(opinions):
        above = "Those in doubt are" if doubted else "The worst row is"
        closing.append(Text(f"{above} shown above. All are saved; --scenario ID shows any."))
    show(*map(_one, shown), Group(*closing))


def _one(opinion: Opinion) -> Group:
    label = row_name(vars(opinion))
    heading = Text.assemble(
        (f"{label}  {opinion.verdict} ({opinion.evidence})  ", "bold"),
        (opinion.outcome, _STYLE[opinion.outcome]),
    )
    first = 0 if any(value.predicted is not None for value in opinion.values) else 1
    values = table("", *(">predicted", ">solved", ">pandapower")[first:])
    for name, *cells in (value.cells() for value in opinion.values):
        values.add_row(name, *cells[first:])
    body = Group(printable(opinion.detail), *([values] if opinion.values else []))
    return Group(heading, Padding(body, (0, 0, 0, 2), expand=False))
