"""The load tester at full size: 10,000 bots, a paused server, a paused generator, and a search for capacity."""

import signal
import tempfile
import time
from pathlib import Path

from harness.bots import Bots
from harness.process import ANY_PORT, BIN, Server, build, require

BOTS = 10_000
SECONDS = 20
MOST_KIB_EACH = 8


def many_bots(server: Server, folder: Path) -> None:
    bots = Bots(server, folder, f"--bots {BOTS} --rate {BOTS} --duration {SECONDS}s")
    report = bots.finish()
    require(report["errors"] == 0, "there were errors")
    require(report["calls"] == BOTS * SECONDS, f"the bots made {report['calls']} calls")
    require(max(point["connections"] for point in report["timeline"]) == BOTS, "the bots were never all connected")
    each = bots.peak_kib / BOTS
    print(f"The whole generator's peak memory is {each:.2f} KiB for each bot.")
    require(each <= MOST_KIB_EACH, f"that is more than {MOST_KIB_EACH} KiB")


def paused_server(server: Server, folder: Path) -> None:
    """Only 10 calls are in flight during the pause. The other 990 that fall due in it must show too."""
    bots = Bots(server, folder, "--bots 10 --rate 1000 --duration 5s --max p99=500ms")
    bots.pause(server.process.pid, at_second=1)
    report = bots.finish(status=1)
    require((report["calls"], report["errors"]) == (5000, 0), "calls were lost")
    require(report["max_ms"] >= 990, "the pause does not show in the maximum")
    require(report["p99_ms"] >= 900, "the pause does not show in p99")


def paused_generator(server: Server, folder: Path) -> None:
    bots = Bots(server, folder, "--bots 10 --rate 1000 --duration 3s")
    bots.pause(bots.process.pid, at_second=1)
    require("fell behind" in str(bots.finish()["generator"]["warnings"]), "the generator blamed the server")


def interrupted(server: Server, folder: Path) -> None:
    bots = Bots(server, folder, "--bots 100 --rate 1000 --duration 1m --scenario room")
    bots.wait_for_second(1)
    began = time.monotonic()
    bots.process.send_signal(signal.SIGINT)
    report = bots.finish()
    require(report["interrupted"] and time.monotonic() - began < 30, "SIGINT did not end the run")
    require(report["measures"]["broadcast"]["count"] >= 40_000, "the broadcasts were not measured")


def capacity(server: Server, folder: Path) -> None:
    """Each bot makes 5 calls in a trial, so this threshold breaks at a known number of bots."""
    report = Bots(server, folder, "--bots 8 --rate 80 --duration 500ms --find-capacity --max count=100").finish()
    require(report["capacity"] == report["bots"] == 20, "the capacity is not 20 bots")


def main() -> None:
    build("echo-server", "echo-bots")
    with Server(BIN / "echo-server", *ANY_PORT) as server, tempfile.TemporaryDirectory() as folder:
        for check in (many_bots, paused_server, paused_generator, interrupted, capacity):
            check(server, Path(folder))
    print("OK")


if __name__ == "__main__":
    main()
