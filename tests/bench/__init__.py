"""Benchmarks. Each module named bench_*.py has a `measure()` that yields Figures."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Figure:
    name: str
    symtop: str
    rival: str = ""
    goal: str = ""
    met: bool | None = None  # None where there is no goal


def loss_figure(name: str, summary: dict[str, Any]) -> Figure:
    """Only samples that found a ring full are the profiler's doing."""
    overflowed = any("buffers filled" in notice["cause"] for notice in summary["notices"])
    lost = f"{summary['lost']} of {summary['samples']:,}"
    if summary["lost"] and not overflowed:
        lost += ", dropped by the kernel with room in the rings"
    return Figure(name, lost, "", "none to full rings", not overflowed)
