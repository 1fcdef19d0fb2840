"""Checks of scalar and array arguments, with messages that name them.

Each check takes the argument's name and its value. It returns the value in a standard type, or
raises a ValueError.
"""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._types import Seed

# Every whole number up to this limit is exact as a float, and so in any reader of JSON.
EXACT_INTEGER_LIMIT = 2**53


def listing(values: Iterable[object], most: int = 6, show: Callable[[Any], str] = repr) -> str:
    """List the first ``most`` values for a message, and count the rest.

    ``show`` turns a value into text. By default text is quoted, so that stray spaces are visible.
    """
    items = []
    for value in values:
        python_value = value.item() if isinstance(value, np.generic) else value
        items.append(show(python_value))
    text = ", ".join(items[:most])
    if len(items) > most:
        text += f" and {len(items) - most} more"
    return text


def counted_noun(count: float, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun, as in "1 row" and "2 rows"."""
    count_text = f"{count:.10g}"
    if count_text == "1":
        return f"1 {noun}"
    return f"{count_text} {plural or noun + 's'}"


def int_if_whole(value: Any) -> Any:
    """Convert a float such as 2.0, which is what R's ``2`` is, to an int. Leave anything else."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    return value


def choice(name: str, value: Any, options: Sequence[object]) -> Any:
    """Check that the value is one of the options, which are text or whole numbers."""
    value = int_if_whole(value)
    if not isinstance(value, str | Integral) or value not in options:
        raise ValueError(f"{name} must be one of {listing(options, most=20)}, not {value!r}.")
    return value


def whole_number(name: str, value: Any, least: int = 1, most: float = np.inf, why: str = "") -> int:
    """Check that the value is a whole number from ``least`` to ``most``.

    ``why`` tells the user where ``most`` comes from, as in "the number of rows".
    """
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and float(value).is_integer() and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value > most:
        raise ValueError(f"{name} is {value}, but can be at most {most}, {why}.")
    return int(value)


def number(
    name: str, value: object, low: float, high: float = np.inf, brackets: str = "()"
) -> float:
    """Check that the value is a number in the interval from ``low`` to ``high``.

    ``brackets`` are those of the interval. For example, "(]" excludes ``low`` and includes
    ``high``.
    """
    opening = brackets[0]
    closing = brackets[1]
    if isinstance(value, Real) and not isinstance(value, bool):
        as_float = float(value)
        is_at_low = as_float == low and opening == "["
        is_at_high = as_float == high and closing == "]"
        if low < as_float < high or is_at_low or is_at_high:
            return as_float
    interval = f"{opening}{low:g}, {high:g}{closing}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def numbers(name: str, value: object, finite: bool = True) -> Array:
    """Copy the value into a float array. NaN is refused, and so is infinity if ``finite``."""
    if value is None:
        raise ValueError(f"{name} is required.")
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers ({error}).") from None
    if np.isnan(array).any() or (finite and np.isinf(array).any()):
        raise ValueError(f"{name} has missing or infinite values.")
    return array


def vector(name: str, value: object, length: int | None = None, finite: bool = True) -> Array:
    """Copy a vector, or a matrix with one row or one column, into a flat float array."""
    array = numbers(name, value, finite)
    is_vector = array.size == max(array.shape, default=1)
    if not is_vector or length not in (None, array.size):
        expected = "a vector" if length is None else f"a vector of length {length}"
        raise ValueError(f"{name} must be {expected}, but has shape {array.shape}.")
    return array.ravel()


def check_sizes(**sizes: tuple[object, int]) -> None:
    """Check R's optional ``n``, ``p`` and ``g``. Each is passed as a pair (stated, actual)."""
    for name, (stated, actual) in sizes.items():
        if stated is not None and whole_number(name, stated, least=0) != actual:
            raise ValueError(
                f"{name} is given as {stated} but is {actual} in the other arguments. "
                "It is optional, so you can leave it out."
            )


def seed_of(rng: Seed) -> int:
    """Turn ``rng`` into a seed that a recipe can keep, so that it always makes the same draws."""
    if isinstance(rng, Real):
        return read_seed(rng)
    return int(generator_of(rng).integers(EXACT_INTEGER_LIMIT))


def read_seed(rng: object) -> int:
    """Check a seed that was given as a number."""
    seed = int_if_whole(rng)
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"rng must be a whole number of at least 0, or a Generator, not {rng!r}.")
    return int(seed)


def generator_of(rng: Seed) -> np.random.Generator:
    """Turn ``rng`` into a generator. The seeds 1 and 1.0 give the same one."""
    if isinstance(rng, Real):
        return np.random.default_rng(read_seed(rng))
    return np.random.default_rng(rng)
