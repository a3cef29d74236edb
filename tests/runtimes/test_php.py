"""PHP's frames, from real interpreters: Debian's, and those that SYMTOP_PHPS lists."""

import collections
import contextlib
import functools
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import servers
from harness.background import recording
from harness.programs import (
    AS_NOBODY,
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
    GAP,
    assert_shares,
    count,
    functions,
    let_workers_run,
    line_samples,
    listed_interpreters,
    private_bytes,
    scripts_of,
    under,
)

OTHERS = listed_interpreters("SYMTOP_PHPS")
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
JIT = [*OPCACHE, "-dopcache.jit_buffer_size=16M"]
ENGINES = {
    "plain": ["-dopcache.enable=0"],
    "opcache": [*OPCACHE, "-dopcache.jit=off"],
    "function-jit": [*JIT, "-dopcache.jit=function"],
    "tracing-jit": [*JIT, "-dopcache.jit=tracing"],
}


@functools.cache
def version(program):
    return run([program, "-r", "echo PHP_VERSION;"]).stdout


def is_known(program):
    return re.match(r"8\.[0-5]\.", version(program))


@pytest.fixture(params=["php", *filter(is_known, OTHERS)])
def php(request, need, root):
    return need(request.param)


def engines(*names):
    """Every engine is tried with the version matrix, and only these otherwise."""
    return pytest.mark.parametrize("engine", ENGINES if OTHERS else names)


@functools.cache
def interpreter(program, engine):
    command = [program, *ENGINES[engine]]
    if "OPcache" not in run([program, "-m"]).stdout:
        command.append("-dzend_extension=opcache")
    if engine.endswith("jit"):
        assert run([*command, "-r", "echo opcache_get_status()['jit']['on'];"]).stdout == "1"
    return command


def profile_of(php, engine, script, *arguments, options=(), prefix=()):
    command = [*interpreter(php, engine), scripts_of("php") / script, *arguments]
    return record(*options, "--", *command, prefix=prefix)


def names(stack):
    """Of the script's functions, outermost first."""
    return [name for name in functions(stack) if name not in (GAP, "[jit]")]


@engines("plain")
def test_shares_agree_with_the_scripts_own(php, engine, prefix):
    profile = profile_of(php, engine, "shares.php", 2.5, prefix=prefix)
    assert_shares(profile, 4 if prefix else 1.5)
    (runtime,) = profile.summary["runtimes"]
    assert (runtime["name"], runtime["version"]) == ("php", version(php))
    assert runtime["method"] == ("approximate" if prefix else "exact")
    named = count(profile, lambda stack: "execute_ex" in stack and names(stack))
    print(f"{named} of {profile.count('execute_ex')} samples have script frames")
    assert named >= (0.9 if prefix else 0.99) * profile.count("execute_ex") > 1500


@engines("plain", "tracing-jit")
def test_fast_alternation_crosses_no_stacks(php, engine, prefix):
    profile = profile_of(php, engine, "alternate.php", 1, options=["-F", 3999], prefix=prefix)
    right = crossed = 0
    for stack, n in profile.stacks:
        in_crypto = any(frame.startswith("EVP_") for frame in stack)
        in_other = any(frame.startswith(("deflate", "xml")) for frame in stack)
        crypto_names = set(names(stack)) & {"uses_crypto", "openssl_digest"}
        other_names = set(names(stack)) & {"uses_other", "gzdeflate", "simplexml_load_string"}
        right += n * bool(in_crypto and crypto_names or in_other and other_names)
        crossed += n * bool(in_crypto and other_names or in_other and crypto_names)
    print(f"{crossed} crossed and {right} right of {profile.count()}")
    assert crossed < 0.001 * right
    assert right > 1000


# From {main} to the leaf, with the native frames that must lie between.
CALLS = [
    r"Shop\Cart::total;spin",
    r"Shop\Cart::create;spin",
    r"Shop\Cart::sorted;array_map;execute_ex;Shop\Cart::{closure:13};spin",
    r"execute_ex;Shop\Cart::__get;spin",
    r"Shop\Cart::__call;spin",
    r"class@anonymous::run;spin",
    r"Shop\iterate;execute_ex;Shop\outer;Shop\middle;Shop\inner;spin",
    r"Shop\größe;spin",
    r"Shop\includes;{main};spin",
    r"Shop\evaluates;{main};spin",
    r"Shop\digests;array_map;md5",
    # A function has returned by the time that its variables are destroyed.
    r"array_map;execute_ex;execute_ex;Shop\Receipt::__destruct;spin",
]


