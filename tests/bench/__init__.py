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
    overflowed = summary["lost_to_full_rings"]
    lost = f"{summary['lost']} of {summary['samples']:,}, {overflowed} to full rings"
    return Figure(name, lost, "", "none to full rings", not overflowed)
