"""What the application remembers from one start to the next."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from lumina_engine.atomic import replacing
from lumina_engine.folders import user_folder

FORMAT = 1
KEPT_FILES = 20


@dataclass
class Settings:
    theme: str = ""
    charts: bool = True
    recent_files: list[str] = field(default_factory=list)  # the latest first

    def __post_init__(self) -> None:
        self.problem = ""  # why the stored ones are neither used nor overwritten

    @classmethod
    def load(cls) -> "Settings":
        settings = cls()
        try:
            stored = json.loads(_path().read_bytes())
            known = stored["format"] == FORMAT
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
        return settings

    def save(self) -> None:
        if not self.problem:
            with suppress(OSError), replacing(_path()) as draft:  # a read-only home is no fault
                draft.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2))

    def remember(self, *files: str | None) -> None:
        latest = [str(Path(file).resolve()) for file in files if file and Path(file).is_file()]
        self.recent_files = list(dict.fromkeys([*latest, *self.recent_files]))[:KEPT_FILES]
        self.save()


def _path() -> Path:
    return user_folder("settings") / "console.json"
