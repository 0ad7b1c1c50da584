"""A real PostgreSQL and a real S3-compatible server, on loopback, and a link to them that can be cut."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import psycopg

HOST = "127.0.0.1"
PASSWORD = "correct-horse-battery"
S3_KEY, S3_SECRET = "test-access-key", "test-secret-key"


def postgres_programs():
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def free_ports(count):
    """Below those that the system hands out, or another test could take one while a server starts."""
    first = 20_000 + os.getpid() % 500 * 20
    return list(islice(filter(_is_free, range(first, 32_768)), count))


def _is_free(port):
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


@contextmanager
def postgres():
    """Yields the port. The user is `agent`."""
    programs, [port] = postgres_programs(), free_ports(1)
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="ctxviz-postgres-") as home:
        Path(home, "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)
        create = ["-Ddata", "-Uagent", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--no-sync"]
        subprocess.run([programs / "initdb", *create], user=user, cwd=home, check=True, capture_output=True)
        serve = [programs / "postgres", "-D", "data", "-h", HOST, "-p", str(port), "-k", "", "-F"]
        probe = [programs / "pg_isready", "-q", "-h", HOST, "-p", str(port)]
        with _running(serve, home, lambda: subprocess.call(probe) == 0, signal.SIGQUIT, user):
            yield port


def copy_thread(database, thread, copies):
    """Fill a checkpointer, and the store's namespace of that thread, without running an agent each time."""
    tables = dict.fromkeys(["checkpoints", "checkpoint_blobs", "checkpoint_writes"], "thread_id")
    with psycopg.connect(database) as connection:
        for table, name in (tables | {"store": "prefix"}).items():
            columns = [column.name for column in connection.execute(f"TABLE {table} LIMIT 0").description]
            renamed = f"regexp_replace({name}, %(word)s, 'copy-' || lpad(n::text, 5, '0'))"
            values = ", ".join(renamed if each == name else each for each in columns)
            rows = f"SELECT {values} FROM {table}, generate_series(1, %(copies)s) n WHERE {name} ~ %(word)s"
            connection.execute(f"INSERT INTO {table} {rows}", {"copies": copies, "word": rf"\m{thread}\M"})
        connection.execute("ANALYZE")


@contextmanager
def seaweed():
    """Yields the port of its S3 interface."""
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    with tempfile.TemporaryDirectory(prefix="ctxviz-s3-") as home:
        keys = [{"accessKey": S3_KEY, "secretKey": S3_SECRET}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        Path(home, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": home,
            "ip": HOST,
            "ip.bind": HOST,
            "s3": "true",
            "s3.config": f"{home}/s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": f"{home}/s3.sock",
            "filer.localSocket": f"{home}/filer.sock",
            "master.telemetry": "false",
            "master.raftHashicorp": "true",
            "master.heartbeatInterval": "100ms",
            "master.electionTimeout": "300ms",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
        }
        serve = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        with _running(serve, home, lambda: _listens(ports["s3.port"]), signal.SIGKILL):
            yield ports["s3.port"]
    for name, port in ports.items():  # It has no option to put these elsewhere.
        Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


def s3_environment(port):
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": S3_KEY,
        "AWS_SECRET_ACCESS_KEY": S3_SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextmanager
def _running(command, home, ready, stop, user=None):
    log = Path(home, "server.log")
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=home, user=user, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 90
            while not ready():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-2000:]
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Relay:
    """Passes connections on to a port, and drops them all once the server has sent `allowance` bytes."""

    def __init__(self, target, allowance=float("inf")):
        self.allowance, self._target, self.connections = allowance, target, 0
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.connections += 1
                server = socket.create_connection((HOST, self._target))
                for ends in (client, server, False), (server, client, True):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, counted):
        with source, suppress(OSError):
            while data := source.recv(4096):
                self.allowance -= len(data) * counted
                if self.allowance < 0:
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
