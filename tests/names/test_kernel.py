"""The kernel's names, and the cache that spares reading them again."""

import os
import struct
from pathlib import Path

import pytest

from harness.names import attach, ready, script, whole_percent
from harness.programs import SYMTOP, record, run, workload
from harness.terminal import terminal

RANDOM = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=800"]


def is_named():
    return whole_percent(record("--no-bpf", "--", *RANDOM), "read", "vfs_read_[k]") >= 75


@pytest.fixture
def cache(root, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "symtop/kernel-symbols"


def test_cache_is_reused_and_holds_no_address(cache):
    assert is_named()
    written = cache.stat().st_ino
    assert is_named() and cache.stat().st_ino == written
    lines = Path("/proc/kallsyms").read_text().splitlines()
    address = next(int(line.split()[0], 16) for line in lines if line.endswith(" vfs_read"))
    assert struct.pack("Q", address) not in cache.read_bytes()


def test_cache_that_is_damaged_or_of_another_kernel_is_replaced(cache):
    assert is_named()
    good = cache.read_bytes()
    other_kernel = good[:16] + bytes(20) + good[36:]
    for bad in (good.replace(b"\0vfs_read\0", b"\0vfs_fake\0"), good[:5000], other_kernel):
        cache.write_bytes(bad)
        assert is_named() and cache.read_bytes() == good


def test_no_cache_in_another_users_folder(cache):
    os.chown(cache.parents[1], 65534, 65534)
    assert is_named() and not cache.parent.exists()


def test_the_screen_reads_the_kernels_names_at_once_where_it_is_busy(cache):
    with terminal([SYMTOP, "--no-bpf", "--", *RANDOM[:-1]]) as pane:
        pane.wait_for(r" [a-z_]\w+ +\[kernel\]")
    assert cache.exists()


def test_the_screen_puts_off_the_names_of_a_quiet_kernel_until_a_key(cache):
    lumped = r"\[kernel\] +\[kernel\]"
    with terminal([SYMTOP, "--no-bpf", "--", workload("crunch"), 60], height=60) as pane:
        pane.wait_for(lumped)
        pane.press("n")
        pane.wait_gone(lumped)
        pane.wait_for(r" [a-z_]\w+ +\[kernel\]")
    assert cache.exists()


def test_names_that_are_looked_up_are_those_of_the_list(cache):
    looked_up = record("--", *RANDOM)
    assert not cache.exists()
    listed = record("--no-bpf", "--", *RANDOM)
    assert max(looked_up.stacks, key=lambda s: s[1])[0] == max(listed.stacks, key=lambda s: s[1])[0]
    assert whole_percent(looked_up, "read", "vfs_read_[k]") >= 75


def test_a_call_without_arguments_is_not_named_as_for_32_bit_programs(cache):
    loop = "import os\nfor _ in range(10**6): os.sched_yield()"
    names = {
        row["name"] for row in record("--", "/usr/bin/python3", "-c", loop).summary["functions"]
    }
    assert any(name.endswith("sys_sched_yield") for name in names)
    assert not any(name.startswith("__ia32_") for name in names)


@pytest.mark.parametrize("options", [[], ["--no-bpf"]])
def test_bpf_program_is_named(root, options):
    if run([script(), "bpf", 0], status=None).returncode:
        pytest.skip("this kernel loads no BPF program")
    with ready([script(), "say", "ready", "bpf", 60]) as process:
        top = attach(process.pid, *options).summary["functions"][0]
    assert top["name"].startswith("bpf_prog_") and top["name"].endswith("_multiply")
    assert top["object"] == "[bpf]"
