"""The shares of samples that are named and whose stacks are whole, beside perf's.

Both tools get the same rate and stack size, and their stacks are judged by the same rule. perf
runs with DWARF and with frame pointers, and its better share counts."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from bench import Figure, loss_figure
from harness.names import LANGUAGES
from harness.programs import Word, public_folder, record, run, running, wait_until
from harness.servers import free_port, is_listening, nginx

SECONDS = 2
# Two runs of one program differ by about this many points.
NOISE = 3
# A chain of frame pointers ends at libc's first frame, which counts as a root.
ROOT = re.compile(
    r"(_start|__libc_start_(call_)?main.*|_*clone3?|start_thread"
    r"|runtime\.(goexit|mstart|mcall|rt0_go).*)"
)
UNNAMED = re.compile(r"\[unknown\]|\[jit\]|\[kernel\]|.*\+0x[0-9a-f]+")
JVM_FLAGS = [
    "-XX:+PreserveFramePointer",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DumpPerfMapAtExit",
]

Stacks = list[tuple[list[str], int]]  # outermost first, with a count
Target = Sequence[Word]


def symtop_stacks(target: Target, folder: Path) -> Stacks:
    stacks = record("-e", "cpu-clock", *target, cwd=folder).stacks
    return [([re.sub(r"_\[[kj]\]$", "", name) for name in stack[1:]], n) for stack, n in stacks]


def perf_stacks(target: Target, folder: Path, mode: str) -> Stacks:
    options = ["-e", "cpu-clock", "-F", "999", "--call-graph", mode, "-N", "-o", "raw"]
    if target[0] == "-p":
        target = [*target[:2], "--", "sleep", SECONDS]
    run(["perf", "record", *options, *target], cwd=folder)
    script = [
        "perf",
        "script",
        "-i",
        "raw",
        "-F",
        "tid,ip,sym",
        "--no-inline",
        "--max-stack",
        "4096",
    ]
    samples = run(script, cwd=folder, timeout=900).stdout.strip().split("\n\n")
    (folder / "raw").unlink()
    frames = ([line.split(None, 1)[1] for line in sample.splitlines()[1:]] for sample in samples)
    return [(stack[::-1] or ["[unknown]"], 1) for stack in frames]


def shares(stacks: Stacks) -> tuple[float, float]:
    """Named and whole. A stripped root has no name, so the next frame may vouch for it."""
    total = sum(n for _, n in stacks)
    named = sum(n for stack, n in stacks if not UNNAMED.fullmatch(stack[-1]))
    uncut = ((stack, n) for stack, n in stacks if stack[0] != "[truncated]")
    whole = sum(n for stack, n in uncut if any(ROOT.fullmatch(name) for name in stack[:2]))
    return 100 * named / total, 100 * whole / total


def compare(program: str, target: Target, folder: Path) -> Iterator[Figure]:
    ours = shares(symtop_stacks(target, folder))
    theirs = {mode: shares(perf_stacks(target, folder, mode)) for mode in ("dwarf,32768", "fp")}
    for i, what in enumerate(("named", "whole stacks")):
        best, mode = max((their[i], mode) for mode, their in theirs.items())
        met = ours[i] >= best - NOISE
        yield Figure(
            f"{program}: {what}", f"{ours[i]:.1f}%", f"{best:.1f}% with {mode}", "no worse", met
        )


@contextlib.contextmanager
def redis_under_load(folder: Path) -> Iterator[str]:
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = [
        "redis-benchmark",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
        "-l",
        "-P",
        "16",
        "-t",
        "set,get",
    ]
    with running(server, cwd=folder, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: is_listening(port), "redis")
        with running(load, stdout=subprocess.DEVNULL):
            yield str(process.pid)


@contextlib.contextmanager
def nginx_under_load() -> Iterator[str]:
    with nginx(shutil.which("nginx") or "/usr/sbin/nginx") as (master, port):
        children = Path(f"/proc/{master.pid}/task/{master.pid}/children")
        wait_until(lambda: len(children.read_text().split()) == 2, "nginx's workers")
        load = ["wrk", "-t1", "-d1h", f"http://127.0.0.1:{port}/"]
        with running(load, stdout=subprocess.DEVNULL):
            yield ",".join(children.read_text().split())


def build_commands(folder: Path) -> dict[str, Target]:
    run(["rustc", "-O", "-o", "rust", LANGUAGES / "work.rs"], cwd=folder)
    run(["go", "build", "-o", "go", LANGUAGES / "work.go"], cwd=folder)
    run(["go", "build", "-ldflags=-s -w", "-o", "go-stripped", LANGUAGES / "work.go"], cwd=folder)
    run(["javac", "-d", ".", LANGUAGES / "Work.java"], cwd=folder)
    noting_pid = ["sh", "-c", 'echo $$ >> pids; exec "$@"', "sh"]
    return {
        "python3": ["/usr/bin/python3", LANGUAGES / "work.py", SECONDS],
        "clang++": ["clang++", "-O1", "-DWITH_REGEX", "-c", LANGUAGES / "work.cpp"],
        "Rust": ["./rust", SECONDS],
        "Go": ["./go", SECONDS],
        "Go, stripped": ["./go-stripped", SECONDS],
        "node": [*noting_pid, "node", "--perf-basic-prof", LANGUAGES / "work.js", SECONDS],
        "JVM": [*noting_pid, "java", *JVM_FLAGS, "Work", SECONDS],
    }


def measure() -> Iterator[Figure]:
    folder = public_folder()
    commands = build_commands(folder)
    for name, server in (("redis-server", redis_under_load(folder)), ("nginx", nginx_under_load())):
        with server as pids:
            yield from compare(name, ["-p", pids, "--duration", SECONDS], folder)
    for name, command in commands.items():
        yield from compare(name, ["--", *command], folder)
    for name in ("clang++", "node"):
        summary = record("-F", 4000, "--", *commands[name], cwd=folder).summary
        yield loss_figure(f"{name}: samples lost at 4 kHz", summary)
    for pid in (folder / "pids").read_text().split():
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
