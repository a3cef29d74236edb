"""threads.py SECONDS: one thread holds the GIL and one does not, while many others wait."""

import hashlib
import sys
import threading
import time


def holds_gil():
    while time.thread_time() < float(sys.argv[1]):
        sum(i * i for i in range(10_000))


def releases_gil():
    while time.thread_time() < float(sys.argv[1]):
        hashlib.pbkdf2_hmac("sha1", b"secret", b"salt", 50_000)


busy = [threading.Thread(target=target) for target in (holds_gil, releases_gil)]
done = threading.Event()
for thread in [*busy, *(threading.Thread(target=done.wait) for _ in range(50))]:
    thread.start()
for thread in busy:
    thread.join()
done.set()
