"""Scripts of fixed samples for tests/tools/fixed_screen.c, and a terminal that shows them."""

import contextlib
import functools
import shutil
import tempfile
from pathlib import Path
from typing import Iterator, Mapping

from harness.programs import BUILD, ROOT, Word, public_folder
from harness.terminal import Terminal, terminal

# As in batch.h, objects.h, query.h and run.h.
RUNNING, RUNNABLE, BLOCKED = range(3)
WHOLE, CUT_COPY_FULL = range(2)
KEY_SYMBOL, KEY_DSO, KEY_COMM, KEY_PID, KEY_TID, KEY_CPU, KEY_SRCLINE = (1 << i for i in range(7))
METHOD_NONE, METHOD_APPROXIMATE, METHOD_EXACT = range(3)
SAMPLING, PAUSED, ENDED, LOADING, RECORDED = range(5)


@functools.cache
def fixed_screen() -> Path:
    """Laid out as an installed program is, which finds its themes in ../share."""
    prefix = public_folder()
    shutil.copytree(ROOT / "themes", prefix / "share/symtop/themes")
    (prefix / "bin").mkdir()
    return Path(shutil.copy(BUILD / "tests/tools/fixed_screen", prefix / "bin"))


class Scene:
    """Times are seconds from the start of the run. A sample is a millisecond."""

    def __init__(self, target: str = "demo (100)", events: tuple[str, ...] = ("cpu-clock",)):
        self.file = Path(tempfile.mkstemp(prefix="symtop-scene-")[1])
        self.threads: dict[int, int] = {}
        self.say("target", target)
        for event in events:
            self.say("event", event)

    def say(self, *fields: Word) -> None:
        """Also reaches a screen that is running."""
        with self.file.open("a", errors="surrogateescape", encoding="utf-8") as out:
            out.write("\t".join(map(str, fields)) + "\n")

    def thread(
        self,
        name: str,
        pid: int,
        tid: int = 0,
        parent: int = 0,
        born: float = -3600,
        life: float = 0,
    ) -> int:
        """Returns its serial. `life` is 0 for one that lives on."""
        serial = self.threads[tid or pid] = len(self.threads) + 1
        times = (round(born * 1000), str(round((born + life) * 1000)) if life else "")
        serials = (serial, self.threads[pid], self.threads.get(parent, 0))
        self.say("thread", *serials, pid, tid or pid, *times, name)
        return serial

    def samples(
        self,
        thread: int,
        stack: str,
        percent: int,
        start: float,
        end: float,
        event: int = 0,
        state: int = RUNNING,
        cut: int = WHOLE,
    ) -> None:
        """`stack` is like "demo!main;parse;libc.so.6!strlen": a frame keeps its caller's object."""
        frames, module = [], "demo"
        for frame in stack.split(";"):
            own, _, name = frame.rpartition("!")
            module = own or module
            frames.append(f"{module}!{name}")
        times = (round(start * 1000), round(end * 1000))
        self.say("samples", *times, percent, thread, event, state, cut, *reversed(frames))

    def output(self, data: bytes) -> None:
        self.say("output", data.hex())

    def show(self, time: float, state: int = SAMPLING, progress: int = 0, ending: str = "") -> None:
        self.say("show", round(time * 1000), state, progress, ending)


@contextlib.contextmanager
def playing(
    scene: Scene,
    *settings: str,
    width: int = 80,
    height: int = 24,
    env: Mapping[str, Word] | None = None,
    cwd: Path | None = None,
) -> Iterator[Terminal]:
    """The scene comes through a pipe on stdin, so the keys must come from the terminal."""
    script = 'exec "${@:2}" < <(tail -n +1 -s 0.02 -f "$1")'
    command: list[Word] = ["bash", "-c", script, "bash", scene.file, fixed_screen(), *settings]
    try:
        with terminal(command, width, height, env, cwd) as pane:
            # Until then the terminal would edit the keys as a line.
            pane.wait_for("quit")
            yield pane
    finally:
        scene.file.unlink()


LOOKUP = "engine::Index<std::string, std::vector<int> >::lookup(std::string const&)"
MAIN = "libc.so.6!__libc_start_main;server!main"
SERVE = "libc.so.6!start_thread;server!serve"


def server() -> Scene:
    """30 s of a forking server, whose lookups turn slow at 25 s."""
    scene = Scene("server (100)", ("cpu-clock", "page-faults"))
    master = scene.thread("server", 100)
    worker = scene.thread("worker", 101, parent=100)
    pool = [scene.thread(f"pool-{i}", 101, 102 + i, parent=100) for i in range(2)]
    scene.thread("logger", 101, 105, parent=100)
    scene.thread("reloader", 106, parent=100, born=26)
    scene.thread("old-worker", 90, parent=100, born=-600, life=624)
    for i in range(50):
        start = 20 + i / 5
        job = scene.thread("job", 101, 200 + i, parent=100, born=start, life=0.1)
        scene.samples(job, f"{SERVE};run_job;[jit]!render", 12, start, start + 0.1)
        script = scene.thread("cgi", 300 + i, parent=101, born=start, life=0.05)
        scene.samples(script, f"{MAIN};run_cgi;libc.so.6!execve", 4, start, start + 0.05)

    write = "libc.so.6!write;[kernel]!do_syscall_64;tcp_sendmsg"
    scene.samples(master, f"{MAIN};accept_loop;libc.so.6!accept4;[kernel]!do_syscall_64", 3, 0, 30)
    scene.samples(worker, f"{MAIN};handle;parse_request", 9, 0, 30)
    scene.samples(worker, f"{MAIN};handle;parse_request;libc.so.6!memchr", 5, 0, 30)
    scene.samples(worker, f"{MAIN};handle;respond;{write}", 14, 0, 30)
    scene.samples(worker, "server!walk;walk;walk", 1, 0, 30, cut=CUT_COPY_FULL)
    scene.samples(pool[0], f"{SERVE};compress;libz.so.1!deflate;0x57e0", 16, 0, 30)
    scene.samples(pool[1], f"{SERVE};from_query;module.so!{LOOKUP}", 6, 0, 30)
    scene.samples(pool[1], f"{SERVE};from_query;module.so!{LOOKUP}", 45, 25, 30)
    scene.samples(pool[0], f"{SERVE};from_compact;module.so!{LOOKUP}", 9, 0, 30)
    scene.samples(worker, f"{MAIN};handle;grow_buffer;libc.so.6!memset", 2, 0, 30, event=1)
    scene.say("lost", 22000, 17)
    scene.output(b"listening on :8080\n\x1b[32mready\x1b[0m\tin 3 ms\nloading 10%\rloading 100%\n")
    scene.show(30)
    return scene


def waiting() -> Scene:
    """20 s of wall-clock time, in which a pool sleeps."""
    scene = Scene("waits (100)", ("wall",))
    main = scene.thread("waits", 100)
    scene.samples(main, "main;compute", 40, 0, 20)
    scene.samples(main, "main;compute", 20, 0, 20, state=RUNNABLE)
    scene.samples(main, "main;nap;libc.so.6!nanosleep", 40, 0, 20, state=BLOCKED)
    pool = scene.thread("pool", 100, 101)
    scene.samples(pool, "idle;libc.so.6!pthread_cond_wait", 100, 0, 20, state=BLOCKED)
    scene.show(20)
    return scene
