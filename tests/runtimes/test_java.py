"""Java's frames, from real VMs: Debian's, and those that SYMTOP_JAVAS lists."""

import collections
import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness.java import SOURCES, classes, has_jetty, started
from harness.programs import AS_NOBODY, SYMTOP, public_folder, read_folded, record, run, running
from harness.scripts import count, listed_interpreters

OTHERS = listed_interpreters("SYMTOP_JAVAS")
SHARES = {"calls": 40, "recursion": 30, "copies": 20, "natives": 10}


@pytest.fixture(params=["java", *OTHERS])
def java(request, need, root):
    if os.uname().machine != "x86_64":
        pytest.skip("Java's frames are read only on x86-64")
    need("javac")
    return need(request.param)


@functools.cache
def version(java):
    return re.search(r'version "([\d.]+)', run([java, "-version"]).stderr)[1]


def attached(java, main, *flags, seconds=2, options=(), prefix=()):
    with started(java, main, *flags, prefix=prefix) as (pid, line):
        assert line == "warm\n"
        return record("-p", pid, "--duration", seconds, *options, prefix=prefix)


def methods(stack):
    return [frame[:-4] for frame in stack if frame.endswith(("_[j]", "_[i]"))]


def under(profile, *names):
    return count(profile, lambda stack: set(names) <= set(methods(stack)))


def percent_good(profile):
    """Of all samples, those that are whole and have a name for all generated code."""
    bad = {"[truncated]", "[jit]_[j]", "[unknown]"}
    percent = 100 * count(profile, bad.isdisjoint) / profile.count()
    print(f"{percent:.2f}% of {profile.count()} samples are named and whole")
    return percent


@pytest.mark.parametrize("mode", ["mixed", "int", *(["c1"] if OTHERS else [])])
def test_known_split_is_named_and_whole(java, mode):
    flags = {"mixed": [], "int": ["-Xint"], "c1": ["-XX:TieredStopAtLevel=1"]}[mode]
    prefix = AS_NOBODY if mode == "mixed" else []
    profile = attached(java, "Shares", *flags, seconds=3, prefix=prefix)
    assert percent_good(profile) >= 98
    counts = {name: under(profile, "Shares.main", f"Shares.{name}") for name in SHARES}
    shares = {name: 100 * n / sum(counts.values()) for name, n in counts.items()}
    print(shares)
    assert shares == pytest.approx(SHARES, abs=3)
    (runtime,) = profile.summary["runtimes"]
    assert (runtime["name"], runtime["version"]) == ("java", version(java))
    assert runtime["resolved"] >= 0.98 * runtime["samples"] > 300

    order = r"Shares.natives_.*Shares.throughC_.*;Java_Shares_throughC;.*Shares.calledBack_"
    in_order = count(profile, lambda stack: re.search(order, ";".join(stack)))
    assert in_order >= 0.98 * under(profile, "Shares.calledBack") > 0
    assert under(profile, "Shares.fibonacci", "Shares.calls") == 0
    assert bool(profile.count("Shares.inlined_[i]")) == (mode != "int")


def test_a_recording_keeps_inlining_lines_and_signatures(java):
    data = public_folder() / "java.data"
    profile = attached(java, "Shares", seconds=1, options=["-o", data, "--sort", "srcline"])
    run([SYMTOP, "report", "-i", data, "-o", data.with_suffix(".folded")])
    assert read_folded(data.with_suffix(".folded")) == profile.stacks
    assert profile.count("Shares.inlined_[i]")
    lines = (SOURCES / "Shares.java").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith("// dispatch"))
    places = {(row.get("file"), row.get("line")) for row in profile.summary["rows"]}
    assert ("Shares.java", line) in places
    report = run([SYMTOP, "report", "-i", data, "--format", "json", "-o", "-"]).stdout
    assert "Shares.inlined(int, long)" in report


def test_reused_code_and_classes_give_no_wrong_name(java):
    flags = ["-XX:ReservedCodeCacheSize=3m", "-XX:+UseSerialGC", "-Xmx16m"]
    profile = attached(java, "Churn", *flags, seconds=3, options=["-F", 3999])
    right = wrong = 0
    for stack, n in profile.stacks:
        letters = re.findall(r"Churn(?:\.from|\$Kind)([ABC])", ";".join(stack))
        right += n * (len(letters) > 1 and len(set(letters)) == 1)
        wrong += n * (len(set(letters)) > 1)
    print(f"{wrong} wrong and {right} right of {profile.count()}")
    percent_good(profile)
    assert wrong < 0.001 * profile.count() and right > 200 * max(wrong, 1)


