"""Rounds of bots that join, play, leave, resume, freeze and die, and of clients that misbehave, on every transport,
against the arena and the MMO sample under AddressSanitizer. Heap and descriptors must level off."""
# apt: libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev libclang-rt-19-dev llvm-19 openssl

import argparse
import contextlib
import os
import random
import re
import signal
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.admin import ANY_ADMIN_PORT, Metrics
from harness.certificates import self_signed
from harness.mischief import Requests, mischief
from harness.process import ROOT, Process, Server, build_with_tests, require, wait_until
from harness.wire import encode

BUILD = ROOT / "build/asan"
BIN = BUILD / "bin"
SCHEMES = ("tcp", "tls", "ws", "wss", "kcp", "kcps")
# Short, so that what is dead goes within a round.
LIMITS = "--limits.ping-after 1s --limits.silence-timeout 4s --limits.hello-timeout 4s --limits.resume-grace 3s"
FEWEST_ROUNDS = 4
# Bytes of heap. Tables and buffers take some rounds to reach their size, so a short run is allowed more.
WARMING_ROUNDS, MOST_GROWTH, MOST_GROWTH_WHILE_WARMING = 10, 48 << 10, 256 << 10


@dataclass
class Game:
    name: str
    flags: str
    stayers: str  # The flags of the bots that play from start to end, and of those that come for one round.
    visitors: str
    requests: Requests


GAMES = (
    Game("arena", "--http.listen 127.0.0.1:0 --arena.round-seconds 5 --rooms.per-address 200",
         "--inputs-per-second 2", "--inputs-per-second 5",
         {"troupe.rooms.JoinOrCreate": {1: b"arena", 3: encode({1: b"Rogue"})}, "troupe.rooms.ListRooms": {1: b"arena"},
          "troupe.rooms.CreateParty": {}}),
    Game("mmo", "--storage.url sqlite:{folder}/mmo.db --persistence.unload-after 1s --persistence.save-interval 2s",
         "--scenario walk", "--scenario play", {"mmo.Say": {1: b"Hello"}}))


