"""Reading a JSON object of a saved fit key by key, so that every error names its key.

The functions below are checks to pass to `Section.read`. Their messages are clauses about "it",
because `Section.read` puts "in the key …" before them.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing, number, numbers, whole_number

_REQUIRED = object()  # stands for "no default", since None is a possible default


class DamageError(ValueError):
    """A stored value is absent, or is one that this package could not have written."""


class Section:
    """A JSON object that keeps track of which of its keys have been read."""

    def __init__(self, stored: object) -> None:
        if not isinstance(stored, dict):
            raise ValueError("it must be an object with keys")
        self.stored = stored
        self.unread = set(stored)

    def read(
        self,
        key: str,
        check: Callable[..., Any] | None = None,
        *arguments: object,
        absent: object = _REQUIRED,
    ) -> Any:
        """Return ``check(value, *arguments)`` for the key's value, or the value if no check.

        If the key is optional, ``absent`` is the result for an object that lacks it.
        """
        if key not in self.stored:
            if absent is _REQUIRED:
                raise DamageError(f"the key {key!r} is missing")
            return absent
        self.unread.discard(key)
        value = self.stored[key]
        if check is None:
            return value
        try:
            return check(value, *arguments)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = str(error).rstrip(".")
            raise DamageError(f"in the key {key!r}, {cause}") from None

    def finish(self) -> None:
        """Refuse any key that was not read, since it may change the meaning of the others."""
        if self.unread:
            raise DamageError(
                f"the key {listing(sorted(self.unread))} is unknown. If a newer release wrote "
                "the file, upgrade gmmsslm"
            )


def real(value: float, low: float, high: float = np.inf, brackets: str = "()") -> float:
    """Check a number as `number` does, but return it unchanged so that an int stays an int."""
    number("it", value, low, high, brackets)
    return value


def count(value: object) -> int:
    """Check a whole number that is not negative."""
    return whole_number("it", value, least=0)


def positions(values: Iterable[object]) -> tuple[int, ...]:
    """Check a list of positions, which count from 0."""
    return tuple(count(value) for value in values)


def one_of(value: object, options: Iterable[object]) -> Any:
    """Check that the value is one of the options."""
    return choice("it", value, tuple(options))


def or_null(value: object, check: Callable[..., Any], *arguments: object) -> Any:
    """Apply another check, unless the value is null."""
    if value is None:
        return None
    return check(value, *arguments)


def shaped(value: object, *shape: int) -> Array:
    """Check an array of finite numbers that must have this shape."""
    array = numbers("it", value)
    if array.shape != shape:
        raise ValueError(f"the shape is {array.shape} and should be {shape}")
    return array
