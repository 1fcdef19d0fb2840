"""The scree plot."""

from typing import Any

import numpy as np

from gmmsslm._inputs.arguments import whole
from gmmsslm._plots.style import GREY, axes_for, series_colour
from gmmsslm.datasets import PCA


def plot_scree(components: PCA, *, most: int = 20, ax: Any = None) -> Any:
    """Draw each principal component's share of the variance, with the kept ones filled.

    Parameters
    ----------
    components : PCA
        The result of `datasets.pca`.
    most : int
        How many components to show.
    ax : matplotlib axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> components = gm.datasets.pca(gm.datasets.load_uci("wdbc").dat, 3, scale=True)
    >>> gm.plot_scree(components).lines[0].get_ydata()[:3].round(2)
    array([0.44, 0.19, 0.09])
    """
    if not isinstance(components, PCA):
        raise ValueError(
            f"components must be a result of datasets.pca, not this {type(components).__name__}."
        )
    shares = (components.scree / components.scree.sum()).to_numpy()[: whole("most", most)]
    numbers, kept = np.arange(1, len(shares) + 1), components.loadings.shape[1]
    ax = axes_for(ax)
    ax.plot(numbers, shares, "o-", color=GREY, markerfacecolor="white")
    ax.plot(numbers[:kept], shares[:kept], "o", color=series_colour(0), label="kept")
    ax.set(xlabel="principal component", ylabel="share of the variance", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax
