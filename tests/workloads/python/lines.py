"""lines.py SECONDS: one line takes three times as long as another, far below it."""

import sys
import time

SOURCE = "def far(data):\n" + "\n" * 400 + "    sum(data)\n"


def work(data, thrice):
    sum(thrice)  # long
    for _ in (1,):
        sum(data)  # short


exec(compile(SOURCE, "far.py", "exec"))
data = [1.5] * 30_000
thrice = data * 3
while time.process_time() < float(sys.argv[1]):
    work(data, thrice)  # call
    globals()["far"](data)
