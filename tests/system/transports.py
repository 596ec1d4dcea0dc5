"""Clients that share no code with Troupe call the echo sample. They follow docs/wire.md and docs/transports.md."""
# apt: golang-go golang-github-xtaci-kcp-dev openssl python3-websockets

import asyncio
import ssl
import struct
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import urlsplit

from websockets.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatusCode
from websockets.typing import Origin

from harness.certificates import self_signed
from harness.process import ANY_PORT, BIN, Server, build, require, run
from harness.wire import Kind, encode, frame, type_id

SCHEMES = ("tls", "ws", "wss", "kcp")


def u32(value: int) -> bytes:
    return struct.pack("<I", value)


def echo_type(name: str) -> bytes:
    return u32(type_id(f"samples.echo.{name}"))


def payload(data: bytes) -> bytes:
    return encode({1: data})


class Conversation:
    """Frames over any pair of functions. `receive` gives one or more whole frames."""

    def __init__(self, send: Callable[[bytes], Awaitable[None]], receive: Callable[[], Awaitable[bytes]]) -> None:
        self.send, self._receive, self._frames = send, receive, b""

    async def next(self, kind: int) -> bytes:
        """What follows the head of the next frame, which must be of that kind."""
        self._frames = self._frames or await self._receive()
        found, size = divmod(struct.unpack_from("<I", self._frames)[0], 1 << 24)
        require(len(self._frames) >= 4 + size, "a message ended in the middle of a frame")
        rest, self._frames = self._frames[4:4 + size], self._frames[4 + size:]
        if found == Kind.PING:
            await self.send(frame(Kind.PONG, rest))
            return await self.next(kind)
        require(found == kind, f"expected kind {kind}, got {found}: {rest[:100]!r}")
        return rest

    async def expect(self, kind: int, rest: bytes) -> None:
        require(await self.next(kind) == rest, f"a frame of kind {kind} is not {rest[:100]!r}")


async def converse(talk: Conversation) -> None:
    echo, reply = echo_type("Echo"), echo_type("EchoReply")
    await talk.send(frame(Kind.HELLO, b"\x08\x01"))
    await talk.next(Kind.WELCOME)

    bodies = [payload(bytes(i % 251 for i in range(size))) for size in (1, 110, 20_000, 70_000, 1_000_000)]
    await talk.send(b"".join(frame(Kind.REQUEST, echo + u32(call) + body) for call, body in enumerate(bodies, 1)))
    for call, body in enumerate(bodies, 1):
        await talk.expect(Kind.RESPONSE, reply + u32(call) + body)

    await talk.send(frame(Kind.REQUEST, echo_type("AskMe") + u32(10) + payload(b"question")))
    asked = await talk.next(Kind.REQUEST)
    require(asked[:4] == echo and asked[8:] == payload(b"question"), "the server's call is wrong")
    await talk.send(frame(Kind.RESPONSE, reply + asked[4:8] + payload(b"answer")))
    await talk.expect(Kind.RESPONSE, reply + u32(10) + payload(b"answer"))

    await talk.send(frame(Kind.REQUEST, echo_type("Join") + u32(11) + b"\x08\x07"))
    await talk.expect(Kind.RESPONSE, echo_type("Joined") + u32(11))
    await talk.send(frame(Kind.MESSAGE, echo_type("Say") + payload(b"hi")))
    await talk.expect(Kind.MESSAGE, echo_type("Said") + payload(b"hi"))

    await talk.send(frame(Kind.REQUEST, echo_type("Unknown") + u32(12)))
    require((await talk.next(Kind.ERROR)).startswith(u32(12) + b"\x08\x0c"), "an unknown type did not get Error 12")
    await talk.send(frame(Kind.PING, b"there?"))
    await talk.expect(Kind.PONG, b"there?")

    await talk.send(u32(Kind.REQUEST << 24 | (1 << 20) + 1))
    require((await talk.next(Kind.CLOSE)).startswith(b"\x08\x08"), "an oversized frame did not get Close 8")


async def check_tls(url: str, trust: ssl.SSLContext) -> None:
    reader, writer = await asyncio.open_connection(urlsplit(url).hostname, urlsplit(url).port, ssl=trust)

    async def send(data: bytes) -> None:
        writer.write(data)

    async def receive() -> bytes:
        head = await reader.readexactly(4)
        return head + await reader.readexactly(int.from_bytes(head[:3], "little"))

    await converse(Conversation(send, receive))
    require(await reader.read() == b"", "something followed Close")
    writer.close()


async def check_websocket(url: str, trust: ssl.SSLContext | None) -> None:
    async with connect(url + "/any/prefix", ssl=trust, origin=Origin("http://localhost:5173")) as socket:
        async def receive() -> bytes:
            message = await socket.recv()
            return message if isinstance(message, bytes) else b""

        await (await socket.ping())
        await converse(Conversation(socket.send, receive))
        await socket.wait_closed()
        require(socket.close_code == 1000, f"the close code is {socket.close_code}")

    async with connect(url, ssl=trust) as socket:
        try:
            await socket.send("text")
            require(False, f"text was answered with {await socket.recv()!r}")
        except ConnectionClosed as closed:
            require(closed.code == 1003, f"text got the close code {closed.code}")

    try:
        await connect(url, ssl=trust, origin=Origin("https://game.example"))
        require(False, "a foreign page reached a server on loopback")
    except InvalidStatusCode as refusal:
        require(refusal.status_code == 403, f"a foreign page got HTTP {refusal.status_code}")


def check_kcp(url: str, folder: str) -> None:
    source, client = "tests/system/kcp_client.go", Path(folder, "kcp_client")
    run("env", "GO111MODULE=off", "GOPATH=/usr/share/gocode", "CGO_ENABLED=0", "go", "build", "-o", client, source)
    run(client, urlsplit(url).netloc)
    print("ok: kcp-go")


def check(name: str, client: Awaitable[None]) -> None:
    asyncio.run(asyncio.wait_for(client, 60))
    print(f"ok: {name}")


def main() -> None:
    build("echo-server")
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = self_signed(Path(folder))
        listen = [word for scheme in SCHEMES for word in ("--listen", f"{scheme}://127.0.0.1:0")]
        with Server(BIN / "echo-server", *ANY_PORT, *listen, "--tls.certificate", certificate,
                    "--tls.key", key) as server:
            url = {scheme: server.wait_for_log(rf"listening on ({scheme}://\S+)")[1] for scheme in SCHEMES}
            trust = ssl.create_default_context(cafile=certificate)
            check("websockets over ws", check_websocket(url["ws"], None))
            check("websockets over wss", check_websocket(url["wss"], trust))
            check("a TLS socket", check_tls(url["tls"], trust))
            trust.maximum_version = ssl.TLSVersion.TLSv1_2
            check("a TLS 1.2 socket", check_tls(url["tls"], trust))
            check_kcp(url["kcp"], folder)
            require(server.stop() == 0, "echo-server did not exit 0 on SIGTERM")
    print("PASSED: every outside client called the echo sample")


if __name__ == "__main__":
    main()
