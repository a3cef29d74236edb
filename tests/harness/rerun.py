"""A second measurement for a test that misses a bound.

Shares that are sampled from a live program are random, and a machine that stalls for a moment
shifts them. So a test that fails only on a bound between two numbers is run once more, and the
summary shows its first failure. Nothing else is: no wrong value, crash, time-out or sanitizer
report, and no more than MOST_REMEASURED tests in a run.
"""

import numbers
from typing import Any

import pytest
from _pytest.python_api import ApproxBase
from _pytest.runner import runtestprotocol
from _pytest.terminal import TerminalReporter

MOST_REMEASURED = 3

missed_bounds: list[bool] = []
first_failures: list[pytest.TestReport] = []


def pytest_assertrepr_compare(op: str, left: Any, right: Any) -> None:
    is_bound = op in ("<", "<=", ">", ">=") or isinstance(right, ApproxBase)
    missed_bounds.append(is_bound and isinstance(left, numbers.Real))


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    missed_bounds.clear()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    failed = [report for report in reports if report.failed]
    if (
        [report.when for report in failed] == ["call"]
        and missed_bounds[-1:] == [True]
        and len(first_failures) < MOST_REMEASURED
    ):
        first_failures.append(failed[0])
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter: TerminalReporter) -> None:
    for report in first_failures:
        terminalreporter.section(f"missed a bound, and was measured again: {report.nodeid}")
        terminalreporter.line(report.longreprtext)
