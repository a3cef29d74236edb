"""Building and starting the Java workloads."""

import contextlib
import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from harness.programs import ROOT, Word, public_folder, run, running

SOURCES = ROOT / "tests/workloads/java"
JETTY_PARTS = ["server", "servlet", "util", "util-ajax", "http", "io", "security"]
JETTY = [f"/usr/share/java/jetty9-{part}.jar" for part in JETTY_PARTS]
JETTY.append("/usr/share/java/servlet-api.jar")


def has_jetty() -> bool:
    return all(map(os.path.exists, JETTY))


@functools.cache
def classes() -> Path:
    folder = public_folder()
    sources = [path for path in SOURCES.glob("*.java") if has_jetty() or path.stem != "Shop"]
    run(["javac", "--release", 11, "-cp", ":".join(JETTY), "-d", folder, *sources])
    headers = Path(shutil.which("javac") or "").resolve().parents[1] / "include"
    flags = ["-O2", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux", "-xc"]
    run(["cc", *flags, SOURCES / "shares.c.in", "-o", folder / "libshares.so"])
    return folder


@contextlib.contextmanager
def started(
    java: str, main: str, *flags: str, prefix: Sequence[Word] = ()
) -> Iterator[tuple[int, str]]:
    """Gives the VM's pid and the first line that it prints."""
    path = ":".join([str(classes()), *JETTY])
    command = [*prefix, java, *flags, "-cp", path, main, classes() / "libshares.so"]
    with running(command, stdout=subprocess.PIPE, cwd=classes()) as process:
        assert process.stdout
        yield process.pid, process.stdout.readline()
