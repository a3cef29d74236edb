"""waits.py ROUNDS: waits in two functions and works in a third, and prints each one's time."""

import json
import sys
import time


def naps():
    time.sleep(0.012)


def sleeps():
    time.sleep(0.03)


def works():
    sum(i * i for i in range(50_000))


spent = dict.fromkeys((naps, sleeps, works), 0)
for _ in range(int(sys.argv[1])):
    for function in spent:
        start = time.monotonic()
        function()
        spent[function] += time.monotonic() - start
print(json.dumps({f.__name__: seconds for f, seconds in spent.items()}), file=sys.stderr)