def test_stacks_deeper_than_the_copy_are_whole(java):
    command = [java, "-Xint", "-Ddepth=900", "-cp", classes(), "Deep"]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        print("1\n20", file=process.stdin, flush=True)
        process.stdout.readline()
        profile = record("-p", process.pid, "--duration", 3)
    assert under(profile, "Deep.main", "Deep.descend") > 0.85 * profile.count() > 300


def test_a_virtual_threads_cut_is_marked(java):
    if int(version(java).split(".")[0]) < 21:
        pytest.skip("virtual threads need Java 21")
    profile = attached(java, "Virtual", seconds=1)
    cut = count(
        profile, lambda stack: "[truncated]" in stack and "Virtual.descend" in methods(stack)
    )
    assert cut > 0.5 * under(profile, "Virtual.descend") > 0
    assert "virtual thread" in str(profile.summary)


def test_a_waiting_thread_has_its_methods(java):
    profile = attached(java, "Shares", seconds=1, options=["--wall"])
    waiting = [stack for stack, _ in profile.stacks if stack[0] == "Finalizer"]
    assert waiting
    for stack in waiting:
        assert "java.lang.ref.Finalizer$FinalizerThread.run" in methods(stack)
        assert "[truncated]" not in stack


def test_a_perf_map_keeps_its_names(need, root):
    with started(need("java"), "Shares", "-XX:+PreserveFramePointer") as (pid, _):
        try:
            run([need("jcmd"), pid, "Compiler.perfmap"])
            profile = record("-p", pid, "--duration", 0.5)
        finally:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert profile.count("int Shares.fibonacci(int)_[j]")
    assert not under(profile, "Shares.fibonacci")


def test_jetty_under_load_is_named_and_whole(java, need):
    if not has_jetty():
        need("libjetty9-java")  # no program has that name, so this skips, or in CI fails
    with started(java, "Shop") as (pid, port):
        load = [need("wrk"), "-t1", "-c8", f"http://127.0.0.1:{int(port)}/"]
        run([*load, "-d2"])
        with running([*load, "-d60"], stdout=subprocess.DEVNULL):
            profile = record("-p", pid, "--duration", 3)
    assert percent_good(profile) >= 97
    serving = under(profile, "Shop.doGet")
    path = ["java.lang.Thread.run", "org.eclipse.jetty.server.Server.handle", "Shop.doGet"]
    assert under(profile, *path) >= 0.97 * serving > 100
    assert count(profile, lambda stack: "CompilerThre" in stack[0] and "[truncated]" not in stack)


@pytest.mark.skipif(not OTHERS, reason="it takes long, so it runs with the version matrix")
def test_top_methods_are_those_of_the_flight_recorder(need, root):
    flight = public_folder() / "flight.jfr"
    with started(need("java"), "Shop") as (pid, port):
        load = [need("wrk"), "-t1", "-c8", f"http://127.0.0.1:{int(port)}/"]
        run([*load, "-d15"])
        with running([*load, "-d60"], stdout=subprocess.DEVNULL):
            run([need("jcmd"), pid, "JFR.start", "settings=profile", "name=all"])
            profile = record("-p", pid, "--duration", 15)
            run([need("jcmd"), pid, "JFR.stop", "name=all", f"filename={flight}"])
    events = ["--events", "jdk.ExecutionSample", "--stack-depth", 1]
    printed = json.loads(run([need("jfr"), "print", "--json", *events, flight]).stdout)
    ours, theirs = collections.Counter(), collections.Counter()
    for event in printed["recording"]["events"]:
        method = event["values"]["stackTrace"]["frames"][0]["method"]
        theirs[f"{method['type']['name'].replace('/', '.')}.{method['name']}"] += 1
    # The flight recorder samples only threads that run Java code, outside any stub.
    for stack, n in profile.stacks:
        ours.update({name: n for name in methods(stack[-1:]) if not name.startswith("[")})
    for name, n in theirs.most_common(10):
        print(f"{100 * n / theirs.total():5.1f} {100 * ours[name] / ours.total():5.1f} {name}")
    print([(name, round(100 * n / ours.total(), 1)) for name, n in ours.most_common(10)])
    top = {name for name, _ in ours.most_common(20)}
    assert sum(name in top for name, _ in theirs.most_common(10)) >= 6
