"""Reading a JSON object key by key, so that every fault names its key."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing, number, numbers, whole

_REQUIRED: Any = object()


class DamageError(ValueError):
    """A stored value is absent, or not what a writer could have put there."""


class Section:
    def __init__(self, stored: Any) -> None:
        if not isinstance(stored, dict):
            raise ValueError("it must be an object with keys")
        self.stored, self.unread = stored, set(stored)

    def read(
        self,
        key: str,
        check: Callable[..., Any] | None = None,
        *arguments: Any,
        absent: Any = _REQUIRED,
    ) -> Any:
        """``check(value, *arguments)``. ``absent`` stands in for a key that may be left out."""
        if key not in self.stored:
            if absent is _REQUIRED:
                raise DamageError(f"the key {key!r} is missing")
            return absent
        self.unread.discard(key)
        try:
            return self.stored[key] if check is None else check(self.stored[key], *arguments)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DamageError(f"in the key {key!r}, {str(error).rstrip('.')}") from None

    def finish(self) -> None:
        """A key that this release does not know may change the meaning of the others."""
        if self.unread:
            raise DamageError(
                f"the key {listing(sorted(self.unread))} is unknown. If a newer release wrote "
                "the file, upgrade gmmsslm"
            )


def real(value: Any, low: float, high: float = np.inf, ends: str = "()") -> float:
    number("it", value, low, high, ends)
    return value  # a count stays an int


def count(value: Any) -> int:
    return whole("it", value, 0)


def positions(values: Any) -> tuple[int, ...]:
    return tuple(count(value) for value in values)


def one_of(value: Any, options: Iterable[Any]) -> Any:
    return choice("it", value, tuple(options))


def or_null(value: Any, check: Callable[..., Any], *arguments: Any) -> Any:
    return None if value is None else check(value, *arguments)


def shaped(value: Any, *shape: int) -> Array:
    array = numbers("it", value)
    if array.shape != shape:
        raise ValueError(f"the shape is {array.shape} and should be {shape}")
    return array
