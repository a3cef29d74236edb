"""Keys and the mouse over fixed samples, where a whole stored screen would say too little."""

import os
import re

import pytest
from harness.programs import read_folded, wait_until
from screen import scene as scenes
from screen.picture import cells
from screen.scene import Scene, playing


def two_functions():
    scene = Scene()
    thread = scene.thread("demo", 100)
    scene.samples(thread, "main;steady", 50, 0, 20)
    scene.samples(thread, "main;rising", 10, 0, 20)
    scene.samples(thread, "main;rising", 80, 10, 20)
    return scene


def place_of(pane, text):
    """(x, y) of its first occurrence."""
    lines = pane.wait_for(re.escape(text)).splitlines()
    return next((line.index(text), y) for y, line in enumerate(lines) if text in line)


def test_cursor_stays_with_its_row_while_the_table_changes():
    scene = Scene()
    thread = scene.thread("demo", 100)
    scene.samples(thread, "main;steady", 50, 0, 10)
    scene.samples(thread, "main;rising", 10, 0, 10)
    scene.show(10)
    with playing(scene) as pane:
        pane.wait_for(r"^>.*steady.*\n.*rising")
        pane.press("Down", "Up")
        pane.press("n")
        pane.wait_for("SAMPLES")
        scene.samples(thread, "main;steady", 50, 10, 20)
        scene.samples(thread, "main;rising", 90, 10, 20)
        scene.show(20)
        pane.wait_for(r"64\.3.*rising.*\n>.*35\.7.*steady")


def test_freeze_holds_the_picture_while_time_goes_on():
    scene = Scene()
    thread = scene.thread("demo", 100)
    scene.samples(thread, "main;early", 50, 0, 10)
    scene.show(10)
    with playing(scene) as pane:
        pane.wait_for("early")
        pane.press("Space")
        pane.wait_for("FROZEN")
        scene.samples(thread, "main;late", 100, 10, 20)
        scene.show(20)
        text = pane.wait_for("peak 100%")
        assert "early" in text and "late" not in text and "[0.0s–10.0s]" in text
        pane.press("Space")
        assert "early" not in pane.wait_for(r"LIVE(.*\n)*>.*100\.0.*late")


def test_window_shrinks_and_widens_by_round_lengths():
    with playing(scenes.server()) as pane:
        for key, label in zip("{{{{}}}}}}}{", "5s 2s 1s 500ms 1s 2s 5s 10s 20s 30s".split()):
            pane.press(key)
            pane.wait_for(rf"\[last {label}\]")
        pane.press("}")
        pane.wait_for(r"\[all 30s\]")


def test_forgetting_starts_the_history_anew():
    scene = two_functions()
    scene.show(20)
    with playing(scene) as pane:
        pane.wait_for("rising")
        pane.press("z")
        pane.wait_for("Waiting for samples")
        scene.samples(1, "main;fresh", 50, 20, 22)
        scene.show(22)
        assert "rising" not in pane.wait_for(r"\[last 2s\](.*\n)*.*fresh")
        pane.press("z")
        pane.wait_for("Forgot the history so far; Z brings it back")
        pane.press("Z")
        pane.wait_for("rising")


def test_help_leads_with_the_most_used_keys_and_q_closes_it():
    with playing(scenes.server(), width=72) as pane:
        pane.press("?")
        pane.wait_for(r"Most used.*\n +/ F3 F4 +filter by regular expression +filter")
        pane.press("q")
        pane.wait_for("FUNCTION")
        pane.press("F5")
        pane.wait_for("from the outermost callers")
        pane.press("F4")
        pane.wait_for("Enter keeps it")


def test_callers_are_left_out_of_an_order_by_self_time():
    scene = two_functions()
    scene.show(20)
    with playing(scene) as pane:
        assert not re.search(r"100\.0.* main", pane.wait_for("and 1 caller with no self time"))
        pane.press(">")
        pane.wait_for(r"^> +0\.0 +100\.0.* main")


def test_a_java_method_loses_its_package_first():
    scene = Scene()
    name = "org.eclipse.jetty.server.handler.ContextHandler.doScope"
    scene.samples(scene.thread("java", 100), f"main;[jit]!{name}", 50, 0, 10)
    scene.show(10)
    with playing(scene) as pane:
        pane.wait_for(r"^>.*….*ContextHandler\.doScope")


def test_pause_and_resume():
    with playing(scenes.server()) as pane:
        pane.press("f")
        assert "lookup" in pane.wait_for(r"PAUSED(.*\n)*.*f resume")
        pane.press("f")
        pane.wait_for("LIVE")


def test_load_progress_then_the_recording():
    scene = two_functions()
    scene.show(8, scenes.LOADING, progress=40)
    with playing(scene, "window=1h") as pane:
        pane.wait_for("LOADING 40%")
        scene.show(20, scenes.RECORDED)
        pane.wait_for(r"RECORDED(.*\n)*.*\[all 20s\]")


