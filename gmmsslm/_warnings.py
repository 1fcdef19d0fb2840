"""The package's warning and error categories."""

import inspect
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class GmmsslmWarning(UserWarning):
    """Base of every warning that the package raises."""


class DataWarning(GmmsslmWarning):
    """The data can be used, but may not mean what the caller intends."""


class ConvergenceWarning(GmmsslmWarning):
    """A fit did not end at a finite local maximum."""


class ModelWarning(GmmsslmWarning):
    """The fit is the estimate that was asked for, but its model does not suit the data."""


class FitError(ValueError):
    """The input is well formed, but these rows do not determine the model."""


# A warning as a value: its message and its category.
Notice = tuple[str, type[GmmsslmWarning]]
_collected: ContextVar[list[Notice] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[Notice]]:
    """Keep the package's warnings in a list instead of raising them, in this thread alone."""
    notices: list[Notice] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def is_collecting() -> bool:
    """Whether this is one of many fits, as in resampling."""
    return _collected.get() is not None


def warn(message: str, category: type[GmmsslmWarning] = DataWarning) -> None:
    """Warn at the caller's own line, however deep in the package the cause was found."""
    if (notices := _collected.get()) is not None:
        notices.append((message, category))
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
