"""What the history costs, on made-up stacks of 48 frames. Times are CPU time."""

from typing import Iterator

from bench import Figure
from harness.programs import BUILD, run

KEYS = {
    "functions": "table, details and timeline",
    "filter": "a filter keystroke",
    "tree": "tree or flame graph",
    "bottom-up": "bottom-up tree",
    "threads": "threads",
    "libraries": "libraries",
}
BASE = {"seconds": 10, "rate": 10_000, "stacks": 1000, "threads": 8, "objects": 10}
# Caches hold less of a larger history, so exactly ten is not to be had.
MOST_FOR_TENFOLD = 13


def costs(**changes: int) -> dict[str, float]:
    """Milliseconds by operation, the least of three runs."""
    command = [str(BUILD / "tests/tools/history_cost"), *map(str, (BASE | changes).values())]
    outputs = (run(command).stdout.split() for _ in range(3))
    runs = [dict(zip(words[::2], words[1::2])) for words in outputs]
    return {name: min(float(times[name]) for times in runs) for name in runs[0]}


def growth(name: str, small: dict[str, float], large: dict[str, float], most: float) -> Figure:
    add, refresh = (large[key] / small[key] for key in ("add", "functions"))
    cost = f"{add:.1f}x to add, {refresh:.1f}x to refresh"
    return Figure(f"History: {name}", cost, goal=f"{most}x", met=max(add, refresh) <= most)


def measure() -> Iterator[Figure]:
    base = costs()
    known_ns = base["add-again"] * 1e6 / (BASE["seconds"] * BASE["rate"])
    yield Figure(
        "History: adding a known stack", f"{known_ns:.0f} ns", "", "500 ns", known_ns < 500
    )

    crowded = costs(stacks=100_000)
    for key, name in KEYS.items():
        time = crowded[key]
        yield Figure(f"History: 100,000 stacks, {name}", f"{time:.1f} ms", "", "30 ms", time < 30)

    yield growth("10x the samples", base, costs(rate=100_000), MOST_FOR_TENFOLD)
    yield growth("10x the threads", costs(threads=1000), costs(threads=10_000), MOST_FOR_TENFOLD)
    yield growth("10x the objects", costs(objects=200), costs(objects=2000), MOST_FOR_TENFOLD)

    # Every stack is new, so the longer run has also reached the memory bound.
    short, long = (costs(seconds=seconds, rate=1000, stacks=10**9) for seconds in (200, 2000))
    ratio = long["functions"] / short["functions"]
    cost = f"{ratio:.1f}x of {short['functions']:.1f} ms"
    yield Figure("History: 10x the run, a refresh", cost, "", "1.5x", ratio <= 1.5)
    # A new filter judges the whole timeline's stacks, which lie further apart in a larger history.
    cost = f"{long['filter'] / short['filter']:.1f}x, to {long['filter']:.1f} ms"
    yield Figure("History: 10x the run, a new filter", cost, "", "30 ms", long["filter"] < 30)
