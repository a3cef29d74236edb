"""JavaScript's frames, from the node on PATH and those that SYMTOP_NODES lists."""

import collections
import contextlib
import functools
import json
import os
import re
import subprocess

import pytest
from harness import servers
from harness.background import recording
from harness.programs import public_folder, record, run, running, wait_until
from harness.scripts import GAP, count, line_samples, listed_interpreters, scripts_of

OTHERS = listed_interpreters("SYMTOP_NODES")
TIERS = {
    "default": [],
    "jitless": ["--jitless"],
    "baseline": ["--always-sparkplug", "--max-lazy", "--no-opt", "--no-maglev"],
    "maglev": ["--no-turbofan"],
}


@functools.cache
def v8_version(program):
    return tuple(map(int, run([program, "-p", "process.versions.v8"]).stdout.split(".")[:3]))


def is_known(program):
    return v8_version(program) < (13, 7)


@pytest.fixture(params=["node", *filter(is_known, OTHERS)])
def node(request, need):
    if os.uname().machine != "x86_64":
        pytest.skip("V8's frames are read only on x86-64")
    return need(request.param)


def tiers(*names):
    """All are tried with the version matrix, and only these otherwise."""
    return pytest.mark.parametrize("tier", TIERS if OTHERS else names)


def command_of(node, tier, script, *arguments):
    if tier == "maglev" and v8_version(node) < (13,):
        pytest.skip("Maglev is on from Node 24")
    flags = [flag for flag in TIERS[tier] if "maglev" not in flag or v8_version(node) > (11,)]
    return [node, *flags, scripts_of("node") / script, *arguments]


def functions(stack):
    frames = (frame[:-4] for frame in stack if frame.endswith(("_[j]", "_[i]")))
    return [re.sub(r" \(.*\)$", "", frame) for frame in frames]


def under(profile, *names):
    """The samples in which these functions call each other, in this order."""
    return count(profile, lambda stack: f";{';'.join(names)};" in f";{';'.join(functions(stack))};")


def named_and_whole(profile):
    flaws = (GAP, "[jit]", "[truncated]")
    share = count(profile, lambda s: not any(f.startswith(flaws) for f in s)) / profile.count()
    print(f"{100 * share:.2f}% of {profile.count()} samples are named and whole")
    return share


def attached_to_shares(command, *options, prefix=()):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running([*prefix, *command], **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        with recording(*options, "-p", process.pid, prefix=prefix) as symtop:
            print(file=process.stdin, flush=True)
            truth = json.loads(process.stdout.readline())
            symtop.finish()
            return symtop.recording(), truth


@tiers("default", "jitless")
def test_shares_agree_with_the_scripts_own(node, tier, prefix):
    profile, truth = attached_to_shares(command_of(node, tier, "shares.js", 2), prefix=prefix)
    total = sum(under(profile, "main", name) for name in truth)
    for name, seconds in truth.items():
        share, true_share = under(profile, "main", name) / total, seconds / sum(truth.values())
        print(f"{name}: {100 * share:.2f}% for {100 * true_share:.2f}%")
        assert abs(share - true_share) <= 0.03
    assert named_and_whole(profile) >= 0.98 and total > 1000
    (runtime,) = profile.summary["runtimes"]
    assert (runtime["name"], runtime["version"]) == ("v8", "%d.%d.%d" % v8_version(node))
    assert runtime["resolved"] >= 0.98 * runtime["samples"]
    inlined = profile.count("mix (app/shares.js)_[i]")
    assert under(profile, "heavy", "mix") == under(profile, "mix") > 0.2 * under(profile, "heavy")
    assert inlined > 0.9 * under(profile, "mix") if tier in ("default", "maglev") else not inlined


def test_lines_of_an_inlined_function_and_its_call(node):
    profile, _ = attached_to_shares(
        command_of(node, "default", "shares.js", 1), "--sort", "srcline"
    )
    for mark in ("// mixes", "// calls mix"):
        samples = line_samples(profile, scripts_of("node") / "shares.js", mark)
        assert samples >= 0.9 * under(profile, "mix") > 20


@tiers("default")
def test_every_kind_of_function_is_named(node, tier):
    profile = record("--", *command_of(node, tier, "features.js", 0.1))
    lines = (scripts_of("node") / "features.js").read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if text.endswith("// anonymous"))
    for calls in [
        ["<module>", "main", "Cart"],
        ["main", "get größe"],
        ["main", "合計", f"<anonymous:{line}>"],
        ["main", "Cart.assigned"],
        ["main", "generate"],
        ["main", "parse", "revive"],
        ["main", "evaluated"],
        ["processTicksAndRejections", "resumed"]
        if under(profile, "runMicrotasks")
        else ["resumed"],
        ["<module>", "inWorker"],
    ]:
        assert under(profile, *calls, "burn") > 50, calls
    assert tier == "jitless" or under(profile, "main", "match", "<regexp>") > 50
    assert profile.count("evaluated (@shop/tax/a.js)_[j]") > 50
    # C++ lies between the two.
    for stack, _ in profile.stacks:
        if "revive" in functions(stack) and GAP not in functions(stack):
            order = r"parse \(app/features.js\).*;v8::internal::Builtin_JsonParse.*;revive "
            assert re.search(order, ";".join(stack))


