"""Where a file goes, and what happens when it cannot."""

import os
import resource
import socket
import stat
import subprocess

import pytest
from harness.programs import AS_NOBODY, SYMTOP, public_folder, public_symtop, run, running

STACKS = "".join(f"server;main;step_{i:04} 1\n" for i in range(2000))
NOBODY = 65534
# Should a device ever be replaced rather than written, let it not be the machine's own.
UNPRIVILEGED = AS_NOBODY if os.geteuid() == 0 else []


@pytest.fixture
def folder():
    folder = public_folder()
    (folder / "in").write_text(STACKS)
    return folder


def command(folder, output, program=SYMTOP):
    return [program, "report", "-i", folder / "in", "--format", "folded", "-o", output]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_replaces_a_file_whole_and_keeps_it_private(folder):
    output = folder / "out"
    output.write_text("old")
    output.chmod(0o600)
    with output.open() as reader:
        run(command(folder, output))
        assert reader.read() == "old"
    assert output.read_text() == STACKS
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert names(folder) == ["in", "out"]


def test_a_failed_write_leaves_the_old_file(folder):
    (folder / "out").write_text("old")
    result = run(
        command(folder, folder / "out"),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
    )
    assert "File too large" in result.stderr
    assert (folder / "out").read_text() == "old"
    assert names(folder) == ["in", "out"]


@pytest.mark.parametrize("name", ["text", "folded", "json", "svg", "pprof"])
def test_a_full_disk_is_reported(folder, name):
    words = [
        *UNPRIVILEGED,
        public_symtop(),
        "report",
        "-i",
        folder / "in",
        "--format",
        name,
        "-o",
        "/dev/full",
    ]
    assert "No space left on device; free some space" in run(words, status=1).stderr


@pytest.mark.parametrize(
    "output, message",
    [
        ("absent/out", "create the folder"),
        (".", "Is a directory"),
        ("in/out", "Not a directory"),
        ("loop", "Too many levels"),
        ("x" * 300, "too long"),
    ],
)
def test_a_bad_path_is_named(folder, output, message):
    (folder / "loop").symlink_to("loop")
    result = run(command(folder, output), status=None, cwd=folder)
    assert result.returncode in (1, 2) and message in result.stderr


def test_a_closed_folder_is_named(folder, root):
    (folder / "closed").mkdir(mode=0o755)
    words = command(folder, folder / "closed/out", public_symtop())
    result = run([*AS_NOBODY, *words], status=None)
    assert result.returncode in (1, 2) and "a folder that you may write to" in result.stderr


def test_follows_ones_own_links(folder):
    (folder / "real").mkdir()
    (folder / "way").symlink_to(folder / "real")
    (folder / "out").symlink_to("way/../way//target")
    run(command(folder, folder / "out"))
    assert (folder / "out").is_symlink() and (folder / "real/target").read_text() == STACKS


@pytest.mark.parametrize("link_to, output", [("real/precious", "link"), ("real", "link/precious")])
def test_root_follows_no_strangers_link(folder, root, link_to, output):
    (folder / "real").mkdir()
    (folder / "real/precious").write_text("precious")
    (folder / "link").symlink_to(link_to)
    os.lchown(folder / "link", NOBODY, NOBODY)
    result = run(command(folder, folder / output), status=None)
    assert result.returncode in (1, 2) and f"a link that user {NOBODY} made" in result.stderr
    assert (folder / "real/precious").read_text() == "precious"

    run(command(folder, folder / output), env={**os.environ, "SUDO_UID": str(NOBODY)})
    assert (folder / "real/precious").read_text() == STACKS


def test_a_device_stays_one(folder):
    run([*UNPRIVILEGED, *command(folder, "/dev/null", public_symtop())])
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)


def test_fifo(folder):
    os.mkfifo(folder / "fifo")
    with running(command(folder, folder / "fifo")) as process:
        assert run(["cat", folder / "fifo"]).stdout == STACKS
        assert process.wait(60) == 0


@pytest.mark.parametrize("output", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_of_any_kind(folder, output):
    assert run(command(folder, output)).stdout == STACKS

    with (folder / "log").open("w") as log:
        print("before", file=log, flush=True)
        subprocess.run(command(folder, output), stdout=log, check=True)
        print("after", file=log)
    assert (folder / "log").read_text() == f"before\n{STACKS}after\n"

    ours, theirs = socket.socketpair()
    with ours, running(command(folder, output), stdout=theirs):
        theirs.close()
        assert ours.makefile().read() == STACKS
