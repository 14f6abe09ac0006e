"""Each main job once, as a user runs it. For other platforms and other versions of libraries."""

import asyncio
import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp

APP = [sys.executable, "-c", "from lumina_app.cli import main; main()"]
SECONDS = 1200  # the first command compiles the solver; one that hangs must still fail
LOADS = """Hour Ending;Demand;Région
21.07.2030 17:00;12000,5;Süd
21.07.2030 18:00;18000;Süd
21.07.2030 19:00;20000;Süd
"""


def run(*arguments: str) -> str:
    print("lumina-app", ascii(arguments), flush=True)
    done = subprocess.run(
        [*APP, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
    )
    assert done.returncode == 0, ascii(done.stderr.decode(errors="replace"))
    return done.stdout.decode(errors="replace")


def screen(*arguments: str) -> list[dict[str, str]]:
    return list(csv.DictReader(run("screen", *arguments, "--format", "csv").splitlines()))


async def use_window(address: str) -> None:
    """Screens a sample, so that the solver's libraries load while the window waits for keys."""
    origin = address.rsplit("/", 2)[0]
    async with (
        asyncio.timeout(SECONDS),
        aiohttp.ClientSession() as client,
        client.ws_connect(f"{address}ws", origin=origin) as socket,
    ):
        for awaited, keys in ((b"Try a sample", "\r"), (b"infeasible", "")):
            shown = b""
            while awaited not in shown:
                shown += await socket.receive_bytes()
            await socket.send_json(["stdin", keys])


def check_desktop() -> None:
    print("lumina-app desktop", flush=True)
    with subprocess.Popen([*APP, "desktop", "--no-browser"], stdout=subprocess.PIPE) as server:
        try:
            asyncio.run(use_window(server.stdout.readline().decode().strip()))
            assert server.wait(120) == 0
        finally:
            server.kill()


def check_commands() -> None:
    rows = screen("case14", "--scale", "1:1.6:4", "--out", "ramp")
    assert (rows[0]["verdict"], rows[-1]["verdict"]) == ("ok", "infeasible"), rows
    assert abs(float(rows[0]["cost"]) - 2178.08) < 0.05, rows[0]  # PGLib's optimum

    Path("série.csv").write_text(LOADS, "cp1252")
    shape = "--loads", "série.csv", "--map", "Demand=shape"
    rows = screen("case14", *shape, "--outages", "n-1", "--out", "outages")
    assert len(rows) == 3 * 26 and "unresolved" not in {row["verdict"] for row in rows}

    assert "confirmed" in run("verify", "ramp").lower()
    for name in ("report.html", "rows.xlsx", "rows.parquet"):
        run("export", "outages", "--to", name)
    run("export", "ramp", "--loads", "--to", "flagged.xlsx")
    assert "ok" not in {row["verdict"] for row in screen("case14", "--loads", "flagged.xlsx")}
    run("finetune", "case14", "--minutes", "0.3")


with tempfile.TemporaryDirectory(prefix="lumina réseau ", ignore_cleanup_errors=True) as folder:
    os.environ["LUMINA_HOME"] = str(Path(folder) / "home")
    os.chdir(folder)
    check_commands()
    check_desktop()
    os.chdir(Path(folder).parent)
print(f"The main jobs work on {sys.platform}.")
