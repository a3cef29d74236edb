"""An object is the file that was mapped, whatever has become of its name."""

import os
import random
import shutil

import pytest

from harness.names import NO_BUILD_ID, attach, frame_names, named_percent, plugin, private_copy
from harness.names import ready, script, unnamed_advice, whole_percent
from harness.programs import AS_NOBODY, SYMTOP, public_folder, read_folded, record, run, workload

identities = pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]], ids=["build id", "inode"])


def spinning(library, how="open"):
    return [script(), how, library, "say", "ready", "run", 60]


@identities
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_library_that_is_gone_before_symtop_starts(root, flags, fate):
    library = plugin("original", *flags)
    with ready(spinning(library)) as process:
        library.unlink()
        if fate == "replaced":
            shutil.move(plugin("impostor", "-O1", *flags), library)
        assert whole_percent(attach(process.pid), "main", "original") >= 97


@identities
def test_replaced_library_is_not_misnamed_for_an_ordinary_user(root, flags):
    library = plugin("original", *flags)
    with ready([*AS_NOBODY, *spinning(library)]) as process:
        os.rename(plugin("impostor", *flags), library)
        recording = attach(process.pid, prefix=AS_NOBODY)
    assert named_percent(recording) < 10
    assert "impostor" not in frame_names(recording)


@pytest.mark.parametrize("fate, cause", [("gone", "was gone"), ("denied", "may not read")])
def test_remedies_for_a_file_that_cannot_be_had(root, fate, cause):
    library, folder = plugin(), public_folder()
    with ready([*AS_NOBODY, *spinning(library)]) as process:
        library.unlink() if fate == "gone" else library.chmod(0)
        given, remedy = unnamed_advice(attach(process.pid, prefix=AS_NOBODY), "plugin.so")
        assert cause in given and "give --symfs DIR" in remedy
        with_symfs = [process.pid, "--symfs", folder]
        _, remedy = unnamed_advice(attach(*with_symfs, prefix=AS_NOBODY), "plugin.so")
        assert "--symfs" not in remedy and "in the symfs folder, under its name" in remedy
        shutil.copy(plugin(), folder)
        assert whole_percent(attach(*with_symfs, prefix=AS_NOBODY), "main", "hidden_work") >= 97


@identities
@pytest.mark.parametrize("container", ["archive", "program"])
def test_library_inside_another_file(flags, container, tmp_path):
    """Another library comes first, so that only the offset tells which is meant."""
    options = ["-DLIBRARY", "-shared", "-nostdlib", *flags]
    other = workload("packed", *options, "-Dpacked_loop=impostor", "-Wl,-e,impostor")
    wanted = workload("packed", *options, "-Wl,-e,packed_loop")
    head = b"PK" if container == "archive" else workload("split").read_bytes()
    parts = [part.ljust(1 << 17, b"\0") for part in (head, other.read_bytes(), wanted.read_bytes())]
    bundle, data, folded = tmp_path / "bundle", tmp_path / "x.data", tmp_path / "x.folded"
    bundle.write_bytes(b"".join(parts))
    twice = '"$0" "$1" 131072 & "$0" "$1" 262144; wait'
    recording = record("-o", data, "--", "sh", "-c", twice, workload("packed"), bundle)
    for name in ("impostor", "packed_loop"):
        assert whole_percent(recording, "main", name) == pytest.approx(50, abs=6)
    run([SYMTOP, "report", "-i", data, "-o", folded])
    assert sorted(read_folded(folded)) == sorted(recording.stacks)


def test_ordinary_user_reads_a_deleted_program_and_a_memfd(root):
    program = private_copy(script())
    with ready([*AS_NOBODY, program, *spinning(plugin(), "memfd")[1:]]) as process:
        program.unlink()
        recording = attach(process.pid, prefix=AS_NOBODY)
    assert whole_percent(recording, "main", "hidden_work") >= 97


@identities
def test_library_replaced_while_it_is_watched(flags):
    library, other = plugin("original", *flags), plugin("impostor", *flags)
    steps = ["open", library, "run", 0.3, "shell", f"mv {other} {library}", "run", 0.3]
    assert whole_percent(record("--", script(), *steps), "main", "original") >= 95


