"""What Java's and JavaScript's frames cost at 999 Hz on a stack of 42."""

from typing import Iterator

from bench import Figure
from bench.bench_scripts import RECORD, cost
from harness import java
from harness.programs import Word
from harness.scripts import scripts_of


def measure() -> Iterator[Figure]:
    commands: dict[str, list[Word]] = {
        "Java": ["java", "-cp", java.classes(), "Deep"],
        "Node": ["node", scripts_of("node") / "deep.js"],
    }
    for name, command in commands.items():
        slowdown, cpu = cost(command, RECORD)
        yield Figure(f"CPU with {name} frames", f"{cpu:.1f}%", "", "3%", cpu <= 3)
        yield Figure(f"Slowdown with {name} frames", f"{slowdown:.1f}%", "", "4%", slowdown <= 4)
