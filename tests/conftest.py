import os
import shutil

import pytest
from harness import rerun
from harness.daemon import cgroup_root, remove_cgroup
from harness.programs import public_folder, shared_folder


def pytest_configure(config):
    config.pluginmanager.register(rerun)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path_factory):
    """Keeps the user's configuration, cache and network settings out of the tests."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(shared_folder()))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    for name in ("DEBUGINFOD_URLS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_races(monkeypatch):
    """A race fails the test even if its symtop is killed, or its exit status goes unchecked."""
    if os.environ.get("SYMTOP_SANITIZE") != "thread":
        yield
        return
    reports = public_folder()
    # A symtop that gives up on a stuck output exits without joining its threads.
    monkeypatch.setenv(
        "TSAN_OPTIONS", f"atexit_sleep_ms=0 report_thread_leaks=0 log_path={reports}/race"
    )
    yield
    assert "".join(path.read_text() for path in reports.iterdir()) == ""


def lacking(reason):
    """CI has root and every package, so there a test that would skip fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def root():
    if os.geteuid() != 0:
        lacking("needs root")


@pytest.fixture
def cgroup(root):
    if not (mount := cgroup_root()):
        pytest.skip("needs a writable cgroup2 mount")
    path = mount / f"symtop-test-{os.getpid()}"
    path.mkdir()
    yield path
    remove_cgroup(path)


@pytest.fixture
def need():
    """need("nginx") gives the program's path. Without it the test skips, or in CI fails."""

    def find(program):
        path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")
        if not path:
            lacking(f"{program} is not installed")
        return path

    return find
