"""Stripped programs, and the many places where their names may be."""

import functools
import http.server
import os
import shutil
import signal
import socket
import threading

import pytest

from harness.background import let_run
from harness.background import recording as in_background
from harness.names import NO_BUILD_ID, address_of, frame_names, plugin, private_copy, script
from harness.names import notice_codes, unnamed_advice, whole_percent
from harness.programs import public_folder, record, run, running, workload


def split_off(program):
    """Strips the program, and returns its debug file, in a folder of its own."""
    debug = public_folder() / f"{program.name}.debug"
    run(["objcopy", "--only-keep-debug", program, debug])
    run(["strip", "-s", program])
    return debug


def build_id(program):
    return run(["readelf", "-n", program]).stdout.split("Build ID:")[1].split()[0]


def profile(library, *options):
    return record(*options, "--", script(), "open", library, "run", 0.3)


def is_named(recording):
    return whole_percent(recording, "main", "entry", "hidden_work") >= 97


def has_lines(recording):
    return whole_percent(recording, "entry", "hidden_work", "spin_[i]") >= 97


def test_stripped_split_has_a_row_for_each_function():
    original = workload("split")
    program = private_copy(original)
    run(["strip", "-s", program])
    rows = record("--", program, 2).summary["functions"][:3]
    for row, share in zip(rows, (60, 30, 10), strict=True):
        assert row["total_pct"] == pytest.approx(share, abs=3)
    assert [row["name"] for row in rows] == [
        f"split+{address_of(original, name):#x}" for name in ("sixty", "thirty", "ten")
    ]


def test_hidden_function_is_not_blamed_on_the_export_before_it():
    library = plugin()
    start = address_of(library, "hidden_work")
    assert address_of(library, "nearby_export") < start < address_of(library, "entry")
    run(["strip", "-s", library])
    recording = profile(library)
    assert whole_percent(recording, "entry", f"plugin.so+{start:#x}") >= 97
    assert "nearby_export" not in frame_names(recording)


@pytest.mark.parametrize("folder", ["", ".debug"])
@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_debug_link(folder, flags):
    library = plugin("hidden_work", *flags)
    debug = split_off(library)
    run(["objcopy", f"--add-gnu-debuglink={debug}", library])
    (library.parent / folder).mkdir(exist_ok=True)
    shutil.move(debug, library.parent / folder)
    assert has_lines(profile(library, "--inline"))


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_debug_file_of_another_build_is_ignored(flags):
    library = plugin("hidden_work", *flags)
    run(["objcopy", f"--add-gnu-debuglink={split_off(library)}", library])
    shutil.move(split_off(plugin("impostor", "-O1", *flags)), library.parent)
    recording = profile(library)
    assert whole_percent(recording, "entry") >= 97
    assert "impostor" not in frame_names(recording)


@pytest.mark.parametrize("place", ["usr/lib/debug/.build-id/{head}/{tail}.debug", "plugin.so"])
def test_symfs(place, tmp_path):
    library = plugin()
    identity = build_id(library)
    target = tmp_path / place.format(head=identity[:2], tail=identity[2:])
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(split_off(library), target)
    assert is_named(profile(library, "--symfs", tmp_path))


