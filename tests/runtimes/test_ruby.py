"""Ruby's frames, from real interpreters: Debian's, and those that SYMTOP_RUBIES lists."""

import contextlib
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import servers
from harness.background import recording
from harness.programs import (
    ROOT,
    SANITIZED,
    SYMTOP,
    public_folder,
    read_folded,
    record,
    run,
    running,
    wait_until,
)
from harness.scripts import (
    assert_shares,
    count,
    functions,
    let_workers_run,
    listed_interpreters,
    private_bytes,
    scripts_of,
)

OTHERS = listed_interpreters("SYMTOP_RUBIES")
LAYOUTS = (ROOT / "src/runtimes/ruby/layouts.c").read_text()


@functools.cache
def version(program):
    return run([program, "--disable-gems", "-e", "print RUBY_VERSION"]).stdout


def minor(program):
    return int(version(program).split(".")[1])


def is_known(program):
    return version(program).startswith("3.") and f".minor = {minor(program)}," in LAYOUTS


@pytest.fixture(params=["ruby", *filter(is_known, OTHERS)])
def ruby(request, need, root):
    if os.uname().machine != "x86_64":
        pytest.skip("Ruby's frames are read only on x86-64")
    return need(request.param)


def engines(*names):
    """Both engines are tried with the version matrix, and only these otherwise."""
    return pytest.mark.parametrize("engine", ["plain", "yjit"] if OTHERS else names)


@functools.cache
def interpreter(program, engine):
    if engine == "plain":
        return [program]
    if "+YJIT" not in run([program, "--yjit", "-v"]).stdout:
        pytest.skip(f"{program} was built without YJIT")
    return [program, "--yjit", "--yjit-call-threshold=1", "--yjit-exec-mem-size=16"]


def profile_of(ruby, engine, script, *arguments, options=(), prefix=()):
    command = [*interpreter(ruby, engine), scripts_of("ruby") / script, *arguments]
    return record(*options, "--", *command, prefix=prefix)


def calls_of(stack):
    """The names of the script frames, joined. YJIT's code has a frame too."""
    return ";".join(name for name in functions(stack) if name != "[jit]")


@engines("plain")
def test_shares_agree_with_the_scripts_own(ruby, engine, prefix):
    profile = profile_of(ruby, engine, "shares.rb", 2.5, prefix=prefix)
    assert_shares(profile, 4 if prefix else 1.5)
    (runtime,) = profile.summary["runtimes"]
    assert (runtime["name"], runtime["version"]) == ("ruby", version(ruby))
    assert runtime["method"] == ("approximate" if prefix else "exact")
    # Ruby's start, before the script's, is over before the runtime can be recognised.
    inside = profile.count("ruby_run_node")
    named = count(profile, lambda stack: "ruby_run_node" in stack and "<main>" in functions(stack))
    print(f"{named} of {inside} samples have script frames")
    assert named >= (0.9 if prefix else 0.99) * inside > 1500


@engines("plain", "yjit")
@pytest.mark.parametrize("way", ["extensions", "fiddle"] if OTHERS else ["extensions"])
def test_fast_alternation_crosses_no_stacks(ruby, engine, way, prefix):
    profile = profile_of(ruby, engine, "alternate.rb", 1, way, options=["-F", 3999], prefix=prefix)
    right = crossed = 0
    for stack, n in profile.stacks:
        in_crypto = any(frame.startswith(("EVP_DigestUpdate", "SHA512")) for frame in stack)
        in_zlib = "crc32_z" in stack
        names = set(functions(stack))
        crypto_names = names & {"Object#uses_crypto", "OpenSSL::Digest#update"}
        zlib_names = names & {"Object#uses_zlib", "Zlib.crc32"}
        right += n * bool(in_crypto and crypto_names or in_zlib and zlib_names)
        crossed += n * bool(in_crypto and zlib_names or in_zlib and crypto_names)
    print(f"{crossed} crossed and {right} right of {profile.count()}")
    assert crossed < 0.001 * right
    assert right > 1000