def outline(stack):
    frames = (names([frame]) or [frame] * (frame == "execute_ex") for frame in stack)
    return ";".join(name for found in frames for name in found)


@engines(*ENGINES)
def test_each_kind_of_call_is_in_its_place(php, engine):
    # Until the helper is loaded, callers are estimates.
    profile = profile_of(php, engine, "features.php", 1.5, options=["--last", "1s"])
    expected = [f"execute_ex;{{main}};{calls}" for calls in CALLS]
    if not version(php).startswith("8.0"):
        fiber = r"{main};Shop\fibers;Fiber::%s;execute_ex;Shop\in_fiber;spin"
        expected += [fiber % "start", fiber % "resume"]
    recursion = ["{main}", *[r"Shop\recurses", "array_map"] * 100, r"Shop\recurses", "spin"]
    found = collections.Counter()
    for stack, n in profile.stacks:
        if names(stack) == recursion:
            found["recursion"] += n
        elif GAP not in functions(stack) and "[truncated]" not in stack:
            if names(stack)[-1:] in (["spin"], ["md5"]):
                found[outline(stack)] += n
    assert set(found) == {"recursion", *expected}
    assert found.total() > 0.8 * profile.count("execute_ex")
    assert profile.count(r"Shop\Cart::total (features.php)_[j]", "zend_execute")


def test_dropped_functions_keep_their_own_names(php, prefix):
    profile = profile_of(php, "plain", "generated.php", 1000, public_folder(), prefix=prefix)
    seen = set()
    for stack, _ in profile.stacks:
        text = ";".join(stack)
        numbers = set(re.findall(r"\{closure:1\} \([^;]*_(\d+)\.php", text))
        lasting = re.findall(r"lasting_(\d)", text)
        assert len(numbers) <= 1, text
        assert all(int(n) % 3 == int(rest) for n in numbers for rest in lasting), text
        seen |= numbers
    print(f"{len(seen)} of 1000 were named")
    assert len(seen) > (100 if prefix else 600)


@pytest.mark.parametrize("engine", ["plain", "opcache"] if OTHERS else ["plain"])
def test_lines_are_those_that_run(php, engine, prefix):
    profile = profile_of(php, engine, "lines.php", 1, options=["--sort", "srcline"], prefix=prefix)
    script = scripts_of("php") / "lines.php"
    long, short, call = (
        line_samples(profile, script, f"// {x}") for x in ("long", "short", "call")
    )
    assert long + short > 0.85 * profile.count()
    assert long / (long + short) == pytest.approx(0.75, abs=0.06)
    assert call > 0.85 * profile.count()


def test_waiting_is_charged_to_the_function_that_waits(php, prefix):
    profile = profile_of(php, "plain", "waits.php", 4, options=["--wall"], prefix=prefix)
    assert_shares(profile, 4)
    asleep = count(profile, lambda stack: "usleep" in functions(stack) and "[blocked]" in stack)
    assert asleep > 0.8 * profile.count()


def test_a_recording_from_a_container_outlives_it(php):
    folder, hidden = public_folder(), public_folder()
    setup = f'mount -t tmpfs none {hidden} && cp {php} {scripts_of("php")}/*.php {hidden} && "$@"'
    container = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", setup, "sh"]
    libraries = {**os.environ, "LD_LIBRARY_PATH": str(Path(php).parent.parent / "lib")}
    command = [*container, hidden / "php", hidden / "shares.php", 0.6]
    live = record("-o", folder / "p.data", "--", *command, env=libraries)
    run([SYMTOP, "report", "-i", folder / "p.data", "-o", folder / "p.folded"])
    reopened = read_folded(folder / "p.folded")
    heavy = "heavy (shares.php)_[j]"
    assert sum(n for stack, n in reopened if heavy in stack) == live.count(heavy) > 100


EMBEDDING = """
#include <sapi/embed/php_embed.h>
int main(int argc, char **argv)
{
    PHP_EMBED_START_BLOCK(argc, argv)
    zend_eval_string("function work() { for ($i = 0; $i < 1e8; $i++); } work();", NULL, "code");
    PHP_EMBED_END_BLOCK()
}
"""


def test_a_program_that_embeds_php_holds_its_globals(root, need):
    program = public_folder() / "host"
    includes = run([need("php-config"), "--includes"]).stdout.split()
    run(["cc", *includes, "-o", program, "-xc", "-", "-lphp"], input=EMBEDDING)
    profile = record("--", program)
    assert under(profile, "work") > 0.7 * profile.count("execute_ex") > 50


