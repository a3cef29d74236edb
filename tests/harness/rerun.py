"""A second run for a test whose assertion fails.

Samples of a live program are random: among a thousand tests, one now and then lands in the
loader, or a virtual machine's host stalls it and shifts a share. So a failed assertion gets one
more run, after all other tests, and the summary shows the first failure. A crash, a sanitizer's
report or a program that never ends gets none, nor do more than MOST_RERUNS tests.
SYMTOP_RERUNS=0 turns this off, to look for a rare fault.
"""

import os
import re
import time
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from _pytest.terminal import TerminalReporter

MOST_RERUNS = int(os.environ.get("SYMTOP_RERUNS", 20))
LONGEST_WAIT_FOR_CALM_S = 40
# The signals are ILL, ABRT, BUS, FPE and SEGV.
CRASH = re.compile(r"Sanitizer|runtime error:|(status |assert |returncode=)-(4|6|7|8|11)\b")

may_rerun: set[pytest.Item] = set()
first_failures: dict[pytest.Item, pytest.TestReport] = {}


def pytest_runtest_makereport(item: pytest.Item, call: "pytest.CallInfo[None]") -> None:
    error = call.excinfo.value if call.excinfo else None
    if isinstance(error, AssertionError) and not CRASH.search(str(error)):
        may_rerun.add(item)


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool:
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    failed = [report for report in reports if report.failed]
    is_first = item not in first_failures and len(first_failures) < MOST_RERUNS
    if is_first and item in may_rerun and [report.when for report in failed] == ["call"]:
        first_failures[item] = failed[0]
        return True
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def stolen_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def is_calm() -> bool:
    """Only a busy CPU has time stolen from it."""
    before, end = stolen_seconds(), time.monotonic() + 0.5
    while time.monotonic() < end:
        pass
    return stolen_seconds() - before < 0.015


def pytest_runtestloop(session: pytest.Session) -> bool | None:
    if session.testsfailed or session.config.option.collectonly:
        return None
    for item, following in zip(session.items, [*session.items[1:], None]):
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
    patience = time.monotonic() + LONGEST_WAIT_FOR_CALM_S
    for item in first_failures:
        while time.monotonic() < patience and not is_calm():
            pass
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    return True


def pytest_terminal_summary(terminalreporter: TerminalReporter) -> None:
    for report in first_failures.values():
        terminalreporter.section(f"failed, and was run again: {report.nodeid}")
        terminalreporter.line(report.longreprtext)
