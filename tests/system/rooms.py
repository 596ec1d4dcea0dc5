"""1,000 arena rooms of 4 bots on one core: ticks on time, CPU against a bare echo server, memory, and scaling."""
# apt: libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness.admin import ANY_ADMIN_PORT, Metrics
from harness.process import ANY_PORT, BIN, TIED, Server, build_with_tests, output, require

ROOMS, SEATS, TICK_RATE, INPUT_RATE = 1000, 4, 20, 10
JOINING_SECONDS, SETTLING_SECONDS, MEASURED_SECONDS = 3, 4, 10
MOST_LATE, MOST_FLOORS, MOST_ROOM_BYTES, MOST_GROWTH = 0.01, 1.5, 8192, 12


@dataclass
class Load:
    """What the server did in a second, with every bot seated."""

    cpu_seconds: float
    updates: float
    late_share: float


def run_bots(rooms: int, server_cpu: int, bots_cpu: int) -> Load:
    bots = rooms * SEATS
    seconds = JOINING_SECONDS + SETTLING_SECONDS + MEASURED_SECONDS + 2
    command = ("taskset", "-c", str(server_cpu), BIN / "arena-server", *ANY_PORT, *ANY_ADMIN_PORT,
               "--http.listen", "127.0.0.1:0", "--rooms.per-address", str(rooms))
    with Server(*command) as server, tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        flags = (f"--connect {server.url} --bots {bots} --seats {SEATS} --inputs-per-second {INPUT_RATE} --blind "
                 f"--ramp-up {JOINING_SECONDS}s --duration {seconds - JOINING_SECONDS}s")
        print(f"\n$ arena-bots {flags}", flush=True)
        with subprocess.Popen([*TIED, "taskset", "-c", str(bots_cpu), BIN / "arena-bots", *flags.split(),
                               "--json", report], stdout=subprocess.DEVNULL) as process:
            time.sleep(JOINING_SECONDS + SETTLING_SECONDS)
            first, began = Metrics(server), time.monotonic()
            time.sleep(MEASURED_SECONDS)
            last, elapsed = Metrics(server), time.monotonic() - began
        require(process.returncode == 0 and json.loads(report.read_text())["errors"] == 0, "the bots met errors")
        faults = ("troupe_errors_total", "troupe_room_failures_total", "troupe_unhandled_messages_total")
        require(not any(last.total(name) for name in faults), f"the server met errors:\n{''.join(server.log)}")
        require(server.stop() == 0, "the server did not stop cleanly")

    def rate(name: str, **labels: str) -> float:
        return (last.total(name, **labels) - first.total(name, **labels)) / elapsed

    for reading in (first, last):
        seated = (reading.total("troupe_rooms"), reading.total("troupe_room_players"))
        require(seated == (rooms, bots), f"there were {seated[0]:.0f} rooms and {seated[1]:.0f} players")
    ticks, inputs = rate("troupe_room_ticks_total"), rate("troupe_calls_total", type="samples.arena.Steer")
    load = Load(rate("process_cpu_seconds_total"), rate("troupe_room_updates_total"),
                rate("troupe_room_late_ticks_total") / ticks)
    print(f"Each second: {ticks:,.0f} ticks, {inputs:,.0f} inputs, {load.updates:,.0f} updates and "
          f"{load.cpu_seconds:.3f} s of CPU. {load.late_share:.3%} of the ticks were late.")
    require(min(ticks / rooms / TICK_RATE, inputs / bots / INPUT_RATE, load.updates / bots / TICK_RATE) > 0.95,
            "that is less than the planned load")
    return load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--floor-us", type=float, help="a floor's CPU for each call, in place of measuring one")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they are")
    arguments = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    require(len(cpus) >= 2, "this check needs two CPUs")
    server_cpu, bots_cpu = cpus[0], cpus[-1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if not arguments.no_build:
        build_with_tests("arena-server", "arena-bots", "echo-floor", "empty-rooms")

    def measure_floor() -> float:
        return arguments.floor_us or float(output(BIN / "echo-floor", str(server_cpu), str(bots_cpu)))

    room_bytes = int(output(BIN / "empty-rooms"))
    floors = [measure_floor()]
    few = run_bots(ROOMS // 10, server_cpu, bots_cpu)
    floors.append(measure_floor())
    many = run_bots(ROOMS, server_cpu, bots_cpu)
    floor = statistics.median([*floors, measure_floor()])
    each = many.cpu_seconds / many.updates * 1e6

    print(f"\nAn update takes {each:.2f} us of CPU, and a call of the floor {floor:.2f} us.")
    results = (("late ticks, in percent", many.late_share * 100, MOST_LATE * 100),
               ("CPU for an update, in floors", each / floor, MOST_FLOORS),
               ("bytes for an empty room", room_bytes, MOST_ROOM_BYTES),
               ("CPU for ten times the rooms", many.cpu_seconds / few.cpu_seconds, MOST_GROWTH))
    for name, value, most in results:
        print(f"{name}: {value:.4g}, at most {most:g}")
    missed = [name for name, value, most in results if value > most]
    require(not missed, "; ".join(missed))
    print("OK")


if __name__ == "__main__":
    main()
