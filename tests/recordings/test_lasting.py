"""Recordings that open whole without their programs, and compressed ones."""

import shutil
import signal
import subprocess
from datetime import datetime

import pytest
from harness import servers
from harness.background import let_run
from harness.perf_data import agreed_report, perf, perf_tables, report
from harness.programs import (
    ROOT,
    SYMTOP,
    public_folder,
    record,
    run,
    running,
    wait_until,
    workload,
)

SOURCE = ROOT / "tests/workloads/builds.c"


def line_of(text):
    return 1 + next(n for n, line in enumerate(SOURCE.read_text().splitlines()) if text in line)


def by_function(summary):
    return sorted(summary["functions"], key=lambda row: (row["name"], row["object"]))


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-s", "-no-pie"], ["-Wl,--build-id=none"]])
def test_program_in_a_mount_namespace_opens_as_it_was_live(root, tmp_path, flags):
    program, place = workload("builds", *flags), public_folder()
    script = f"mount -t tmpfs none {place} && cp {program} {place}/app && exec {place}/app 700"
    live = record("-o", tmp_path / "a.data", "--", "unshare", "-m", "sh", "-c", script)
    assert not (place / "app").exists()
    replayed = report(tmp_path / "a.data")
    assert by_function(replayed.summary) == by_function(live.summary)
    assert replayed.stacks == live.stacks
    assert "changed or gone" not in replayed.stderr
    hottest = replayed.summary["functions"][0]
    assert hottest["object"] == "app"
    assert hottest["name"].startswith("app+0x4" if "-s" in flags else "render")

    run([SYMTOP, "report", "-i", tmp_path / "a.data", "-o", tmp_path / "b.data"])
    assert report(tmp_path / "b.data").stacks == live.stacks


@pytest.fixture
def of_deleted_program(tmp_path):
    program = shutil.copy(workload("builds"), tmp_path / "app")
    run([SYMTOP, "record", "-o", tmp_path / "a.data", "--", program, 700])
    shutil.copy(workload("split"), program)
    return tmp_path / "a.data"


def test_hot_lines_are_stored(of_deleted_program):
    hottest = report(of_deleted_program, "-s", "srcline").summary["rows"][0]
    assert (hottest["file"], hottest["line"]) == (str(SOURCE), line_of("WORK(55)"))


def test_pprof_lists_the_hot_line(of_deleted_program, tmp_path, need, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run([SYMTOP, "report", "-i", of_deleted_program, "-o", tmp_path / "a.pb.gz"])
    pprof = [need("go"), "tool", "pprof"]
    listing = run([*pprof, "-list", "render|main", tmp_path / "a.pb.gz"]).stdout.splitlines()
    flat = {line.split()[-1]: line.split()[:2] for line in listing if line.endswith(";")}
    assert flat["WORK(55);"][0] != "." and flat["render();"][0] == "." != flat["render();"][1]
    assert "Time: " in run([*pprof, "-top", tmp_path / "a.pb.gz"]).stdout


def test_inlined_functions_are_stored(tmp_path):
    program = shutil.copy(workload("split"), tmp_path / "app")
    run([SYMTOP, "record", "-o", tmp_path / "a.data", "--", program, 0.5])
    (tmp_path / "app").unlink()
    assert report(tmp_path / "a.data", "--inline").percent("sixty", "spin_[i]") > 40


@pytest.mark.parametrize("options", [[], ["--compression-level"]], ids=["plain", "compressed"])
def test_names_survive_sigkill(tmp_path, options):
    program, path = shutil.copy(workload("builds"), tmp_path / "app"), tmp_path / "a.data"
    with running([program, 10**6]) as target:
        with running([SYMTOP, "record", "-o", path, *options, "-p", target.pid]) as symtop:
            wait_until(path.exists, "the recording")
            let_run(target.pid, 2)
            symtop.send_signal(signal.SIGKILL)
    by_perf = {row[-1]: row for row in perf_tables(path, "--no-children", "-s", "sym")[0]}
    assert "[.] render" in by_perf
    (tmp_path / "app").unlink()
    replayed = report(path)
    assert "cut short" in replayed.stderr and replayed.count() > 1000
    assert replayed.percent("main") > 99


@pytest.mark.parametrize("layout", ["file", "pipe", "converted"])
def test_perf_reads_compressed_recordings(tmp_path, layout):
    path, command = tmp_path / "a.data", ["--", workload("split"), 1]
    if layout == "file":
        run([SYMTOP, "record", "--compression-level=9", "-o", path, *command])
    elif layout == "converted":
        run([SYMTOP, "record", "-o", tmp_path / "plain.data", *command])
        run([SYMTOP, "report", "-i", tmp_path / "plain.data", "--compression-level", 1, "-o", path])
    else:
        with open(path, "wb") as out:
            words = [SYMTOP, "record", "--compression-level", "-o", "-", *command]
            subprocess.run(list(map(str, words)), stdout=out, check=True)
    samples = agreed_report(path).count()
    assert samples > 500 and path.stat().st_size < 40 * samples


def test_nginx_takes_at_most_30_bytes_a_sample(root, tmp_path, need):
    path = tmp_path / "a.data"
    with servers.nginx(need("nginx")) as (master, port):
        with running([need("wrk"), "-t1", "-c16", "-d60", f"http://127.0.0.1:{port}/"]):
            run(
                [
                    SYMTOP,
                    "record",
                    "--compression-level",
                    "-o",
                    path,
                    "-p",
                    master.pid,
                    "--duration",
                    10,
                ]
            )
    samples = report(path).count()
    print(f"{path.stat().st_size / samples:.1f} bytes for each of {samples} samples")
    assert path.stat().st_size <= 30 * samples


def test_perf_shows_the_host_and_the_time_of_day(tmp_path):
    summary = record("-o", tmp_path / "a.data", "--", workload("split"), 0.2).summary
    header = run(perf("report", "--header-only", "-i", tmp_path / "a.data")).stdout
    assert f"hostname : {summary['host']}\n" in header
    first = run(perf("script", "-F", "tod,time", "-i", tmp_path / "a.data")).stdout.split()
    started = datetime.fromisoformat(summary["started_at"])
    sampled = datetime.fromisoformat(f"{first[0]}T{first[1]}").astimezone()
    assert 0 <= (sampled - started).total_seconds() < 1
    assert summary["command"] == f"{workload('split')} 0.2"
