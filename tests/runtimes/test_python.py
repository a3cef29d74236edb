"""CPython's frames, from real interpreters: Debian's, and those that SYMTOP_PYTHONS lists."""

import functools
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import scripts, servers
from harness.background import let_run
from harness.programs import (
    AS_NOBODY,
    ROOT,
    SANITIZED,
    public_folder,
    public_symtop,
    record,
    run,
    running,
    workload,
)
from harness.scripts import GAP, count, functions, scripts_of, under
from harness.terminal import terminal

DEBIAN = "/usr/bin/python3"
OTHERS = scripts.listed_interpreters("SYMTOP_PYTHONS")
SOURCES = ROOT / "src/runtimes/python"
LOOP = "_PyEval_EvalFrameDefault"


@functools.cache
def evaluate(python, expression):
    return run([python, "-c", f"import sys, sysconfig; print({expression})"]).stdout.strip()


def version(python):
    return evaluate(python, "sys.version.split()[0]")


def minor(python):
    return int(version(python).split(".")[1])


def is_known(python):
    return f".minor = {minor(python)}," in (SOURCES / "layouts.inc").read_text()


@pytest.fixture(params=[DEBIAN, *filter(is_known, OTHERS)], ids=lambda path: Path(path).parts[-3])
def python(request, root):
    return request.param


def script(name):
    return scripts_of("python") / name


def profile_of(python, name, argument, options=(), prefix=()):
    return record(*options, "--", python, script(name), argument, prefix=prefix)


def is_named(stack):
    return set(functions(stack)) - {GAP}


def test_shares_agree_with_the_scripts_own(python, prefix):
    profile = profile_of(python, "shares.py", 2.5, prefix=prefix)
    scripts.assert_shares(profile, 4 if prefix else 1.5)
    scripts.assert_runtime(profile, "python", version(python), prefix)
    named, inside = count(profile, lambda s: LOOP in s and is_named(s)), profile.count(LOOP)
    print(f"{named} of {inside} samples have script frames")
    assert named >= (0.9 if prefix else 0.99) * inside > 1500
    (runtime,) = profile.summary["runtimes"]
    assert runtime["resolved"] / runtime["samples"] == pytest.approx(named / inside, abs=0.005)


def test_fast_alternation_crosses_no_stacks(python, prefix):
    profile = profile_of(python, "alternate.py", 1, ["-F", 3999], prefix)
    callers = {
        ("crc32", "libz."): {"uses_zlib"},
        ("EVP_", "SHA1", "sha1_", "libcrypto"): {"uses_crypto"},
    }
    assert scripts.count_uncrossed(profile, callers) > 0.75 * profile.count()


# Below <module>. A name after "|" must have a call of the interpreter to itself.
CALLS = [
    "Cart.__init__ spin",
    "Cart.total spin",
    "Cart.weight spin",
    "iterates |outer inner spin",
    "throws delegates |catches spin",
    "BaseEventLoop.run_until_complete BaseEventLoop.run_forever BaseEventLoop._run_once"
    " Handle._run |handle fetch spin",
    "sorts |sorts.<locals>.<lambda> spin",
    "größe_函数 spin",
    "evaluates |<module> spin",
    "recurses" + " recurses" * 150 + " spin",
]


def expected_calls(python):
    chains = [["<module>", *calls.split()] for calls in CALLS]
    if run([python, "-c", "import greenlet"], status=None).returncode == 0:
        chains.append(["in_greenlet", "spin"])
    if minor(python) == 9:  # its throw() does not link a generator to the caller
        chains = [[GAP, *chain[2:]] if "throws" in chain else chain for chain in chains]
    if minor(python) < 11:
        chains = [[re.sub(r"[\w.<>]*\.", "", name) for name in chain] for chain in chains]
    return {tuple(name.lstrip("|") for name in chain): chain for chain in chains}


