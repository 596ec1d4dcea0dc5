"""Running commands and servers."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[3]
BIN = ROOT / "build/release/bin"
ANY_PORT = ("--listen", "tcp://127.0.0.1:0")
# Put before a command, it has the kernel kill that process when the thread that started it ends, however it ends.
TIED = ("setpriv", "--pdeathsig=KILL")


def require(condition: object, failure: str) -> None:
    """Ends the check with a message. Unlike `assert`, no interpreter flag turns it off."""
    if not condition:
        sys.exit(f"FAILED: {failure}")


def wait_until(done: Callable[[], object], promise: str, timeout: float = 30) -> float:
    """Polls, and returns the seconds that it took."""
    began = time.monotonic()
    while not done():
        require(time.monotonic() < began + timeout, f"after {timeout:g} s it is still not true that {promise}")
        time.sleep(0.1)
    return time.monotonic() - began


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    text = shlex.join(map(str, command))
    print(f"$ {text}", flush=True)
    require(subprocess.run([*TIED, *command], cwd=cwd).returncode == 0, text)


def output(*command: str | Path, timeout: float = 120) -> str:
    return subprocess.check_output([*TIED, *command], cwd=ROOT, text=True, timeout=timeout).strip()


def build(*targets: str) -> None:
    run(ROOT / "dev", "build", *targets)


def build_with_tests(*targets: str, preset: str = "release") -> None:
    """For programs under tests/, which `build` leaves out."""
    run("cmake", "--preset", preset, "--log-level=WARNING")
    run("cmake", "--build", f"build/{preset}", "--parallel", str(len(os.sched_getaffinity(0))), "--target", *targets)


def copy_checkout(destination: Path) -> None:
    """Copies the working tree, uncommitted changes included, without what git ignores."""
    for name in output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, destination / name)


Self = TypeVar("Self", bound="Process")


class Process:
    """A program whose output is kept: `with Process(...) as process`. Leaving kills it, and so does the check's end."""

    def __init__(self, *command: str | Path) -> None:
        self.process = subprocess.Popen([*TIED, *command], stdout=subprocess.PIPE, text=True, start_new_session=True)
        self.log: list[str] = []
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._read_log, daemon=True).start()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def wait_for_log(self, pattern: str, timeout: float = 60) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            return re.search(pattern, "".join(self.log))

        with self._changed:
            self._changed.wait_for(lambda: self._ended or search(), timeout)
            return search() or sys.exit(f"FAILED: the server did not log /{pattern}/:\n{''.join(self.log)}")

    def stop(self, timeout: float = 15) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        return self.process.wait(timeout)

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _read_log(self) -> None:
        for line in self.process.stdout or ():
            with self._changed:
                self.log.append(line)
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()


class Server(Process):
    """A server that is listening: `with Server(BIN / "echo-server", *ANY_PORT) as server`."""

    def __init__(self, *command: str | Path) -> None:
        super().__init__(*command)
        try:
            self.url, host, port = self.wait_for_log(r"listening on (tcp://(\S+):(\d+))").groups()
        except BaseException:
            self.kill()
            raise
        self.address = (host.strip("[]"), int(port))
