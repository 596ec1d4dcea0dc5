"""The MMO sample as two gates and two zone nodes, on a real etcd and PostgreSQL with 1,000 bots, keeps its promises as
nodes are killed, paused, cut off and restarted. Name scenarios to run only those. With --previous DIR, `rolling`
starts on the mmo-server of an earlier build in DIR, and rolls to this one."""
# apt: etcd-server postgresql libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev

import argparse
import collections
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.admin import Metrics
from harness.nodes import LEASE, LINK_TIMEOUT, SLACK, Nodes
from harness.process import BIN, require, wait_until
from harness.realm import BOTS, Player, Realm
from harness.relay import Relay
from harness.seeds import build_tests
from harness.wire import Client, Refused, decode

ALL = ("zones-1", "zones-2", "gate-1", "gate-2")
UNAVAILABLE = 14
REDIRECTED = 140


def killed() -> None:
    """A player whose zone node, or whose gate, is killed logs in elsewhere within the lease."""
    with Realm() as realm:
        realm.open(*ALL)
        gates, owner = realm.running("gate"), realm.busiest()
        (player,) = realm.players_on(owner, 1, gates[0])
        for victim, gate, item in ((owner, gates[1], "sword"), (gates[1], gates[0], "shield")):
            player.offer(item)
            belongings, began = player.belongings(), time.monotonic()
            victim.kill()
            player = Player(realm, player.name, gate.address)
            require(player.belongings() == belongings, "the player came back with other belongings")
            seconds = time.monotonic() - began
            print(f"  The player was back {seconds:.1f} s after {victim.name} was killed.")
            require(seconds <= LEASE, "that is longer than the lease")
            realm.wait_for_play()
        realm.check_books()


def paused() -> None:
    """A node that continues after its lease has ended overwrites nothing, and exits."""
    with Realm() as realm:
        realm.open(*ALL)
        sleeper = realm.busiest()
        players = realm.players_on(sleeper, 5, realm.running("gate")[0])
        connections = realm.arrivals_and_departures()
        for player in players:
            player.step()
        sleeper.pause()
        wait_until(lambda: all(realm.records()[player.name][0] not in (0, sleeper.id) for player in players),
                   "the paused node's players have another owner", LEASE)
        realm.wait_for_play(zones=[node for node in realm.running("zones") if node is not sleeper])
        for player in players:
            player.offer("sword")
        before = realm.records()
        sleeper.expect_expulsion()
        after = realm.records()
        require(all(after[player.name] == before[player.name] for player in players), "a stale copy was written")
        require(all(player.refusal() is None for player in players), "a player was lost with the paused node")
        require(realm.arrivals_and_departures() == connections, "clients were disconnected")
        realm.wait_for_play()
        realm.check_books()


def discarded() -> None:
    """Calls over a link that accepts and discards fail on time, and work again when it heals."""
    with Realm() as realm:
        relays = dict(realm.add_behind_relay(name, "zone-*") for name in ALL[:2])
        realm.open(*ALL[2:])
        owner = realm.busiest()
        (player,) = realm.players_on(owner, 1, realm.running("gate")[0])
        connections = realm.arrivals_and_departures()

        relays[owner].discards = True
        began = time.monotonic()
        code, seconds = player.refusal(), time.monotonic() - began
        print(f"  A call failed with code {code} after {seconds:.1f} s.")
        require(code == UNAVAILABLE and seconds <= LINK_TIMEOUT + 1, "that is not UNAVAILABLE in the link's timeout")
        while (asked := time.monotonic()) < began + LINK_TIMEOUT + 2:
            require(player.refusal() is not None, "a call crossed the dead link")
            require(time.monotonic() < asked + 1, "a call on a link that is known to be lost did not fail at once")
            time.sleep(0.1)

        relays[owner].discards = False
        seconds = wait_until(lambda: player.refusal() is None, "calls work again", LINK_TIMEOUT + SLACK)
        print(f"  Calls worked {seconds:.1f} s after it healed.")
        realm.wait_for_play()
        require(realm.records()[player.name][0] == owner.id, "the player was taken from a node that kept its lease")
        require(realm.arrivals_and_departures() == connections, "clients were disconnected")
        require(realm.stop_bots()["errors"] > 100, "the bots did not notice the dead link")
        realm.check_books()