@pytest.mark.parametrize("mode", ["closures", "deoptimized", "generated"])
@tiers("default")
def test_functions_that_die_get_no_wrong_name(node, tier, mode):
    command = command_of(node, tier, "churn.js", mode, 6 if OTHERS else 2)
    command[1:1] = ["--allow-natives-syntax", "--expose-gc", "--max-semi-space-size=1"]
    command[1:1] = ["--compact-on-every-full-gc", "--stress-flush-code"]
    profile = record("-F", 3999, "--", *command)
    right = wrong = gaps = 0
    for stack, n in profile.stacks:
        names = functions(stack)
        start = next((i for i, name in enumerate(names) if name.startswith("outer")), None)
        if start is None:
            wrong += n * (
                GAP not in names and any(re.match("first|second|inner", f) for f in names)
            )
            continue
        # An inlined function may be left out, but none may be another's.
        number, calls = names[start][-1], ";".join(f for f in names[start:] if f != GAP)
        is_right = re.fullmatch("outerN(;firstN)?(;secondN)?(;innerN)?".replace("N", number), calls)
        wrong += n * (not is_right)
        # Every collection moves the callers of outerN, so their gaps do not count.
        gaps += n * (GAP in names[start:])
        right += n * bool(is_right and GAP not in names[start:])
    print(f"{wrong} wrong, {gaps} with a gap, {right} right")
    assert wrong < 0.001 * right
    # On a fast machine, a generated function is dead before the next read.
    assert right > (1 if mode == "generated" else 3) * gaps and right > 1000


@contextlib.contextmanager
def loaded_cluster(node, wrk, *options):
    port, folder = servers.free_port(), public_folder()
    command = [node, *options, scripts_of("node") / "server.js", port]
    load = [wrk, "-t1", "-c16", f"http://127.0.0.1:{port}/?least=10"]
    with running(command, stdin=subprocess.PIPE, cwd=folder) as primary:
        wait_until(lambda: servers.is_listening(port), "node")
        run([*load, "-d2"])
        with running([*load, "-d60"], stdout=subprocess.DEVNULL):
            yield primary, folder
        primary.stdin.close()
        primary.wait(20)


def test_cluster_under_load(node, need):
    with loaded_cluster(node, need("wrk")) as (primary, _):
        profile = record("-p", primary.pid, "--duration", 3)
    assert named_and_whole(profile) >= 0.97
    assert profile.summary["runtimes"][0]["processes"] >= 2
    assert under(profile, "render", "escapeHtml") > 0.05 * profile.count() > 20
    rows = [row for row in profile.summary["functions"] if row["name"].startswith("escapeHtml")]
    assert len(rows) == 1


def own_profiles(folder):
    """Self samples by function, and V8's names for what is not JavaScript are left out."""
    samples = collections.Counter()
    for path in folder.glob("*.cpuprofile"):
        profile = json.loads(path.read_text())
        nodes = {node["id"]: node for node in profile["nodes"]}
        parents = {child: node for node in nodes.values() for child in node.get("children", [])}
        for node in map(nodes.get, profile["samples"]):
            while not node["callFrame"]["url"] and node["id"] in parents:
                node = parents[node["id"]]
            call = node["callFrame"]
            if call["url"]:
                samples[call["functionName"] or f"<anonymous:{call['lineNumber'] + 1}>"] += 1
    return samples


@pytest.mark.skipif(not OTHERS, reason="it takes long, so it runs with the version matrix")
def test_top_functions_are_those_of_cpu_prof(node, need):
    with loaded_cluster(node, need("wrk"), "--cpu-prof") as (primary, folder):
        profile = record("-p", primary.pid, "--duration", 6)
    ours, theirs = collections.Counter(), own_profiles(folder)
    for stack, n in profile.stacks:
        names = [name for name in functions(stack) if name != "<regexp>"]
        ours.update({name: n for name in names[-1:]})
    for name, n in theirs.most_common(10):
        print(f"{100 * n / theirs.total():5.1f} {100 * ours[name] / ours.total():5.1f} {name}")
    top = {name for name, _ in ours.most_common(15)}
    assert sum(name in top for name, _ in theirs.most_common(10)) >= 7


@pytest.mark.parametrize("program", [path for path in OTHERS if not is_known(path)])
def test_unknown_version_gets_native_frames_and_a_notice(program):
    profile = record("--", *command_of(program, "default", "features.js", 0.05))
    assert profile.summary["runtimes"][0]["method"] == "none"
    assert "Node 18 to 24" in profile.stderr and not under(profile, "burn")
