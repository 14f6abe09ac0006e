"""Finding what to build so that no scenario is infeasible."""

from lumina_app.tui.background import Job, Stopped
from lumina_app.tui.planning.comparison import Compared
from lumina_app.tui.session import Session

FINDING_REMEDIES = "Finding remedies"


def remedied(session: Session, job: Job) -> Compared | str:
    """The run beside that of the upgraded case; or why there is none."""
    from lumina_engine.planning import find_remedies

    try:
        remedies = find_remedies(
            session.run(solvable=True),
            progress=lambda stage, done, total: job.advance(done, total, stage),
        )
    except Stopped:
        return "Stopped."
    if remedies.after is None:
        return " ".join([remedies.headline, *remedies.notes])
    return Compared.of(remedies.before, remedies.after, remedies)
