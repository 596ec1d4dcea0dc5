"""Container images with no daemon and no registry: debootstrap for the base, buildah in a chroot for the rest."""

import os
from pathlib import Path

from .process import output, require, run

BASE_IMAGE = "localhost/troupe-base"


class Buildah:
    """An image store in `folder`, holding a minimal Debian 12 as BASE_IMAGE."""

    def __init__(self, folder: Path) -> None:
        require(os.geteuid() == 0, "debootstrap and chroot need root; run this check with sudo")
        self.command = ("buildah", "--storage-driver=vfs", f"--root={folder}/store", f"--runroot={folder}/run")
        _bootstrap(folder / "base")
        container = self.create("scratch")
        run(*self.command, "add", "--quiet", container, folder / "base", "/")
        run(*self.command, "commit", "--quiet", "--rm", container, BASE_IMAGE)

    def create(self, image: str) -> str:
        return output(*self.command, "from", "--pull-never", image)

    def run_command(self, container: str) -> tuple[str, ...]:
        """What to put before a command to run it in the container, on this machine's network."""
        return (*self.command, "run", "--isolation=chroot", container, "--")


def _bootstrap(root: Path) -> None:
    """The new system reaches Debian's packages in the same way as this one."""
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    require(mirrors, "apt knows no Debian mirror; run apt-get update")
    run("debootstrap", "--variant=minbase", "bookworm", root, mirrors[0])
    sources = output("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian")
    updates = {line for line in sources.splitlines() if " bookworm-" in line}
    (root / "etc/apt/sources.list.d/updates.list").write_text("".join(f"{line}\n" for line in sorted(updates)))
    options = output("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https", "Acquire::Check-Date",
                     "Acquire::Check-Valid-Until")
    (root / "etc/apt/apt.conf.d/99host").write_text(options + "\n")
    for archive in root.glob("var/cache/apt/archives/*.deb"):
        archive.unlink()
