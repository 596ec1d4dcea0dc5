"""Reading a server's admin listener."""

import time
import urllib.request
from collections.abc import Callable

from .process import Server, require

ANY_ADMIN_PORT = ("--admin", "127.0.0.1:0")


def admin_url(server: Server) -> str:
    return server.wait_for_log(r"admin on (http://\S+)")[1]


class Metrics:
    """One reading of /metrics."""

    def __init__(self, server: Server) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(admin_url(server) + "/metrics", timeout=30) as response:
            self.text: str = response.read().decode()

    def total(self, name: str, **labels: str) -> float:
        """The sum of the series that have this name and these labels."""
        samples = (line.rpartition(" ") for line in self.text.splitlines())
        return sum(float(value) for series, _, value in samples if series.partition("{")[0] == name
                   and all(f'{label}="{text}"' in series for label, text in labels.items()))


def wait_for_metrics(server: Server, done: Callable[[Metrics], bool]) -> Metrics:
    deadline = time.monotonic() + 60
    while not done(metrics := Metrics(server)):
        require(time.monotonic() < deadline, f"the metrics never got there:\n{metrics.text}")
    return metrics
