"""Install Phoenix and MLflow apart from ctxviz, and serve them to this machine only."""

import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.measure import ENVIRONMENT
from benchmarks.visits import processes
from tests.dashboard.served import Dashboard

REQUIREMENTS = {
    "Phoenix": ["arize-phoenix==23.6.0", "openinference-instrumentation-langchain"],
    "MLflow": ["mlflow==3.19.0"],
}
_SAME_AS_OURS = "deepagents", "langchain", "langchain-core", "langgraph"

# Its gRPC listener is not needed, and no setting turns it off.
_PHOENIX = """
from phoenix.server.grpc_server import GrpcServer
build = GrpcServer.__init__
GrpcServer.__init__ = lambda *given, **named: build(*given, **named | {"disabled": True})
from phoenix.server.main import main
main()
"""


def install(name: str, home: Path) -> Path:
    """Gives the environment's Python. With everything there already, this takes a moment."""
    python, uv = home / name / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, home / name], check=True)
    wanted = [*REQUIREMENTS[name], *(f"{library}=={version(library)}" for library in _SAME_AS_OURS)]
    subprocess.run([*uv, "pip", "install", "--python", python, "--compile-bytecode", *wanted], check=True)
    return python


class PeerServer(Dashboard):
    def __enter__(self):
        super().__enter__()
        sockets = [each for process in processes(self) for each in process.net_connections()]
        if exposed := [each for each in sockets if each.laddr.ip != "127.0.0.1"]:
            self.__exit__()
            raise RuntimeError(f"The server has sockets beyond 127.0.0.1: {exposed}")
        return self

    def __exit__(self, *failure):
        """Its workers would outlive it, and what it logs is its own affair."""
        for process in processes(self):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


def phoenix(python: Path, store: Path) -> PeerServer:
    command = [python, "-c", _PHOENIX, "serve", "--port"]
    return PeerServer(command, store, **ENVIRONMENT, PHOENIX_WORKING_DIR=store, PHOENIX_HOST="127.0.0.1")


def mlflow(python: Path, store: Path) -> PeerServer:
    """At its lightest: one worker, and no runners of background jobs."""
    command = [python, "-m", "mlflow", "server", "--backend-store-uri", f"sqlite:///{store}/mlflow.db"]
    command += ["--workers", 1, "--host", "127.0.0.1", "--port"]
    return PeerServer(command, store, **ENVIRONMENT, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
