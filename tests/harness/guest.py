"""Debian's kernel under QEMU's software emulation, with no network and no disk."""

import base64
import os
import shutil
import subprocess
from pathlib import Path

from harness.programs import BUILD, ROOT, run

MACHINES = {
    "amd64": ("qemu-system-x86_64 -machine q35 -cpu max", "ttyS0"),
    # QEMU's own cipher signs return addresses many times faster than the architecture's.
    "arm64": ("qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off", "ttyAMA0"),
}
COMMON = "-accel tcg -smp 8,sockets=2,cores=4 -m 1G -nodefaults -nic none -display none -no-reboot"
TIMEOUT = 3600


def pack_initramfs(folder: Path) -> Path:
    root, stage = folder / "root", folder / "stage"
    shutil.rmtree(stage, ignore_errors=True)
    for name in ("bin", "dev", "etc", "opt", "proc", "sys", "tmp"):
        (stage / name).mkdir(parents=True)
    for pattern in ("lib*/ld-*", "lib/*-linux-gnu/*.so*", "usr/lib/*-linux-gnu/*.so*"):
        for library in root.glob(pattern):
            copy = stage / library.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy, follow_symlinks=False)
    for program in (
        folder / "symtop",
        folder / "tests/tools/step_unwind",
        *folder.glob("workloads/*"),
    ):
        shutil.copy(program, stage / "opt")
    shutil.copy(root / "bin/busybox", stage / "bin")
    shutil.copy(ROOT / "tests/vm/init", stage)
    (stage / "etc/passwd").write_text("nobody:x:65534:65534::/results:/bin/sh\n")
    (stage / "etc/group").write_text("nogroup:x:65534:\n")
    archive = "chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs"
    run(["sh", "-c", archive], cwd=stage)
    return folder / "initramfs"


def run_guest(arch: str) -> Path:
    """Runs tests/vm/init, and returns the folder of its results. The console's log is beside it."""
    folder = BUILD / "vm" / arch
    machine, console = MACHINES[arch]
    log, results = folder / "console.log", folder / "results"
    command = [*machine.split(), *COMMON.split(), "-serial", f"file:{log}"]
    command += ["-kernel", os.fspath(folder / "kernel")]
    command += ["-initrd", os.fspath(pack_initramfs(folder))]
    # Kernel messages would land inside the archive.
    command += ["-append", f"console={console} loglevel=1 panic=-1"]
    run(command, timeout=TIMEOUT)

    text = log.read_text(errors="replace")
    assert "--- end" in text, f"the guest stopped early:\n{text[-4000:]}"
    archive = base64.b64decode(text.split("--- results")[1].split("--- end")[0])
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir()
    subprocess.run(["tar", "-xzm", "--no-same-owner", "-C", results], input=archive, check=True)
    return results