class Soak:
    """One game's server, and a bot on each transport that stays throughout."""

    def __init__(self, game: Game, folder: Path, certificate: Path, key: Path, stack: contextlib.ExitStack) -> None:
        self.game, self.certificate, self.probe = game, certificate, folder / f"{game.name}.heap"
        self.server = stack.enter_context(Server(
            "env", f"LD_PRELOAD={BIN / 'libheap-probe.so'}", f"HEAP_PROBE={self.probe}",
            "ASAN_OPTIONS=detect_leaks=1:verify_asan_link_order=0", "UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1",
            BIN / f"{game.name}-server", *(f"--listen={scheme}://127.0.0.1:0" for scheme in SCHEMES), *ANY_ADMIN_PORT,
            "--tls.certificate", certificate, "--tls.key", key, *LIMITS.split(),
            *(word.format(folder=folder) for word in game.flags.split())))
        self.urls = [self.server.wait_for_log(rf"listening on ({scheme}://\S+)")[1] for scheme in SCHEMES]
        self.stayers = stack.enter_context(self.bots(0, f"{game.stayers} --duration 24h --resume"))
        self.readings: list[tuple[int, int]] = []
        self.settle()

    def bots(self, group: int, flags: str) -> Process:
        return Process(BIN / f"{self.game.name}-bots", *(f"--connect={url}" for url in self.urls), "--threads=1",
                       f"--bots={len(SCHEMES)}", f"--first-bot={group * 100}", f"--tls.ca={self.certificate}",
                       *flags.split())

    def total(self, name: str) -> float:
        require(self.server.process.poll() is None, f"{self.game.name}-server has died")
        return Metrics(self.server).total(name)

    def settle(self) -> None:
        """Waits until only the stayers are left."""
        def quiet() -> bool:
            time.sleep(0.4)
            return self.total("troupe_connections") == len(SCHEMES)

        wait_until(quiet, f"{self.game.name}-server has only the bots that stay", 60)

    def measure(self) -> tuple[int, int]:
        """Bytes of heap, and descriptors."""
        time.sleep(0.1)
        descriptors = len(os.listdir(f"/proc/{self.server.process.pid}/fd"))
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(30)
            probe.connect(str(self.probe))
            return int(probe.recv(32)), descriptors

    def play_round(self, dice: random.Random) -> None:
        visit = f"{self.game.visitors} --duration 3s --max errors=0"
        with (self.bots(1, visit) as leavers, self.bots(2, f"{visit} --resume --reconnect-every 1s") as resumers,
              self.bots(3, f"{self.game.visitors} --duration 1h{dice.choice(('', ' --resume'))}") as victims,
              mischief(self.urls, self.certificate, self.game.requests, dice)):
            for bots in (leavers, resumers):
                require(bots.process.wait(120) == 0, f"sound bots met errors:\n{''.join(bots.log)}")
            victims.process.send_signal(dice.choice((signal.SIGKILL, signal.SIGSTOP)))
            self.settle()
            # The least of a few leaves out what the stayers have in flight.
            heaps, counts = zip(*(self.measure() for _ in range(15)))
            self.readings.append((min(heaps), min(counts)))
        print(f"{self.game.name}, round {len(self.readings)}: {self.readings[-1][0]:,} bytes of heap, "
              f"{self.readings[-1][1]} descriptors", flush=True)

    def run(self, seconds: float, seed: int) -> None:
        dice, end = random.Random(seed), time.monotonic() + seconds
        while time.monotonic() < end or len(self.readings) < FEWEST_ROUNDS:
            self.play_round(dice)

    def faults(self) -> list[str]:
        """Stops the server, and compares the last quarter of the rounds with the second. The first fills caches."""
        metrics, quarter = Metrics(self.server), len(self.readings) // 4
        windows = (self.readings[quarter:2 * quarter], self.readings[-quarter:])
        heap, descriptors = (min(late) - min(early) for early, late in zip(*(zip(*window) for window in windows)))
        most = MOST_GROWTH if quarter >= WARMING_ROUNDS else MOST_GROWTH_WHILE_WARMING
        closes = re.findall(r'closes_total{code="(.*)"} (\d+)', metrics.text)
        print(f"{self.game.name} closed {', '.join(f'{count} {code}' for code, count in closes)}, and used "
              f"{metrics.total('process_cpu_seconds_total'):.0f} s of CPU. Its heap changed by {heap:+,} bytes, at "
              f"most {most:,}, and its descriptors by {descriptors:+}.")
        promises = {"the heap grew": heap <= most, "descriptors grew": descriptors <= 0,
                    f"the bots that stayed met errors:\n{''.join(self.stayers.log)}": self.stayers.stop(60) == 0,
                    "the server leaked or did not stop cleanly": self.server.stop(60) == 0}
        errors = [line for line in self.server.log if re.search(r"\b(error|critical)\b", line[:40])]
        broken = [fault for fault, kept in promises.items() if not kept]
        return [f"{self.game.name}: {fault}" for fault in broken + errors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help=f"there are at least {FEWEST_ROUNDS} rounds")
    parser.add_argument("--seed", type=int, default=1, help="for the misbehaviour")
    arguments = parser.parse_args()
    programs = [f"{game.name}-{part}" for game in GAMES for part in ("server", "bots")]
    build_with_tests("heap-probe", *programs, preset="asan")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        certificate, key = self_signed(Path(folder))
        soaks = [Soak(game, Path(folder), certificate, key, stack) for game in GAMES]
        for running in [pool.submit(soak.run, arguments.seconds, arguments.seed) for soak in soaks]:
            running.result()
        faults = [fault for soak in soaks for fault in soak.faults()]
    require(not faults, "\n".join(faults))
    print("OK")


if __name__ == "__main__":
    main()
