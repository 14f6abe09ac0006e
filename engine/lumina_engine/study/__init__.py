"""A case, its sweep, outages and options as numbered rows, and what solving them finds."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .batch_solver import batch_solver_of
    from .columns import (
        CAUSE,
        COLUMNS,
        FAMILY_NAME,
        LIMITING,
        SCENARIOS,
        VERDICT_MEANING,
        VERIFICATION,
        schema,
        unit_of_family,
    )
    from .definition import Study, open_study
    from .notes import method_notes
    from .options import DEFAULT_MARGIN_PCT, Confirm, Dispatch, Options, Rating, Slack, Span
    from .reasons import in_brief
    from .solved import Solved
    from .tables import element_names
    from .whatif import WhatIf, what_if
else:
    __getattr__ = lazy_exports(__name__, __file__)
