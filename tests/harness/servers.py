"""Real servers from Debian's packages, on loopback, each with a configuration of its own."""

import contextlib
import signal
import socket
import subprocess
from pathlib import Path
from typing import Iterator

from harness.programs import AS_NOBODY, public_folder, run, running, wait_until

NGINX_CONFIGURATION = """
daemon off;
worker_processes 2;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; location / {{ return 200 "hello\\n"; }} }}
}}
"""

Server = tuple[subprocess.Popen[str], int]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(program: str) -> Iterator[Server]:
    folder, port = public_folder(), free_port()
    (folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port))
    with running([program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as master:
        wait_until(lambda: is_listening(port), "nginx")
        yield master, port


def postgres_programs() -> Path:
    return max(Path("/usr/lib/postgresql").glob("*/bin"))


@contextlib.contextmanager
def postgres() -> Iterator[Server]:
    """With pgbench's tables in the database postgres, for the user postgres. Needs root."""
    folder, port, programs = public_folder(), free_port(), postgres_programs()
    client = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
    run(
        [*AS_NOBODY, programs / "initdb", "-N", "-A", "trust", "-U", "postgres", "data"], cwd=folder
    )
    settings = ["-h", "127.0.0.1", "-p", str(port), "-k", "", "-F", "-c", "autovacuum=off"]
    command = [*AS_NOBODY, str(programs / "postgres"), "-D", "data", *settings]
    with running(command, cwd=folder, stderr=subprocess.DEVNULL) as postmaster:
        try:
            ready = [str(programs / "pg_isready"), *client]
            wait_until(lambda: run(ready, status=None).returncode == 0, "PostgreSQL")
            run([programs / "pgbench", "-i", "-q", *client, "postgres"])
            yield postmaster, port
        finally:
            # Its children have process groups of their own.
            postmaster.send_signal(signal.SIGQUIT)
            postmaster.wait(20)
