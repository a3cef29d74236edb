"""Script frames on the screen, over fixed samples."""

import pytest
from harness.programs import public_folder
from screen import scene as scenes
from screen.scene import Scene, playing

SOURCE = """def total(items):
    packed = zlib.compress(items)
    return sum(item.price for item in items)
"""
EVAL = "python3!_PyEval_EvalFrameDefault"


def shop(method):
    path = public_folder() / "cart.py"
    path.write_text(SOURCE)
    scene = Scene()
    for pid in (100, 101):
        worker = scene.thread("worker", pid)
        total = f"python3!main;{EVAL};[python]!total:{path}"
        scene.samples(worker, f"{total}:2;python3!cfunction_call;libz.so.1!deflate", 20, 0, 10)
        scene.samples(worker, f"{total}:3;python3!_PyObject_MakeTpCall", 30, 0, 10)
    scene.say("python", method)
    scene.show(10)
    return scene


def test_m_goes_round_the_frame_modes():
    with playing(shop(scenes.METHOD_EXACT), width=100) as pane:
        mixed = pane.wait_for(
            r"^> +60\.0 +100\.0 .* total \(cart\.py\) +\[python\]\n +40\.0 .*deflate"
        )
        assert "_Py" not in mixed and "approximate" not in mixed
        pane.press("m")
        assert "deflate" not in pane.wait_for(r"\[frames: script\]\n.*\n> +100\.0 +100\.0 .* total")
        pane.press("m")
        assert "cart.py" not in pane.wait_for(r"\[frames: native\]\n.*\n> +60\.0 .*MakeTpCall")
        pane.press("m")
        pane.wait_for(r"\[frames: all\](.*\n)*.* 0\.0 +100\.0 .* total \(cart")
        pane.press("m")
        assert "[frames" not in pane.wait_for(r"^> +60\.0 +100\.0 .* total")


def test_a_script_function_is_annotated_with_its_source():
    with playing(shop(scenes.METHOD_EXACT), width=100) as pane:
        pane.wait_for(r"Hot lines: cart\.py.*\n.*100% +3  return sum")
        pane.press("a")
        pane.wait_for(r"1  def total\(items\):\n +40\.0 +2 +packed.*\n> *60\.0 +3 +return sum")


@pytest.mark.parametrize(
    "method, warning",
    [
        (scenes.METHOD_APPROXIMATE, "script frames approximate"),
        (scenes.METHOD_NONE, "no python frames"),
    ],
)
def test_the_second_line_warns_of_frames_that_are_not_exact(method, warning):
    with playing(shop(method), width=60, height=40) as pane:
        assert warning in pane.wait_for("cart.py").splitlines()[1]
        pane.press("!")
        pane.wait_for(r"Script frames.*\n +python 3\.11\.2 in 2 processes")