def reborn() -> None:
    """After every node is killed, new ones on new addresses form the cluster, in any order and with no clean-up."""
    with Realm() as realm:
        realm.open(*ALL)
        for order in (ALL[::-1], random.sample(ALL, len(ALL))):
            for node in realm.running():
                node.kill()
            realm.kill_bots()
            began = time.monotonic()
            realm.open(*order)
            print(f"  Started as {', '.join(order)}: trading again after {time.monotonic() - began:.1f} s.")
            require(len(realm.etcd.keys("/troupe/live/nodes/")) == len(ALL), "etcd still lists a dead node")
        realm.check_books()


def addresses() -> None:
    """With different bind, internal and public addresses, clients join from inside and outside."""
    with Realm() as realm:
        links = [realm.add_behind_relay(name, "zone-*")[1] for name in ALL[:2]]
        public = []
        for number, name in enumerate(ALL[2:], 1):
            host = f"127.0.3.{number}"
            door = realm.enter_context(Relay(host))
            gate, _ = realm.add_behind_relay(name, "gate", f"--cluster.public-urls=tcp://{host}:{door.port}")
            door.target_host, door.target = gate.address
            public.append((host, door.port))
        realm.open()
        outsider = Player(realm, "outsider", public[0])
        outsider.offer("sword")
        realm.stop_bots()
        carried = b"".join(relay.sample for relay in links)
        require(len(carried) > 100_000, "the nodes did not link by their internal addresses")
        require(b"bot-" not in carried, "players' names can be read on the links")

        realm.running("gate")[0].drain()
        try:
            while True:
                outsider.client.receive()
        except Refused as why:
            require((why.code, why.text) == (REDIRECTED, "tcp://%s:%d" % public[1]), f"a client was told {why}")
        Player(realm, "outsider", public[1]).offer("shield")
        realm.check_books()


def etcd() -> None:
    """A restart of etcd drops no player, and a node catches up after a compaction past its watch."""
    with Realm() as realm:
        relay = realm.enter_context(Relay())
        relay.target = int(realm.etcd.url.rpartition(":")[2])
        laggard = realm.add("gate-2", "gate", etcd=f"http://127.0.0.1:{relay.port}")
        realm.open(*ALL[:3])
        connections = realm.arrivals_and_departures()

        realm.etcd.kill()
        began = time.monotonic()
        while time.monotonic() < began + 3:
            realm.wait_for_play()
        realm.etcd.start()
        print(f"  Trade went on while etcd was away for {time.monotonic() - began:.1f} s.")
        laggard.wait_for_log("etcd answers again", LEASE)

        relay.online = False
        for index in range(len(relay.links)):
            relay.cut(index)
        realm.start("zones-3")
        realm.etcd.compact()
        require(len(laggard.members()) == len(ALL), "the node heard of the newcomer while it was cut off")
        relay.online = True
        print(f"  After the compaction, all agreed in {realm.settle():.1f} s.")
        realm.wait_for_play()
        require(len(realm.running()) == len(ALL) + 1, "a node stopped")
        require(realm.arrivals_and_departures() == connections, "clients were disconnected")
        realm.check_books()


def database() -> None:
    """A crash of PostgreSQL loses no acknowledged deal and disconnects nobody."""
    with Realm() as realm:
        realm.open(*ALL)
        player = Player(realm, "probe", realm.running("gate")[0].address)
        connections = realm.arrivals_and_departures()
        realm.postgres.crash()
        try:
            player.offer("sword")
            require(False, "a deal was acknowledged with no database")
        except Refused as why:
            require(why.code == UNAVAILABLE, f"a deal failed with {why}")
        realm.postgres.start()
        realm.wait_for_play()
        player.offer("sword")
        require(realm.arrivals_and_departures() == connections, "clients were disconnected")
        realm.check_books()


def rolling(previous: Path | None = None) -> None:
    """Draining and restarting every node in turn loses no deal, and a zone node's restart disconnects nobody."""
    with Realm() as realm:
        realm.program = (previous or BIN) / "mmo-server"
        realm.open(*ALL)
        realm.program = BIN / "mmo-server"
        for node in realm.running():
            connections, is_gate = realm.arrivals_and_departures(), node.name.startswith("gate")
            players = node.metric("connections") + [owner for owner, _ in realm.records().values()].count(node.id)
            print(f"  {node.name} drained {players} players in {node.drain():.1f} s.")
            realm.wait_for_play(SLACK)
            realm.add(node.name, "gate" if is_gate else "zone-*", at=node.address if is_gate else None)
            realm.settle(SLACK)
            realm.wait_for_play(SLACK)
            builds = {member["build"] for member in realm.all[-1].members()}
            mixed = previous is not None and len(realm.all) < 2 * len(ALL)
            require(len(builds) == (2 if mixed else 1), f"the cluster runs the builds {sorted(builds)}")
            require(is_gate or realm.arrivals_and_departures() == connections, "clients were disconnected")
        require(realm.at_gates("connections") == BOTS, "bots went missing")
        report = realm.stop_bots()
        print(f"  {report['calls']:,} calls: p99 {report['p99_ms']:.0f} ms, longest {report['max_ms']:.0f} ms.")
        realm.check_books()


