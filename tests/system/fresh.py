"""`./dev demo` and `./dev test` pass on a minimal Debian 12 that has none of the dependencies."""
# apt: buildah debootstrap git

import tempfile
from pathlib import Path

from harness.images import BASE_IMAGE, Buildah
from harness.process import copy_checkout, run


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        buildah = Buildah(folder)
        container = buildah.create(BASE_IMAGE)
        copy_checkout(folder / "troupe")
        run(*buildah.command, "add", "--quiet", container, folder / "troupe", "/troupe")
        run(*buildah.run_command(container), "/troupe/dev", "demo")
        run(*buildah.run_command(container), "/troupe/dev", "test")
    print("PASSED: the demo and the tests ran on a new system")


if __name__ == "__main__":
    main()
