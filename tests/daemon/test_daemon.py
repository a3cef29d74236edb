"""The real daemon: what it stores, and what it survives."""

import json
import os
import random
import shutil
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.background import let_run
from harness.daemon import daemon, end_of, flush, history, in_cgroup, iso, made_up_store
from harness.programs import (
    AS_NOBODY,
    ROOT,
    SYMTOP,
    public_folder,
    public_symtop,
    run,
    running,
    wait_until,
    workload,
)
from harness.scripts import scripts_of

KILLS = int(os.environ.get("SYMTOP_KILLS", 16))
DAEMONS_AT_ONCE = 8


@pytest.fixture
def store():
    return public_folder() / "store"


@pytest.mark.races
def test_last_nights_job_is_named_after_its_program_and_the_daemon_have_gone(cgroup, store):
    program = shutil.copy(workload("split"), public_folder() / "reindex")
    with daemon(store) as symtop:
        with running([workload("deep"), 60]) as usual:
            quiet = time.time()
            let_run(usual.pid, 1)
        flush(symtop, store)
        busy = time.time()
        flush(symtop, store)
        run([*in_cgroup(cgroup / "reindex.service"), program, 3])
        os.remove(program)
        done = time.time()
        flush(symtop, store)
        symtop.finish(signal.SIGKILL, -signal.SIGKILL)
    with daemon(store):
        then = history(
            store, "--at", iso((busy + done) / 2), "--window", f"{done - busy:.3f}"
        ).summary
        sides = [f"{iso(quiet)}..{iso(busy)}", f"{iso(busy)}..{iso(done)}"]
        change = run([SYMTOP, "diff", "--dir", store, *sides, "--format", "json"]).stdout
    assert (then["functions"][0]["name"], then["functions"][0]["object"]) == ("sixty", "reindex")
    services = {row["service"]: row["self_samples"] for row in then["services"]}
    assert services["reindex.service"] > then["functions"][0]["self_samples"]
    assert json.loads(change)["functions"][0]["name"] == "sixty"


def test_shares_and_stacks_are_those_of_a_recording(store):
    with running([workload("split"), 60]) as split:
        with daemon(store, "-p", split.pid, "-F", 999) as symtop:
            for _ in range(3):
                let_run(split.pid, 0.7)
                flush(symtop, store)
            symtop.finish()
    profile = history(store)
    assert profile.percent("main", "sixty") == pytest.approx(60, abs=4)
    assert profile.count() == profile.summary["samples"] > 1500
    assert profile.summary["truncated"] < 0.01 * profile.count()


def test_script_frames_keep_their_lines(root, store):
    with running(["/usr/bin/python3", scripts_of("python") / "lines.py", 60]) as python:
        with daemon(store, "-p", python.pid, "-F", 499) as symtop:
            let_run(python.pid, 1)
            symtop.finish()
    top = history(store, "-s", "srcline", "--frames", "script").summary["rows"][0]
    assert top["file"].endswith("lines.py") and top["line"] > 0


def test_waiting_time_keeps_its_reasons(root, store):
    with running(["sleep", 60]) as sleeper, daemon(store, "--wall", "-p", sleeper.pid) as symtop:
        time.sleep(1)
        symtop.finish()
    assert history(store).percent("[sleep]", "[blocked]") > 90


