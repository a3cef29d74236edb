"""screenshot FILE: a true picture of the history of a Flask application whose load changes."""

import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from harness import servers
from harness.daemon import daemon
from harness.programs import SYMTOP, Word, public_folder, run, running, wait_until
from harness.scripts import scripts_of
from harness.terminal import terminal
from screen.picture import svg

WIDTH, HEIGHT = 120, 30


def record_history(store: Path) -> None:
    port = servers.free_port()
    site = ["gunicorn", "-b", f"127.0.0.1:{port}", "-w2", "shop.site:app"]
    with running(site, cwd=scripts_of("python"), stderr=subprocess.DEVNULL) as master:
        wait_until(lambda: servers.is_listening(port), "gunicorn")
        with daemon(store, "-p", master.pid) as symtop:
            for step in range(1500):
                if step == 1000:
                    run(["wrk", "-t1", "-c4", "-d15", f"http://127.0.0.1:{port}/cart"])
                urlopen(f"http://127.0.0.1:{port}/login").close()
                time.sleep(0.04)
            symtop.finish()


def capture(folder: Path) -> str:
    record_history(folder / "store")
    env = {"XDG_CONFIG_HOME": str(folder), "NO_COLOR": ""}
    command: list[Word] = [SYMTOP, "history", "--dir", folder / "store", "--frames", "script"]
    with terminal([*command, "--window", 15], WIDTH, HEIGHT, env) as pane:
        pane.wait_for("log_in")
        pane.press("S")
        pane.wait_for("^>.*show_cart")
        time.sleep(5)
        return pane.text(colours=True)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(svg(capture(public_folder()), WIDTH))
