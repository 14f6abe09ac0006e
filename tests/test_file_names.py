from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
FOLDERS = ("assets", "benchmarks", "docs", "engine", "lumina_app", "sample_cases", "tests")
DEVICES = {"con", "prn", "aux", "nul"} | {
    f"{port}{n}" for port in ("com", "lpt") for n in range(10)
}


def test_windows_can_hold_every_file():
    """There, con.py is the console."""
    names = {
        path.name
        for folder in FOLDERS
        for path in (CHECKOUT / folder).rglob("*")
        if path.suffix != ".pyc"
    }
    assert {name for name in names if name.split(".")[0].lower() in DEVICES} == set()
    assert {name for name in names if set(name) & set('<>:"|?*')} == set()
