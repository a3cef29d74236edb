"""Steering a run from outside: pauses, and the flight recorder's dumps."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time

import pytest
from harness.background import cpu_seconds, process_status, recording
from harness.programs import SYMTOP, read_folded, record, run, running, wait_until, workload
from harness.terminal import terminal

pytestmark = pytest.mark.races

ACK = b"ack\n\0"


class Steps:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def advance(self):
        print(end="x", file=self.process.stdin, flush=True)
        assert self.process.stdout.read(1) == "x"

    def work(self, seconds):
        """Its workers come and go, so only the process's own account covers them."""

        def used():
            return sum(map(int, process_status(self.pid)[11:13])) / os.sysconf("SC_CLK_TCK")

        goal = used() + seconds
        wait_until(lambda: used() >= goal, "work")


@pytest.fixture
def steps():
    with running([workload("steps")], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Steps(process)


class Channel:
    def __init__(self):
        self.commands, self.sender = os.pipe()
        self.receiver, self.replies = os.pipe()
        self.passed = {"pass_fds": (self.commands, self.replies)}
        self.perf = ["--control", f"fd:{self.commands},{self.replies}"]
        self.one_byte = ["--ctl-fd", self.commands, "--ctl-fd-ack", self.replies]

    def send(self, data, reply=ACK):
        os.write(self.sender, data)
        got = b""
        while len(got) < len(reply):
            assert select.select([self.receiver], [], [], 20)[0], f"no reply to {data}"
            got += os.read(self.receiver, 100)
        assert got == reply


@pytest.fixture
def channel():
    made = Channel()
    yield made
    for fd in (made.commands, made.sender, made.receiver, made.replies):
        with contextlib.suppress(OSError):
            os.close(fd)


@pytest.mark.parametrize("scope", ["task", "thread", "cpu"])
@pytest.mark.parametrize("protocol", ["perf", "one_byte"])
def test_only_the_resumed_stretch_counts(root, steps, channel, protocol, scope):
    resume, pause, ack = (
        (b"enable\n", b"disable\n", ACK) if protocol == "perf" else (b"r", b"p", b"a")
    )
    options = [*getattr(channel, protocol), "--scope", scope, "-D", -1, "-p", steps.pid]
    with recording(*options, **channel.passed) as symtop:
        steps.work(0.1)
        steps.advance()
        channel.send(resume, ack)
        steps.work(0.3)
        channel.send(pause, ack)
        steps.advance()
        steps.work(0.1)
        symtop.finish()
    profile = symtop.recording()
    assert profile.count("first") == profile.count("third") == 0
    assert profile.count("second") > 150
    assert profile.summary["sampled_s"] < profile.summary["duration_s"] - 0.15
    assert re.findall("paused|resumed", profile.stderr) == ["paused", "resumed", "paused"]


PERF_SCRIPT = r"""
set -e
mkfifo ctl ack
exec {ctl_fd}<>ctl {ack_fd}<>ack
$PROFILER record -D -1 -e cpu-clock -o out.data --control fd:$ctl_fd,$ack_fd -- $PHASES 1 &
sleep 1.35
echo enable >&$ctl_fd; read -u $ack_fd reply; echo $reply
sleep 0.4
echo disable >&$ctl_fd; read -u $ack_fd reply; echo $reply
echo stop >&$ctl_fd
wait
perf report -i out.data --stdio -q --no-children -g none --sort sym | head -1
"""


def test_a_script_written_for_perf_runs_unchanged(need, tmp_path):
    need("perf")
    environment = {**os.environ, "PROFILER": str(SYMTOP), "PHASES": str(workload("phases"))}
    lines = run(["bash", "-c", PERF_SCRIPT], cwd=tmp_path, env=environment).stdout.splitlines()
    assert lines[:2] == ["ack", "ack"]
    assert re.match(r"\s*(9\d|100)\.\d+%\s+\[\.\] second", lines[2]), lines


def test_a_fifo_may_be_opened_for_each_command(steps, tmp_path):
    commands, replies = tmp_path / "ctl", tmp_path / "ack"
    os.mkfifo(commands)
    os.mkfifo(replies)
    with recording("--control", f"fifo:{commands},{replies}", "-p", steps.pid) as symtop:
        with open(replies, "rb") as acks:
            for command in ("ping", "evlist", "stop"):
                commands.write_text(command + "\n")
                assert acks.read(5) == ACK
        assert (symtop.folder / "profile.json").exists()
        symtop.finish(stop=None)
    assert re.search(r"^symtop: (cycles|cpu-clock)$", symtop.stderr(), re.M)


def test_split_joined_and_unknown_commands_and_a_closed_pipe(steps, channel):
    with recording(*channel.perf, "-p", steps.pid, **channel.passed) as symtop:
        channel.send(b"dis", b"")
        channel.send(b"able\0")
        channel.send(b"ping\n\n  ENABLE \r\nping\n", ACK * 3)
        channel.send(b"frobnicate \x1b[2J\n")
        channel.send(b"x" * 5000 + b"\n")
        channel.send(b"enable no-such-event\n")
        os.close(channel.sender)
        steps.work(0.1)
        before = cpu_seconds(symtop.pid)
        steps.work(0.3)
        assert cpu_seconds(symtop.pid) - before < 0.15
        symtop.finish()
    assert "unknown command 'frobnicate ?[2J'" in symtop.stderr()
    assert "no event is named 'no-such-event'" in symtop.stderr()
    assert symtop.recording().count("first") > 200


def test_replies_that_nobody_reads_hold_nothing_up(steps, channel):
    with recording(*channel.perf, "-p", steps.pid, **channel.passed) as symtop:
        os.write(channel.sender, b"ping\n" * 20000)
        symtop.wait_for("reply was dropped")
        symtop.finish()


def test_one_event_can_be_paused(root, channel):
    with running([workload("faults"), 100000]) as target:
        options = [*channel.perf, "-e", "cpu-clock,page-faults", "-D", -1, "-p", target.pid]
        with recording(*options, **channel.passed) as symtop:
            channel.send(b"enable page-faults\n")
            Steps(target).work(0.2)
            symtop.finish()
    clock, faults = symtop.recording().summary["events"]
    assert clock["samples"] == 0 < faults["samples"]


def test_new_threads_never_keep_a_stale_pause(root, channel):
    """Each of a relay's threads inherits from the last, so one missed resume would last."""
    with running([workload("swarm")], stdin=subprocess.PIPE) as swarm:
        options = [*channel.one_byte, "--scope", "task", "--sort", "tid,symbol", "-p", swarm.pid]
        with recording(*options, **channel.passed) as symtop:
            for _ in range(100):
                channel.send(b"pr", b"aa")
            swarm.stdin.close()
            symtop.finish(stop=None)
    rows = symtop.recording().summary["rows"]
    assert sum(row["name"] == "finish" and row["total_samples"] > 20 for row in rows) == 16


def test_a_delayed_start():
    profile = record("-D", 700, "--duration", 1, "--", workload("phases"), 0.5)
    assert profile.count("first") == 0 < profile.count("second")
    assert profile.summary["sampled_s"] == pytest.approx(0.3, abs=0.1)


def test_the_screen_obeys_too(steps, tmp_path):
    os.mkfifo(tmp_path / "ctl")
    options = ["--control", "fifo:ctl", "-D", -1, "--switch-output", "-o", "x.folded"]
    with terminal([SYMTOP, *options, "-d", 0.1, "-p", steps.pid], 120, cwd=tmp_path) as screen:
        screen.wait_for("PAUSED")
        (tmp_path / "ctl").write_text("enable\n")
        screen.wait_for(r"first")
        (tmp_path / "ctl").write_text("snapshot\n")
        screen.wait_for("wrote x")
        (tmp_path / "ctl").write_text("stop\n")
        assert screen.status() == 0 and screen.is_restored()
    assert len(list(tmp_path.glob("x.*.folded"))) == 2


def dump(symtop):
    count = symtop.stderr().count(".folded, which holds")
    symtop.process.send_signal(signal.SIGUSR2)
    symtop.wait_for(".folded, which holds", count + 1)


@pytest.mark.parametrize(
    "options",
    [
        ["--last", "500ms"],
        ["--overwrite", "-m", 4],
        ["--overwrite", "--last", "500ms", "--threads"],
    ],
)
def test_a_dump_holds_only_the_latest(steps, options):
    with recording(*options, "-p", steps.pid) as symtop:
        steps.work(0.3)
        steps.advance()
        steps.work(1)
        dump(symtop)
        steps.advance()
        steps.work(1)
        symtop.finish()
    (spike,) = symtop.dumps()
    assert spike.count("first") == 0 and spike.percent("second") > 90
    assert {stack[0] for stack, _ in spike.stacks if "second" in stack} == {"worker"}
    assert spike.summary["duration_s"] <= 0.75
    assert symtop.recording().percent("third") > 90


@pytest.mark.parametrize("options", [[], ["--threads"], ["--overwrite"]])
def test_switched_files_share_no_sample_and_miss_none(options):
    with running([workload("lives"), "orphaned-thread"], stdin=subprocess.PIPE) as target:
        with recording("--switch-output", *options, "-p", target.pid) as symtop:
            target.stdin.close()
            while target.poll() is None:
                symtop.process.send_signal(signal.SIGUSR2)
                time.sleep(0.04)
            symtop.finish(stop=None)
    dumps = symtop.dumps()
    assert len(dumps) >= 3
    assert sum(part.count("after") for part in dumps) == pytest.approx(300, rel=0.15)
    for part in dumps:
        assert sum(reader["samples"] for reader in part.summary["readers"]) == part.count()
    assert all(re.fullmatch(r"profile\.\d{16}\.json", p.name) for p in symtop.folder.glob("*.json"))


def test_a_signal_during_a_dump_yields_another(steps):
    with recording("--switch-output", "-o", "x.data", "-p", steps.pid) as symtop:
        steps.work(0.1)
        symtop.process.send_signal(signal.SIGUSR2)
        # The next recording opens as a dump begins.
        while not (symtop.folder / "x.data.part2").exists():
            assert symtop.process.poll() is None
        symtop.process.send_signal(signal.SIGUSR2)
        symtop.wait_for(".data, which holds", 2)
        symtop.finish()
    files = sorted(symtop.folder.glob("x.*"))
    assert len(files) == 3
    run([SYMTOP, "report", "-i", files[0], "-o", symtop.folder / "again.folded"])
    assert sorted(read_folded(symtop.folder / "again.folded")) == sorted(symtop.dumps()[0].stacks)


@pytest.mark.parametrize("trigger", ["200ms", "20K"])
def test_switching_by_time_or_size_keeps_the_newest(steps, trigger):
    with recording(
        f"--switch-output={trigger}", "--switch-max-files", 2, "-p", steps.pid
    ) as symtop:
        symtop.wait_for(".json, which holds", 3)
        symtop.finish()
    written = re.findall(r"wrote (\S+\.json)", symtop.stderr())
    assert sorted(path.name for path in symtop.folder.glob("*.json")) == written[-2:]


def test_a_dump_leaves_a_pause_as_it_was(steps, channel):
    with recording(*channel.perf, "--overwrite", "-p", steps.pid, **channel.passed) as symtop:
        steps.work(0.1)
        channel.send(b"disable\nsnapshot\n", ACK * 2)
        assert symtop.dumps()[0].count("first") > 50
        steps.work(0.1)
        symtop.finish()
    assert symtop.recording().summary["samples"] == 0


def test_overwrite_reads_nothing_between_dumps():
    with running([workload("split"), 60]) as split:
        with recording("--overwrite", "--scope", "task", "-p", split.pid) as symtop:
            Steps(split).work(1)
            symtop.finish()
    summary = symtop.recording().summary
    assert summary["samples"] > 900
    assert summary["readers"][0]["wakeups"] < 8 + 2 * summary["duration_s"]