def test_debug_frame_in_the_debug_file():
    library = plugin("hidden_work", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    debug = shutil.move(split_off(library), library.parent)
    run(["objcopy", f"--add-gnu-debuglink={debug}", library])
    assert is_named(profile(library))


def test_mini_debug_info(need):
    library = plugin()
    debug = split_off(library)
    run(["objcopy", "-S", "--keep-symbol=hidden_work", debug])
    run([need("xz"), debug])
    run(["objcopy", f"--add-section=.gnu_debugdata={debug}.xz", library])
    assert is_named(profile(library))


@pytest.mark.parametrize(
    "flags",
    ["-gdwarf-4", "-gdwarf-5", "-gz=zlib", "-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4", "-flto"],
)
def test_inlined_frames(flags):
    assert has_lines(profile(plugin("hidden_work", *flags.split()), "--inline"))


def test_split_dwarf_that_a_rebuild_truncates_meanwhile():
    program = workload("phases", "-gsplit-dwarf")
    (split_dwarf,) = program.parent.glob("*.dwo")
    with running([program, 1]) as phases:
        with in_background("--inline", "--switch-output", "-p", phases.pid) as symtop:
            let_run(phases.pid, 0.1)
            symtop.process.send_signal(signal.SIGUSR2)
            symtop.wait_for("wrote", times=2)
            os.truncate(split_dwarf, 0)
            symtop.finish(stop=None)
    assert symtop.dumps()[-1].count("third", "spin_[i]") > 0


def test_dwz(need):
    library, sibling = plugin("hidden_work", "-gdwarf-4"), plugin("other_work", "-gdwarf-4")
    run([need("dwz"), "-r", "-m", library.parent / "shared.debug", library, sibling])
    assert "spin" in run(["readelf", "-p", ".debug_str", library.parent / "shared.debug"]).stdout
    assert has_lines(profile(library, "--inline"))


def test_debug_file_that_is_a_fifo_is_not_waited_on():
    library = plugin()
    run(["objcopy", f"--add-gnu-debuglink={split_off(library)}", library])
    os.mkfifo(library.parent / "plugin.so.debug")
    assert whole_percent(profile(library, "--inline"), "entry") >= 97


def test_debug_link_out_of_symfs_is_not_followed(tmp_path):
    library = plugin()
    debug = split_off(library)
    (tmp_path / "plugin.so").symlink_to(debug)
    (tmp_path / "plugin.so.debug").symlink_to(os.path.relpath(debug, tmp_path))
    assert "hidden_work" not in frame_names(profile(library, "--symfs", tmp_path))
    (tmp_path / debug.relative_to("/")).parent.mkdir(parents=True)
    shutil.move(debug, tmp_path / debug.relative_to("/"))
    assert is_named(profile(library, "--symfs", tmp_path))


@pytest.fixture
def debuginfod(tmp_path, monkeypatch):
    """A server on loopback that answers from the returned folder, in debuginfod's protocol."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path
        server.shutdown()


def publish(debug, identity, folder):
    (folder / "buildid" / identity).mkdir(parents=True)
    shutil.move(debug, folder / "buildid" / identity / "debuginfo")


@pytest.mark.parametrize("strip", ["-s", "-g"])
def test_debuginfod_supplies_names_and_lines(debuginfod, strip):
    library = plugin()
    publish(split_off(plugin()), build_id(library), debuginfod)
    run(["strip", strip, library])
    assert has_lines(profile(library, "--inline"))


def test_debuginfod_answer_for_another_build_is_ignored(debuginfod):
    library = plugin()
    split_off(library)
    publish(split_off(plugin("impostor", "-O1")), build_id(library), debuginfod)
    recording = profile(library)
    assert (debuginfod / "cache" / build_id(library) / "debuginfo").stat().st_size
    assert whole_percent(recording, "entry") >= 97
    assert "impostor" not in frame_names(recording)


def test_remedies_for_a_stripped_file(tmp_path):
    library = plugin()
    run(["strip", "-s", library])
    assert (
        "give --symfs DIR with an unstripped copy"
        in unnamed_advice(profile(library), "plugin.so")[1]
    )
    assert "--symfs" not in unnamed_advice(profile(library, "--symfs", tmp_path), "plugin.so")[1]
    shutil.copy(plugin(), tmp_path)
    assert is_named(profile(library, "--symfs", tmp_path))


@pytest.mark.parametrize(
    "flags, strip, remedy",
    [([NO_BUILD_ID], "-s", "build it without stripping"), ([], "-x", "no strip -x")],
)
def test_debug_files_are_not_offered_where_they_would_not_help(flags, strip, remedy):
    library = plugin("hidden_work", *flags)
    run(["strip", strip, library])
    given = unnamed_advice(profile(library), "plugin.so")[1]
    assert remedy in given and "--symfs" not in given and "DEBUGINFOD_URLS" not in given


@pytest.fixture
def silent_server(tmp_path, monkeypatch):
    """The kernel accepts its connections, and nobody answers them."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.settimeout(20)
        yield server


def run_stripped(*names):
    steps = []
    for library in map(plugin, names):
        run(["strip", "-s", library])
        steps += ["open", library, "run", 0.1]
    return ["--", script(), *steps]


def test_silent_debuginfod_is_waited_for_once(silent_server, tmp_path):
    recording = record(*run_stripped("first", "again", "other"), timeout=40)
    assert "debuginfod-silent" in notice_codes(recording) and "for 5 s" in recording.stderr
    assert whole_percent(recording, "main", "entry") >= 90
    silent_server.accept()[0].close()
    silent_server.setblocking(False)
    with pytest.raises(BlockingIOError):
        silent_server.accept()
    assert not list(tmp_path.glob("cache/*/debuginfo")), "a miss is cached, so no retry would ask"


@pytest.mark.races
def test_signal_ends_the_wait_for_debuginfod(silent_server, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "600")
    with in_background(*run_stripped("first")) as symtop, silent_server.accept()[0]:
        symtop.wait_for("exited with status")
        symtop.process.send_signal(signal.SIGTERM)
        symtop.process.wait(10)
    assert "told to end while names were loading" in symtop.stderr()
    assert whole_percent(symtop.recording(), "main", "entry") >= 90
