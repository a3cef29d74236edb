"""Benchmarks. Each module named bench_*.py has a `measure()` that yields Figures."""

from dataclasses import dataclass


@dataclass
class Figure:
    name: str
    symtop: str
    rival: str = ""
    goal: str = ""
    met: bool | None = None  # None where there is no goal
