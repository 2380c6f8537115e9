"""Checks spread over a Dask cluster. Every worker needs samebits, and the same files at the same paths."""

import functools
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ._native import Function, Project
from .commands import PROGRAM
from .results import Report, Reports

Settings = dict[str, Any]


class _Sent:
    """A Python port, tied to the source that each machine has for it."""

    def __init__(self, port: Callable[..., Any]) -> None:
        self.port = port

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        return self.port(*given, **named)

    @property
    def _samebits_identity(self) -> str:
        port = self.port.func if isinstance(self.port, functools.partial) else self.port
        module, name = getattr(port, "__module__", None), getattr(port, "__qualname__", "")
        # What a worker cannot import is sent whole.
        is_sent = module in (None, "__main__", "__mp_main__") or "<" in name
        source = None if is_sent else getattr(sys.modules.get(str(module)), "__file__", None)
        return hashlib.sha256(Path(source).read_bytes() if source else b"").hexdigest()


def _shards(client: Any) -> int:
    return 4 * max(1, sum(client.nthreads().values()))


def _part(function: Function, port: Any, shard: tuple[int, int], settings: Settings) -> bytes:
    # Dask gives each task one core.
    return function.verify_part(port, shard, **{"jobs": 1, **settings})


def _submit(client: Any, function: Function, port: Any, shards: int | None, settings: Settings) -> Any:
    if "state" in settings:
        raise TypeError("`state` is the file of one shard, and cannot be used on a cluster")
    if shards is not None and shards < 1:
        raise ValueError("`shards` must be at least 1")
    function.__reduce__()  # Dask would hide why it cannot be sent.
    if settings.get("cases_from"):
        settings = {**settings, "cases_from": os.path.abspath(settings["cases_from"])}
    count = min(shards or _shards(client), function.count_cases(**settings))
    return [client.submit(_part, function, port, (k + 1, count), settings, pure=False) for k in range(count)]


def verify(
    client: Any,
    function: Function,
    port: str | os.PathLike[str] | Callable[..., Any] | None = None,
    *,
    shards: int | None = None,
    **settings: Any,
) -> Report:
    """`function.verify(port)`, with the same report as a run on one machine. The port cannot be a program.

    `client` is a `distributed.Client`. There are four shards for each of its threads, unless `shards` says.
    """
    if isinstance(port, str | os.PathLike):
        port = os.path.abspath(port)
    elif callable(port) and not isinstance(port, Function):
        port = _Sent(port)
    return function.merge(port, client.gather(_submit(client, function, port, shards, settings)), **settings)


def check(client: Any, project: Project, *, shards: int | None = None, **settings: Any) -> Reports:
    """`project.check()`, for a port that is a shared library."""
    functions = {key: project.function(*key) for key in project.checks}
    parts = {key: _submit(client, it, None, shards, settings) for key, it in functions.items()}
    return Reports(
        {key: it.merge(None, client.gather(parts[key]), **settings) for key, it in functions.items()}
    )


# The rest serves the command's --dask.


@functools.cache
def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise ImportError("Dask is not installed; run `pip install distributed`") from None
    # A client that fails on its address takes a minute to close.
    distributed.comm.addressing.resolve_address(address)
    client: Any = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    if not client.nthreads():
        print("note: the cluster has no worker yet; waiting for one", file=sys.stderr)
    return client


def _run(words: list[str], folder: str) -> bytes:
    # The command ends when this pipe closes, so it cannot outlive a killed worker.
    reading, writing = os.pipe()
    with open(reading, "rb") as life, open(writing, "wb"):
        done = subprocess.run([*PROGRAM, *words], cwd=folder, stdin=life, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("error: ")
        raise RuntimeError(f"a shard ended with status {done.returncode}: {said}")
    return done.stdout


def _run_all(address: str, lines: list[list[str]]) -> Iterator[bytes]:
    client, folder = _connect(address), os.getcwd()
    import distributed

    shards = [client.submit(_run, words, folder, pure=False) for words in lines]
    for shard in distributed.as_completed(shards, loop=client.loop):  # type: ignore[no-untyped-call]
        yield shard.result()
