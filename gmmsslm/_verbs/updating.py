"""``update``: the same fit, but for some arguments."""

from typing import Any

from gmmsslm._results.paralist import as_fitted


def update(fit: Any, **changes: Any) -> Any:
    """Fit again, with the same data and options but for those given.

    Parameters
    ----------
    fit : any fitted model
        It must hold its rows.
    **changes
        Arguments of the function that made it, and of `study`. A new ``dat`` may have other
        columns, or a part of the rows, which are found by their index. A start is not kept; pass
        ``paralist=fit`` for that. An assessment takes ``audit``, ``costs``, ``threshold`` or a
        target, and refits nothing.

    Returns
    -------
    A result of the same kind

    See Also
    --------
    study, assess

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", prior=1)
    >>> common = gm.update(fit, ncov=1)
    >>> common.ncov, common.type, common.prior
    (1, 'com', 1.0)
    """
    return as_fitted(fit)._update(changes)
