"""Running a simulation test over many seeds."""

import json
import tempfile
from pathlib import Path

from .process import BIN, build_with_tests, require, run


def build_tests(*programs: str) -> None:
    build_with_tests(*programs)


def run_test(program: str, name: str, seeds: int, *launcher: str) -> dict[str, str]:
    """Returns what the test recorded, and its time."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        run("env", "--unset=TROUPE_SEED", f"TROUPE_SEEDS={seeds}", *launcher, BIN / program,
            "--gtest_brief=1", f"--gtest_filter={name}", f"--gtest_output=json:{report}")
        suites = json.loads(report.read_text())["testsuites"]
    require(suites, f"there is no test {name}")
    return dict(suites[0]["testsuite"][0])
