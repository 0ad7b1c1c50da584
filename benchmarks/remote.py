"""One Postgres thread among ten and among 10,000, and a folder in object storage beside one on disk."""

import gc
import os
import sys
import time
from pathlib import Path
from statistics import median

import psycopg
import s3fs
from deepagents.backends import StateBackend, StoreBackend
from deepagents.middleware import FilesystemMiddleware
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore

from benchmarks.agents import reports
from benchmarks.feed import feed
from benchmarks.measure import CTXVIZ, ENVIRONMENT, heading, middle, row, size_of, timed
from ctxviz.sources import postgres
from tests.remote import servers

THREADS = 10, 10_000
BACKENDS = {
    "state": StateBackend,
    "the store, under (thread, …)": lambda: StoreBackend(namespace=lambda runtime: ("t", "files")),
    "the store, under (…, thread)": lambda: StoreBackend(namespace=lambda runtime: ("files", "t")),
}
READS = 10
DOWNLOAD = "import s3fs, sys; s3fs.S3FileSystem().get('bench/', sys.argv[1], recursive=True, batch_size=16)"


def measure(scratch: Path, repeats: int) -> None:
    heading("Postgres", "Files in", "Threads", "Open one", "List 100", "Open the newest")
    with servers.postgres() as port:
        server = f"postgresql://agent:{servers.PASSWORD}@{servers.HOST}:{port}"
        for name, backend in BACKENDS.items():
            for threads in THREADS:
                with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                    connection.execute("DROP DATABASE IF EXISTS bench")
                    connection.execute("CREATE DATABASE bench")
                _fill(url := f"{server}/bench", backend(), threads)
                one = _milliseconds(repeats * READS, postgres.read_postgres, url, "t")
                page = _milliseconds(repeats * READS, postgres.list_threads, url, "", 100)
                row(name, f"{threads:,}", one, page, _milliseconds(repeats, postgres.read_postgres, url))
    _object_storage(scratch, repeats)


def _fill(url: str, backend, threads: int) -> None:
    """One real thread of four calls and three offloads, and copies of it."""
    with PostgresSaver.from_conn_string(url) as saver, PostgresStore.from_conn_string(url) as store:
        saver.setup()
        store.setup()
        offloading = FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=300)
        settings = {"backend": backend, "checkpointer": saver, "store": store, "middleware": [offloading]}
        reports(None, 4, **settings).run(thread="t")
    servers.copy_thread(url, "t", threads - 1)


def _milliseconds(repeats: int, read, *arguments) -> str:
    seconds = []
    for _ in range(repeats):
        gc.collect()  # A thread's folder is reused for as long as it is in memory.
        started = time.perf_counter()
        read(*arguments)
        seconds.append(time.perf_counter() - started)
    return f"{median(seconds) * 1000:,.0f} ms"


def _object_storage(scratch: Path, repeats: int) -> None:
    folder = scratch / "offload"
    for thread in range(10):
        feed(folder, 99, f"t{thread}", 50_000, 1, window=10_000)
    with servers.seaweed() as port:
        for environment in os.environ, ENVIRONMENT:
            environment.update(servers.s3_environment(port))
        storage = s3fs.S3FileSystem()
        storage.mkdir("bench")
        storage.put(f"{folder}/", "bench/offload/", recursive=True, batch_size=8)
        files = len(storage.find("bench"))
        heading("Object storage", f"Audit of {files:,} files, {size_of(folder) / 1e6:.0f} MB", "Cost")
        for where, path in ("On disk", folder), ("In SeaweedFS, over loopback", "s3://bench/offload"):
            row(where, middle(timed(*CTXVIZ, "audit", path, "--json") for _ in range(repeats)))
        downloads = (timed(sys.executable, "-c", DOWNLOAD, scratch / str(n)) for n in range(repeats))
        row("Only downloading it, with s3fs", middle(downloads))