def test_layouts_are_those_of_the_headers(php):
    headers = run([f"{php}-config", "--include-dir"]).stdout.strip()
    rows = run([ROOT / "src/runtimes/php/generate-layouts", headers]).stdout.split("\n", 1)[1]
    assert ".api" in rows and rows in (ROOT / "src/runtimes/php/layouts.inc").read_text()


def test_an_unknown_version_gets_native_frames_and_a_notice(need, root):
    """Debian's PHP is made unknown by changing its API number wherever it occurs."""
    known = run([need("php"), "-r", "echo substr(PHP_EXTENSION_DIR, -8);"]).stdout
    changed = Path(shutil.copy(need("php"), public_folder()))
    numbers = (number.to_bytes(4, "little") for number in (int(known), 20990101))
    changed.write_bytes(changed.read_bytes().replace(*numbers))
    for program in [changed, *(other for other in OTHERS if not is_known(other))]:
        profile = record("--", program, "-n", scripts_of("php") / "shares.php", 0.5)
        assert profile.percent("execute_ex") > 70 and not count(profile, names)
        assert profile.summary["runtimes"][0]["method"] == "none"
        number = run([program, "-n", "-r", "echo PHP_VERSION;"]).stdout
        assert any(number in notice["cause"] for notice in profile.summary["notices"])


POOL = """
[global]
error_log = /dev/null
daemonize = no
[site]
user = nobody
listen = 127.0.0.1:{port}
pm = static
pm.max_children = 2
pm.max_requests = 3
"""
PROXY = """
fastcgi_pass 127.0.0.1:{port};
fastcgi_param REQUEST_METHOD $request_method;
fastcgi_param SCRIPT_FILENAME {site}$uri;
"""


@contextlib.contextmanager
def site_under_load(need, engine, prefix):
    """php-fpm behind nginx, whose workers last three requests. Gives php-fpm's master."""
    folder, port, web_port = public_folder(), servers.free_port(), servers.free_port()
    fpm = need("php-fpm" + version(need("php")).rsplit(".", 1)[0])
    (folder / "fpm.conf").write_text(POOL.format(port=port))
    proxy = PROXY.format(port=port, site=scripts_of("php") / "site")
    settings = servers.NGINX_CONFIGURATION.format(port=web_port)
    (folder / "nginx.conf").write_text(re.sub("return [^;]*;", proxy, settings))
    with contextlib.ExitStack() as started:
        master = started.enter_context(
            running([*prefix, fpm, *ENGINES[engine], "-y", folder / "fpm.conf"])
        )
        started.enter_context(
            running([need("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"])
        )
        wait_until(lambda: all(map(servers.is_listening, (port, web_port))), "the servers")
        for page in ("cart", "find"):
            url = f"http://127.0.0.1:{web_port}/{page}.php"
            started.enter_context(running([need("wrk"), "-t1", "-c1", "-d600", url]))
        yield master


@pytest.mark.parametrize(
    "engine, prefix",
    [(engine, prefix) for engine in ENGINES for prefix in ([], AS_NOBODY)]
    if OTHERS
    else [("plain", []), ("tracing-jit", AS_NOBODY)],
    ids=lambda value: value if isinstance(value, str) else "user" if value else "root",
)
def test_php_fpm_names_the_handlers_of_short_lived_workers(root, need, engine, prefix):
    with site_under_load(need, engine, prefix) as master:
        with recording("--switch-output", "-p", master.pid, prefix=prefix) as symtop:
            let_workers_run(master.pid, 1)
            symtop.process.send_signal(signal.SIGUSR2)
            symtop.wait_for(".json, which holds")
            before = private_bytes(symtop.pid)
            let_workers_run(master.pid, 2.5)
            growth = private_bytes(symtop.pid) - before
            symtop.finish()
    profile = symtop.dumps()[-1]
    handlers = "handle_cart (cart.php)_[j]", "handle_find (find.php)_[j]"
    named = sum(profile.count(handler, "php_execute_script") for handler in handlers)
    # A page is compiled before its handler is called.
    requests = profile.count("php_execute_script") - profile.count("compile_file")
    workers = profile.summary["threads"]["started"]
    print(f"{named} of {requests} samples name the handler; {workers} workers; {growth} bytes more")
    assert workers > 20 and named >= 0.98 * requests > 1000
    assert profile.count(handlers[0], "PHP_SHA512Update") > 0.1 * requests
    assert profile.count(handlers[1], "PHP_SHA512Update") < 0.001 * requests
    assert [row["name"] for row in profile.summary["functions"]].count(
        "handle_cart (cart.php)"
    ) == 1
    # Buffers and caches are still filling, by up to 3 MB; levelling off takes a minute.
    assert SANITIZED or growth < 5 << 20
