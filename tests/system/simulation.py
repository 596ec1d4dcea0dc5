"""A simulated game with faults gives the same trace twice for each of 1,000 seeds, on any machine; a planted bug is
found; and an idle hour takes under a second."""
# apt: libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev

import json
import os
import tempfile
from pathlib import Path

from harness.process import BIN, require, run

SEEDS = 1000
TWICE = "Market.EachSeedGivesItsOwnTraceAndGivesItAgain"


def run_test(name: str, seeds: int, *launcher: str) -> dict[str, str]:
    """Returns what the test recorded, and its time."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        run("env", "--unset=TROUPE_SEED", f"TROUPE_SEEDS={seeds}", *launcher, BIN / "test-simulation",
            "--gtest_brief=1", f"--gtest_filter={name}", f"--gtest_output=json:{report}")
        suites = json.loads(report.read_text())["testsuites"]
    require(suites, f"there is no test {name}")
    return dict(suites[0]["testsuite"][0])


def main() -> None:
    cpus = os.sched_getaffinity(0)
    run("cmake", "--preset", "release", "--log-level=WARNING")
    run("cmake", "--build", "build/release", "--parallel", str(len(cpus)), "--target", "test-simulation")

    market = run_test(TWICE, SEEDS)
    require(market["seeds"] == str(SEEDS), f"{market['seeds']} seeds ran")
    small = run_test(TWICE, 20, "taskset", "--cpu-list", str(min(cpus)), "prlimit", "--nofile=32")
    require(small["hash"] == run_test(TWICE, 20)["hash"], "one CPU and 32 descriptors changed the traces")
    bug = run_test("PlantedBug.ADoubleSpendIsFoundAndItsSeedReplaysIt", SEEDS)
    idle = float(run_test("Market.NobodyIsDroppedInAnIdleHour", 1)["time"].removesuffix("s"))
    require(idle < 1, f"an idle hour took {idle} s")

    print(f"{SEEDS} seeds of 50 clients with faults, twice each: {market['time']}, hash {market['hash']}")
    print(f"The planted double spend: {bug['failing_seeds']} of {SEEDS} seeds, first seed {bug['seed']}")
    print(f"An idle hour with 50 clients: {idle} s")
    print("PASSED: equal traces, the bug found, and the idle hour under a second")


if __name__ == "__main__":
    main()
