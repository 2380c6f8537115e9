"""The guest's values that Python has no type for."""

from __future__ import annotations

import functools
from collections.abc import Callable, MutableMapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._native import Session


class Struct(dict[str, Any]):
    """A structure, whose members are its keys and its attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class CString(str):
    """A `char *` as a Python port gets it: the text up to its first zero.

    `memory` is all that the pointer leads to, and the port may change it.
    """

    memory: bytearray

    def __new__(cls, text: str | list[int], memory: bytes) -> CString:
        if isinstance(text, list):
            text = "".join(chr(it) if it <= 0x10FFFF else "\N{REPLACEMENT CHARACTER}" for it in text)
        self = super().__new__(cls, text)
        self.memory = bytearray(memory)
        return self


class Literal:
    """A value as the command line writes it: `Literal("bits:7fc00001")`, `Literal("@world")`."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return f"Literal({self.text!r})"


class LongDouble(float, Literal):
    """The nearest float to a `long double`, which goes back to the guest with all its bits."""

    def __new__(cls, nearest: float, text: str) -> LongDouble:
        return super().__new__(cls, nearest)

    def __init__(self, nearest: float, text: str) -> None:
        self.text = text

    def __reduce__(self) -> tuple[Any, ...]:
        return LongDouble, (float(self), self.text)


class Object(Literal):
    """A C++ object in a session. Its attributes are its methods, and its keys its members."""

    def __init__(self, session: Session, text: str, class_name: str, address: int) -> None:
        super().__init__(text)
        self.session = session
        self.class_name = class_name
        self.address = address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        return functools.partial(self.session.call, f"{self.class_name}::{name}", self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("text", "session", "class_name", "address"):
            raise AttributeError(f"an object's members are its keys; assign to [{name!r}]")
        super().__setattr__(name, value)

    def __getitem__(self, member: str) -> Any:
        return self.session[self._place(member)]

    def __setitem__(self, member: str, value: Any) -> None:
        self.session[self._place(member)] = value

    def _place(self, member: str) -> str:
        self.session._view_object("this_object", self.address)
        return f"this_object.{member}"

    def __repr__(self) -> str:
        return f"<{self.class_name} at {self.address:#x}>"


def overwrite(target: Any, data: bytes) -> None:
    """Gives a writable buffer these bytes."""
    if hasattr(target, "dtype"):
        import numpy

        target[...] = numpy.frombuffer(data, target.dtype).reshape(target.shape)
    else:
        memoryview(target).cast("B")[:] = data


def update(target: Any, value: Any) -> Any:
    """Gives `target` the contents of `value` in place if it can change, and otherwise returns those.

    A tuple in `value` is a pointer to the object that it holds.
    """
    if isinstance(value, tuple):
        return value[0]
    if isinstance(target, list) and isinstance(value, list | dict):
        items = list(value.values()) if isinstance(value, dict) else value
        target[:] = [*map(update, target, items), *(update(None, it) for it in items[len(target) :])]
    elif isinstance(target, MutableMapping) and isinstance(value, dict):
        target.update({name: update(target.get(name), member) for name, member in value.items()})
    elif isinstance(value, dict) and not isinstance(target, tuple | Literal) and _has_all(target, value):
        for name, member in value.items():
            setattr(target, name, update(getattr(target, name), member))
    elif isinstance(value, list | dict):
        return update(type(value)(), value)
    else:
        return value
    return target


def _has_all(target: Any, members: dict[str, Any]) -> bool:
    return all(hasattr(target, name) for name in members)
