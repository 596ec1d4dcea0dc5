"""In Chromium, the dashboard shows a running game, keeps players' text as text, outlives a stuck Scene, and
follows a cluster."""
# apt: chromium etcd-server libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev

import argparse
import contextlib
import json
import signal
import threading
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.admin import ANY_ADMIN_PORT, admin_url
from harness.browser import Browser
from harness.etcd import Etcd
from harness.process import ANY_PORT, BIN, Server, build_with_tests, require
from harness.wire import Client, Refused

PLAYERS = ("ada", "brann", "cleo", "dmitri", "esra", "finn")
MARKUP = """<img src=x onerror="window.injected=1"></td><script>window.injected=1</script>&amp;'"""
SESSION_TOKEN = "session-secret"
ADMIN_TOKEN = "0123456789abcdef"


def play(server: Server, name: str, stop: threading.Event) -> None:
    with Client(server.address, SESSION_TOKEN) as client:
        client.send("town.Login", {1: name.encode()})
        for turn in range(100_000):
            for _ in range(20 + turn % 60):
                client.call("town.Move", {})
            with contextlib.suppress(Refused):
                client.call("town.Buy", {1: 500 if turn % 25 == 0 else 5})
            if stop.is_set():
                return


@contextlib.contextmanager
def players(server: Server) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(len(PLAYERS)) as pool:
        games = [pool.submit(play, server, name, stop) for name in PLAYERS]
        try:
            yield
        finally:
            stop.set()
    for game in games:
        game.result()


def text(selector: str) -> str:
    return f"document.querySelector({json.dumps(selector)}).innerText"


def wait_for_text(page: Browser, selector: str, *parts: str) -> None:
    page.wait_for(f"{json.dumps(parts)}.every((part) => {text(selector)}.includes(part))")


def select_scene(page: Browser, name: str) -> None:
    page.evaluate(f"[...document.querySelectorAll('#scenes button')].find((b) => b.innerText == '{name}').click()")


def check_a_running_game(page: Browser) -> None:
    wait_for_text(page, "#sessions", *PLAYERS, "127.0.0.1:")
    wait_for_text(page, "#flows", "AutoSave awaits WaitForSeconds(30", "town.cpp:")
    wait_for_text(page, "#scenes", "gate", "shop", "world", "arena-1")
    page.wait_for(f"{text('#tile-sessions output')} == {len(PLAYERS) + 1}")
    page.wait_for(f"parseInt({text('#tile-calls output')}) > 0")
    page.wait_for(f"{text('#handlers td')} == 'town.Buy' && {text('#handlers td:nth-child(4)')} > 0")
    page.wait_for(f"{text('#scenes td')} == 'world'")
    require(page.evaluate(text("#state")) == "ready", "the server is not shown as ready")
    require(page.evaluate("cluster.hidden"), "a lone server is shown as a cluster")


def check_players_text(page: Browser, client: Client) -> None:
    client.send("town.Login", {1: MARKUP.encode()})
    client.send("town.OpenRoom", {1: MARKUP.encode()})
    for selector in ("#sessions", "#scenes", "#flows"):
        wait_for_text(page, selector, MARKUP)
    page.evaluate("filter.value = 'onerror'; filter.dispatchEvent(new Event('input'))")
    page.wait_for("document.querySelectorAll('#sessions tbody tr').length == 1")
    require(page.evaluate("!window.injected && !document.querySelector('body img, body script')"), "text became markup")
    require(SESSION_TOKEN not in page.evaluate("document.documentElement.outerHTML"), "a session's token is shown")


def check_a_stuck_scene(page: Browser, client: Client) -> None:
    client.send("town.Freeze", {})
    wait_for_text(page, "#scenes tbody tr", "shop", "stuck for")
    select_scene(page, "shop")
    wait_for_text(page, "#problem", "shop is not answering")
    select_scene(page, "gate")
    wait_for_text(page, "#flows", "AutoSave")


