"""Fetches NCCL releases and builds the driver, once each. Safe to run many times at once."""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from . import OracleError

PACKAGE = "nvidia-nccl-cu12"
NATIVE = Path(__file__).resolve().parent.parent / "native"
CFLAGS = ["-std=gnu11", "-O1", "-g", "-Wall", "-pthread"]


def directory() -> Path:
    if chosen := os.environ.get("NCCL_ORACLE_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nccl-oracle"


def _cached(target: Path, make: Callable[[Path], None]) -> Path:
    """Returns `target`, first calling `make(path)` to produce it if it is not there."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target.parent / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                with tempfile.TemporaryDirectory(dir=target.parent) as work:
                    make(Path(work) / target.name)
                    os.replace(Path(work) / target.name, target)
    return target


def _run(command: Sequence[str | Path], failure: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        raise OracleError(f"{failure}: {error}") from error
    if done.returncode != 0:
        raise OracleError(f"{failure}:\n{done.stderr.strip()}")


def library(version: str) -> Path:
    """The path of that release's libnccl.so.2."""
    if not re.fullmatch(r"\d+\.\d+\.\d+(\.post\d+)?", version):
        raise OracleError(f"--nccl wants a release such as 2.27.7, not {version!r}")

    def download(path: Path) -> None:
        print(f"nccl-oracle: downloading {PACKAGE} {version}", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir"]
        wanted = ["--only-binary=:all:", "--dest", str(path.parent), f"{PACKAGE}=={version}"]
        _run(pip + wanted, f"pip could not download {PACKAGE} {version}")
        with zipfile.ZipFile(next(path.parent.glob("*.whl"))) as wheel:
            with wheel.open("nvidia/nccl/lib/libnccl.so.2") as source, open(path, "wb") as out:
                shutil.copyfileobj(source, out)

    return _cached(directory() / version / "libnccl.so.2", download)


def driver() -> Path:
    """The path of the driver, built from the sources as they are now."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise OracleError("the oracle runs on x86-64 Linux only")
    sources = sorted(NATIVE.glob("*.[ch]"))
    digest = hashlib.sha256(repr(CFLAGS).encode() + b"".join(s.read_bytes() for s in sources))

    def build(path: Path) -> None:
        units = [s for s in sources if s.suffix == ".c"]
        _run(
            [os.environ.get("CC", "cc"), *CFLAGS, "-o", path, *units, "-ldl"],
            "could not build the driver (it needs a C compiler and libibverbs-dev)",
        )

    return _cached(directory() / "drivers" / digest.hexdigest()[:16], build)
