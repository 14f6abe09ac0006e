"""Remakes the tables in docs/benchmarks.md: `python -m benchmarks [TABLE...]`."""

import re
import sys
from pathlib import Path

from benchmarks import accuracy, commands, local_optima, speed, unseen

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
TABLES = {
    make.__name__: make
    for make in (
        commands.commands,
        unseen.unseen,
        speed.stressed,
        speed.defaults,
        accuracy.pglib,
        local_optima.local_optima,
        local_optima.long_search,
        accuracy.sweeps,
        accuracy.outages,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        table = TABLES[name]()
        print(f"{name}\n{table}\n", flush=True)
        page, places = re.subn(
            rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)",
            lambda _, table=table: table + "\n",
            PAGE.read_text(encoding="utf-8"),
            count=1,
            flags=re.DOTALL,
        )
        assert places == 1, f"{PAGE} has no place for {name}"
        PAGE.write_text(page, encoding="utf-8")
