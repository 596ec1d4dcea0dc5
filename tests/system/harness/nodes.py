"""A cluster of real processes on loopback addresses, with its own etcd and encrypted links."""

import contextlib
import secrets
import signal
from pathlib import Path
from typing import Any

from .admin import ANY_ADMIN_PORT, Metrics, admin_url, ask_admin, overview
from .etcd import Etcd
from .process import Process, require, wait_until
from .relay import Relay

LEASE = 10  # These two are the defaults, in seconds.
LINK_TIMEOUT = 5
SLACK = 2.5  # For retries and for a busy machine, in waits that measure no promise.


class Node(Process):
    """One run of a node, which has joined and set up its Scenes."""

    def __init__(self, name: str, *command: str | Path) -> None:
        super().__init__(*command, "--cluster.name", name)
        self.name = name
        joined = self.wait_for_log(r"joined the cluster as \S+ \((\w+)\); node links on tls://(\S+):(\d+)")
        self.id, self.host, self.link_port = int(joined[1], 16), joined[2], int(joined[3])
        admin_url(self)

    @property
    def address(self) -> tuple[str, int]:
        """Where a gate listens."""
        return self.host, int(self.wait_for_log(r"listening on tcp://\S+:(\d+)")[1])

    @property
    def url(self) -> str:
        return f"tcp://{self.host}:{self.address[1]}"

    def running(self) -> bool:
        return self.process.poll() is None

    def metric(self, name: str, **labels: str) -> int:
        return int(Metrics(self).total(f"troupe_{name}", **labels))

    def members(self) -> list[Any]:
        return list(overview(self)["cluster"]["nodes"])

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def expect_expulsion(self) -> None:
        """Lets a paused node continue."""
        self.process.send_signal(signal.SIGCONT)
        self.wait_for_log("has lost its lease", 20)
        require(self.process.wait(20) == 1, f"{self.name} exited with {self.process.returncode}, not 1")

    def drain(self) -> float:
        """Returns the seconds until it had exited."""
        ask_admin(self, "/drain", "POST")
        seconds = wait_until(lambda: not self.running(), f"{self.name} has drained")
        require(self.process.returncode == 0, f"{self.name} exited with {self.process.returncode} after its drain")
        return seconds


class Nodes(contextlib.ExitStack):
    """`with Nodes(program) as nodes`. Leaving kills everything, and after a failure shows the end of each log."""

    def __init__(self, program: Path, *flags: str) -> None:
        super().__init__()
        self.etcd = self.enter_context(Etcd())
        self.all: list[Node] = []  # The dead too.
        self.program = program  # For the nodes that are added from now on.
        self._flags = (*flags, *ANY_ADMIN_PORT, f"--cluster.secrets={secrets.token_hex(32)}")

    def __exit__(self, *failure: Any) -> bool:
        for node in self.all if failure[0] else ():
            print(f"\n--- {node.name}, status {node.process.poll()}\n{''.join(node.log[-25:])}", end="")
        return bool(super().__exit__(*failure))

    def add(self, name: str, scenes: str, *flags: str, at: tuple[str, int] | None = None, etcd: str = "") -> Node:
        """It binds an address that no node has had, unless `at` gives one with a port for clients."""
        host, port = at or (f"127.0.1.{len(self.all) + 1}", 0)
        self.all.append(self.enter_context(Node(
            name, self.program, *self._flags, f"--cluster.etcd={etcd or self.etcd.url}", f"--cluster.listen={host}:0",
            f"--listen=tcp://{host}:{port}", *(f"--cluster.scenes={scene}" for scene in scenes.split()), *flags)))
        return self.all[-1]

    def add_behind_relay(self, name: str, scenes: str, *flags: str) -> tuple[Node, Relay]:
        """Nodes that join later reach this one only through the relay, at another address."""
        host = f"127.0.2.{len(self.all) + 1}"
        relay = self.enter_context(Relay(host))
        node = self.add(name, scenes, f"--cluster.internal={host}:{relay.port}", *flags)
        relay.target_host, relay.target = node.host, node.link_port
        return node, relay

    def running(self, prefix: str = "") -> list[Node]:
        return [node for node in self.all if node.running() and node.name.startswith(prefix)]

    def settle(self, timeout: float = LEASE + SLACK) -> float:
        """Waits until the running nodes are the only members, and all are linked."""
        def whole() -> bool:
            ids = {node.id for node in self.running()}
            return all({member["id"] for member in members} == ids
                       and all(member["scenes"] and (member["linked"] or member["self"]) for member in members)
                       for members in map(Node.members, self.running()))

        return wait_until(whole, "the running nodes are the only members, and are linked", timeout)
