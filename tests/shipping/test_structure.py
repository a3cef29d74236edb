"""The source keeps the shape that docs/architecture.md describes."""

import collections
import graphlib
import re

import pytest
from harness.programs import ROOT

FILES = [path for top in ("include", "src", "ui") for path in sorted((ROOT / top).rglob("*.[ch]"))]
PUBLIC = ROOT / "include/symtop"


def includes_of(path):
    for quote, name in re.findall(r'^#include ([<"])(.+?)[>"]', path.read_text(), re.M):
        header = (path.parent / name if quote == '"' else ROOT / "include" / name).resolve()
        if header.exists():
            yield header


def implementation_of(header):
    """The C file that defines most of a public header's functions, if it declares any."""
    names = set(re.findall(r"^(?!static|typedef)\w[^(;=\n]*?(\w+)\(", header.read_text(), re.M))
    votes = collections.Counter(DEFINERS[name] for name in names if name in DEFINERS)
    return max(sorted(votes), key=votes.get, default=None)


DEFINERS = {
    name: path
    for path in FILES
    if path.suffix == ".c"
    for name in re.findall(r"^(?!static)\w[^(;=\n]*?(\w+)\([^;{]*\)\n\{", path.read_text(), re.M)
}
IMPLEMENTATIONS = {path: implementation_of(path) for path in FILES if PUBLIC in path.parents}


def module_of(path):
    """A C file and its header count as one."""
    source = IMPLEMENTATIONS.get(path)
    return (source if source and source.stem == path.stem else path).with_suffix("")


def folder_of(path):
    """A public header belongs to the folder that implements it."""
    parts = (IMPLEMENTATIONS.get(path) or path).relative_to(ROOT).parts
    if parts[0] == "include":
        return path
    return parts[1] if parts[0] == "src" else parts[0]


def find_cycle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [str(node).removeprefix(f"{ROOT}/") for node in reversed(error.args[1])]
    return None


@pytest.mark.parametrize("unit_of", [module_of, folder_of])
def test_includes_form_no_cycle(unit_of):
    graph = collections.defaultdict(set)
    for path in FILES:
        graph[unit_of(path)] |= {unit_of(header) for header in includes_of(path)} - {unit_of(path)}
    assert find_cycle(graph) is None

    # The check can fail: the history depends on the base, so the reverse closes a cycle.
    graph[unit_of(ROOT / "src/base/map.c")].add(unit_of(PUBLIC / "batch.h"))
    assert find_cycle(graph)


def test_each_type_tag_is_defined_once():
    places = collections.defaultdict(list)
    for path in FILES:
        for tag in re.findall(r"\b(?:struct|union|enum) (\w+) \{", path.read_text()):
            places[tag].append(str(path.relative_to(ROOT)))
    assert "live" in places
    assert {tag: paths for tag, paths in places.items() if len(paths) > 1} == {}


def test_only_the_command_line_exits():
    """The others are for a lack of memory, and for the launched command's failed exec."""
    exiting = {
        str(path.relative_to(ROOT))
        for path in FILES
        if re.search(r"^\s+(_?exit|abort|fatal)\(", path.read_text(), re.M)
        and folder_of(path) != "cli"
    }
    assert exiting == {"src/base/fatal.c", "src/base/memory.c", "src/live/target/command.c"}
