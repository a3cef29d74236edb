"""Works 42 frames deep, in 42 functions, for the seconds on each line of input, and prints the
rounds that it made."""

import sys
import time


def innermost_work():
    rounds, end = 0, time.monotonic() + float(line)
    while time.monotonic() < end:
        total = 0
        for i in range(2000):
            total += i * i
        rounds += 1
    return rounds


level_0 = innermost_work
for n in range(1, 41):
    exec(f"def level_{n}(): return level_{n - 1}()")
for line in sys.stdin:
    print(globals()["level_40"](), flush=True)
