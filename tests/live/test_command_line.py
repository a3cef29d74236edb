"""Exit statuses, messages, and what happens to a launched command."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness.background import children, cpu_seconds, let_run, recording
from harness.programs import (
    AS_NOBODY,
    SYMTOP,
    public_symtop,
    record,
    run,
    running,
    wait_until,
    workload,
)
from harness.terminal import terminal


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--frobnicate", "unknown option --frobnicate"),
        ("reprot", "none of top, record"),
        ("-F", "-F needs a value"),
        ("--wall=1", "--wall takes no value"),
        ("-F fast", "-F: expected a whole number"),
        ("-F 0", "above zero"),
        ("-F 99 -c 1000000", "give one of them"),
        ("-e cpu-clock -F 90000 -- true", "cannot keep time"),
        ("--duration -1", "such as"),
        ("--duration 1,5", "such as"),
        ("--duration nan", "such as"),
        ("-C 3-1", "list of CPUs"),
        ("-m 3X", "pages or a size"),
        ("-m 1 -- true", "-m is too small.*at least 128K"),
        ("--call-graph lbr", "dwarf.*fp or none"),
        ("--call-graph dwarf,1M", "65528"),
        ("--scope all", "auto, task, thread or cpu"),
        ("-s name", "symbol, dso"),
        ("-p 1 -a", "give one of them"),
        ("-a --scope task", "needs -p"),
        ("-u no-such-user", "no user"),
        ("-K -U", "hide everything"),
        ("-o x.png", r"\.folded"),
        ("-o x.json -o x.json", "twice"),
        ("-o x.json -o ./x.json", "twice"),
        ("record -D 2000 --duration 1 -- true", "beyond --duration"),
        ("record -D -1 --duration 1 -- true", "beyond --duration"),
        ("--last 1s", "name one with -o"),
        ("--overwrite", "option of `symtop record`"),
        ("--wall -e page-faults", "cpu-clock"),
        ("--ctl-fd-ack 1", "needs --ctl-fd"),
        ("--control tcp:1", "fd:CTL"),
        ("--threads=0/0:0/0 -- true", "two readers"),
        ("--threads=some -- true", "CPUS/AFFINITY"),
        ("record -s", "--sort"),
        ("record -n", "--show-nr-samples"),
        ("record -d", "--delay"),
        ("record -z", "--compression-level"),
        ("record --switch-output=often", "signal, a time"),
        ("record --switch-max-files 2", "needs --switch-output"),
        ("report -p 1", "option of `symtop top`"),
        ("list a b", "unexpected argument 'b'"),
        ("history 14:05", "give --at TIME"),
        ("daemon --keep 1s", "the least is 10 s"),
        ("daemon --max-size 1K", "at least 512K"),
        ("daemon --label a=b", "need --push"),
        ("daemon --push localhost", "expected a URL"),
        ("daemon --push http://me:secret@localhost", "credentials do not belong"),
        ("daemon --push http://localhost --label a{=b", "a key is letters"),
        ("diff --dir . 14:00..14:10 noon", "noon"),
    ],
)
def test_usage_errors(arguments, words):
    result = run([SYMTOP, *arguments.split()], status=2)
    assert re.search(words, result.stderr), result.stderr
    assert result.stdout == "" and not os.listdir()


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("-p 2147483000", 1, "no such process"),
        ("-p no-such-program", 1, "no process is named"),
        ("-t 2147483000", 1, "no such thread"),
        ("-G no-such-cgroup", 1, "no cgroup"),
        ("--ctl-fd 77 -- true", 1, "descriptor 77 is not open"),
        ("--control fd:1 -- true", 1, "not open for reading"),
        ("--control fifo:missing -- true", 1, "mkfifo"),
        ("-o missing/x.json -- touch ran", 1, "missing/x.json"),
        ("-- no-such-program", 127, "command not found: no-such-program.*PATH"),
        ("-- /dev/null", 126, "cannot run /dev/null"),
    ],
)
def test_failures_leave_an_earlier_recording_alone(arguments, status, words):
    Path("symtop.data").write_text("earlier")
    assert re.search(words, run([SYMTOP, "record", *arguments.split()], status=status).stderr)
    assert os.listdir() == ["symtop.data"] and Path("symtop.data").read_text() == "earlier"


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["-p", os.getpid()], "not your process.*as root"),
        (["-u", "root"], "not yours.*as root"),
        (["-a"], "perf_event_paranoid=2.*as root"),
        (["--scope", "cpu", "--", "true"], "perf_event_paranoid=2.*--scope task"),
    ],
)
def test_an_ordinary_user_is_told_the_way_out(root, arguments, words):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("needs kernel.perf_event_paranoid=2")
    result = run([*AS_NOBODY, public_symtop(), *arguments], status=1)
    assert re.search(words, result.stderr), result.stderr


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("record -o x.data --comms a", "--comms has no effect on a recording.*symtop report"),
        ("record -o x.data -o x.txt -K", "--hide_kernel_symbols has no effect on a recording"),
        ("record --frames script", "--frames has no effect on a recording"),
        ("record -o x.svg --sort dso", "--sort has no effect"),
        ("record -o x.folded -E 3", "--entries has no effect"),
        ("record -o x.json -o x.svg --format text", "--format has no effect"),
        ("record --call-graph fp --unwinder libunwind", "--unwinder has no effect"),
        ("record -D -1", "nothing can resume"),
        ("--stdio --ascii", "--ascii has no effect without the screen"),
        ("-o - --window 1s", "--window has no effect"),
        ("record -o x.txt --comms a --sort dso -E 3 --inline", None),
        ("record -o x.data --last 1s --comms a", None),
    ],
)
def test_no_option_silently_does_nothing(arguments, words):
    said = run([SYMTOP, *arguments.split(), "--", "true"]).stderr
    assert re.search(words, said) if words else "no effect" not in said, said


def with_locked_memory(limit):
    """The allowance is for each user, so this is one whom nothing else runs as."""
    user = ["--reuid=54323", "--regid=54323", "--clear-groups"]
    return ["prlimit", f"--memlock={limit}", "setpriv", *user]


def test_two_runs_share_a_small_limit_on_locked_memory(root):
    user = with_locked_memory(65536)
    with recording("--", workload("split"), 60, prefix=user) as first:
        first.wait_for("each buffer was cut to")
        second = record("--", workload("split"), 0.2, prefix=user)
        first.finish()
    assert "small-rings" in [notice["code"] for notice in second.summary["notices"]]
    assert "stack copies" not in second.stderr
    assert second.count("main", "sixty") > 0 and first.recording().count("sixty") > 0


def test_rings_shrink_to_the_locked_memory_limit_and_past_it_say_so(root):
    user = with_locked_memory(0)
    with contextlib.ExitStack() as stack:
        sleeper = stack.enter_context(running([*user, "sleep", 60]))
        wait_until(lambda: os.stat(f"/proc/{sleeper.pid}").st_uid, "the change of user")
        first = stack.enter_context(recording("-m", "64M", "-p", sleeper.pid, prefix=user))
        assert "-m was cut to" in first.stderr()
        second = stack.enter_context(recording("-m", "64M", "-p", sleeper.pid, prefix=user))
        assert re.search("stack copies were cut to .*ulimit -l", second.stderr())
        with pytest.raises(AssertionError, match="limit on locked memory .ulimit -l is 0"):
            for _ in range(10):
                stack.enter_context(recording("-p", sleeper.pid, prefix=user))
        first.finish()


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -USR1 $$", 138)])
@pytest.mark.parametrize("command", ["record", "top"])
def test_the_commands_status_is_symtops(command, script, status):
    run([SYMTOP, command, "--", "sh", "-c", script], status=status)


def test_the_command_keeps_its_streams_limits_and_signals():
    script = "cat; ulimit -Sn; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/$$/fd; echo e >&2"
    plain = ["prlimit", "--nofile=777:"]
    alone = run([*plain, "sh", "-c", script], input="in\n")
    watched = run([*plain, SYMTOP, "record", "--", "sh", "-c", script], input="in\n")
    assert watched.stdout == alone.stdout and "777" in alone.stdout
    assert watched.stderr.startswith("e\n")


def test_a_file_on_stdout_is_not_mixed_with_the_commands_output():
    result = run([SYMTOP, "record", "-o", "-", "--format", "JSON", "--", "echo", "noise"])
    assert json.loads(result.stdout)["version"] == 1
    assert "noise" in result.stderr


def is_gone(pid):
    path = Path(f"/proc/{pid}/stat")
    try:
        return ") Z " in path.read_text()
    except OSError:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_completes_the_output_and_ends_the_launched_family(stop):
    with recording("--", "sh", "-c", f"{workload('split')} 60; :") as symtop:
        (shell,) = wait_until(lambda: children(symtop.pid), "the command")
        (split,) = wait_until(lambda: children(shell), "its child")
        let_run(split, 0.1)
        symtop.finish(stop)
        wait_until(lambda: is_gone(shell) and is_gone(split), "the family's end")
    assert symtop.recording().count("sixty") > 20


def test_ctrl_c_at_a_terminal_is_a_success(tmp_path):
    with terminal(
        [SYMTOP, "--stdio", "-o", "x.json", "--", workload("split"), 60], cwd=tmp_path
    ) as pane:
        pane.wait_for("sixty")
        pane.press("C-c")
        assert pane.status() == 0
    assert json.loads(Path("x.json").read_text())["samples"] > 0


@pytest.mark.parametrize("options, is_fitted", [([], True), (["-E", 100], False)])
def test_a_text_table_fits_its_terminal_unless_told_its_length(options, is_fitted):
    with terminal([SYMTOP, "--stdio", *options, "--", workload("deep"), 0.5], 120, 10) as pane:
        assert pane.status() == 0
        assert ("SELF%" in pane.text()) == ("Rows that do not fit" in pane.text()) == is_fitted


def test_the_screen_stays_idle_after_the_target_ends():
    with terminal([SYMTOP, "--", "sh", "-c", f"{workload('split')} 0.3; exit 5"], 120) as screen:
        screen.wait_for("exited with status 5")
        screen.wait_for("sixty")
        readings = []

        def has_settled():
            readings.append(cpu_seconds(screen.pid()))
            return len(readings) > 120 and readings[-1] == readings[-120]

        wait_until(has_settled, "over a second without any CPU time")
        screen.press("q")
        assert screen.status() == 5


def test_values_as_people_type_them():
    options = ["--duration", " 0.2 S", "--call-graph", "DWARF, 8k", "--scope", "Task", "-m", "1mb"]
    summary = record(*options, "--threads", 1, "-g", workload("split"), 60).summary
    assert summary["scope"] == "task" and 0.2 <= summary["duration_s"] < 1


def test_configured_defaults_give_way_to_options(tmp_path, monkeypatch):
    (tmp_path / "symtop").mkdir()
    (tmp_path / "symtop/config").write_bytes(b"[defaults]\r\nFreq = 123\r\npid = 1\r\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    profile = record("--", "true")
    assert profile.summary["frequency"] == 123
    assert re.search(r"config:3.*'pid' is no option that takes a default", profile.stderr)
    assert record("-c", 1000000, "--", "true").summary["period"] == 1000000


def test_a_closed_pipe_ends_the_run_quietly():
    script = f"set -o pipefail; {SYMTOP} -d 0.05 -- {workload('split')} 60 | head -1"
    assert run(["bash", "-c", script]).stdout.startswith("# split")


def test_help_and_version():
    assert re.fullmatch(r"symtop \d+\.\d+\.\d+\n", run([SYMTOP, "--version"]).stdout)
    assert "--overwrite" in run([SYMTOP, "record", "--help"]).stdout
    top = run([SYMTOP, "--help"]).stdout
    assert "--theme" in top and "--overwrite" not in top
    assert max(map(len, top.splitlines())) <= 100
