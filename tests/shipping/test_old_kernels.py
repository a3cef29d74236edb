"""symtop does without what Linux 5.4 lacks, and explains a kernel that refuses it."""

import errno
import os
import re
import shutil
import signal

import pytest
from harness.background import let_run, recording
from harness.names import attach, frame_names, plugin, ready, script, whole_percent
from harness.programs import AS_NOBODY, SYMTOP, record, run, running, workload


def old_kernel(*settings):
    shim = workload("old_kernel", "-shared", "-fPIC")
    sanitizer = "ASAN_OPTIONS=verify_asan_link_order=0"
    return ["env", f"LD_PRELOAD={shim}", sanitizer, *settings]


@pytest.mark.parametrize(
    "options", ["--scope=task", "--scope=thread", "--scope=cpu", "--wall", "--overwrite"]
)
def test_only_the_probes_ask_for_anything_newer(root, options):
    profile = record(options, "--", workload("churn"), 0.3, prefix=old_kernel())
    assert sorted(re.findall("refused (.*)", profile.stderr)) == ["flags", "read_format"]
    assert all(profile.count(name) for name in ("accept_loop", "thread_work", "process_work"))


def test_without_build_ids_the_inode_tells_libraries_apart():
    library, other = plugin("first"), plugin("again")
    steps = ["open", library, "run", 0.3, "close", "-", "shell", f"mv {other} {library}"]
    profile = record("--", script(), *steps, "open", library, "run", 0.3, prefix=old_kernel())
    for function in ("first", "again"):
        assert whole_percent(profile, "main", function) == pytest.approx(50, abs=10)


def test_an_ordinary_user_gets_no_names_from_an_impostor(root):
    library = plugin("original")
    with ready([*AS_NOBODY, script(), "open", library, "say", "ready", "run", 60]) as process:
        shutil.move(plugin("impostor"), library)
        profile = attach(process.pid, prefix=[*AS_NOBODY, *old_kernel()])
    assert profile.count() and "impostor" not in frame_names(profile)


def test_without_lost_counts_the_ring_still_tells_of_losses():
    with running([workload("split"), 60]) as split:
        os.sched_setaffinity(split.pid, [min(os.sched_getaffinity(0))])
        options = ["--scope", "task", "-m", "256K", "-p", split.pid]
        with recording(*options, prefix=old_kernel()) as symtop:
            symtop.process.send_signal(signal.SIGSTOP)
            let_run(split.pid, 0.3)
            symtop.process.send_signal(signal.SIGCONT)
            let_run(split.pid, 0.3)
            symtop.finish()
    assert symtop.recording().summary["lost"] > 200
    assert "were lost" in symtop.stderr()


@pytest.mark.parametrize("arguments", [["list"], ["record", "--", "touch", "ran"]])
@pytest.mark.parametrize(
    "code, paranoid, words",
    [
        (errno.EACCES, 3, "paranoid is 3.*as root.*sysctl kernel.perf_event_paranoid=2"),
        (errno.EACCES, 4, "paranoid is 4.*as root.*sysctl kernel.perf_event_paranoid=2"),
        (errno.EPERM, 2, "forbidden.*container.*PERFMON"),
        (errno.ENOSYS, 2, "no perf_event_open.*CONFIG_PERF_EVENTS"),
    ],
)
def test_a_refusal_names_the_way_out(tmp_path, arguments, code, paranoid, words):
    setting = tmp_path / "paranoid"
    setting.write_text(f"{paranoid}\n")
    prefix = old_kernel(f"PERF_ERRNO={code}", f"PARANOID={setting}")
    assert re.search(words, run([*prefix, SYMTOP, *arguments], status=1, cwd=tmp_path).stderr)
    assert list(tmp_path.iterdir()) == [setting]