def test_each_kind_of_call_is_in_its_place(python):
    profile = profile_of(python, "calls.py", 1.2)
    expected, found, others = expected_calls(python), Counter(), Counter()
    for stack, n in profile.stacks:
        names = tuple(functions(stack))
        if names[-1:] != ("spin",):
            continue
        (found if names in expected else others)[names] += n
        callers = [stack[i - 1] for i, frame in enumerate(stack) if frame.endswith("_[j]")]
        for name, caller in zip(expected.get(names, []), callers):
            assert not name.startswith("|") or caller.startswith((LOOP, "python3")), stack
    assert set(found) == set(expected)
    assert others.total() <= 0.01 * found.total(), others.most_common(3)
    assert profile.count("spin (shop/cart.py)_[j]", "<module> (calls.py)_[j]")
    assert any(name.endswith("(asyncio/events.py)_[j]") for s, _ in profile.stacks for name in s)


def test_approximate_frames_invent_no_calls(python):
    profile = profile_of(python, "calls.py", 1.2, prefix=AS_NOBODY)
    edges = {pair for names in expected_calls(python) for pair in zip(names, names[1:])}
    edges.add(("<module>", "throws"))  # 3.9's own chain lacks it
    whole, invented = 0, Counter()
    for stack, n in profile.stacks:
        names = functions(stack)
        if names[-1:] == ["spin"]:
            whole += n * (GAP not in names)
            invented.update({p: n for p in set(zip(names, names[1:])) - edges if GAP not in p})
    print(f"{whole} whole of {under(profile, 'spin')}; invented: {dict(invented)}")
    assert invented.total() <= 0.005 * whole and whole > 0.75 * under(profile, "spin") > 300


@pytest.mark.races
def test_each_thread_has_its_own_frames_with_or_without_the_gil(python, prefix):
    profile = profile_of(python, "threads.py", 0.4, prefix=prefix)
    hashing = count(profile, lambda stack: "PKCS5_PBKDF2_HMAC" in stack)
    named = count(profile, lambda s: "PKCS5_PBKDF2_HMAC" in s and "releases_gil" in functions(s))
    assert named >= 0.97 * hashing > 150
    assert under(profile, "holds_gil") > 300
    assert not count(profile, lambda s: "PKCS5_PBKDF2_HMAC" in s and "holds_gil" in functions(s))


def test_dropped_functions_keep_their_own_names(python, prefix):
    profile = profile_of(python, "generated.py", 1000, ["-F", 3999], prefix)
    seen = set()
    for stack, _ in profile.stacks:
        made = {name for name in functions(stack) if name.startswith("made_")}
        assert made <= {stack[0]}, stack
        seen |= made
    print(f"{len(seen)} of 1000 were named")
    assert prefix or len(seen) > 700


def test_lines_are_those_that_run(python, prefix):
    profile = profile_of(python, "lines.py", 0.8, ["--sort", "srcline"], prefix)
    long, short, call = (
        scripts.line_samples(profile, script("lines.py"), f"# {mark}")
        for mark in ("long", "short", "call")
    )
    assert long + short == pytest.approx(call, rel=0.03)
    assert long / call == pytest.approx(0.75, abs=0.08) and call > 0.65 * profile.count()
    rows = [row for row in profile.summary["rows"] if row["name"] == "far (far.py)"]
    far = max(rows, key=lambda row: row["total_samples"])
    assert far["line"] == 402 and far["total_samples"] > 0.1 * profile.count()


def test_waiting_is_charged_to_the_function_that_waits(python, prefix):
    profile = profile_of(python, "waits.py", 25, ["--wall"], prefix)
    scripts.assert_shares(profile, 4)
    asleep = count(profile, lambda stack: "sleeps" in functions(stack) and "[blocked]" in stack)
    assert asleep > 0.8 * under(profile, "sleeps")


def test_libpython_in_another_program(python, prefix):
    folder = evaluate(python, "sysconfig.get_config_var('LIBDIR')")
    library = "-lpython" + evaluate(python, "sysconfig.get_config_var('LDVERSION')")
    host = workload(
        "embeds_python", "-fno-pie", "-no-pie", f"-L{folder}", f"-Wl,-rpath,{folder}", library
    )
    code = (
        "import time\ndef plugin():\n  while time.process_time() < 0.4: sum(range(9999))\nplugin()"
    )
    home = {**os.environ, "PYTHONHOME": evaluate(python, "sys.base_prefix")}
    profile = record("--", host, code, prefix=prefix, env=home)
    assert profile.count("host_thread", "plugin (<string>)_[j]") > 0.7 * profile.count()


