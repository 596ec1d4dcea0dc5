"""A mass reconnection on every transport: all bots drop their links at once, twice, and no call is lost."""
# apt: openssl

import tempfile
from pathlib import Path

from harness.bots import Bots
from harness.certificates import self_signed
from harness.process import ANY_PORT, BIN, Server, build, require

SCHEMES = ("tls", "ws", "wss", "kcp", "kcps")
BOTS = 1000
SECONDS = 5


def main() -> None:
    build("echo-server", "echo-bots")
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = self_signed(Path(folder))
        listen = [word for scheme in SCHEMES for word in ("--listen", f"{scheme}://127.0.0.1:0")]
        with Server(BIN / "echo-server", *ANY_PORT, *listen, "--tls.certificate", certificate, "--tls.key", key,
                    "--network-threads", "2") as server:
            urls = [server.url, *(server.wait_for_log(rf"listening on ({scheme}://\S+)")[1] for scheme in SCHEMES)]
            for url in urls:
                report = Bots(server, Path(folder), f"--bots {BOTS} --rate {BOTS * 5} --duration {SECONDS}s --resume "
                              f"--reconnect-every 2s --tls.ca {certificate}", url).finish()
                require((report["calls"], report["errors"]) == (BOTS * 5 * SECONDS, 0), f"{url} lost calls")
                require(report["measures"]["resume"]["count"] == 2 * BOTS, f"not every bot resumed twice on {url}")
            require(server.stop() == 0, "echo-server did not exit 0 on SIGTERM")
    print("OK")


if __name__ == "__main__":
    main()
