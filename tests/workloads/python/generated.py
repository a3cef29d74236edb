"""generated.py COUNT: makes, runs and drops functions that differ only in name. Meanwhile the
thread has the function's name."""

import os
import sys

SOURCE = """
def {}():
    for i in range(40_000):
        pass
"""

comm = os.open("/proc/self/comm", os.O_WRONLY)
for number in range(int(sys.argv[1])):
    name, scope = f"made_{number:04}", {}
    os.write(comm, name.encode())
    exec(SOURCE.format(name), scope)
    scope.pop(name)()
