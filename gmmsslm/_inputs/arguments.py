"""Checks of scalar and array arguments, with messages that name them."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array


def listing(values: Iterable[Any], most: int = 6, show: Callable[[Any], str] = repr) -> str:
    """A few values for a message, by default quoted so that stray spaces show."""
    items = [show(value.item() if isinstance(value, np.generic) else value) for value in values]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def choice(name: str, value: Any, options: Sequence[Any]) -> Any:
    if not isinstance(value, str | Integral) or value not in options:
        raise ValueError(f"{name} must be one of {listing(options, 20)}, not {value!r}.")
    return value


def whole(name: str, value: Any, least: int = 1, most: float = np.inf, why: str = "") -> int:
    """``why`` says what ``most`` is."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and float(value).is_integer() and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise ValueError(f"{name} is {value}, but can be at most {most}, {why}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float = np.inf, ends: str = "()") -> float:
    """A number in an interval; ``ends`` holds its brackets, such as "(]"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        x = float(value)
        if low < x < high or (x == low and ends[0] == "[") or (x == high and ends[1] == "]"):
            return x
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def numbers(name: str, value: Any, finite: bool = True) -> Array:
    """A float copy of an array-like."""
    if value is None:
        raise ValueError(f"{name} is required.")
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers ({error}).") from None
    if np.isnan(array).any() or (finite and np.isinf(array).any()):
        raise ValueError(f"{name} has missing or infinite values.")
    return array


def vector(name: str, value: Any, length: int | None = None, finite: bool = True) -> Array:
    """A flat float array, from a vector or from a matrix with one row or column."""
    array = numbers(name, value, finite)
    if array.size != max(array.shape, default=1) or length not in (None, array.size):
        wanted = "a vector" if length is None else f"a vector of length {length}"
        raise ValueError(f"{name} must be {wanted}, but has shape {array.shape}.")
    return array.ravel()


def check_sizes(**sizes: tuple[Any, int]) -> None:
    """Check R's optional ``n``, ``p`` and ``g``, each given as (stated, actual)."""
    for name, (stated, actual) in sizes.items():
        if stated is not None and whole(name, stated, 0) != actual:
            raise ValueError(
                f"{name} is given as {stated} but is {actual} in the other arguments. "
                f"It is optional: leave it out."
            )


def seed_of(rng: Any) -> int:
    """A whole number for a recipe to keep, so that it makes the same draws every time."""
    if isinstance(rng, Integral):
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**53))
