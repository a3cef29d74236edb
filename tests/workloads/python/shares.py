"""shares.py SECONDS: runs four functions for random spells, and prints each one's CPU time."""

import json
import random
import sys
import time
import zlib

TEXT = bytes(random.choices(b"symtop", k=3000))


def spin(rounds):
    total = 0
    for i in range(rounds):
        total += i * i


def heavy(size):
    spin(5000 * size)


def light(size):
    spin(1500 * size)


def inline(size):
    total = 0
    for i in range(3000 * size):
        total ^= i + 1


def native(size):
    for _ in range(size):
        compressor.compress(TEXT)


compressor = zlib.compressobj()
spent = dict.fromkeys((heavy, light, inline, native), 0)
while sum(spent.values()) < float(sys.argv[1]):
    for function in spent:
        start = time.thread_time()
        function(random.randint(10, 40))
        spent[function] += time.thread_time() - start
print(json.dumps({f.__name__: seconds for f, seconds in spent.items()}), file=sys.stderr)
