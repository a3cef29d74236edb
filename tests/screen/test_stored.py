"""Replays fixed samples and keys, and compares each screen with the one in stored/.

After a change of the looks, SYMTOP_STORE_SCREENS=1 stores the new ones; read their diff.
"""

import os
import platform
import re
import time
from pathlib import Path

import pytest
from harness.programs import public_folder, run
from screen import scene as scenes
from screen.scene import Scene, playing

HERE = Path(__file__).parent
SIZES = [(80, 24), (160, 50)]

TOUR = {
    "functions": "",
    "callees of a caller": "Down Down Down",
    "sorted by name, with counts": "Home n < < Home",
    "tree": "> > n 2",
    "tree, closed and opened by a level": "C Down +",
    "tree, bottom-up": "r Home Down Right Right Right",
    "flame, bottom-up": "3",
    "flame": "r End",
    "flame, zoomed into a frame": "Up Up Enter",
    "threads under that zoom": "4",
    "threads": "BSpace",
    "libraries": "5",
    "filter being typed": "1 Home / d e f l",
    "filter that matches nothing": "x",
    "zooms stack up": "Escape Home t d",
    "percent of all": "F",
    "kernel only": "F BSpace BSpace U Home",
    "second event": "U e",
    "an earlier window": "e [ [ [ [ [ [ { Home",
    "change against a baseline": "b Space",
    "flame against a baseline": "3 Home",
    "health": "b !",
    "end of health": "End",
    "output": "o",
    "help": "?",
    "end of help": "End",
}


def steady(text):
    """Without what depends on the machine."""
    text = re.sub(r" +symtop \S+ CPU$", "", text, flags=re.M)
    text = re.sub(r"symtop has used \S+ of CPU in \S+\. *", "symtop has used ... ", text)
    return re.sub(r"/\S*/hash\.c", "hash.c", text)


def compare(pane, name, steps):
    path = HERE / "stored" / f"{name}.txt"
    storing = os.environ.get("SYMTOP_STORE_SCREENS")
    parts = [] if storing else re.split(r"^=== (.*)\n", path.read_text(), flags=re.M)
    stored = dict(zip(parts[1::2], parts[2::2]))
    for title, keys in steps.items():
        pane.press(*keys.split())
        if storing:
            time.sleep(0.6)
            stored[title] = steady(pane.text())
        pane.wait(lambda text: steady(text) == stored[title], f"{title}:\n{stored[title]}but got")
    if storing:
        path.write_text("".join(f"=== {title}\n{text}" for title, text in stored.items()))


@pytest.mark.parametrize("width, height", SIZES)
def test_every_view(width, height):
    with playing(scenes.server(), width=width, height=height) as pane:
        compare(pane, f"server-{width}x{height}", TOUR)


@pytest.mark.parametrize("width, height", SIZES)
def test_wall_clock(width, height):
    steps = {"functions": "", "threads": "4", "flame": "3", "running": "w", "waiting": "w 1"}
    with playing(scenes.waiting(), width=width, height=height) as pane:
        compare(pane, f"waiting-{width}x{height}", steps)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored instructions are x86-64's")
@pytest.mark.parametrize("width, height", SIZES)
def test_annotation(width, height):
    folder = public_folder()
    (folder / "hash.c").write_text(
        "/* A weak hash. */\n"
        "unsigned long hash(const char *key, long size)\n"
        "{\n"
        "\tunsigned long h = 0;\n"
        "\twhile (size--)\n"
        "\t\th = h * 131 + *key++;\n"
        "\treturn h;\n"
        "}\n"
    )
    (folder / "hash.s").write_text((HERE / "hash.s").read_text())
    run(["cc", "-nostdlib", "-static", "-Wl,-Ttext=0x401000", "-ohash", "hash.s"], cwd=folder)
    scene = Scene()
    thread = scene.thread("hash", 100)
    for address, percent in [(0x401002, 10), (0x401008, 70), (0x40100F, 18), (0x401017, 2)]:
        scene.samples(thread, f"main;{folder}/hash!{address:#x}", percent, 0, 10)
    scene.show(10, scenes.RECORDED)
    steps = {
        "hot lines": "",
        "annotation": "a",
        "source only, next line": "- >",
        "no code": "a j a",
    }
    with playing(scene, width=width, height=height) as pane:
        compare(pane, f"annotation-{width}x{height}", steps)


def test_smallest_screen():
    steps = {"functions": "", "tree": "2", "flame": "3", "threads": "4", "zoomed": "Down Enter 1"}
    with playing(scenes.server(), width=40, height=10) as pane:
        compare(pane, "server-40x10", {**steps, "health": "!", "help": "?"})


def test_ascii():
    with playing(scenes.server(), "ascii") as pane:
        compare(pane, "ascii-80x24", {"functions": "", "tree": "2", "flame": "3", "threads": "4"})
        assert pane.text().isascii()
