"""What release 0.1.0 recorded, against what it reported. Never make these files again."""

import json
from pathlib import Path

import pytest

from harness.programs import SYMTOP, run

FOLDER = Path(__file__).with_name("release-0.1.0")
pytestmark = pytest.mark.parametrize("name", ["plain", "wall"])


def report(name, *options):
    path = FOLDER / f"{name}.data"
    result = run([SYMTOP, "report", "-i", path, "--symfs", FOLDER, "-o", "-", *options])
    assert result.stderr == ""
    return result.stdout


def restricted(new, old):
    """Without the fields that were added since."""
    if isinstance(old, dict):
        return {key: restricted(new[key], old[key]) for key in old if key != "own_cpu_s"}
    if isinstance(old, list):
        return [restricted(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize(
    "ending, options",
    [("txt", []), ("folded", ["--format", "folded"]), ("lines.txt", ["-spid,srcline", "--inline"])],
)
def test_text_is_the_same(name, ending, options):
    assert report(name, *options) == (FOLDER / f"{name}.{ending}").read_text()


def test_the_summary_keeps_every_field(name):
    old = json.loads((FOLDER / f"{name}.json").read_text())
    assert restricted(json.loads(report(name, "--format", "json")), old) == restricted(old, old)
