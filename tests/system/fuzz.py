"""Runs fuzzers under AddressSanitizer and UBSan, one on each core. A finding is kept in build/fuzz."""
# apt: libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev libclang-rt-19-dev llvm-19

import argparse
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness.process import ROOT, TIED, build_with_tests, require

BUILD = ROOT / "build/fuzz"


def fuzz(name: str, seconds: int) -> bool:
    command = [str(BUILD / f"bin/fuzz-{name}"), f"-max_total_time={seconds}", "-max_len=4096", "-timeout=10"]
    result = subprocess.run([*TIED, *command], cwd=BUILD, capture_output=True, text=True, errors="replace")
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr)
    if result.returncode != 0 or not done:
        print(f"{name}:\n{result.stderr[-8000:]}", flush=True)
        return False
    print(f"{name}: {int(done[1]):,} inputs in {seconds} s reached {int(done[2]):,} edges", flush=True)
    return True


def main() -> None:
    known = sorted(path.name.removesuffix("_fuzz.cpp") for path in (ROOT / "tests/fuzz").glob("*_fuzz.cpp"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=known, help=" ".join(known))
    parser.add_argument("--seconds", type=int, default=180, help="for each")
    arguments = parser.parse_args()

    cores = len(os.sched_getaffinity(0))
    build_with_tests(*(f"fuzz-{name}" for name in arguments.names), preset="fuzz")
    with ThreadPoolExecutor(cores) as pool:
        clean = list(pool.map(lambda name: fuzz(name, arguments.seconds), arguments.names))
    require(all(clean), "a fuzzer found a fault")
    print("PASSED: no fuzzer found a fault")


if __name__ == "__main__":
    main()
