"""symtop holds a file no longer than its target does, and keeps the names that it needs."""

import contextlib
import os
from pathlib import Path

import pytest

from harness.background import recording as in_background
from harness.names import new_programs, plugin, script, whole_percent
from harness.programs import SANITIZED, SYMTOP, public_folder, record, wait_until
from harness.terminal import terminal


def holds(pid, file):
    """By a descriptor or a mapping."""
    paths = Path(f"/proc/{pid}/maps").read_text()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths += os.readlink(link)
    return str(file) in paths


def wait_for_release(pid, file):
    wait_until(lambda: not holds(pid, file), f"symtop to let {file} go")


@pytest.mark.races
def test_new_programs_are_named_and_let_go_side_by_side():
    """ThreadSanitizer slows symtop too much for the next test's disk."""
    recording = record("--max-memory", "1M", "--", new_programs(), 2, public_folder())
    assert recording.count("short_job")


def test_new_programs_do_not_fill_a_small_disk(root):
    folder = public_folder()
    megabytes = 100 if SANITIZED else 24  # a sanitizer slows symtop, and not its target
    setup = f'mount -t tmpfs -o size={megabytes}M none {folder} && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", setup, "sh"]
    recording = record(
        "-e", "cpu-clock:u", "--max-memory", "1M", "--", new_programs(), 4, folder, prefix=prefix
    )
    programs = int(recording.stderr.split(" programs")[0].split()[-1])
    assert programs > megabytes and recording.count("[evicted]") == 0
    objects = [
        row["object"] for row in recording.summary["functions"] if row["name"] == "short_job"
    ]
    assert programs < 100 or "[deleted]" in objects
    jobs = [(stack, n) for stack, n in recording.stacks if stack[0] == "job"]
    unnamed = sum(n for stack, n in jobs if any(name.startswith("job") for name in stack[1:]))
    assert unnamed <= 0.1 * sum(n for _, n in jobs)
    assert recording.percent("short_job") > 30
    rows = (row for row in recording.summary["health"] if row["object"].startswith("job"))
    assert all("was gone" in row["cause"] for row in rows if row["problem"] == "unnamed")


@pytest.mark.races
def test_files_are_let_go_and_their_names_and_lines_stay():
    """One library is deleted after its process, and one once it is unloaded, with no record."""
    ended, unloaded, kept = plugin("first"), plugin("again"), plugin("other")
    shell = f"{script()} open {ended} run 0.2 open {kept} run 0.2; rm {ended}"
    steps = ["open", unloaded, "run", 0.2, "shell", shell, "close", "-"]
    steps += ["shell", f"rm {unloaded}; echo deleted >&2; exec sleep 60"]
    with in_background("--inline", "--", script(), *steps) as symtop:
        symtop.wait_for("deleted")
        for library in (ended, unloaded, kept):
            wait_for_release(symtop.pid, library)
        kept.unlink()
        symtop.finish()
    for name in ("first", "again", "other"):
        assert whole_percent(symtop.recording(), "main", name, "spin_[i]") >= 25


def test_file_that_was_let_go_can_be_annotated():
    library = plugin()
    target = ["sh", "-c", f"{script()} open {library} run 0.3; exec sleep 60"]
    with terminal(
        [SYMTOP, "--max-memory", "1M", "--window", "1m", "--", *target], 140, 40
    ) as screen:
        screen.wait_for("hidden_work")
        wait_for_release(screen.pid(), library)
        screen.press("a")
        screen.wait_for(r"\d+ +x = x \* 6364")
        screen.wait_for(r"\b[0-9a-f]{4}  (imul|madd)")
