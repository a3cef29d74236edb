"""Which failures get a second run."""

import os
import sys

import pytest
from harness.programs import ROOT, run

SUITE = """
import subprocess
runs = []
def test_it():
    runs.append(1)
    if len(runs) <= {failures}:
        {fault}
"""


@pytest.mark.parametrize(
    "fault, failures, reruns, status",
    [
        ("assert 'a' == 'b'", 1, 1, 0),
        ("assert 'a' == 'b'", 2, 1, 1),
        ("assert 'a' == 'b'", 1, 0, 1),
        ("assert False, 'status -11: '", 1, 1, 1),
        ("assert False, 'ERROR: AddressSanitizer'", 1, 1, 1),
        ("raise subprocess.TimeoutExpired('symtop', 1)", 1, 1, 1),
    ],
)
def test_only_a_single_failed_assertion_is_forgiven(tmp_path, fault, failures, reruns, status):
    (tmp_path / "test_it.py").write_text(SUITE.format(fault=fault, failures=failures))
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "SYMTOP_RERUNS": str(reruns)}
    command = [sys.executable, "-m", "pytest", "-p", "harness.rerun"]
    result = run(command, status=status, cwd=tmp_path, env=environment)
    assert status or "failed, and was run again" in result.stdout
