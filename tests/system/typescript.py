"""The TypeScript client passes its tests against a real server, and works from `npm pack` in another project."""
# apt: etcd-server libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev openssl

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from harness.certificates import self_signed
from harness.etcd import Etcd
from harness.process import ANY_PORT, BIN, ROOT, Server, build_with_tests, output, require, run

TOOLS = ROOT / "node_modules/.bin"
DOCS_URL = "ws://127.0.0.1:7777"


def blocks(page: str, language: str) -> list[tuple[str, str]]:
    """The name after the language, and the text, of each fenced block."""
    return re.findall(rf"^```{language} ?(\S*)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


def install_package(folder: Path) -> None:
    run("npm", "pack", "--silent", "--workspace", "clients/typescript", "--pack-destination", folder)
    (folder / "package.json").write_text(json.dumps({"type": "module"}))
    run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", *folder.glob("*.tgz"), cwd=folder)


def compile_page(folder: Path, page: str) -> Path:
    """Compiles a page's TypeScript blocks as one module, with its .proto blocks or else the starter's."""
    source = folder / page.removesuffix(".md")
    (source / "gen").mkdir(parents=True)
    shutil.copy(ROOT / "samples/starter/game.proto", source)
    for name, text in blocks(page, "proto"):
        (source / name).write_text(text)
    run("protoc", f"--plugin={TOOLS}/protoc-gen-es", "-I.", "-I../node_modules/@troupe/client/proto", "--es_out=gen",
        "--es_opt=target=ts,import_extension=js", *(file.name for file in source.glob("*.proto")), cwd=source)
    (source / "main.ts").write_text("\n".join(text for _, text in blocks(page, "ts")))
    run(TOOLS / "tsc", "--strict", "--module", "nodenext", "--target", "es2022", "main.ts", cwd=source)
    return source / "main.js"


def run_first_example(program: Path, folder: Path) -> None:
    certificate, key = self_signed(folder)
    os.environ["NODE_EXTRA_CA_CERTS"] = str(certificate)
    schemes = ("ws", "wss", "tls")
    listeners = [f"--listen={scheme}://127.0.0.1:0" for scheme in schemes]
    with Server(BIN / "starter-server", *ANY_PORT, *listeners, "--tls.certificate", certificate, "--tls.key",
                key) as server:
        for scheme in schemes:
            example = program.with_name(f"{scheme}.js")
            url = server.wait_for_log(rf"listening on ({scheme}://\S+)")[1]
            example.write_text(program.read_text().replace(DOCS_URL, url))
            require(output("node", example).startswith("Hello, Ada!"), f"the first example failed over {scheme}")


def main() -> None:
    run(ROOT / "dev", "web")
    build_with_tests("typescript-peer", "starter-server")
    with Etcd() as etcd:
        os.environ["ETCD_URL"] = etcd.url
        run("npm", "test", "--silent", "--workspace", "clients/typescript")
    require("://" not in "".join(re.findall(r'"resolved": .*', (ROOT / "package-lock.json").read_text())),
            "package-lock.json names a registry")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install_package(folder)
        compile_page(folder, "tutorial.md")
        run_first_example(compile_page(folder, "typescript.md"), folder)
    print("PASSED: the client's tests, and the manual's examples on the packed package")


if __name__ == "__main__":
    main()