def test_filter_and_zooms_are_undone_last_first():
    with playing(scenes.server(), width=120) as pane:
        pane.press("t", "/", "l", "o", "o", "Enter", "d")
        pane.wait_for(r"all › pool-1 \(103\) › module.so  filter: loo$")
        pane.press("Escape")
        pane.wait_for(r"all › pool-1 \(103\)  filter: loo$")
        pane.press("BSpace")
        pane.wait_for(r"all › pool-1 \(103\)$")
        pane.press("Escape")
        pane.wait_for(r"Services$")


@pytest.mark.parametrize(
    "moves, label, share",
    [
        ("Down", r"process worker \(101\)", r"42\.4.*lookup"),
        ("Down Down", r"worker \(101\)", r"48\.3.*tcp_sendmsg"),
        ("Down Down Down Down Down", "every job", r"100\.0.*render"),
    ],
)
def test_enter_in_threads_zooms_to_a_process_a_thread_or_a_name(moves, label, share):
    with playing(scenes.server()) as pane:
        pane.press("4", *moves.split(), "Enter", "1")
        pane.wait_for(rf"all › {label}\n.*\n>.*{share}")


def test_t_in_the_tree_finds_the_frames_hottest_thread():
    with playing(scenes.server()) as pane:
        pane.press("2", *["Down"] * 5)
        pane.wait_for("^>.*compress")
        pane.press("t")
        pane.wait_for(r"all › pool-0 \(102\)")


def test_the_prompt_edits_whole_characters():
    with playing(scenes.server()) as pane:
        pane.type("/memé日r")
        pane.press("Left", "BSpace", "BSpace")
        pane.type("ch")
        pane.wait_for(r"^>.*memchr(.*\n)*filter: memchr ")
        pane.press("C-e", "C-u")
        pane.wait_for("tcp_sendmsg")


def test_a_foreign_key_sequence_is_not_taken_for_several_keys():
    with playing(scenes.server()) as pane:
        pane.press("t", ">")
        pane.wait_for(r"all › .*\n.*TOTAL%▾")
        pane.type("\x1b[99;7q\x1b[F")
        text = pane.wait_for(r"^>.*\n *\n")
        assert "all › " in text and "LIVE" in text


def test_mouse_selects_zooms_sorts_and_switches():
    with playing(scenes.server()) as pane:
        pane.click(*place_of(pane, "parse_request"))
        pane.wait_for("^>.*parse_request")
        pane.click(*place_of(pane, "parse_request"))
        pane.wait_for("all › parse_request")
        pane.click(*place_of(pane, "Esc back"))
        pane.wait_gone("all › ")
        pane.click(*place_of(pane, "TOTAL%"))
        pane.wait_for(r"TOTAL%▾.*\n.* 63\.6 ")
        pane.click(*place_of(pane, "Flame"))
        pane.click(*place_of(pane, "compress"))
        pane.wait_for("▸compress")
        pane.mouse(10, 10, button=64)
        pane.wait_for("▸all")


def test_mouse_on_the_timeline():
    with playing(scenes.server()) as pane:
        pane.wait_for("lookup")
        # 30 s take the last 60 columns.
        pane.click(20 + 20, 3)
        pane.wait_for(r"\[5\.3s–15\.3s\]")
        pane.mouse(20 + 50, 2)
        pane.mouse(20 + 55, 8, release=True)
        pane.wait_for(r"\[25\.0s–28\.0s\](.*\n)*>  51\.7.*lookup")
        pane.mouse(40, 3, button=64)
        pane.wait_for(r"\[26\.0s–28\.0s\]")


def test_saves_what_is_shown_and_asks_before_replacing(tmp_path):
    saved = tmp_path / "my profile.folded"
    with playing(scenes.server(), width=160, cwd=tmp_path) as pane:
        pane.press("{", "t", "P")
        pane.type("x.nonsense\r")
        pane.wait_for(r"\.folded.*\nsave as: x.nonsense")
        pane.type("\x15my profile.folded\r")
        pane.wait_for(f"Saved {saved}")
        [(stack, count)] = read_folded(saved)
        assert (stack[0], stack[-1], count) == ("pool-1", scenes.LOOKUP, 50 * 51)

        pane.press("BSpace", "P")
        pane.type("my profile.folded\r")
        pane.wait_for("exists")
        assert len(read_folded(saved)) == 1
        pane.press("Enter")
        wait_until(lambda: len(read_folded(saved)) > 1, "the second file")


def test_a_slow_save_holds_up_no_key_and_outlives_the_screen(tmp_path):
    os.mkfifo(tmp_path / "slow.folded")
    with playing(scenes.server(), cwd=tmp_path) as pane:
        pane.wait_for("lookup")
        pane.type("Pslow.folded\r\r")
        pane.wait_for("Saving slow.folded")
        pane.press("4")
        pane.wait_for("HOTTEST")
        pane.press("q")
        pane.wait_for("^symtop: still saving slow.folded")
        assert scenes.LOOKUP in (tmp_path / "slow.folded").read_text()
        assert pane.status() == 0
        pane.wait_for("^symtop: Saved ")


