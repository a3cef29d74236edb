"""alternate.py SECONDS: changes every 50 microseconds between functions in two C libraries."""

import hashlib
import sys
import time
import zlib


def uses_zlib(data):
    zlib.crc32(data)


def uses_crypto(data):
    hashlib.sha1(data).digest()


def input_for(function):
    data, times = bytes(100_000), []
    for _ in range(20):
        start = time.perf_counter()
        function(data)
        times.append(time.perf_counter() - start)
    return bytes(int(len(data) * 50e-6 / min(times)))


def main():
    first, second = input_for(uses_zlib), input_for(uses_crypto)
    while time.process_time() < float(sys.argv[1]):
        for _ in range(100):
            uses_zlib(first)
            uses_crypto(second)


main()
