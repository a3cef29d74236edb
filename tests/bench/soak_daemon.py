"""The daemon beside a fork storm of distinct programs and recycled Python workers: memory and
descriptors must level off, and the store stay within --max-size. Takes the number of minutes."""

import os
import sys
import time

from bench.soak import READINGS, levels_off, resident_megabytes
from harness import servers
from harness.daemon import daemon, history, store_size
from harness.names import new_programs
from harness.programs import Word, public_folder, running, wait_until
from harness.scripts import scripts_of

# Small enough for an hour to fill it.
MAX_SIZE = 1 << 20
SLOWLY: list[Word] = ["nice", "-n", 19]


def main() -> int:
    seconds = 60 * float(sys.argv[1])
    store, port = public_folder() / "store", servers.free_port()
    storm: list[Word] = [*SLOWLY, new_programs(), 2 * seconds, public_folder()]
    site = [*SLOWLY, "gunicorn", "-b", f"127.0.0.1:{port}", "-w2", "--max-requests=20"]
    site += ["--log-level=error", "--preload", "shop.site:app"]
    load = [*SLOWLY, "wrk", "-t1", "-c1", f"-d{2 * seconds:.0f}", f"http://127.0.0.1:{port}/cart"]
    memory: list[float] = []
    descriptors: list[float] = []
    largest = 0
    print("| Minute | Resident MB | Descriptors | Largest store so far, KB |\n|---|---|---|---|")
    with running(storm) as forks, running(site, cwd=scripts_of("python")) as master:
        wait_until(lambda: servers.is_listening(port), "gunicorn")
        target = f"{forks.pid},{master.pid}"
        with running(load), daemon(store, "--max-size", MAX_SIZE, "-p", target) as symtop:
            start = time.monotonic()
            for reading in range(1, READINGS + 1):
                while time.monotonic() < start + reading * seconds / READINGS:
                    largest = max(largest, store_size(store))
                    time.sleep(0.5)
                memory.append(resident_megabytes(symtop.pid))
                descriptors.append(len(os.listdir(f"/proc/{symtop.pid}/fd")))
                row = f"{memory[-1]:.1f} | {descriptors[-1]} | {largest >> 10}"
                print(f"| {reading * seconds / READINGS / 60:g} | {row} |", flush=True)
            symtop.finish()

    summary = history(store).summary
    print(f"the store holds {summary['sampled_s']:.0f} s and {summary['samples']:,} samples")
    is_level = levels_off(memory) and levels_off(descriptors)
    print("levelled off" if is_level else "STILL GROWING")
    return 0 if is_level and largest <= MAX_SIZE else 1


sys.exit(main())
