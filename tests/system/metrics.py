"""/metrics passes promtool, and its counts equal those of the load tester's reports."""
# apt: prometheus

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness.admin import ANY_ADMIN_PORT, wait_for_metrics
from harness.bots import Bots
from harness.process import ANY_PORT, BIN, Server, build, require
from harness.wire import Client, Refused

BOTS = 200


def run_bots(server: Server, *flags: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return Bots(server, Path(folder), " ".join((f"--bots {BOTS} --duration 2s", *flags))).finish()


def cause_failures(server: Server) -> None:
    """An unknown type, and a handler whose call to the client fails."""
    with Client(server.address) as client:
        try:
            client.call("samples.echo.Unknown", {})
        except Refused:
            client.send("samples.echo.AskMe", {})
            client.receive()


def main() -> None:
    build("echo-server", "echo-bots")
    with Server(BIN / "echo-server", *ANY_PORT, *ANY_ADMIN_PORT) as server:
        reports = [run_bots(server), run_bots(server, "--rate", "2000")]
        metrics = wait_for_metrics(server, lambda now: now.total("troupe_connections") == 0)
        calls = sum(report["calls"] for report in reports)
        require(calls > 0, "the bots made no call")
        for name, expected in (
                ("troupe_calls_total", calls),
                ("troupe_call_duration_seconds_count", calls),
                ("troupe_errors_total", sum(report["errors"] for report in reports)),
                ("troupe_accepted_connections_total", sum(report["connects"]["count"] for report in reports)),
                ("troupe_closes_total", 2 * BOTS)):
            found = metrics.total(name)
            print(f"{name}: {found:.0f} in /metrics, {expected} by the bots")
            require(found == expected, f"{name} differs")

        cause_failures(server)  # So that promtool sees every family.
        metrics = wait_for_metrics(server, lambda now: now.total("troupe_errors_total", type="samples.echo.AskMe") == 1)
        require(metrics.total("troupe_unhandled_messages_total") == 1, "the unknown type was not counted")
        lint = subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True)
        require(lint.returncode == 0, "promtool check metrics")
    print(f"PASSED: promtool accepts {metrics.text.count('# TYPE')} families, and {calls} calls were counted by both")


if __name__ == "__main__":
    main()