def check_another_origin(page: Browser, url: str, other: str) -> None:
    page.open(other + "/healthz")
    for mode in ("cors", "no-cors"):
        outcome = page.evaluate(f"fetch('{url}/api/overview', {{mode: '{mode}'}}).then(() => 'read', () => 'refused')")
        require(outcome == "refused", f"another origin was answered in {mode} mode")


def wait_for_node(page: Browser, name: str, column: int, value: str) -> None:
    page.wait_for(f"[...document.querySelectorAll('#nodes tbody tr')].some((row) => "
                  f"row.innerText.startsWith({json.dumps(name)}) && row.cells[{column}].innerText == '{value}')")


def check_a_cluster(page: Browser, screenshot: Path | None) -> None:
    state, leads, sessions = 1, 3, 7
    with Etcd() as etcd, contextlib.ExitStack() as stack:
        def start(name: str, *scenes: str) -> Server:
            flags = ["--cluster.etcd", etcd.url, "--cluster.name", name, "--cluster.lease", "6s",
                     "--cluster.link-timeout", "1s", *(f"--cluster.scenes={scene}" for scene in scenes)]
            return stack.enter_context(Server(BIN / "dashboard-town", *ANY_PORT, *ANY_ADMIN_PORT, *flags))

        leader = start("zone-1", "gate", "world", "matchmaker")
        page.open(admin_url(start("gate-1", "gate", "shop")))
        wait_for_node(page, "zone-1", leads, "matchmaker")
        gate = start("gate-2", "gate", "matchmaker")
        zone = start("zone-2", "gate", "dungeon")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{admin_url(zone)}/drain", b"", 10).close()
        wait_for_node(page, "zone-2", state, "draining")
        with players(gate):
            wait_for_node(page, "gate-2", sessions, str(len(PLAYERS)))
            if screenshot:
                page.wait_for("document.querySelector('polyline').points.length > 12")
                page.screenshot(screenshot)
        leader.process.send_signal(signal.SIGSTOP)
        wait_for_node(page, "zone-1", state, "no link")
        wait_for_node(page, "gate-2", leads, "matchmaker")
        wait_for_text(page, "#cluster-note", "3 nodes")
        start(MARKUP, "gate")
        wait_for_node(page, MARKUP, state, "up")
        etcd.kill()
        wait_for_text(page, "#cluster-note", "etcd is not answering")
        etcd.start()
        wait_for_text(page, "#cluster-note", "4 nodes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", type=Path, help="also save a picture of the page")
    parser.add_argument("--cluster-screenshot", type=Path, help="and one of a cluster")
    arguments = parser.parse_args()
    screenshot = arguments.screenshot
    build_with_tests("dashboard-town")
    town = (BIN / "dashboard-town", *ANY_PORT, *ANY_ADMIN_PORT)
    with Server(*town) as server, Server(*town, "--admin-token", ADMIN_TOKEN) as guarded, Browser(1280, 820) as page:
        url = admin_url(server)
        with Client(server.address, SESSION_TOKEN) as client:
            client.send("town.OpenRoom", {1: b"arena-1"})
            with players(server):
                page.open(url)
                check_a_running_game(page)
                if screenshot:
                    page.wait_for("document.querySelector('polyline').points.length > 12")
                    page.screenshot(screenshot)
            check_players_text(page, client)
            require(not page.errors, f"the page had errors: {page.errors}")
            outside = [request for request in page.requests if not request.startswith((url, "data:"))]
            require(not outside, f"the page asked for {outside}")
            check_a_stuck_scene(page, client)

        page.open(admin_url(guarded).replace("//", f"//anyone:{ADMIN_TOKEN}@"))
        wait_for_text(page, "#scenes", "gate")
        check_another_origin(page, url, admin_url(guarded))
        page.open(url)
        wait_for_text(page, "#scenes", "gate")
        server.kill()
        wait_for_text(page, "#state", "unreachable")
        check_a_cluster(page, arguments.cluster_screenshot)
    print("PASSED: the dashboard showed the game, hostile names as text, a stuck Scene, a lost server and a cluster")


if __name__ == "__main__":
    main()