# From the root to Object#burn.
CALLS = [
    "<main>;Shop::Logged#total;Shop::Cart#total;Array#each;block in Shop::Cart#total;Array#map;"
    "block (2 levels) in Shop::Cart#total",
    "<main>;Shop::Taxed#tax",
    "<main>;Shop::Cart#+",
    "<main>;Shop::Cart#größe",
    "<main>;Shop::Cart#original",
    "<main>;Shop::Cart#generated;Array#each;block in Shop::Cart#generated",
    "<main>;Shop::Cart#matches;Array#each;block in Shop::Cart#matches",
    "<main>;Shop::Cart#recovers;rescue in Shop::Cart#recovers",
    "<main>;Shop::Cart#evaluates;Kernel#eval;Shop::Cart#evaluates",
    "<main>;block in Shop::Cart#escapes",
    "<main>;Shop::Cart.load",
    "<main>;Shop::Taxed.rate",
    "<main>;Object#prunes;Hash#delete_if;block in Object#prunes",
    "<main>;nameless",
    "<main>;own",
    "<main>;<class:Opened>",
    "block in <main>;Object#in_thread",
    "block in <main>;Object#in_fiber",
    "Enumerator#each;Enumerator::Generator#each;block in <main>;Object#in_enumerator",
    "<main>;Kernel#fork;block in <main>;Object#in_child",
    "<main>;" + "Object#nests;Array#each;block in Object#nests;" * 60 + "Object#nests",
    "<main>;Object#after_compaction",
]


@engines("plain", "yjit")
def test_each_kind_of_call_is_in_its_place(ruby, engine):
    profile = profile_of(ruby, engine, "features.rb", 0.04)
    split = (calls_of(stack).partition(";Object#burn") for stack, _ in profile.stacks)
    assert sorted({calls for calls, found, _ in split if found}) == sorted(CALLS)
    assert profile.count("Shop::Cart#total (shop/cart.rb)_[j]", "ruby_run_node")

    def in_order(*frames):
        return count(profile, lambda stack: [f for f in stack if f in frames] == list(frames))

    unlocked = "Object#without_lock (features.rb)_[j]", "Zlib::Deflate.deflate_[j]", "deflate"
    assert in_order(*unlocked) == profile.count("deflate") > 10
    yielding = "Hash#delete_if_[j]", "rb_hash_delete_if", "block in Object#prunes (features.rb)_[j]"
    assert in_order(*yielding) == profile.count(yielding[-1]) > 10