def test_a_recording_from_a_container_outlives_it(python):
    container, hidden = scripts.container(script("shares.py"))
    command = [*container, python, hidden / "shares.py", 0.5]
    assert scripts.count_when_reopened("heavy (shares.py)_[j]", command) > 80


def test_layouts_are_those_of_the_headers(python):
    entry = run([sys.executable, SOURCES / "generate_layouts.py", python]).stdout.split("\n", 1)[1]
    assert ".code_name" in entry and entry in (SOURCES / "layouts.inc").read_text()


def changed_python(symbol, value):
    """A copy of Debian's in which a variable has another value."""
    lines = (line.split() for line in run(["nm", "-D", DEBIAN]).stdout.splitlines())
    address = next(int(words[0], 16) for words in lines if words[-1] == symbol)
    segments = re.findall(r"LOAD +(0x\w+) (0x\w+)", run(["readelf", "-lW", DEBIAN]).stdout)
    start, position = max((int(a, 16), int(o, 16)) for o, a in segments if int(a, 16) <= address)
    position += address - start
    copy = Path(shutil.copy(DEBIAN, public_folder()))
    data = bytearray(copy.read_bytes())
    data[position : position + 8] = value.to_bytes(8, "little")
    copy.write_bytes(data)
    return copy


def test_an_unknown_version_gets_native_frames_and_a_notice(root):
    """One copy claims a version that symtop knows, but has not its layout."""
    claims = {0x036301F0: "3.99.1", 0x030C01F0: "3.12.1"}
    unknown = {changed_python("Py_Version", value): claims[value] for value in claims}
    unknown |= {other: version(other) for other in OTHERS if not is_known(other)}
    for program, number in unknown.items():
        profile = profile_of(program, "shares.py", 0.3)
        assert profile.percent(LOOP) > 70
        scripts.assert_version_is_refused(profile, number)


@pytest.mark.parametrize("kind", ["sync", "gthread"] if OTHERS else ["sync"])
def test_gunicorn_names_the_handlers_of_short_lived_workers(root, need, prefix, kind):
    port = servers.free_port()
    settings = ["-b", f"127.0.0.1:{port}", "-w2", "--max-requests=8", "--log-level=error"]
    command = [*prefix, need("gunicorn"), *settings, "--preload", "-k", kind, "shop.site:app"]
    with running(command, cwd=scripts_of("python")) as master:
        with scripts.requests_to([need("wrk")], port, "cart", "login"):
            profile, growth = scripts.profile_of_workers(master.pid, 2, prefix)
    # The native frames tell which handler a sample is of, without help from the script's.
    handlers = {"deflate": "show_cart", "PKCS5_PBKDF2_HMAC": "log_in"}
    known = sum(map(profile.count, handlers))
    named = sum(profile.count(c, f"{name} (shop/site.py)_[j]") for c, name in handlers.items())
    workers = profile.summary["runtimes"][0]["processes"]
    print(f"{named} of {known} samples name the handler; {workers} workers; {growth} bytes more")
    assert workers > 10 and named >= 0.98 * known > 500
    names = [row["name"] for row in profile.summary["functions"]]
    assert names.count("show_cart (shop/site.py)") == 1
    assert any(re.fullmatch(r"Flask.wsgi_app \(flask/app.py\)", name) for name in names)
    assert SANITIZED or growth < 3 << 20


def test_the_screen_shows_the_source_of_a_script_in_a_container(root, prefix):
    hidden = public_folder()
    setup = f'mount -t tmpfs none {hidden} && cp {script("lines.py")} {hidden} && exec "$@"'
    container = ["unshare", "--mount", "sh", "-c", setup, "sh", *prefix]
    with running([*container, DEBIAN, hidden / "lines.py", 60]) as target:
        let_run(target.pid, 0.1)
        with terminal([*prefix, public_symtop(), "-p", target.pid], 120, 30) as pane:
            pane.wait_for(r"[0-9]{3} samples")
            pane.type("/^work \r")
            pane.wait_for(r">.*work \(lines\.py\)")
            pane.wait(lambda text: ("approximate" in text) == bool(prefix), "the method")
            pane.press("a")
            pane.wait_for(r"\d\.\d.* sum\(thrice\)  # long")
