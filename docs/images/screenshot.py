"""Remakes console.svg from a real screening: `python docs/images/screenshot.py`."""

import asyncio
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from lumina_app.tui.app import LuminaApp


async def screenshot() -> str:
    """The map of the sample that screens a day's schedule for N-1."""
    app = LuminaApp()
    async with app.run_test(size=(136, 38)) as pilot:
        for keys in (["down", "enter"], [], ["2"], []):  # what has just ended may start more work
            await pilot.press(*keys)
            await pilot.pause(1)
            while app.workers:
                await pilot.pause(0.1)
        return app.export_screenshot(title="lumina-app", simplify=True)


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["LUMINA_HOME"] = home
        picture = asyncio.run(screenshot())
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)  # it links a web font
    picture = picture.replace("Fira Code,", "Menlo, Consolas, 'DejaVu Sans Mono',")
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    Path(__file__).with_name("console.svg").write_text(picture, encoding="utf-8")