def test_a_kill_loses_at_most_ten_seconds(tmp_path):
    public_symtop()  # made before the threads can race for it

    def kill_again_and_again(seed):
        chance, store, losses, samples = random.Random(seed), tmp_path / str(seed), [], 0
        made_up_store(store, int(time.time()) - 100, 5)
        for _ in range(KILLS // DAEMONS_AT_ONCE):
            with daemon(store, "-p", target.pid, "--no-bpf") as symtop:
                start = time.time()
                # Half of them are made to write all the time, so that the kill falls into a write.
                writes, length = chance.choice([(True, 1), (False, 12)])
                deadline = start + chance.uniform(0, length)
                while writes and time.time() < deadline:
                    symtop.process.send_signal(signal.SIGUSR2)
                    time.sleep(0.005)
                time.sleep(max(deadline - time.time(), 0))
                killed = time.time()
                symtop.finish(signal.SIGKILL, -signal.SIGKILL)
            summary = history(store).summary
            assert "store-damaged" not in str(summary["notices"]) and summary["samples"] >= samples
            samples = summary["samples"]
            losses.append(killed - max(end_of(store), start))
        return max(losses)

    with running([workload("deep"), 3600]) as target, ThreadPoolExecutor(DAEMONS_AT_ONCE) as pool:
        worst = max(pool.map(kill_again_and_again, range(DAEMONS_AT_ONCE)))
    print(f"the worst of {KILLS} kills lost {worst:.1f} s")
    assert worst <= 10


def test_downtime_is_a_gap_and_idleness_is_not(store):
    with running(["sleep", 60]) as idle:
        for pause in (2, 0):
            run([SYMTOP, "daemon", "--dir", store, "-p", idle.pid, "--duration", 1])
            time.sleep(pause)
    summary = history(store).summary
    assert summary["sampled_s"] == pytest.approx(2, abs=0.3) and summary["duration_s"] > 3.8


def test_a_second_daemon_is_refused(store):
    with daemon(store, "-p", os.getpid()) as first:
        refusal = run([SYMTOP, "daemon", "--dir", store, "-p", os.getpid()], status=1).stderr
        first.finish()
    assert "another daemon is writing" in refusal


def test_the_store_is_private_and_titles_can_be_left_out(store):
    titles = {}
    with running([workload("split"), 60, "--password=hunter2"], env={"KEY": "swordfish"}) as job:
        for option in ("-g", "--no-titles"):
            with daemon(store / option, "-p", job.pid, option, umask=0) as symtop:
                let_run(job.pid, 0.5)
                flush(symtop, store / option)
                files = [store / option, *(store / option).iterdir()]
                assert not any(stat.S_IMODE(file.stat().st_mode) & 0o77 for file in files)
                links = [os.readlink(fd) for fd in Path(f"/proc/{symtop.pid}/fd").iterdir()]
                assert not any(link.startswith("socket:") for link in links)
                symtop.finish()
            titles[option] = json.dumps(history(store / option, "-s", "title").summary)
    assert "hunter2" in titles["-g"] and "hunter2" not in titles["--no-titles"]


def test_root_refuses_a_folder_that_others_control(root):
    folder = public_folder()
    os.chown(folder, 65534, 65534)
    assert "others can write" in run([SYMTOP, "daemon", "--dir", folder], status=1).stderr


def test_an_ordinary_user_needs_no_options_and_cannot_read_roots_store(root, store):
    state = public_folder()
    prefix = [*AS_NOBODY, "env", f"XDG_STATE_HOME={state}", public_symtop()]
    with running([*AS_NOBODY, workload("split"), 60]) as split:
        let_run(split.pid, 0.05)
        run([*prefix, "daemon", "--duration", 1])
    assert "sixty" in run([*prefix, "history"]).stdout and any((state / "symtop").iterdir())
    made_up_store(store, 1_700_000_000, 5)
    assert "private to the user" in run([*prefix, "history", "--dir", store], status=1).stderr


def test_a_full_disk_is_a_gap(root):
    disk = public_folder()
    setup = f'mount -t tmpfs -o size=1m,mode=700 none {disk} && exec "$@"'
    own_disk = ["unshare", "--mount", "sh", "-c", setup, "sh"]
    with running([workload("split"), 60]) as split:
        with daemon(disk, "-p", split.pid, prefix=own_disk) as symtop:
            beside = ["nsenter", "--mount", "-t", symtop.pid]

            def write_until(text):
                def has_said():
                    symtop.process.send_signal(signal.SIGUSR2)
                    let_run(split.pid, 0.1)
                    return text in symtop.stderr()

                wait_until(has_said, text)

            def samples():
                command = [*beside, SYMTOP, "history", "--dir", disk, "--format", "json"]
                return json.loads(run(command, status=None).stdout or "{}").get("samples", 0)

            let_run(split.pid, 0.3)
            symtop.process.send_signal(signal.SIGUSR2)
            before = wait_until(samples, "the first bucket")
            run([*beside, "dd", "if=/dev/zero", f"of={disk}/filler", "bs=1k"], status=1)
            write_until("the disk is full")
            kept = samples()
            run([*beside, "rm", disk / "filler"])
            write_until("again; the time between is a gap")
            assert samples() > kept >= before
            symtop.finish()


def test_the_unit_is_sound_and_hardened(need, tmp_path):
    unit = tmp_path / "symtop.service"
    text = (ROOT / "docs/symtop.service").read_text().replace("/usr/bin/symtop", str(SYMTOP))
    unit.write_text(text)
    verified = run([need("systemd-analyze"), "verify", "--man=no", unit])
    assert "symtop" not in verified.stdout + verified.stderr
    # In tenths, of a scale on which a unit without hardening has 9.6.
    run(["systemd-analyze", "security", "--offline=true", "--threshold=50", unit])
