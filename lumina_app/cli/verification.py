"""pandapower's check, with the values side by side."""

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from lumina_app.cli.summary import row_name
from lumina_app.cli.terminal import show, table
from lumina_engine.network import counted, printable
from lumina_engine.verify import Verification, VerificationResult, tally

_SHOWN = 10
_STYLE = {"confirmed": "green", "disagrees": "bold red", "inconclusive": "yellow"}


def show_verification(checked_rows: list[VerificationResult], verification: Verification) -> None:
    place = {row: place for place, row in enumerate(verification.ranked.tolist())}
    order = ("disagrees", "inconclusive", "confirmed")
    ranked = sorted(checked_rows, key=lambda o: (order.index(o.outcome), place[o.row]))
    doubted = [checked_row for checked_row in ranked if checked_row.outcome != "confirmed"]
    shown = ranked if len(ranked) <= 3 else doubted[:_SHOWN] or ranked[:1]
    outcomes = tally(checked_row.outcome for checked_row in checked_rows)
    closing = [Text(f"{counted(len(checked_rows), 'row')} verified: {outcomes}.", "bold")]
    if left_out := verification.left_out:
        closing.append(
            Text(f"That is a sample, from worst to mildest: it leaves out {left_out:,}.")
        )
    if (optimised := len(verification.optimised)) < len(checked_rows):
        text = f"All had power flows, and {optimised or 'none'} had pandapower's optimiser"
        closing.append(Text(f"{text} (--optimise all gives it every row)."))
    if len(shown) < len(checked_rows):
        above = "Those in doubt are" if doubted else "The worst row is"
        closing.append(Text(f"{above} shown above. All are saved; --scenario ID shows any."))
    show(*map(_one, shown), Group(*closing))


def _one(checked_row: VerificationResult) -> Group:
    label = row_name(vars(checked_row))
    heading = Text.assemble(
        (f"{label}  {checked_row.verdict} ({checked_row.evidence})  ", "bold"),
        (checked_row.outcome, _STYLE[checked_row.outcome]),
    )
    first = 0 if any(value.predicted is not None for value in checked_row.values) else 1
    values = table("", *(">predicted", ">solved", ">pandapower")[first:])
    for name, *cells in (value.cells() for value in checked_row.values):
        values.add_row(name, *cells[first:])
    body = Group(printable(checked_row.detail), *([values] if checked_row.values else []))
    return Group(heading, Padding(body, (0, 0, 0, 2), expand=False))
