"""A copy of samples/starter builds and answers a call, from a CPack archive and through FetchContent."""
# apt: git

import os
import shutil
import tempfile
from pathlib import Path

from harness.process import ANY_PORT, ROOT, Server, build, copy_checkout, output, require, run


def check_starter(folder: Path, option: str) -> None:
    shutil.copytree(ROOT / "samples/starter", folder)
    run("cmake", "-G", "Ninja", "-B", "build", option, cwd=folder)
    run("cmake", "--build", "build", "--parallel", str(len(os.sched_getaffinity(0))), cwd=folder)
    with Server(folder / "build/starter-server", *ANY_PORT) as server:
        answer = output(folder / "build/starter-client", server.url)
        require(answer, "starter-client printed nothing")
        print(answer)
        require(server.stop() == 0, "starter-server did not exit 0 on SIGTERM")


def check_without_optional_libraries(folder: Path, option: str) -> None:
    """A game that links only troupe::server configures on a machine that lacks the features' libraries."""
    shutil.copytree(ROOT / "samples/starter", folder)
    lists = folder / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace(" troupe::admin", ""))
    optional = ("prometheus-cpp", "CURL", "boost_json", "SQLite3", "PostgreSQL", "cctz")
    hidden = (f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in optional)
    run("cmake", "-G", "Ninja", "-B", "build", option, *hidden, cwd=folder)


def unpack_package(folder: Path) -> Path:
    build()
    run("cpack", "-B", folder, cwd=ROOT / "build/release")
    (archive,) = folder.glob("*.tar.gz")
    run("tar", "-xf", archive, cwd=folder)
    prefix = folder / archive.name.removesuffix(".tar.gz")
    for file in prefix.rglob("*.cmake"):
        require(f"{ROOT}/" not in file.read_text(), f"{file.name} refers to the checkout")
    return prefix


def make_repository(folder: Path) -> str:
    copy_checkout(folder)
    run("git", "init", "--quiet", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=check", "-c", "user.email=check@localhost", "-c", "commit.gpgsign=false",
        "commit", "--quiet", "--message=Snapshot", cwd=folder)
    return folder.as_uri()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for way, option in (("installed", f"-DCMAKE_PREFIX_PATH={unpack_package(folder / 'package')}"),
                            ("fetched", f"-DTROUPE_GIT_URL={make_repository(folder / 'repository')}")):
            check_starter(folder / way, option)
            check_without_optional_libraries(folder / f"{way}-plain", option)
        built = {file.stem for file in (folder / "fetched").rglob("libtroupe_*.a")}
        require("libtroupe_admin" in built and "libtroupe_rooms" not in built, f"the starter built {sorted(built)}")
    print("PASSED: the starter answered a call, both installed and fetched")


if __name__ == "__main__":
    main()