@engines("plain")
@pytest.mark.parametrize("count, seconds", [(1000, 0.001), (60, 0.02)])
def test_dropped_functions_keep_their_own_names(ruby, engine, prefix, count, seconds):
    profile = profile_of(ruby, engine, "generated.rb", count, seconds, prefix=prefix)
    seen = set()
    for stack, _ in profile.stacks:
        numbers = set(re.findall(r"(?:Made|outer_|inner_|made_)(\d{4})", ";".join(stack)))
        assert len(numbers) <= 1, stack
        for n in map(int, numbers):
            assert ("adler32_z" if n * n // 7 % 2 else "crc32_z") not in stack, stack
        seen |= numbers
    print(f"{len(seen)} of {count} were named")
    # Reads from outside are 2 ms apart, so they name a briefer function only by luck.
    assert len(seen) > 0.6 * count or (prefix and seconds < 0.002)


@engines("plain")
def test_lines_are_those_that_run(ruby, engine, prefix):
    profile = profile_of(ruby, engine, "lines.rb", 1, options=["--sort=srcline"], prefix=prefix)
    rows = (row for row in profile.summary["rows"] if row["object"] == "[ruby]" and "file" in row)
    totals = {f"{Path(row['file']).name}:{row['line']}": row["total_samples"] for row in rows}
    long, short = totals["lines.rb:7"], totals["lines.rb:8"]
    assert long / (long + short) == pytest.approx(0.75, abs=0.06)
    calling = profile.count("Object#long (long.rb)_[j]", "Object#spin (common.rb)_[j]")
    assert totals["long.rb:402"] >= 0.9 * calling > 10


@pytest.mark.races
@engines("plain")
def test_waiting_threads_have_their_own_frames(ruby, engine, prefix):
    command = [*prefix, *interpreter(ruby, engine), scripts_of("ruby") / "waits.rb"]
    with running(command, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        profile = record("--wall", "-p", target.pid, "--duration", 1, prefix=prefix)
    for waiter, call in ("naps", "Kernel#sleep"), ("waits_for_work", "Thread::Queue#pop"):
        names = {f"Object#{waiter}", call}
        blocked = count(profile, lambda s: names <= set(functions(s)) and "[blocked]" in s)
        print(f"{waiter}: {blocked} of {profile.count()}")
        assert blocked > 0.8 * profile.count() / profile.summary["threads"]["live"]
    own = {"Object#naps", "Object#waits_for_work", "Object#computes"}
    assert not count(profile, lambda stack: len(own & set(functions(stack))) > 1)


def library_of(ruby):
    return Path(run([ruby, "-e", r'print File.read("/proc/self/maps")[/\S*libruby\S*/]']).stdout)


def soname_of(library):
    return re.search(r"SONAME\s+(\S+)", run(["objdump", "-p", library]).stdout)[1]


def test_a_recording_from_a_container_outlives_it(ruby):
    folder, hidden, library = public_folder(), public_folder(), library_of(ruby)
    setup = (
        f"mount -t tmpfs none {hidden} && cp {scripts_of('ruby')}/*.rb {library} {hidden} && "
        f'mount --bind {hidden / library.name} {library} && "$@"'
    )
    container = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", setup, "sh"]
    live = record("-o", folder / "p.data", "--", *container, ruby, hidden / "shares.rb", 0.6)
    run([SYMTOP, "report", "-i", folder / "p.data", "-o", folder / "p.folded"])
    reopened = read_folded(folder / "p.folded")
    heavy = "Shares#heavy (shares.rb)_[j]"
    assert sum(n for stack, n in reopened if heavy in stack) == live.count(heavy) > 50


def test_layouts_are_those_of_the_headers(ruby):
    if minor(ruby) > 2:
        pytest.skip("from 3.3 on, the internal headers are not installed")
    table = run([sys.executable, ROOT / "tests/runtimes/ruby_layouts.py", ruby]).stdout
    assert re.search(r"\.major[^}]*}", table)[0] in LAYOUTS


@pytest.mark.parametrize("ruby", ["ruby"], indirect=True)
def test_an_unknown_version_or_layout_gets_native_frames_and_a_notice(ruby):
    """Debian's Ruby is made to claim a version that is unknown, and one that is not its own."""
    library = library_of(ruby)
    cases = [(version(other), other, os.environ) for other in OTHERS if not is_known(other)]
    for claim in "3.9.0", "3.4.0" if minor(ruby) == 1 else "3.1.0":
        changed = public_folder() / soname_of(library)
        texts = (f"{text}\0".encode() for text in (version(ruby), claim))
        changed.write_bytes(library.read_bytes().replace(*texts))
        cases.append((claim, ruby, {**os.environ, "LD_LIBRARY_PATH": str(changed.parent)}))
    for claim, program, environment in cases:
        script = ["--disable-gems", "-e", "i = 0; i += 1 while i < 30_000_000"]
        profile = record("--", program, *script, env=environment)
        assert profile.percent("ruby_run_node") > 50 and not count(profile, functions)
        assert profile.summary["runtimes"][0]["method"] == "none"
        assert any(claim in notice["cause"] for notice in profile.summary["notices"])


@contextlib.contextmanager
def puma_under_load(need, command):
    """Gives the master, whose workers last eight requests."""
    port = servers.free_port()
    command = [*command, need("puma"), "-C", "puma.rb", "-b", f"tcp://127.0.0.1:{port}"]
    with contextlib.ExitStack() as started:
        master = started.enter_context(
            running(command, cwd=scripts_of("ruby"), stdout=subprocess.DEVNULL)
        )
        wait_until(lambda: servers.is_listening(port), "puma")
        for page in "prices", "picture":
            load = [need("wrk"), "-t1", "-c1", "-d600", "-H", "Connection: close"]
            started.enter_context(running([*load, f"http://127.0.0.1:{port}/{page}"]))
        yield master


@engines("plain")
@pytest.mark.parametrize("ruby", ["ruby"], indirect=True)
def test_puma_names_the_handlers_of_short_lived_workers(ruby, need, engine, prefix):
    with puma_under_load(need, [*prefix, *interpreter(ruby, engine)]) as master:
        with recording("-p", master.pid, prefix=prefix) as symtop:
            sizes = []
            for _ in range(2):
                let_workers_run(master.pid, 1.5)
                sizes.append(private_bytes(symtop.pid))
            symtop.finish()
    profile = symtop.recording()
    picture, prices = (f"Store#GET /{page} (config.ru)_[j]" for page in ("picture", "prices"))
    named, compressing = profile.count(picture, "deflate"), profile.count("deflate")
    in_pool = count(profile, lambda stack: stack[0].startswith("puma srv tp"))
    handled = profile.count(picture) + profile.count(prices)
    print(f"{named} of {compressing} samples in zlib name their handler; memory {sizes}")
    print(f"{handled} of the {in_pool} in the pool's threads; {profile.summary['threads']}")
    assert named >= 0.98 * compressing > 300
    assert profile.count(prices, "deflate") < 0.001 * compressing
    assert profile.count(prices, "Store#price_list (config.ru)_[j]") > 300
    assert [row["name"] for row in profile.summary["functions"]].count(
        "Object#spin (common.rb)"
    ) == 1
    assert SANITIZED or sizes[1] - sizes[0] < 2 << 20
