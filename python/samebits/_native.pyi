import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, final

from typing_extensions import Buffer

from .results import Answer, Outcome, Ported, Report, Reports
from .values import Object

_Path = str | os.PathLike[str]
_Port = Callable[..., Any] | _Path | list[str]

__version__: str

def run_command(words: Sequence[str]) -> int: ...
def watch_signals() -> None: ...
def load(path: _Path, **options: Any) -> Binary:
    """Loads a binary and runs its start-up. The options are the command line's: `fpu="d3d9"`, `lib=[…]`."""

def replay(path: _Path, port: _Port, **given: Any) -> Report:
    """Checks a port against a recording. It takes the tolerances of `verify`, `symbol` and `jobs`."""

@final
class Binary:
    """A loaded binary. Its calls all start from the same state, and any thread may use it."""

    @property
    def path(self) -> Path: ...
    def function(
        self,
        prototype: str,
        *,
        at: int | None = None,
        until: int | None = None,
        slot: int | tuple[int, int] | None = None,
    ) -> Function:
        """The function that a prototype gives, or a name whose types the binary knows."""

    def info(self, pattern: str | None = None) -> Answer:
        """What the file is, and its exports, symbols and imports."""

    def classes(self, pattern: str | None = None) -> Answer:
        """Its C++ classes, with their bases and virtual functions."""

    def explain(self, function: str | int) -> Answer:
        """How the function with this name or address is called, and what a port must copy."""

    def session(self) -> Session:
        """A process that starts where this binary's calls do, and keeps what is done to it."""

@final
class Function:
    """A function of a binary."""

    @property
    def address(self) -> int: ...
    @property
    def name(self) -> str: ...
    def __call__(self, *given: Any, **named: Any) -> Any:
        """Gives its result. A list, a mapping, an object or a buffer behind a pointer is changed in place."""

    def call(self, *given: Any, **named: Any) -> Outcome:
        """Gives all that the `call` command tells, and changes no argument."""

    def map(self, *arrays: Any, jobs: int | None = None) -> Any:
        """Calls it for each element of NumPy arrays, which are broadcast, on all cores."""

    def verify(self, port: _Port | None = None, **settings: Any) -> Report:
        """Checks a Python function, another `Function`, a shared library or a program against it.

        A project's check needs no port: it then runs as under the `check` command.
        """

    def verify_part(self, port: _Port | None, shard: tuple[int, int], **settings: Any) -> bytes:
        """Runs shard K of N, counted from 1, for `merge`."""

    def merge(self, port: _Port | None, parts: Sequence[bytes], **settings: Any) -> Report:
        """The report of a single run, from a part for each shard."""

    def count_cases(self, **settings: Any) -> int:
        """The cases that `verify` would run."""

    def record(self, path: _Path, **settings: Any) -> Report:
        """Writes cases with their results, for `replay`."""

    def explain(self) -> Answer:
        """How it is called, and what a port must copy."""

    def trace(
        self,
        *given: Any,
        floats: bool = False,
        calls: bool = False,
        watch: str | Sequence[str] | None = None,
        provenance: bool = False,
        limit: int = 100000,
        against: Function | None = None,
    ) -> Answer:
        """A call's `steps`, with the `error` if it fails; or where a call of `against` first differs."""

    def port(self, out: _Path, **settings: Any) -> Ported:
        """Writes it as a crate of exact Rust, and verifies that."""

    def _columns(self) -> list[tuple[str, int, list[tuple[str, int, str]]]]: ...
    def _map(self, columns: Sequence[bytes], count: int, jobs: int | None) -> bytearray: ...

@final
class Guest:
    """The guest during a hook or a stub. `guest["eax"]` and `guest["[esp+4]: float"]` are its places."""

    @property
    def address(self) -> int: ...
    def __getitem__(self, place: str, /) -> Any: ...
    def __setitem__(self, place: str, value: Any, /) -> None: ...
    def read(self, address: int, length: int) -> bytes: ...
    def write(self, address: int, data: Buffer) -> None: ...
    def allocate(self, size: int) -> int: ...
    def address_of(self, name: str) -> int: ...
    def call(self, address: int, *words: int) -> int:
        """Calls a function whose arguments and result are integers or pointers."""

    def jump(self, address: int) -> None:
        """Goes on there, in place of the hooked instruction."""

@final
class Session:
    """A process that keeps the effects of its calls. `session["g_dt: float"]` is one of its places."""

    def __getitem__(self, place: str, /) -> Any: ...
    def __setitem__(self, place: str, value: Any, /) -> None: ...
    def read(self, address: int, length: int) -> bytes: ...
    def write(self, address: int, data: Buffer) -> None: ...
    def allocate(self, size: int) -> int: ...
    def address_of(self, name: str) -> int: ...
    def new_object(self, name: str, type: str, value: Any = None) -> int:
        """Allocates an object that places can name, and gives its address."""

    def view(self, name: str, place: str) -> None:
        """Names an object that exists: `view("player", "[g_world]+8: Unit")`."""

    def _view_object(self, name: str, address: int) -> None: ...
    def call(self, function: Function | str, *given: Any, **named: Any) -> Any: ...
    def construct(self, name: str, /, *given: Any) -> Object:
        """Builds a C++ object by its real constructor, or from its fields: `construct("Unit{1, 2}")`."""

    def object_at(self, address: int) -> Object: ...
    def delete(self, object: Object) -> None: ...
    def stub(self, prototype: str, body: Callable[..., Any] | None = None) -> None:
        """Replaces a function or an import with `body(guest, *arguments)`, or as `"int f() = 4"` says."""

    def callback(self, prototype: str, body: Callable[..., Any] | None = None) -> int:
        """The same for a made-up function, whose address it gives."""

    def hook(self, place: int | str, body: Callable[[Guest], object]) -> None:
        """Calls `body(guest)` before an instruction, each time."""

    def snapshot(self) -> Binary: ...
    def restore(self, snapshot: Binary) -> None: ...
    def bind(
        self,
        function: Function | str,
        *,
        inputs: dict[str, str] | None = None,
        outputs: dict[str, str] | None = None,
        each_tick: dict[str, str] | None = None,
        arguments: dict[str, Any] | None = None,
        calls: dict[str, Any] | None = None,
        ticks: int | None = None,
        reaches: int | str | list[int | str] | None = None,
        avoids: int | str | list[int | str] | None = None,
    ) -> Function:
        """The function with named inputs and outputs, to `verify` or `record`."""

@final
class Project:
    """The checks of a samebits.toml."""

    def __new__(cls, path: _Path = ...) -> Project: ...
    @property
    def checks(self) -> list[tuple[str, str]]:
        """Each check's name, and its binary's."""

    def function(self, name: str, binary: str | None = None) -> Function:
        """A check's function, with its bindings and its settings."""

    def check(self, **settings: Any) -> Reports:
        """Verifies every check against the project's port."""
