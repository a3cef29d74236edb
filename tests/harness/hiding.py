"""Runs a command as if a file or a library were not installed."""

import re
from pathlib import Path

from harness.programs import run


def hiding(path: str | Path) -> list[str]:
    """A prefix under which the file is empty, or the folder."""
    mount = "-t tmpfs none" if Path(path).is_dir() else "--bind /dev/null"
    return ["unshare", "--mount", "sh", "-c", f'mount {mount} {path} && exec "$@"', "sh"]


def library(name: str) -> Path:
    """The file that the loader would take."""
    listing = run(["/sbin/ldconfig", "-p"]).stdout
    return Path(re.findall(rf"=> (\S+/{re.escape(name)})\n", listing)[0]).resolve()
