"""Each format, as the tools that read it see it."""

import json
import re
from xml.etree import ElementTree

import pytest
from harness.browser import browser
from harness.programs import SYMTOP, read_folded, run, workload

STACKS = """\
server;main;parse;lex 30
server;main;parse;parse;lex 10
server;main;render 40
server;main;render;write_[k] 15
helper;[truncated];lex 5
"""
HOSTILE = [
    b"</title></text><script>document.hacked=1</script>",
    b"' onmouseover='document.hacked=1",
    b'"]]>&#60 <!-- \\',
    b"\x1b[2J\x1b]0;title\x07 \xc2\x9b",
    b"bad\xff\xc3 \xed\xa0\x80 \xef\xbf\xbf \xe2\x80\xae",
    b"%s%n\ttab",
    "fine é 日本".encode(),
]
ESCAPE = "\ue00c"  # the key, as WebDriver numbers it


def convert(folder, stacks, ending, *options):
    source, output = folder / "in.folded", folder / f"out{ending}"
    source.write_bytes(stacks if isinstance(stacks, bytes) else stacks.encode())
    run([SYMTOP, "report", "-i", source, "-o", output, *options])
    return output


def hostile_stacks():
    return b"".join(b"<b>\x1b[31m\xff;main;%s 1\n" % name for name in HOSTILE)


def table_rows(path):
    return [line.split() for line in path.read_text().splitlines() if not line.startswith("#")]


@pytest.fixture
def pprof(need, tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(tmp_path / "go"))
    return lambda *words: run([need("go"), "tool", "pprof", *words]).stdout


def pprof_top(pprof, path):
    output = pprof("-top", "-sample_index=samples", "-nodefraction=0", "-nodecount=9999", path)
    rows = re.findall(r"(?m)^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*?)(?: \(.*inline\))?$", output)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@pytest.fixture
def page(need, tmp_path):
    with browser(need("chromium"), need("chromedriver"), tmp_path) as session:
        yield session


def test_text_table(tmp_path):
    rows = table_rows(convert(tmp_path, STACKS, ".txt", "-s", "symbol", "-n"))
    assert rows == [
        ["45.00", "45.00", "45", "lex"],
        ["40.00", "55.00", "40", "render"],
        ["15.00", "15.00", "15", "write"],
        ["0.00", "95.00", "0", "main"],
        ["0.00", "40.00", "0", "parse"],
    ]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("-s symbol -E 1", ["45.00 45.00 lex"]),
        ("-s symbol --percent-limit 50", ["40.00 55.00 render", "0.00 95.00 main"]),
        ("-s symbol --no-children", ["45.00 lex", "40.00 render", "15.00 write"]),
        ("-s comm", ["95.00 95.00 server", "5.00 5.00 helper"]),
        ("-s comm,symbol --comms helper", ["100.00 100.00 helper lex"]),
        ("-s symbol --filter-re ^pa", ["0.00 40.00 parse"]),
        ("-s symbol -U", ["100.00 100.00 write"]),
    ],
)
def test_text_options(tmp_path, options, expected):
    rows = table_rows(convert(tmp_path, STACKS, ".txt", *options.split()))
    assert [" ".join(row) for row in rows] == expected


def test_folded_round_trip(tmp_path):
    written = convert(tmp_path, STACKS, ".FOLDED").read_text()
    assert written.splitlines() == sorted(STACKS.splitlines())


def test_json_summary(tmp_path):
    summary = json.loads(convert(tmp_path, STACKS, ".json", "-s", "comm").read_text())
    assert (summary["version"], summary["samples"], summary["truncated"]) == (1, 100, 5)
    render = summary["functions"][1]
    assert (render["name"], render["self_samples"], render["total_pct"]) == ("render", 40, 55)
    assert [(row["comm"], row["self_pct"]) for row in summary["rows"]] == [
        ("server", 95),
        ("helper", 5),
    ]
    assert [(row["problem"], row["samples"]) for row in summary["health"]] == [("truncated", 5)]


