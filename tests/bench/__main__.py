"""Runs every benchmark, or those named on the command line, and prints a table."""

import importlib
import sys
from pathlib import Path


def main() -> int:
    modules = sorted(Path(__file__).parent.glob("bench_*.py"))
    missed = 0
    print("| Figure | symtop | perf | Goal | |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or [module.stem.removeprefix("bench_") for module in modules]:
        for figure in importlib.import_module(f"bench.bench_{name}").measure():
            verdict = {True: "met", False: "MISSED", None: ""}[figure.met]
            cells = (figure.name, figure.symtop, figure.rival, figure.goal, verdict)
            print("|", " | ".join(cells), "|", flush=True)
            missed += figure.met is False
    return 1 if missed else 0


sys.exit(main())
