"""Run one workload under one tracer, and print its cost as JSON.

The figures cover the run and the tracer's flush, and neither imports nor making the text.
"""

import argparse
import json
import multiprocessing
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from langchain_core.callbacks import BaseCallbackHandler

from benchmarks.agents import WORKLOADS, Workload


class Announcer(BaseCallbackHandler):
    """Prints a line as each call ends. It follows the recorder, so that call is then on disk."""

    def on_llm_end(self, response, **kwargs) -> None:
        os.write(1, f"finished {time.time()}\n".encode())


def start_tracer(name: str, folder: Path, url: str) -> tuple[list[BaseCallbackHandler], Callable[[], object]]:
    """Gives the tracer's callbacks and its flush. Peers export in batches, and keep their other defaults."""
    if name == "ctxviz":
        from ctxviz import Recorder

        return [Recorder(folder)], lambda: None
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
    parser.add_argument("--paired", action="store_true", help="also give the CPU of an untraced twin")
    options = parser.parse_args()

    callbacks, flush = start_tracer(options.tracer, options.folder, options.url)
    seed = {"seed": options.thread} if options.thread else {}
    make = partial(WORKLOADS[options.workload], calls=options.calls, **seed)
    workload = make(options.folder)
    workload.model.pace = options.pace
    twin = _start_twin(make(Path(f"{options.folder}-untraced"))) if options.paired else None
    cost = _cost(workload, callbacks + [Announcer()] * options.announce, options.thread, flush)
    if twin:
        cost["untraced"] = twin()
    print(json.dumps(cost | {"calls": len(workload.model.replies), "content": workload.content_bytes}))


def _cost(workload: Workload, callbacks=(), thread: str = "", flush=lambda: None) -> dict:
    wall, cpu = time.perf_counter(), time.process_time()
    workload.run(callbacks, thread)
    flush()
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def _start_twin(workload: Workload) -> Callable[[], float]:
    """A fork takes turns with this process on one core, so the machine's changes of speed fall on both."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    forks = multiprocessing.get_context("fork")
    answer = forks.SimpleQueue()
    forks.Process(target=lambda: answer.put(_cost(workload)["cpu"])).start()
    return answer.get


if __name__ == "__main__":
    main()
