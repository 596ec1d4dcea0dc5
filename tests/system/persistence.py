"""Persistent entities lose and copy nothing over 1,000 seeds each of shutdowns, races, crashes and paused nodes."""
# apt: libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev

from harness.process import BIN, build_with_tests, run

SEEDS = 1000


def main() -> None:
    build_with_tests("test-storage", "test-persistence")
    for program in ("test-storage", "test-persistence"):
        run("env", "--unset=TROUPE_SEED", f"TROUPE_SEEDS={SEEDS}", BIN / program, "--gtest_filter=*Seeds.*")
    print(f"PASSED: {SEEDS} seeds of each")


if __name__ == "__main__":
    main()
