"""What calls and checks give."""

import html
import json
from typing import Any

from .values import Struct


class _Keys:
    """Has the keys of the command line's JSON as attributes."""

    def __init__(self, text: str) -> None:
        self.json: Struct = json.loads(text, object_hook=Struct)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["json"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.json]


class Answer(_Keys):
    """What a command answers: it has the JSON's keys as attributes, and prints as the command does."""

    def __init__(self, text: str, words: str) -> None:
        super().__init__(text)
        self._words = words

    def __repr__(self) -> str:
        return self._words


class Ported(Answer):
    """What `port` has written. It is true only if that was verified."""

    def __bool__(self) -> bool:
        return bool(self.verify.verdict == "match")


class Outcome(_Keys):
    """One call: its `result`, what its pointers point to afterwards in `out`, and `call`'s JSON keys."""

    def __init__(self, result: Any, out: dict[str, Any], text: str) -> None:
        super().__init__(text)
        self.result = result
        self.out = Struct(out)

    def __repr__(self) -> str:
        return f"Outcome(result={self.result!r}, out={self.out!r}, instructions={self.instructions})"


class Report(Answer):
    """What a run found, with `verify`'s JSON keys. It is true only for a match, so it can be asserted."""

    def __init__(self, text: str, words: str, page: str) -> None:
        super().__init__(text, words)
        self.html = page

    def __bool__(self) -> bool:
        return bool(self.verdict == "match")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    def assert_match(self) -> None:
        """Raises an `AssertionError` with the whole report, unless it is a match."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(self._words)


class Reports(dict[tuple[str, str], Report]):
    """A project's reports, by each check's name and its binary's. It is true only if all of them match."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self.values())

    def assert_match(self) -> None:
        """Raises an `AssertionError` with every report that is no match."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError("\n".join(repr(it) for it in self.values() if not it) or "there is no check")
