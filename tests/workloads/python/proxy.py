"""A server whose handlers wait for a slow backend, a lock, a pipe and a child. Prints its port."""

import concurrent.futures
import http.server
import os
import socket
import subprocess
import threading
import time

ledger = threading.Lock()
pool = concurrent.futures.ThreadPoolExecutor(1)
backend = socket.create_server(("127.0.0.1", 0))


def answer_slowly():
    while True:
        with backend.accept()[0] as client:
            time.sleep(0.02)
            client.send(b"!")


def ask_backend(timeout):
    with socket.create_connection(backend.getsockname(), timeout) as connection:
        connection.recv(1)


def fetch():
    ask_backend(None)


def fetch_with_timeout():
    ask_backend(30)


def release_later():
    time.sleep(0.02)
    ledger.release()
    time.sleep(0.02)


def book():
    ledger.acquire()
    threading.Timer(0, release_later).start()
    with ledger:
        pass


def read_pipe():
    reader, writer = os.pipe()
    threading.Timer(0.02, os.close, [writer]).start()
    os.read(reader, 1)
    os.close(reader)


def run_child():
    subprocess.call(["/bin/sleep", "0.02"])


def await_future():
    pool.submit(time.sleep, 0.02).result()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        for step in (fetch, fetch_with_timeout, book, read_pipe, run_child, await_future):
            step()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


threading.Thread(target=answer_slowly, daemon=True).start()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
