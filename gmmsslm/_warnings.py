"""The package's categories of warnings and errors, and the function that issues its warnings."""

import inspect
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class GmmsslmWarning(UserWarning):
    """The base class of every warning that the package issues.

    To silence them all, call ``warnings.simplefilter("ignore", gm.GmmsslmWarning)``.
    """


class DataWarning(GmmsslmWarning):
    """A warning that the data can be used, but may not mean what you intend.

    The Notes of `study` list the checks of the columns, and those of `assess` list the checks of
    verified classes.
    """


class ConvergenceWarning(GmmsslmWarning):
    """A warning that a fit did not end at a finite local maximum."""


class ModelWarning(GmmsslmWarning):
    """A warning that the model does not suit the data, although it was fitted as you asked.

    The Notes of `summary` list the checks, and what to do if one fails.
    """


class FitError(ValueError):
    """An error that means that the model cannot be estimated from these rows.

    The input has the right form, but a class may have no labels, or a covariance may be singular.
    It is a kind of ValueError.
    """


# A warning as a value: its message and its category.
Notice = tuple[str, type[GmmsslmWarning]]
# The list that receives the warnings inside `collecting`, and None outside it.
_collected: ContextVar[list[Notice] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[Notice]]:
    """Collect the package's warnings in a list instead of issuing them, in this thread only."""
    notices: list[Notice] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def is_collecting() -> bool:
    """Return whether warnings are being collected, as they are for each fit in resampling."""
    return _collected.get() is not None


def warn(message: str, category: type[GmmsslmWarning] = DataWarning) -> None:
    """Issue a warning that points at the user's own line of code, or else collect it."""
    notices = _collected.get()
    if notices is not None:
        notices.append((message, category))
        return
    # Find the nearest caller outside the package.
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_suspicion(subject: str, rest: str) -> None:
    """Warn of input that may be a mistake, and say how to silence only this subject's warnings.

    The message is ``subject`` followed by ``rest``, as in "Column 'x' of dat" and "looks like …".
    """
    pattern = re.sub(r"[.^$*+?{}\[\]\\|()]", ".", subject)  # The filter is a regular expression.
    warn(
        f"{subject} {rest} If it is as you intend, silence this with "
        f'warnings.filterwarnings("ignore", {pattern!r}).'
    )
