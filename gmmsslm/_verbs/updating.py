"""``update``: the same fit, but for some arguments."""

from typing import Any

from gmmsslm._inputs.reading import ABOUT_ROWS
from gmmsslm._inputs.revising import revised
from gmmsslm._results.fitted import recipe_of, training_data
from gmmsslm._results.given import as_fitted


def update(fit: Any, **changes: Any) -> Any:
    """Fit again, with the same data and options but for those given.

    Parameters
    ----------
    fit : any fitted model
        It must hold its rows.
    **changes
        Arguments of the function that made it, and of `study`. A new ``dat`` may have other
        columns, or a part of the rows, which are found by their index. A start is not kept; pass
        ``paralist=fit`` for that.

    Returns
    -------
    A result of the same kind

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", prior=1)
    >>> common = gm.update(fit, ncov=1)
    >>> common.ncov, common.type, common.prior
    (1, 'com', 1.0)
    """
    model = as_fitted(fit)
    study, recipe = training_data(model, "update"), recipe_of(model, "update")
    rows = {name: changes.pop(name) for name in ("dat", "zm", *ABOUT_ROWS) if name in changes}
    return recipe.call(revised(study, rows) if rows else study, **changes)
