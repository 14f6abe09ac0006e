"""Builds the wheel, installs it away from the checkout, and runs the main job from it."""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
WHERE = "import lumina_app, lumina_engine as e; print(lumina_app.__file__); print(e.__file__)"


def run(*command, **options) -> str:
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options)
    return done.stdout


with tempfile.TemporaryDirectory(prefix="lumina réseau ") as folder:
    place = Path(folder).resolve()
    run(sys.executable, "-m", "build", "--outdir", place, CHECKOUT)  # the wheel, from the sdist
    site, wheel = place / "site", next(place.glob("*.whl"))
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel)

    own = {"PYTHONPATH": str(site), "PYTHONUTF8": "1", "LUMINA_HOME": str(place / "home")}
    there = {"cwd": place, "env": os.environ | own}
    for module in run(sys.executable, "-c", WHERE, **there).splitlines():
        assert Path(module).is_relative_to(site), f"{module} is not the wheel's"

    app = next(site.glob("*/lumina-app*"))
    screen = "screen", "case118", "--loads", "case118_year", "--out", "year", "--format", "csv"
    rows = list(csv.DictReader(run(app, *screen, **there).splitlines()))
    assert len(rows) == 8760 and all(row["risk"] for row in rows)
    assert {row["verdict"] for row in rows} == {"ok", "tight", "infeasible"}
    run(app, "export", "year", "--to", "report.html", **there)
    assert "case118" in (place / "report.html").read_text(encoding="utf-8")

    tracked = run("git", "ls-files", "lumina_app", "engine", cwd=CHECKOUT).splitlines()
    missing = [name for name in tracked if not (site / name.removeprefix("engine/")).exists()]
    assert not missing, f"The wheel lacks {missing}"
print("The wheel works.")