def costs() -> None:
    """What walking players cost the gates and the zone nodes, for the capacity plan."""
    with Realm() as realm:
        realm.open(*ALL, scenarios="walk")
        time.sleep(2)
        before, began = {node: Metrics(node) for node in realm.running()}, time.monotonic()
        time.sleep(8)
        after, seconds = {node: Metrics(node) for node in realm.running()}, time.monotonic() - began

        def rate(nodes: str, name: str, **labels: str) -> float:
            return sum(after[node].total(name, **labels) - before[node].total(name, **labels)
                       for node in realm.running(nodes)) / seconds

        steps = rate("zones", "troupe_calls_total", type="mmo.Move") / BOTS
        print(f"  Each second a player sends {steps:.1f} steps and gets "
              f"{rate('gate', 'troupe_sent_bytes_total') / BOTS:.0f} bytes.")
        require(steps > 9, "that is less than the planned load")
        for nodes in ("gate", "zones"):
            memory = sum(after[node].total("process_resident_memory_bytes") for node in realm.running(nodes))
            print(f"  Both {nodes} nodes: {rate(nodes, 'process_cpu_seconds_total'):.3f} cores, "
                  f"{memory / 2**20:.0f} MiB.")


def join_at_once(clients: list[Client]) -> list[bytes]:
    """The id of each one's room."""
    start = threading.Barrier(len(clients), timeout=30)

    def join(client: Client) -> bytes:
        start.wait()
        joined = client.call("troupe.rooms.JoinOrCreate", {1: b"cards"})
        return bytes(decode(bytes(joined[1]))[1])

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(join, clients))


def rooms() -> None:
    """100 joins at once through two gates make exactly 25 rooms of four. So they do after the matchmaker's
    node is paused past its lease, and that node leaves no twin."""
    with Nodes(BIN / "card-tables") as nodes:
        hosts = [nodes.add(name, "rooms matchmaker") for name in ("rooms-1", "rooms-2")]
        gates = [nodes.add(name, "gate") for name in ("gate-1", "gate-2")]
        nodes.settle()

        def leaders() -> list[int]:
            return [member["id"] for member in gates[0].members() if "matchmaker" in member["leads"]]

        def fill() -> set[bytes]:
            seated = collections.Counter(join_at_once(
                [nodes.enter_context(Client(gates[number % 2].address)) for number in range(100)]))
            require(list(seated.values()) == [4] * 25, f"the rooms hold {sorted(seated.values())}")
            return set(seated)

        wait_until(leaders, "there is a matchmaker")
        first = fill()
        require(sum(host.metric("rooms") for host in hosts) == 25, "the hosts have other than 25 rooms")

        sleeper, other = hosts if leaders() == [hosts[0].id] else hosts[::-1]
        kept = other.metric("rooms")
        sleeper.pause()
        wait_until(lambda: leaders() == [other.id], "the matchmaker has failed over", LEASE)
        require(not fill() & first, "a new room has an old one's id")
        sleeper.expect_expulsion()
        listed = nodes.enter_context(Client(gates[1].address)).request("troupe.rooms.ListRooms", {1: b"cards"})
        require(listed.count(b"cards") == other.metric("rooms") == kept + 25, "rooms are missing or listed twice")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO")
    parser.add_argument("--previous", type=Path, metavar="DIR")
    options = parser.parse_args()
    every: tuple[Callable[[], None], ...] = (
        killed, paused, discarded, reborn, addresses, etcd, database, rolling, rooms, costs)
    scenarios = {scenario.__name__: scenario for scenario in every}
    require(not options.previous or (options.previous / "mmo-server").is_file(), "--previous holds no mmo-server")
    require(set(options.names) <= set(scenarios), f"the scenarios are {', '.join(scenarios)}")
    build_tests("mmo-server", "mmo-bots", "mmo-audit", "card-tables")
    for name in options.names or scenarios:
        print(f"\n{name}: {' '.join(str(scenarios[name].__doc__).split())}", flush=True)
        began = time.monotonic()
        if name == "rolling":
            rolling(options.previous)
        else:
            scenarios[name]()
        print(f"  That took {time.monotonic() - began:.0f} s.", flush=True)
    print("PASSED")


if __name__ == "__main__":
    main()
