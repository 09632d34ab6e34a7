"""Installs and builds the programs that the suites run."""

import os
import shutil
import subprocess
from pathlib import Path

from .paths import PROGRAMS, PROJECT, TARGET

PACKAGES = ["iproute2", "libpython3.11-testsuite", "stress-ng"]
FIXTURES = ["keeper", "mixed"]


def install_packages() -> None:
    subprocess.run([PROJECT / "scripts" / "setup", *PACKAGES], check=True)


def package_version(package: str) -> str:
    return subprocess.check_output(["dpkg-query", "--show", package], text=True)


def fixture_source(name: str) -> Path:
    return PROGRAMS / "fixtures" / f"{name}.c"


def build_backspin() -> Path:
    # Rust may have been installed a moment ago, and be on no PATH yet.
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    cargo = shutil.which("cargo", path=home / "bin") or "cargo"
    command = [cargo, "build", "--release", "--locked", "-p", "backspin"]
    subprocess.run([*command, "--target-dir", TARGET], cwd=PROJECT, check=True)
    return TARGET / "release" / "backspin"


def stock(folder: Path, backspin: Path) -> None:
    """Fill a new folder with backspin and the fixtures, for any user to run."""
    folder.mkdir()
    shutil.copy(backspin, folder / "backspin")
    for name in FIXTURES:
        command = ["gcc", "-O2", "-Wall", "-Werror", "-pthread", f"-I{PROGRAMS}"]
        subprocess.run([*command, "-o", folder / name, fixture_source(name)], check=True)
    for path in [folder, *folder.iterdir()]:
        path.chmod(0o755)
