"""Clients that misbehave, on every transport. None waits for the server to hang up: each leaves its socket open, or
resets it, so the server has to get rid of it alone."""

import base64
import contextlib
import os
import random
import socket
import ssl
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from .wire import Fields, Kind, encode, frame, type_id

Requests = Mapping[str, Fields]
PATIENCE_SECONDS = 20
KNOCK, COOKIE, CONNECT, ACCEPT, SECURED, STREAM = 1, 2, 3, 4, 16, 17


class Rogue:
    """One connection, made a layer at a time."""

    def __init__(self, url: str, tls: ssl.SSLContext, name: str, requests: Requests, dice: random.Random) -> None:
        parts = urlsplit(url)
        self.scheme, self.tls, self.name, self.dice = parts.scheme, tls, name, dice
        self.requests = [frame(Kind.REQUEST, struct.pack("<II", type_id(kind), call) + encode(fields))
                         for call, (kind, fields) in enumerate(requests.items(), 1)]
        self.over_udp = self.scheme.startswith("kcp")
        self.socket = socket.socket(type=socket.SOCK_DGRAM if self.over_udp else socket.SOCK_STREAM)
        if not self.over_udp:  # Small buffers, so that what it leaves unread piles up in the server.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        self.socket.settimeout(PATIENCE_SECONDS)
        self.socket.connect(("127.0.0.1", parts.port))
        self.id = dice.randbytes(8)
        self.segments = 0

    def secure(self) -> None:
        if self.scheme in ("tls", "wss"):
            self.socket = self.tls.wrap_socket(self.socket, server_hostname="127.0.0.1")

    def upgrade_request(self) -> bytes:
        return (b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %b\r\n\r\n" % base64.b64encode(os.urandom(16)))

    def expect(self, start: bytes) -> bytes:
        if not (answer := self.socket.recv(2048)).startswith(start):
            raise ConnectionError(f"a sound handshake was answered with {answer!r}")
        return answer

    def knock(self) -> bytes:
        self.socket.send((bytes([KNOCK]) + self.id + bytes([1, self.scheme == "kcps"])).ljust(64, b"\0"))
        return self.expect(bytes([COOKIE]))

    def open(self) -> None:
        """Does every handshake below Hello, except DTLS's, which Python lacks."""
        self.secure()
        if self.scheme in ("ws", "wss"):
            self.socket.sendall(self.upgrade_request())
            self.expect(b"HTTP/1.1 101")
        if self.over_udp:
            cookie = self.knock()
            nonce, self.id = self.id, cookie[9:17]
            self.socket.send(bytes([CONNECT]) + self.id + nonce + cookie[17:37])
            self.expect(bytes([ACCEPT]))

    def hello(self, resumable: bool = False) -> bytes:
        return frame(Kind.HELLO, encode({1: 1, 2: self.name.encode(), 4: resumable}))

    def enter(self, resumable: bool = False) -> None:
        self.open()
        self.send(self.hello(resumable) + b"".join(self.requests))

    def send(self, data: bytes) -> None:
        """Puts bytes in the stream of frames."""
        if self.scheme in ("ws", "wss"):
            size = bytes([0x80 | len(data)]) if len(data) < 126 else struct.pack(">BH", 0xFE, len(data))
            data = b"\x82" + size + bytes(4) + data
        if not self.over_udp:
            return self.raw(data)
        for start in range(0, len(data), 1100):
            part = data[start:start + 1100]
            head = struct.pack("<BBHIIII", 81, 0, 128, 0, self.segments, 0, len(part))
            self.raw(bytes([STREAM]) + self.id + self.id[:4] + head + part)
            self.segments += 1

    def raw(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # The server may have hung up, or stopped reading.
            self.socket.settimeout(0.2)
            self.socket.sendall(data)

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def part_of(self, data: bytes) -> bytes:
        return data[:self.dice.randrange(1, len(data))]


def garbage(rogue: Rogue) -> None:
    """In place of any handshake. Over UDP these are stray datagrams of every type."""
    for kind in range(25):
        rogue.raw(bytes([kind]) + rogue.dice.randbytes(rogue.dice.choice((0, 8, 63, 400, 1600))))


def half_a_tls_handshake(rogue: Rogue) -> None:
    """Over UDP, a knock with no sequel."""
    if rogue.over_udp:
        rogue.knock()
        return
    written = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        rogue.tls.wrap_bio(ssl.MemoryBIO(), written, server_hostname="127.0.0.1").do_handshake()
    whole = written.read()
    rogue.raw(rogue.dice.choice((whole, rogue.part_of(whole))))


def half_an_upgrade(rogue: Rogue) -> None:
    rogue.secure()
    rogue.raw(rogue.part_of(rogue.upgrade_request()))


def half_a_hello(rogue: Rogue) -> None:
    rogue.open()
    rogue.send(rogue.part_of(rogue.hello()))


def unknown_session(rogue: Rogue) -> None:
    rogue.open()
    rogue.send(frame(Kind.HELLO, encode({1: 1, 5: encode({1: rogue.dice.randbytes(24), 3: 1})})))


def broken_layer(rogue: Rogue) -> None:
    """Garbage where a WebSocket frame, a DTLS record or a KCP segment should be."""
    rogue.enter()
    for kind in range(SECURED, SECURED + 8):
        rogue.raw(bytes([kind]) + rogue.id + rogue.dice.randbytes(200))


def bad_frames(rogue: Rogue) -> None:
    rogue.enter()
    rogue.send(b"".join(request[:12] + rogue.dice.randbytes(len(request) - 12) for request in rogue.requests))
    rogue.send(b"".join(frame(kind, rogue.dice.randbytes(12)) for kind in rogue.dice.sample(range(3, 15), 8)))


def oversized_frame(rogue: Rogue) -> None:
    rogue.enter()
    rogue.send(struct.pack("<I", Kind.MESSAGE << 24 | 0xFFFFFF) + bytes(2000))


def half_a_large_frame(rogue: Rogue) -> None:
    rogue.enter()
    rogue.send(struct.pack("<I", Kind.MESSAGE << 24 | 1_000_000) + bytes(20_000))


def never_reading(rogue: Rogue) -> None:
    rogue.enter(resumable=True)


def flood(rogue: Rogue) -> None:
    """More than the rate limit allows, with the answers left unread."""
    rogue.enter()
    rogue.send(b"".join(rogue.requests) * 20)
    for _ in range(2):
        rogue.send(frame(Kind.PING, bytes(16)) * 2500)


def reset(rogue: Rogue) -> None:
    rogue.enter(resumable=rogue.dice.random() < 0.5)
    if not rogue.over_udp and rogue.dice.random() < 0.5:
        rogue.socket.recv(1)
    rogue.reset()


TRICKS: tuple[Callable[[Rogue], None], ...] = (
    garbage, half_a_tls_handshake, half_an_upgrade, half_a_hello, unknown_session, broken_layer, bad_frames,
    oversized_frame, half_a_large_frame, never_reading, flood, reset)


@contextlib.contextmanager
def mischief(urls: list[str], authority: Path, requests: Requests, dice: random.Random) -> Iterator[None]:
    """Plays each trick at each URL's port of loopback. Those that get as far as Hello then make `requests`."""
    tls = ssl.create_default_context(cafile=authority)
    plays = [(trick, url) for trick in TRICKS for url in urls]
    with contextlib.ExitStack() as sockets:
        for number, (trick, url) in enumerate(dice.sample(plays, len(plays))):
            # Some share a name, and so replace each other.
            rogue = Rogue(url, tls, f"rogue-{number % 48}", requests, dice)
            try:
                trick(rogue)
            except OSError as error:
                raise SystemExit(f"FAILED: {trick.__name__} could not begin on {url}: {error!r}") from error
            sockets.enter_context(rogue.socket)
        yield