@identities
def test_library_rewritten_in_place_between_loads(flags):
    library, other = plugin("first", *flags), plugin("again", *flags)
    steps = ["open", library, "run", 0.4, "close", "-", "shell", f"cat {other} > {library}"]
    recording = record("--", script(), *steps, "open", library, "run", 0.4)
    assert recording.percent("again") == pytest.approx(50, abs=6)
    assert recording.percent("first") == pytest.approx(50, abs=6)


def test_memfd():
    recording = record("--", script(), "memfd", plugin(), "run", 0.3)
    assert whole_percent(recording, "main", "hidden_work") >= 97


@identities
def test_other_mount_namespace(root, flags):
    ours, theirs = plugin("impostor", *flags), plugin("contained", *flags)
    setup = f'mount -t tmpfs none {ours.parent} && cp {theirs} {ours} && exec "$@"'
    contained = ["unshare", "--mount", "sh", "-c", setup, "sh"]
    with ready([*contained, *AS_NOBODY, *spinning(ours)]) as process:
        for prefix in ([], AS_NOBODY):
            assert whole_percent(attach(process.pid, prefix=prefix), "main", "contained") >= 97


def test_libraries_loaded_at_one_address_stay_apart():
    first, second = plugin("first"), plugin("other")
    rounds = 10 * [
        "open",
        first,
        "run",
        0.03,
        "close",
        "-",
        "open",
        second,
        "run",
        0.01,
        "close",
        "-",
    ]
    assert len(set(run([script(), *rounds]).stdout.split())) == 1
    recording = record("--", script(), *rounds)
    assert recording.percent("first") == pytest.approx(75, abs=5)
    assert recording.percent("other") == pytest.approx(25, abs=5)


def test_more_objects_than_descriptors():
    folder, steps = public_folder(), []
    for number in range(150):
        steps += ["open", shutil.copy(plugin(), folder / f"{number}.so")]
    steps += ["shell", f"sleep 0.3; rm {folder}/*.so", "run", 0.4]
    recording = record("--", script(), *steps, prefix=["prlimit", "--nofile=64"])
    assert recording.count("main", "hidden_work") == recording.count("entry") > 200


@identities
def test_recording_of_a_program_that_has_changed(flags, tmp_path):
    library = plugin("first", *flags)
    data, folded = tmp_path / "x.data", tmp_path / "x.folded"
    run([SYMTOP, "record", "-o", data, "--", script(), "open", library, "run", 0.2])
    kept = private_copy(library)
    library.write_bytes(plugin("again", *flags).read_bytes())

    def report(*options):
        stderr = run([SYMTOP, "report", "-i", data, "-o", folded, *options]).stderr
        return {name for stack, _ in read_folded(folded) for name in stack}, stderr

    for options in ([], ["--symfs", kept.parent]):
        names, _ = report("--inline", *options)
        assert {"first", "spin_[i]"} <= names and "again" not in names


@pytest.mark.parametrize("damage", [": >", "head -c 20000 /dev/urandom 1<>"])
def test_file_destroyed_while_it_is_held_costs_only_its_names(damage):
    doomed = plugin("doomed")
    steps = ["open", doomed, "run", 0.2, "close", "-", "shell", f"{damage} {doomed}"]
    recording = record("--inline", "--", script(), *steps, "open", plugin(), "run", 0.2)
    assert recording.percent("main", "hidden_work", "spin_[i]") > 40


def sections(program):
    """Name to (offset, size), for the sections that the loader ignores."""
    rows = run(["objdump", "-h", program]).stdout.splitlines()
    fields = [row.split() for row in rows if len(row.split()) == 7 and row.split()[0].isdigit()]
    return {field[1]: (int(field[5], 16), int(field[2], 16)) for field in fields}


@pytest.mark.parametrize(
    "part", [".eh_frame", ".eh_frame_hdr", ".debug_info", ".debug_line", "end"]
)
def test_damaged_file_costs_only_its_names(part):
    library, noise = plugin("damaged"), random.Random(part)
    data = bytearray(library.read_bytes())
    offset, size = sections(library).get(part, (len(data) - 3500, 3500))
    for _ in range(size // 4):
        data[offset + noise.randrange(size)] = noise.randrange(256)
    library.write_bytes(data)
    steps = ["open", library, "run", 0.1, "open", plugin(), "run", 0.1]
    recording = record("--inline", "--", script(), *steps)
    assert recording.percent("main", "hidden_work", "spin_[i]") > 40
