"""Finds programs on the machine, or installs them under build/servers. Never touches the system."""

import fcntl
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .errors import ServerError, ServerUnavailable
from .process import run

BUILD = Path(__file__).resolve().parents[2] / "build" / "servers"
INSTALL_SECONDS = 600
# Beside usr/bin, so that a wrapper's grandparent is the installation's base, as a program's is.
WRAPPERS = "usr/wrappers"


@dataclass(frozen=True)
class Package:
    """Programs that are installed together, and the packages that hold them."""

    name: str
    programs: tuple[str, ...]
    conda: tuple[str, ...] = ()
    apt: tuple[str, ...] = ()

    def locate(self) -> dict[str, str]:
        """Returns the path of each program, installing them if the machine lacks one."""
        folders = [*_postgres_folders(Path("/")), *os.get_exec_path(), "/usr/sbin"]
        if found := self._find(folders):
            return found
        prefix = self.install()
        if found := self._find([prefix / WRAPPERS, prefix / "bin"]):
            return found
        raise ServerUnavailable(f"{prefix} lacks one of {self.programs}: remove it and try again")

    def install(self) -> Path:
        """Returns the package's folder under build/servers, filling it the first time."""
        prefix = BUILD / self.name
        done = prefix / ".installed"
        if done.exists():
            return prefix
        installers = []
        if self.conda and shutil.which("micromamba"):
            installers.append(self._install_from_conda)
        if self.apt and shutil.which("apt-get"):
            installers.append(self._unpack_from_apt)
        failures = []
        with locked("install"):
            for installer in installers:
                if done.exists():
                    return prefix
                print(f"installing {self.name} into {prefix}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                try:
                    installer(prefix)
                except ServerError as error:
                    failures.append(str(error))
                else:
                    done.touch()
                    return prefix
        tools = [tool for tool, has in (("micromamba", self.conda), ("apt-get", self.apt)) if has]
        reason = "; ".join(failures) or f"installing it needs {' or '.join(tools)}"
        raise ServerUnavailable(f"{self.name} is not on this machine: {reason}")

    def _find(self, folders: list[str | Path]) -> dict[str, str]:
        search = os.pathsep.join(map(str, folders))
        found = {}
        for name in self.programs:
            path = shutil.which(name, path=search)
            if path is None or _is_impostor(path):
                return {}
            found[name] = os.path.abspath(path)
        return found

    def _install_from_conda(self, prefix: Path) -> None:
        channel = ["--override-channels", "-c", "conda-forge"]
        command = ["micromamba", "create", "-q", "-y", "-p", prefix, *channel, *self.conda]
        run(command, seconds=INSTALL_SECONDS)

    def _unpack_from_apt(self, prefix: Path) -> None:
        """Unpacks without installing, which needs no root and starts no system service."""
        archives = prefix / "archives"
        archives.mkdir(parents=True)
        try:
            self._download(["apt-get"], archives)
        except ServerError:
            # The machine's package lists are missing or stale, so fetch our own.
            lists = BUILD / "apt-lists"
            (lists / "partial").mkdir(parents=True, exist_ok=True)
            apt = ["apt-get", "-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={lists}"]
            run([*apt, "update"], seconds=INSTALL_SECONDS)
            self._download(apt, archives)
        for archive in archives.glob("*.deb"):
            run(["dpkg", "-x", archive, prefix])
        shutil.rmtree(archives)
        self._write_wrappers(prefix)

    def _download(self, apt: list[str], folder: Path) -> None:
        plan = run([*apt, "install", "--simulate", "--no-install-recommends", *self.apt])
        missing = re.findall(r"^Inst (\S+) \(", plan, re.MULTILINE)
        run([*apt, "download", *{*self.apt, *missing}], cwd=folder, seconds=INSTALL_SECONDS)

    def _write_wrappers(self, prefix: Path) -> None:
        """Lets the unpacked programs find the libraries that were unpacked with them."""
        found = self._find([*_postgres_folders(prefix), prefix / "usr/bin", prefix / "usr/sbin"])
        libraries = [*prefix.glob("usr/lib/*-linux-*"), *prefix.glob("lib/*-linux-*")]
        search = shlex.quote(os.pathsep.join(map(str, libraries)))
        (prefix / WRAPPERS).mkdir(parents=True)
        for name, path in found.items():
            wrapper = prefix / WRAPPERS / name
            wrapper.write_text(
                f'#!/bin/sh\nLD_LIBRARY_PATH={search} exec {shlex.quote(path)} "$@"\n'
            )
            wrapper.chmod(0o755)


def _postgres_folders(root: Path) -> list[Path]:
    return sorted(root.glob("usr/lib/postgresql/*/bin"), reverse=True)


def _is_impostor(path: str) -> bool:
    """MariaDB and Valkey link the names of MySQL's and Redis's programs to their own."""
    forks = ("mariadb", "valkey")
    return Path(path).resolve().name.startswith(forks) and not Path(path).name.startswith(forks)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Excludes every other process that asks for the same name."""
    BUILD.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(BUILD / f".{name}.lock", os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


KUBECTL = Package("kubectl", ("kubectl",), ("kubernetes-client",), ("kubernetes-client",))


def kubectl() -> str:
    """Returns the path of kubectl."""
    return KUBECTL.locate()["kubectl"]


def libfaketime() -> str:
    """Returns the path of the thread-safe libfaketime, for LD_PRELOAD."""
    pattern = "usr/lib/*/faketime/libfaketimeMT.so.1"
    found = next(Path("/").glob(pattern), None)
    if found is None:
        found = next(Package("libfaketime", (), apt=("libfaketime",)).install().glob(pattern), None)
    if found is None:
        raise ServerUnavailable("the libfaketime package holds no libfaketimeMT.so.1")
    return str(found)
