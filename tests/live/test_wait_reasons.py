"""--wall: what a thread waits for, whether it is idle, and who woke it."""

import collections
import contextlib
import json
import os
import platform
import re
import subprocess

import pytest
from harness import java, servers
from harness.programs import (
    AS_NOBODY,
    SYMTOP,
    public_folder,
    read_folded,
    record,
    run,
    running,
    wait_until,
    workload,
)
from harness.scripts import count, functions, scripts_of
from harness.terminal import terminal

CONVOY = {
    "checkout": "[lock]",
    "nap": "[sleep]",
    "await_reply": "[network]",
    "await_job": "[condition]",
}
WAYS = {"root": ([], []), "no-bpf": ([], ["--no-bpf"]), "user": (AS_NOBODY, [])}


def report(data, *options):
    return json.loads(
        run([SYMTOP, "report", "-i", data, *options, "--format", "json", "-o", "-"]).stdout
    )


def total_percent(summary, name):
    return sum(row["total_pct"] for row in summary["functions"] if row["name"] == name)


def wakers_of(summary, waiter):
    """Seconds by the waker's folded stack."""
    seconds = collections.Counter()
    for row in summary["wakers"]:
        if waiter in row["waiter"]:
            seconds[row["waker"]] += row["blocked_s"]
    return seconds


@pytest.mark.races
@pytest.mark.parametrize("way", WAYS)
def test_each_wait_has_its_reason_and_only_the_pool_is_idle(root, way):
    prefix, options = WAYS[way]
    data = public_folder() / "convoy.data"
    profile = record("--wall", *options, "-o", data, "--", workload("convoy"), 2, prefix=prefix)
    for function, reason in CONVOY.items():
        right = count(profile, lambda s: function in s and s[-2:] == [reason, "[blocked]"])
        print(f"{function}: {right} of {profile.count(function, '[blocked]')} are {reason}")
        assert right >= 0.95 * profile.count(function, "[blocked]") > 1000
    assert ("no-wakers" in str(profile.summary["notices"])) == (way == "no-bpf")
    assert bool(profile.summary["wakers"]) == (way == "root")

    busy = report(data, "--hide-idle", "-s", "reason")
    assert total_percent(busy, "await_job") < 1 and total_percent(busy, "checkout") > 20
    assert busy["idle_s"] == pytest.approx(profile.count("await_job") / 997, rel=0.03)
    assert {"[lock]", "[sleep]", "[network]", "[running]"} < {row["reason"] for row in busy["rows"]}
    assert not any(row["object"] == "[kernel]" and row["self_pct"] > 5 for row in busy["functions"])


def test_the_holder_is_the_first_waker_live_and_in_recordings(root):
    folder = public_folder()
    profile = record("--wall", "-o", folder / "a.data", "--", workload("convoy"), 2)
    wakers = wakers_of(profile.summary, ";checkout;")
    assert ";audit;" in wakers.most_common(1)[0][0]
    assert wakers.total() == pytest.approx(profile.count("checkout", "[blocked]") / 997, rel=0.25)
    assert wakers_of(profile.summary, ";nap;").most_common(1)[0][0] == "[interrupt]"
    in_kernel = count(profile, lambda s: "await_job" in s and s[-3].endswith("_[k]"))
    assert in_kernel > 0.95 * profile.count("await_job")

    run([SYMTOP, "report", "-i", folder / "a.data", "-o", folder / "b.data"])
    for name in ("a.data", "b.data"):
        assert wakers_of(report(folder / name), ";checkout;") == pytest.approx(wakers)
    events = run(["perf", "script", "-i", folder / "a.data", "-F", "period"]).stdout.split()
    assert sum(map(int, events)) == profile.summary["weight"]


def test_the_kernels_sleeping_threads_have_stacks_and_are_idle(root):
    if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("a pid namespace hides the kernel's threads")
    profile = record("--wall", "-a", "--duration", 0.5)
    workers = count(profile, lambda stack: stack[0].startswith("kworker"))
    assert (
        count(profile, lambda s: s[0].startswith("kworker") and "[condition]" in s) > 0.7 * workers
    )


def test_reasons_survive_folded_text(root):
    folder = public_folder()
    profile = record("--wall", "--", workload("convoy"), 0.5)
    (folder / "in.folded").write_text("".join(f"{';'.join(s)} {n}\n" for s, n in profile.stacks))
    run([SYMTOP, "report", "-i", folder / "in.folded", "--hide-idle", "-o", folder / "out.folded"])
    kept = [(stack, n) for stack, n in profile.stacks if "[condition]" not in stack]
    assert read_folded(folder / "out.folded") == kept != profile.stacks


def test_the_wait_for_a_cpu_after_a_wakeup_is_runnable(root):
    """A batch task does not preempt when woken, so the spinner keeps their one CPU for a while."""
    with running(["taskset", "-c", 0, workload("crunch"), 60], stdin=subprocess.DEVNULL):
        naps = "import time\nfor _ in range(150): time.sleep(0.002); sum(range(5000))"
        profile = record(
            "--wall",
            "--",
            "taskset",
            "-c",
            0,
            "chrt",
            "--batch",
            0,
            "/usr/bin/python3",
            "-Sc",
            naps,
        )
    assert profile.count("[sleep]") / 997 == pytest.approx(150 * 0.002, rel=0.3)
    assert profile.count("clock_nanosleep", "[runnable]") > 0.1 * profile.count("[sleep]")


