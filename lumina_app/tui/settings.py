"""What the application remembers from one start to the next."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

from lumina_engine.atomic import replacing
from lumina_engine.folders import user_folder

FORMAT = 2
_READABLE = (1, FORMAT)  # format 1 had no column maps
KEPT_FILES, KEPT_MAPS = 20, 50


@dataclass
class Settings:
    theme: str = ""
    charts: bool = True
    recent_files: list[str] = field(default_factory=list)  # the latest first
    column_maps: list[dict[str, str]] = field(default_factory=list)  # heading: meaning; likewise

    def __post_init__(self) -> None:
        self.problem = ""  # why the stored ones are neither used nor overwritten

    @classmethod
    def load(cls) -> "Settings":
        settings = cls()
        try:
            stored = json.loads(_path().read_bytes())
            known = stored["format"] in _READABLE
        except FileNotFoundError:
            return settings
        except (OSError, ValueError, KeyError, TypeError):
            settings.problem = f"{_path()} cannot be read. Delete it to keep settings again."
            return settings
        if not known:
            settings.problem = f"{_path()} is from another version, so settings are not kept."
            return settings
        for name in (one.name for one in fields(cls)):
            if isinstance(stored.get(name), type(getattr(settings, name))):
                setattr(settings, name, stored[name])
        settings.recent_files = [name for name in settings.recent_files if isinstance(name, str)]
        settings.column_maps = [one for one in settings.column_maps if isinstance(one, dict)]
        return settings

    def change(self, **values: object) -> None:
        """Stores these alone: another window may have changed the rest."""
        vars(self).update(values)
        stored = replace(latest := Settings.load(), **values)  # type: ignore[arg-type]
        if not latest.problem:
            with suppress(OSError), replacing(_path()) as draft:  # a read-only home is no fault
                draft.write_text(json.dumps({"format": FORMAT, **asdict(stored)}, indent=2))

    def remember(self, *files: str | None) -> None:
        latest = [str(Path(file).resolve()) for file in files if file and Path(file).is_file()]
        known = dict.fromkeys([*latest, *Settings.load().recent_files])
        self.change(recent_files=list(known)[:KEPT_FILES])

    def column_map(self, headings: Iterable[str]) -> dict[str, str]:
        """What the user last said of a file with just these headings."""
        wanted = set(headings)
        return next((one for one in self.column_maps if one.keys() == wanted), {})

    def remember_columns(self, meanings: dict[str, str]) -> None:
        others = [one for one in Settings.load().column_maps if one.keys() != meanings.keys()]
        self.change(column_maps=[meanings, *others][:KEPT_MAPS])


def _path() -> Path:
    return user_folder("settings") / "console.json"
