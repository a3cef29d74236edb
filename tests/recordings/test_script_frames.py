"""A real interpreter's frames in each export, and in a recording whose files are gone."""

import functools
import re
import shutil
import sys

import pytest

from harness.perf_data import perf_tables, report
from harness.programs import public_folder, record, run

SCRIPT = """\
import time
class Cart:
    def total(self):
        for item in range(100000): item += 1
end = time.process_time() + 0.6
while time.process_time() < end:
    Cart().total()
"""
TOTAL, DISPATCH = "Cart.total (cart.py)", "_PyEval_EvalFrameDefault"


@functools.cache
def recorded():
    """The live profile, and the folder with its other outputs."""
    program, outputs = public_folder(), public_folder()
    (program / "cart.py").write_text(SCRIPT)
    files = [f"-o{outputs}/run.{ending}" for ending in ("data", "txt", "svg", "pb.gz")]
    live = record(*files, "--", shutil.copy(sys.executable, program), "-S", program / "cart.py")
    shutil.rmtree(program)
    return live, outputs


def test_exports_for_scripts_keep_the_dispatch_frames():
    live, _ = recorded()
    assert live.percent(DISPATCH, f"{TOTAL}_[j]") > 80
    objects = {f["name"]: f["object"] for f in live.summary["functions"]}
    assert objects[TOTAL] == "[python]" and DISPATCH in objects
    (runtime,) = live.summary["runtimes"]
    assert (runtime["name"], runtime["processes"]) == ("python", 1)
    assert runtime["samples"] >= runtime["resolved"] >= live.count(f"{TOTAL}_[j]")


def test_exports_for_people_leave_them_out():
    _, outputs = recorded()
    rows = [line.split(None, 3) for line in (outputs / "run.txt").read_text().splitlines()]
    totals = {row[3]: float(row[1]) for row in rows if row[0][0] != "#"}
    assert totals[TOTAL] > 80 and totals.get(DISPATCH, 0) < 10
    picture = (outputs / "run.svg").read_text()
    shares = {
        name: sum(map(float, re.findall(rf"<title>{re.escape(name)} in .* ([\d.]+)%<", picture)))
        for name in (TOTAL, DISPATCH)
    }
    assert shares[TOTAL] > 80 and shares[DISPATCH] < 10


def test_pprof_has_files_and_lines(need, monkeypatch):
    _, outputs = recorded()
    monkeypatch.setenv("GOCACHE", str(outputs / "cache"))
    top = run([need("go"), "tool", "pprof", "-top", "-lines", outputs / "run.pb.gz"]).stdout
    assert re.search(rf"{re.escape(TOTAL)} /\S+/cart.py:4\n", top) and DISPATCH in top


@pytest.mark.parametrize("converted", [False, True])
def test_a_recording_outlives_the_interpreter_and_the_script(need, converted):
    live, outputs = recorded()
    data = outputs / "run.data"
    if converted:
        report(data, "-o", outputs / "saved.data")
        data = outputs / "saved.data"
    replayed = report(data, "--frames", "script", "--sort", "symbol,srcline")
    assert replayed.count("<module> (cart.py)_[j]", f"{TOTAL}_[j]") == live.count(f"{TOTAL}_[j]")
    assert replayed.summary["runtimes"] == live.summary["runtimes"]
    hottest = replayed.summary["rows"][0]
    assert (hottest["name"], hottest["line"]) == (TOTAL, 4) and hottest["file"].endswith("/cart.py")
    need("perf")
    (rows,) = perf_tables(data, "--no-children", "-F", "sample,dso")
    counts = {place: int(count) for count, place in rows}
    assert sum(counts.values()) == live.summary["samples"] and counts["[python]"] > 0