def test_pprof_labels_threads(tmp_path, pprof):
    tags = pprof("-tags", convert(tmp_path, STACKS, ".pprof"))
    assert re.search(r"95\.00%\): server", tags) and re.search(r" 5\.00%\): helper", tags)


def test_pprof_agrees_with_the_table(tmp_path, pprof):
    outputs = [word for e in ("json", "pb.gz", "txt") for word in ("-o", tmp_path / f"p.{e}")]
    run([SYMTOP, "record", "--inline", "--sort=srcline", *outputs, "--", workload("split"), 0.5])
    functions = json.loads((tmp_path / "p.json").read_text())["functions"]
    names = [function["name"] for function in functions]
    top = pprof_top(pprof, tmp_path / "p.pb.gz")
    assert names[0] == "spin" and top["sixty"][1] > 0
    for function in functions:
        if names.count(function["name"]) == 1:
            assert top[function["name"]] == (function["self_samples"], function["total_samples"])
    assert "File: split" in pprof("-top", tmp_path / "p.pb.gz")
    assert re.fullmatch(r"spin\.h:2[789]", table_rows(tmp_path / "p.txt")[0][-1])


def test_hostile_names_stay_text(tmp_path, pprof):
    for ending in (".txt", ".folded", ".json", ".svg"):
        text = (
            convert(tmp_path, hostile_stacks(), ending, "-s", "comm,symbol").read_bytes().decode()
        )
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\uffff]", text)
        assert "fine é 日本" in text
    names = {stack[-1] for stack, _ in read_folded(tmp_path / "out.folded")}
    functions = json.loads((tmp_path / "out.json").read_text())["functions"]
    frames = ElementTree.parse(tmp_path / "out.svg").iterfind(".//*[@data-name]")
    assert len(names - {"main"}) == len(HOSTILE)
    drawn = {frame.get("data-name") for frame in frames} - {"all", "main"}
    assert drawn == {function["name"] for function in functions} - {"main"}
    assert drawn == set(pprof_top(pprof, convert(tmp_path, hostile_stacks(), ".pb.gz"))) - {"main"}


def test_a_thread_name_cannot_forge_a_stack(tmp_path):
    name = "a;b 9\\nc"
    program = f"open('/proc/self/comm', 'w').write('{name}'); sum(range(10**7))"
    run([SYMTOP, "record", "-o", tmp_path / "p.folded", "--", "/usr/bin/python3", "-c", program])
    threads = {stack[0] for stack, _ in read_folded(tmp_path / "p.folded")}
    assert threads - {"python3"} == {"a:b 9?c"}


def test_flame_graph_zooms_and_searches(tmp_path, page):
    def width(name):
        frame = f"document.querySelector('[data-name={name}] rect').getBoundingClientRect()"
        return page.evaluate(f"Math.round(100 * {frame}.width / document.rootElement.clientWidth)")

    def matched():
        return page.evaluate("document.getElementById('matched').textContent")

    page.open(convert(tmp_path, STACKS, ".svg"))
    assert [width(name) for name in ("main", "parse", "render", "write")] == [95, 40, 55, 15]
    page.click("[data-name=render] rect")
    assert [width(name) for name in ("main", "parse", "render", "write")] == [100, 0, 100, 27]
    page.click("#reset")
    assert width("parse") == 40

    page.type("/^par")
    assert matched() == "Matched 40.0%"
    assert page.evaluate("document.querySelectorAll('.match').length") == 2
    page.type("|lex")
    assert matched() == "Matched 45.0%"
    page.type(ESCAPE)
    assert matched() == ""

    page.open(convert(tmp_path, hostile_stacks(), ".svg"))
    page.click("[data-name*=onmouseover] rect")
    page.type("/document.hacked=1</")
    assert page.evaluate("document.querySelectorAll('.match').length") == 1
    assert page.evaluate("[document.hacked, document.querySelectorAll('script').length]") == [
        None,
        1,
    ]