def test_saves_wait_in_line_and_a_failure_at_quit_sets_the_status(tmp_path):
    os.mkfifo(tmp_path / "slow.folded")
    (tmp_path / "gone").mkdir()
    with playing(scenes.server(), cwd=tmp_path) as pane:
        pane.wait_for("lookup")
        pane.type("Pslow.folded\r\rPgone/second.folded\rPthird.folded\rq")
        pane.wait_for("^symtop: still saving slow.folded")
        (tmp_path / "gone").rmdir()
        assert scenes.LOOKUP in (tmp_path / "slow.folded").read_text()
        assert pane.status() == 1
        pane.wait_for("^symtop: .*gone/second.folded")
        assert scenes.LOOKUP in (tmp_path / "third.folded").read_text()


@pytest.mark.parametrize(
    "keys, top_row, zoom",
    [
        (scenes.KEY_COMM, r"THREAD *\n>  31\.0.* worker", "every worker"),
        (scenes.KEY_TID, r"TID  THREAD *\n>  31\.0.* 101  worker", r"worker \(101\)"),
        (scenes.KEY_PID, r"PID  THREAD *\n>  94\.7.* 101  worker", r"process worker \(101\)"),
        (scenes.KEY_CPU, r"CPU *\n> 100\.0.* 0$", "CPU 0"),
    ],
)
def test_rows_by_other_keys(keys, top_row, zoom):
    with playing(scenes.server(), f"keys={keys}") as pane:
        pane.wait_for(top_row)
        pane.press("Enter")
        pane.wait_for(f"all › {zoom}")


def test_hostile_names_and_output_stay_text():
    scene = Scene("\x1b]2;owned\x07 %s%n")
    thread = scene.thread("\x1b[2J\r\x9b31m", 100)
    for name, percent in [("\x1b[5mblink\u202e\udcff", 40), ("日本語" * 20, 30), ("e\u0301" * 60, 20)]:
        scene.samples(thread, f"main;{name}", percent, 0, 10)
    scene.output(b"\x1b]2;owned\x07\x1b[2J\x1b[5mplain\x00\x08\xff\n\x1b[?1049l")
    scene.show(10)
    with playing(scene) as pane:
        pane.wait_for(r"\?\[5mblink\?\?\?\?")
        # Wide and combining characters leave the next column where it belongs.
        rows = ["".join(c or "_" for c, _ in row) for row in cells(pane.text())[7:10]]
        assert [row.index("demo") for row in rows] == [66] * 3
        for key, sign in zip("234o", ["▾ all", "▏all", r"\?\[2J", r"\?\]2;owned\?plain\?\?\?$"]):
            pane.press(key)
            pane.wait_for(sign)
            assert not any(5 in s.emphasis for row in cells(pane.text(True)) for _, s in row)
        assert "owned" not in pane.show("pane_title") and pane.show("alternate_on") == "1"


def test_output_follows_its_end_unless_scrolled_back():
    scene = two_functions()
    scene.output(b"".join(b"line %d\n" % i for i in range(100)))
    scene.show(20, scenes.ENDED, ending="exited with status 3")
    with playing(scene) as pane:
        pane.press("o")
        pane.wait_for(r"exited with status 3.*ENDED(.*\n)* line 99")
        pane.press("Home")
        pane.wait_for(" line 0 ")
        scene.output(b"line 100\n")
        pane.press("End")
        pane.wait_for("line 100")
        scene.output(b"line 101\n")
        pane.wait_for("line 101")


def test_every_view_at_every_size():
    """Mostly for the sanitizers; a baseline and counts make the tables their widest."""
    signs = {"1": "CHANGE", "2": "CHANGE", "3": "all", "4": "CHANGE", "5": "CHANGE", "!": "Lost"}
    with playing(scenes.server()) as pane:
        pane.press("b", "n")
        for width, height in [(40, 10), (41, 14), (300, 12), (57, 90), (119, 22)]:
            pane.resize(width, height)
            for key, sign in signs.items():
                pane.press(key)
                lines = pane.wait_for(rf"LIVE(.*\n)*.*{sign}(.*\n)*\? help.*quit\n\Z").splitlines()
                assert len(lines) == height
        for size in [(39, 10), (40, 9), (10, 2)]:
            pane.resize(*size)
            pane.wait_for("small|Too")
        pane.resize(80, 24)
        pane.wait_for("Lost samples")


def test_a_deep_stack_can_be_followed_to_its_leaf():
    scene = Scene()
    thread = scene.thread("demo", 100)
    for depth in range(1, 60):
        scene.samples(thread, ";".join(["main", *["descend"] * depth, "aside"]), 1, 0, 1)
    scene.samples(thread, ";".join(["main", *["descend"] * 200, "bottom"]), 600, 0, 1)
    scene.show(1)
    with playing(scene) as pane:
        pane.press("3", "End")
        pane.wait_for("▸bottom")
        pane.press("2", "Home", *["PgDn"] * 14, *["Down"] * 6)
        pane.wait_for("^>.*· bottom")
