"""screenshot FILE: a true picture of symtop on a Redis server whose load changes."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.programs import SYMTOP, Word, run, running, wait_until
from harness.terminal import terminal
from screen.picture import svg

WIDTH, HEIGHT = 120, 36


def capture(folder: Path) -> str:
    path = folder / "redis.socket"
    # Debian's redis-server is a link to redis-check-rdb, and its object would be named so.
    program = shutil.copy(shutil.which("redis-server") or "redis-server", folder)
    serve: list[Word] = [program, "--port", 0, "--unixsocket", path, "--save", ""]
    load: list[Word] = ["redis-benchmark", "-s", path, "-q", "-l"]
    with running(serve, cwd=folder, stdout=subprocess.DEVNULL) as server:
        wait_until(path.exists, "Redis to listen")
        run(["redis-cli", "-s", path, "rpush", "list", *range(300)])
        env = {"XDG_CONFIG_HOME": str(folder), "NO_COLOR": ""}
        with terminal([SYMTOP, "-p", server.pid], WIDTH, HEIGHT, env) as pane:
            with running([*load, "-c", 1, "-t", "set,get"], stdout=subprocess.DEVNULL):
                pane.wait_for(r"\[last 10s\]", 60)
                time.sleep(6)
                with running([*load, "lrange", "list", 0, -1], stdout=subprocess.DEVNULL):
                    time.sleep(6)
                    pane.press("Space")
                    rows = pane.wait_for("FROZEN").splitlines()[7:]
                    own = next(i for i, row in enumerate(rows) if row.endswith("redis-server"))
                    pane.press(*["Down"] * own, "Space")
                    pane.wait_for("LIVE")
                    time.sleep(0.3)
                    return pane.text(colours=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(sys.argv[1]).write_text(svg(capture(Path(folder)), WIDTH))


if __name__ == "__main__":
    main()
