"""Headless Chromium, driven through WebDriver on loopback. It can resolve no host."""

import contextlib
import json
import os
import re
import urllib.request
from pathlib import Path
from typing import Any, Iterator

from harness.programs import running, wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1200,800",
]


class Browser:
    def __init__(self, url: str) -> None:
        self.url = url
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(self, path: str, method: str = "POST", **body: Any) -> Any:
        data = json.dumps(body).encode() if method == "POST" else None
        request = urllib.request.Request(self.url + path, data, method=method)
        with self.opener.open(request, timeout=120) as reply:
            return json.load(reply)["value"]

    def open(self, path: Path) -> None:
        self.send("/url", url=path.as_uri())

    def evaluate(self, expression: str) -> Any:
        return self.send("/execute/sync", script=f"return {expression}", args=[])

    def find(self, selector: str) -> str:
        found = self.send("/element", using="css selector", value=selector)
        return f"/element/{next(iter(found.values()))}"

    def click(self, selector: str) -> None:
        self.send(self.find(selector) + "/click")

    def type(self, keys: str) -> None:
        strokes = [{"type": move, "value": key} for key in keys for move in ("keyDown", "keyUp")]
        self.send("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])


@contextlib.contextmanager
def browser(chromium: str, driver: str, folder: Path) -> Iterator[Browser]:
    log = folder / "driver.log"
    with log.open("w") as output, running([driver, "--port=0"], stdout=output, stderr=output):
        started = wait_until(
            lambda: re.search(r"successfully on port (\d+)", log.read_text()), "chromedriver"
        )
        assert started
        flags = [*FLAGS, f"--user-data-dir={folder / 'chromium'}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        session = Browser(f"http://127.0.0.1:{started[1]}/session")
        options = {"goog:chromeOptions": {"binary": chromium, "args": flags}}
        session.url += "/" + session.send("", capabilities={"alwaysMatch": options})["sessionId"]
        try:
            yield session
        finally:
            session.send("", method="DELETE")
