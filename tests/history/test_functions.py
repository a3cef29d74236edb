"""A function is one row in every process and version, and keeps its self at the memory bound."""

import re
from pathlib import Path

from harness.programs import ROOT, record, run, workload

LANGUAGES = ROOT / "tests/workloads/languages"


def record_with_maps(command, cwd):
    """Removes the JIT maps of the processes that say their pids."""
    recording = record("--", *command, cwd=cwd)
    for pid in re.findall(r"^pid (\d+)$", recording.stderr, re.M):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return recording


def rows_with(recording, text):
    return [row for row in recording.summary["functions"] if text in row["name"]]


def test_node_cluster_workers_share_their_rows(need, tmp_path):
    node = [need("node"), "--perf-basic-prof", "--interpreted-frames-native-stack"]
    recording = record_with_maps([*node, LANGUAGES / "cluster.js"], tmp_path)
    [row] = rows_with(recording, "mix ")
    assert "*mix " in row["name"]
    assert row["self_samples"] == sum(n for stack, n in recording.stacks if "mix " in stack[-1])
    assert row["self_pct"] > 30


def test_two_jvms_share_their_rows(need, tmp_path):
    run([need("javac"), "-d", tmp_path, LANGUAGES / "Work.java"])
    flags = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    java = f"{need('java')} {flags} Work 0.7 & echo pid $! >&2"
    recording = record_with_maps(["sh", "-c", f"{java}; {java}; wait"], tmp_path)
    [row] = rows_with(recording, "Work.inner")
    assert row["self_pct"] > 10


def test_at_the_bound_callers_go_and_the_leaf_stays():
    recording = record("--max-memory", "1M", "-F", 2999, "--", workload("new_stacks"), 1)
    top = recording.summary["functions"][0]
    assert top["name"] == "hot_leaf" and top["self_pct"] > 95
    assert recording.percent("[evicted]", "hot_leaf") > 50
    codes = [notice["code"] for notice in recording.summary["notices"]]
    assert "callers-evicted" in codes and "functions-evicted" not in codes
