"""The real program on real workloads, in tmux."""

import contextlib
import os
import re
import signal

import pytest
from harness.programs import SYMTOP, running, workload
from harness.terminal import terminal

pytestmark = pytest.mark.races


def table(text):
    """The rows, without the pane below them."""
    return re.search(r"FUNCTION.*\n((?:[ >].*\n)*)", text)[1]


def test_filter_zoom_and_undo_on_churn():
    with running([workload("churn"), 60]) as churn:
        with terminal([SYMTOP, "-d", 0.2, "-p", churn.pid], 120, 30) as pane:
            everything = ["accept_loop", "thread_work", "process_work"]
            pane.wait(lambda text: all(name in text for name in everything), "all three")
            pane.type("/^THREAD_w")
            pane.wait_for("matches the filter")
            pane.type("\x15^thread_w\r")
            text = pane.wait_for(r"filter: \^thread_w\n.*\n>.*thread_work")
            assert len(table(text).splitlines()) == 1

            pane.press("Home", "Escape")
            pane.wait_for("accept_loop")
            pane.press("Enter")
            text = pane.wait_for(r"all › thread_work\n.*\n> +[0-9.]+ +100\.0 .*thread_work")
            assert "accept_loop" not in text and "process_work" not in text

            pane.press("4")
            pane.wait_for(r"all › thread_work(.*\n)*.*worker ×\d+ [0-9.]+/s +thread_work")
            pane.press("Escape")
            pane.wait_for(r"churn ×\d+ [0-9.]+/s +process_work")
            pane.press("1")
            pane.wait(lambda text: all(name in text for name in everything), "all three again")
            pane.press("q")
            assert pane.status() == 0 and churn.poll() is None


def test_going_back_in_time_and_a_baseline_on_phases():
    with terminal([SYMTOP, "--window", 1, "--", workload("phases"), 4]) as pane:
        pane.wait_for(r"\[last 1s\](.*\n)*>.*first")
        pane.press("b")
        pane.wait_for(r"CHANGE.*\n. *▲ ?(9\d|100)\.\d .*second.*\n. *▼ ?(9\d|100)\.\d .*first")
        pane.press("b")

        # The window is all `third` at some time between 9 s and the end, at 12 s.
        pane.wait_for(r"^> +(9\d|100)\.\d .*third")
        pane.press("Space")
        end = float(re.search(r":([0-9.]+)\]", pane.wait_for(r"–.*:[0-9.]+\]"))[1])
        pane.press(*"[" * 8)
        text = pane.wait_for(rf":{(end - 8) % 60:04.1f}\](.*\n)*>.*first")
        assert "third" not in text


def test_annotation_of_splits_top_row():
    with terminal([SYMTOP, "--", workload("split"), 60], 100, 30) as pane:
        pane.wait_for(r"[0-9]{3} samples(.*\n)*>.*sixty")
        pane.press("a")
        pane.wait_for(
            r"x = x \* 6364136223846793005UL \+ 1;\n(.*\n){0,3}.*[0-9a-f]  (imul|mul|madd)"
        )
        pane.press("a", "i")
        pane.wait_for(r"\[inlined\](.*\n)*.* (9\d|100)\.\d .* spin ")


def test_a_flood_of_output_stays_behind_its_key():
    flood = "while :; do printf '\\033[2Jnoise\\n'; echo more noise >&2; done"
    with terminal([SYMTOP, "--", "sh", "-c", flood]) as pane:
        assert "noise" not in pane.wait_for(r"[0-9]{3} samples(.*\n)*.*quit")
        pane.press("o")
        pane.wait_for(r"Output\n( (more )?noise.*\n){20}\? help")


def test_folded_stacks_get_no_invented_times(tmp_path):
    (tmp_path / "p.folded").write_text("app;main;parse 30\napp;main;write 10\n")
    with terminal([SYMTOP, "report", "-i", tmp_path / "p.folded"], 160) as pane:
        text = pane.wait_for(r"RECORDED(.*\n)*> +75\.0 .*parse")
        assert "peak" not in text and "events/s" not in text and "TREND" not in text


def test_f_pauses_and_resumes_sampling():
    with terminal([SYMTOP, "-D", -1, "--", workload("split"), 60]) as pane:
        pane.wait_for("Sampling is paused")
        pane.press("f")
        pane.wait_for(r"LIVE(.*\n)*.*sixty")
        pane.press("f")
        pane.wait_for(r"PAUSED(.*\n)*.*sixty")


@pytest.mark.parametrize("source", ["live", "file"])
def test_a_signal_that_cuts_a_save_short_says_so(tmp_path, source):
    os.mkfifo(tmp_path / "stuck.folded")
    (tmp_path / "in.folded").write_text("app;main;sixty 1\n")
    words = ["--", workload("split"), 60] if source == "live" else ["report", "-i", "in.folded"]
    with terminal([SYMTOP, *words], cwd=tmp_path) as pane:
        pane.wait_for("sixty")
        pane.type("Pstuck.folded\r\r")
        pane.wait_for("Saving stuck.folded")
        os.kill(pane.pid(), signal.SIGTERM)
        pane.wait_for("^symtop: still saving stuck.folded")

        # Signals that come close together count as one.
        def is_ended_by_another(text):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pane.pid(), signal.SIGTERM)
            return "gave up writing stuck.folded; the output is incomplete" in text

        pane.wait(is_ended_by_another, "the message")
        assert pane.status() == 1 and pane.is_restored()