def test_the_screen_leads_from_a_wait_to_its_waker(root):
    with terminal([SYMTOP, "--wall", "--", workload("convoy"), 60], 120, 30) as pane:
        pane.wait_for(r"await_job")
        pane.press("I")
        pane.wait_for(r"hidden as idle 5\d")
        pane.wait_gone("await_job")
        pane.press("/")
        pane.type("^checkout$")
        pane.press("Enter")
        pane.wait_for(r"Waits for.*\n.*% \[lock\].*\n.*Woken by \(W\).*\n.*% audit ‹ repeat")
        pane.press("W")
        pane.wait_for(r"WHAT WOKE checkout.*\n.*audit ‹ repeat")
        pane.press("Enter")
        assert "filter:" not in pane.wait_for(r"all › audit")


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["root", "user"])
def test_a_python_servers_handlers_are_under_their_reasons(root, need, prefix):
    data = public_folder() / "proxy.data"
    command = [*prefix, "/usr/bin/python3", scripts_of("python") / "proxy.py"]
    with running(command, stdout=subprocess.PIPE) as server:
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/"
        with running([need("wrk"), "-t1", "-c1", "-d60", url], stdout=subprocess.DEVNULL):
            profile = record(
                "--wall", "-o", data, "-p", server.pid, "--duration", 2.5, prefix=prefix
            )
    busy = report(data, "--hide-idle")
    for handler, reason in {
        "fetch": "[network]",
        "fetch_with_timeout": "[network]",
        "book": "[lock]",
        "read_pipe": "[pipe]",
        "run_child": "[child]",
        "await_future": "[condition]",
    }.items():
        blocked = count(profile, lambda s: handler in functions(s) and s[-1] == "[blocked]")
        right = count(profile, lambda s: handler in functions(s) and s[-2] == reason)
        print(f"{handler}: {right} of {blocked} are {reason}")
        assert right > 0.8 * blocked > 100
        assert any(
            re.match(rf"{handler} \(", row["name"]) and row["total_samples"] > 100
            for row in busy["functions"]
        )
    for idler in ("BaseServer.serve_forever", "socket.accept"):
        assert (
            sum(row["total_pct"] for row in busy["functions"] if row["name"].startswith(idler)) < 5
        )
    if not prefix:
        assert ";release_later (" in wakers_of(profile.summary, ";book (").most_common(1)[0][0]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are read only on x86-64")
@pytest.mark.parametrize("runtime", ["java", "ruby"])
def test_a_runtimes_own_waits_have_their_reasons(root, need, runtime):
    program = need(runtime)
    arguments = (
        ["-cp", java.classes(), "Waits"]
        if runtime == "java"
        else [scripts_of("ruby") / "reasons.rb"]
    )
    with running([program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "warm\n"
        profile = record("--wall", "--hide-idle", "-p", process.pid, "--duration", 1)
    reasons = collections.defaultdict(collections.Counter)
    for stack, n in profile.stacks:
        if re.fullmatch(r"[a-z]+ \d", stack[0]) and n > 200:
            reasons[stack[0]][stack[-2]] += n
    assert len(reasons) == 4
    for thread, found in reasons.items():
        assert list(found) == [f"[{thread[:-2]}]"], thread


@contextlib.contextmanager
def contended_row():
    with servers.postgres() as (postmaster, port):
        script = public_folder() / "row.sql"
        script.write_text(
            "BEGIN;\nUPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n"
            "\\sleep 2 ms\nEND;\n"
        )
        client = ["-h", "127.0.0.1", "-p", port, "-U", "postgres", "postgres"]
        load = [servers.postgres_programs() / "pgbench", "-n", "-c8", "-T60", "-f", script, *client]
        with running(load, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            updating = ["pgrep", "-P", postmaster.pid, "-f", "UPDATE waiting"]
            wait_until(lambda: run(updating, status=None).stdout, "the contention")
            yield postmaster.pid


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["root", "user"])
def test_postgres_waits_for_its_contended_row(root, need, prefix):
    need("pgbench")
    with contended_row() as postmaster:
        profile = record(
            "--wall",
            "--hide-idle",
            "--sort",
            "reason",
            "-p",
            postmaster,
            "--duration",
            2,
            prefix=prefix,
        )
    summary = profile.summary
    whole = 100 - 100 * summary["truncated"] / summary["all_samples"]
    print(f"{whole:.1f}% whole;", [(row["reason"], row["self_pct"]) for row in summary["rows"]])
    assert whole >= (90 if prefix else 95)
    assert summary["rows"][0]["reason"] == "[lock]" and summary["rows"][0]["self_pct"] > 60
    assert profile.count("LockAcquireExtended", "[lock]") > 0.9 * profile.count("[lock]")
    if not prefix:
        assert "Lock" in wakers_of(summary, ";ProcSleep;").most_common(1)[0][0]
