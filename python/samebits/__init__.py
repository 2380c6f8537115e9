"""Call a game's function under an exact emulator, and verify a port of it bit for bit."""

from . import _native
from ._native import Binary, Function, Guest, Project, Session, __version__, load, replay
from .commands import run
from .errors import Error, GuestError, InputError
from .results import Answer, Outcome, Ported, Report, Reports
from .values import CString, Literal, LongDouble, Object, Struct

_native.watch_signals()

__all__ = [
    "Answer",
    "Binary",
    "CString",
    "Error",
    "Function",
    "Guest",
    "GuestError",
    "InputError",
    "Literal",
    "LongDouble",
    "Object",
    "Outcome",
    "Ported",
    "Project",
    "Report",
    "Reports",
    "Session",
    "Struct",
    "__version__",
    "load",
    "replay",
    "run",
]
