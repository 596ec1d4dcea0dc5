"""What `./dev bench growth` cannot time in its own process: the TypeScript client and the load tester, each at a usual
size and at ten times that."""
# apt: libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev

import json
import re
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.process import ANY_PORT, BIN, ROOT, Server, build_with_tests, output, require, run

MOST_GROWTH = 4
# A job, its usual size, and the microseconds of CPU for each unit at that size and at ten times that.
Figures = tuple[str, int, float, float]


def typescript() -> Iterator[Figures]:
    printed = output("node", "clients/typescript/out/growth.bench.js")
    rows = [json.loads(row) for row in re.findall(r"^figures (.*)", printed, re.M)]
    require(rows, f"the client's benchmark printed no figures:\n{printed}")
    for name, size, usual, large in rows:
        yield f"TypeScript: {name}", size, usual, large


def bots_cpu(*flags: str | Path) -> float:
    """Microseconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output(BIN / "echo-bots", *flags)
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1e6


def load_tester(folder: Path) -> Iterator[Figures]:
    report = folder / "report.json"
    page = ("--html", folder / "report.html")
    with Server(BIN / "echo-server", *ANY_PORT) as server:
        usual, large = (bots_cpu("--connect", server.url, f"--bots={bots}", f"--rate={2 * bots}", "--duration=2s",
                                 "--json", report, *page) / bots for bots in (1000, 10_000))
    yield "load tester: a bot's connection and four calls", 1000, usual, large
    usual, large = (bots_cpu(*[f"--merge={report}"] * count, *page) / count for count in (50, 500))
    yield "load tester: merge a report", 50, usual, large


def main() -> None:
    run(ROOT / "dev", "web")
    build_with_tests("typescript-peer", "echo-server", "echo-bots")
    with tempfile.TemporaryDirectory() as folder:
        rows = [*typescript(), *load_tester(Path(folder))]
    print(f"{'CPU microseconds for each unit':<52}{'N':>7}{'at N':>10}{'at 10 N':>10}{'growth':>8}")
    for name, size, usual, large in rows:
        print(f"{name:<52}{size:>7}{usual:>10.2f}{large:>10.2f}{large / usual:>8.1f}")
    missed = [name for name, _, usual, large in rows if large > MOST_GROWTH * usual]
    require(not missed, f"these cost over {MOST_GROWTH} times as much for each unit: {'; '.join(missed)}")
    print("OK")


if __name__ == "__main__":
    main()
