"""Run one workload under one tracer, and print its cost as JSON.

The figures cover the run and the tracer's flush, and neither imports nor making the text.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from langchain_core.callbacks import BaseCallbackHandler

from benchmarks.agents import WORKLOADS


class Announcer(BaseCallbackHandler):
    """Prints a line as each call ends. It follows the recorder, so that call is then on disk."""

    def on_llm_end(self, response, **kwargs) -> None:
        os.write(1, f"finished {time.time()}\n".encode())


_inside: list[float] = []
"""CPU seconds of each call to our recorder."""


def _clocked(handler: BaseCallbackHandler) -> BaseCallbackHandler:
    def clock(hook, *arguments, **named):
        started = time.thread_time()
        hook(*arguments, **named)
        _inside.append(time.thread_time() - started)

    for name in vars(type(handler)):
        if name.startswith("on_"):
            setattr(handler, name, partial(clock, getattr(handler, name)))
    return handler


def start_tracer(name: str, folder: Path, url: str) -> tuple[list[BaseCallbackHandler], Callable[[], object]]:
    """Gives the tracer's callbacks and its flush. Peers export in batches, and keep their other defaults."""
    if name == "ctxviz":
        from ctxviz import Recorder

        return [_clocked(Recorder(folder))], lambda: None
    if name == "Phoenix":
        from openinference.instrumentation.langchain import LangChainInstrumentor
        from phoenix.otel import register

        provider = register(endpoint=f"{url}/v1/traces", batch=True, verbose=False)
        LangChainInstrumentor().instrument(tracer_provider=provider)
        return [], lambda: provider.force_flush(timeout_millis=300_000)
    if name == "MLflow":
        import mlflow

        mlflow.set_tracking_uri(url)
        mlflow.set_experiment("bench")
        mlflow.langchain.autolog()
        return [], mlflow.flush_trace_async_logging
    return [], lambda: None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("calls", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tracer", choices=["none", "ctxviz", "Phoenix", "MLflow"], default="ctxviz")
    parser.add_argument("--url", default="", help="of a peer's server")
    parser.add_argument("--thread", default="", help="names the thread, and seeds its reports")
    parser.add_argument("--pace", type=float, default=0.0, help="seconds that the model takes over a call")
    parser.add_argument("--announce", action="store_true", help="print a line as each call ends")
    options = parser.parse_args()

    callbacks, flush = start_tracer(options.tracer, options.folder, options.url)
    seed = {"seed": options.thread} if options.thread else {}
    workload = WORKLOADS[options.workload](options.folder, options.calls, **seed)
    workload.model.pace = options.pace
    wall, cpu = time.perf_counter(), time.process_time()
    workload.run(callbacks + [Announcer()] * options.announce, options.thread)
    flush()
    cost = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "inside": sum(_inside)}
    print(json.dumps(cost | {"calls": len(workload.model.replies), "content": workload.content_bytes}))


if __name__ == "__main__":
    main()
