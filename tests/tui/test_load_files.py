"""Several files of loads, and files whose columns have to be explained."""

from pathlib import Path

from lumina_engine.results.run import recent_runs


def loads():
    return recent_runs()[0].scenarios()["load_mw"].to_list()


async def test_a_refused_file_is_explained_column_by_column_and_remembered(console, town):
    Path("mine.csv").write_text("Case,Nord,Sud,Sky\nlow,90,50,fine\nhigh,110,70,wet\n")
    async with console(town, "mine.csv") as operator:
        assert "90 │ 110" in operator.line("Nord  ")
        assert "--map" not in operator.screen
        await operator.type("label")
        await operator.press("down")
        await operator.choose("kind", "pd_<bus>")
        await operator.press("3", "down")
        await operator.type("pd_99")
        await operator.press("enter")
        assert "99" in operator.text.partition("First values")[0]
        await operator.press("down", "down")
        await operator.type("pd_4")
        await operator.press("enter")
        await operator.waits()
    assert loads() == [90 + 50 + 20, 110 + 70 + 20]

    Path("next.csv").write_text("Case,Sud,Nord,Sky\nlow,10,30,fine\n")
    async with console(town, "next.csv") as operator:
        assert "read before" in operator.screen
        assert "pd_4" in operator.line("Sud  ")
        await operator.press("enter")
        await operator.waits()
        assert "✓ 1 ok" in operator.screen


async def test_files_of_loads_are_joined(console, town):
    Path("three.csv").write_text("scenario,pd_3\na,90\nb,110\n")
    Path("four.csv").write_text("scenario,pd_4\nb,70\na,50\n")
    async with console(town) as operator:
        await operator.choose("loads", "From a file")
        assert "Optional: more" not in operator.screen
        await operator.fill("sweep", "three.csv")
        await operator.fill("sweep2", "four.csv")
        await operator.press("enter")
        await operator.waits()
    assert loads() == [90 + 50 + 20, 110 + 70 + 20]


async def test_a_period_takes_part_of_a_series(console, town):
    Path("days.csv").write_text("time,pd_3\n2030-07-01,90\n2030-07-02,95\n2030-07-03,99\n")
    async with console(town) as operator:
        await operator.choose("loads", "From a file")
        await operator.fill("sweep", "days.csv")
        await operator.fill("period", "2030-07-02")
        await operator.press("enter")
        await operator.waits()
    assert loads() == [95 + 60 + 20]
