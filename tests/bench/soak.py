"""The live screen against a fork-and-exec storm, ever-new stacks, ever-new programs and dying JIT
processes: memory and descriptors must level off, and the totals stay exact. Takes the number of
minutes."""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

from harness.names import new_programs
from harness.programs import SYMTOP, Word, public_folder, workload
from harness.terminal import terminal

READINGS = 20
# The arguments are the seconds, a folder, and the three programs.
TARGET = """cd "$2"
"$4" "$1" "$2" &
while :; do
    "$5" --perf-basic-prof --no-logfile-per-isolate -e 'for (let i = 0; i < 1e8; i++);' &
    pid=$!
    wait $pid
    sleep 0.5
    rm -f /tmp/perf-$pid.map
done &
exec "$3" "$1" /bin/true
"""


def resident_megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def levels_off(curve: list[float]) -> bool:
    quarter = READINGS // 4
    return max(curve[-quarter:]) <= 1.1 * max(curve[quarter : 2 * quarter]) + 2


def main() -> int:
    seconds = 60 * float(sys.argv[1])
    summary_path = public_folder() / "soak.json"
    command: list[Word] = [SYMTOP, "--max-memory", "32M", "-o", summary_path, "--"]
    node = shutil.which("node") or sys.exit("node is not installed")
    command += ["sh", "-c", TARGET, "sh", 2 * seconds, public_folder()]
    command += [workload("novelty"), new_programs(), node]
    memory: list[float] = []
    descriptors: list[float] = []
    print("| Minute | Resident MB | Descriptors |\n|---|---|---|")
    with terminal(command, 140, 40) as screen:
        for reading in range(1, READINGS + 1):
            time.sleep(seconds / READINGS)
            memory.append(resident_megabytes(screen.pid()))
            descriptors.append(len(os.listdir(f"/proc/{screen.pid()}/fd")))
            minute = reading * seconds / READINGS / 60
            print(f"| {minute:g} | {memory[-1]:.1f} | {descriptors[-1]} |", flush=True)
        screen.press("q")
        assert screen.status(60) == 0

    summary = json.loads(summary_path.read_text())
    taken = sum(reader["samples"] for reader in summary["readers"])
    print(f"{summary['threads']['started']:,} processes; {taken:,} samples taken,", end=" ")
    print(f"{summary['samples']:,} in the history, {summary['lost']:,} lost")
    is_level = levels_off(memory) and levels_off(descriptors)
    print("levelled off" if is_level else "STILL GROWING")
    return 0 if is_level and taken == summary["samples"] else 1


if __name__ == "__main__":
    sys.exit(main())
