"""Plots that help to choose a model, a density weight, or a number of principal components."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.selection import Selection
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._inputs.arguments import whole_number
from gmmsslm._plots.style import GREY, axes_for, legend, marker, series_colour
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import require_fit
from gmmsslm.datasets import PCA

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A failed fit has no criterion, so its cross is drawn at this fraction of the panel's height.
_HEIGHT_OF_FAILURES = 0.98


def plot_selection(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """Plot the criterion of each model that `select` fitted against its covariance structure.

    Each combination of family, transform and mechanism has its own colour and marker. The best
    model is circled. A fit that did not converge has a hollow marker, and a fit that failed is a
    cross at the top of the panel.

    Parameters
    ----------
    selection : Selection
        The result of `select`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    See Also
    --------
    select : Fit several models and keep the best.

    Examples
    --------
    >>> rows = gm.rmix(200, [0.5, 0.5], [[0, 3], [0, 0]], np.eye(2), rng=0)
    >>> gm.plot_selection(gm.select(rows.Y, rows.clust)).get_xlabel()
    'covariance structure'

    The circled point shows the covariance structure that was selected.
    """
    if not isinstance(selection, Selection):
        raise ValueError(
            f"selection must be a result of select, but its type is {type(selection).__name__}."
        )
    table = selection.table
    ax = axes_for(ax)

    fitted_forms = set(table.covariance)
    forms = [form for form in FORMS if form in fitted_forms]
    positions = table.covariance.map(forms.index).to_numpy()
    criterion = table[selection.criterion].to_numpy()
    converged = table.converged.to_numpy()

    series_names = _series_names(table)
    for k, name in enumerate(sorted(set(series_names))):
        in_series = (series_names == name).to_numpy()
        _draw_series(
            ax,
            positions[in_series],
            criterion[in_series],
            converged[in_series],
            k=k,
            name=name,
        )

    # The table is sorted, so its first row is the best model.
    ax.plot(positions[0], criterion[0], "o", color="black", fillstyle="none", markersize=13)

    if selection.criterion == "cv":
        criterion_name = "cross-validated Brier score"
    else:
        criterion_name = selection.criterion.upper()
    ax.set_xticks(range(len(forms)), forms, rotation=90)
    ax.set_xlabel("covariance structure")
    ax.set_ylabel(f"{criterion_name}\n(lower is better)")
    if series_names.nunique() > 1:
        legend(ax)
    return ax


def _series_names(table: pd.DataFrame) -> pd.Series:
    """Name each fit by those of its family, transform and mechanism that vary between the fits."""
    options = table[["family", "transform", "mechanism"]]
    options = options.fillna({"transform": "no transform"})
    varying = options.loc[:, options.nunique() > 1]
    if varying.columns.empty:
        return options.family
    return varying.agg(", ".join, axis=1)


def _draw_series(
    ax: Axes, positions: Array, criterion: Array, converged: Array, *, k: int, name: str
) -> None:
    """Draw the converged, the unconverged and the failed fits of the k-th series."""
    shade = series_colour(k)
    ax.plot(positions[converged], criterion[converged], marker(k), color=shade, label=name)
    ax.plot(positions[~converged], criterion[~converged], marker(k), color=shade, fillstyle="none")

    failed = np.isnan(criterion)
    heights = np.full(failed.sum(), _HEIGHT_OF_FAILURES)
    ax.plot(positions[failed], heights, "x", color=shade, transform=ax.get_xaxis_transform())


def plot_density_path(fit: Fitted, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validated Brier score of each weight that ``density_weight="cv"`` tried.

    The grey line is the score at a weight of 1, which is the ordinary likelihood. Each error bar is
    ±1 standard error of the difference from that score. The chosen weight is circled. The score is
    on the scale of ``cv`` in `compare_mechanisms`.

    Parameters
    ----------
    fit : Fit
        A result of `gmmsslm` with ``density_weight="cv"``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot. ``fit.density_path`` has the numbers.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> fit = gm.gmmsslm(nodules.dat[["log_diameter"]], nodules.zm, density_weight="cv")
    >>> gm.plot_density_path(fit).get_xscale()
    'log'

    The weights are on a log scale. A weight whose error bar lies below the grey line predicts
    better than the ordinary fit, by more than one standard error.
    """
    path = require_fit(fit, "plot_density_path").density_path
    if path is None:
        raise ValueError(
            "This fit has no path of density weights, because its weight was not chosen by "
            'cross-validation. Fit it with density_weight="cv".'
        )
    weights = path["density_weight"]
    brier = path["brier"]
    chosen = path[path["chosen"]]

    ax = axes_for(ax)
    ax.axhline(brier.iloc[0], color=GREY, linewidth=0.8)  # the first weight is 1
    ax.errorbar(weights, brier, yerr=path["change_se"], fmt="o-", color=series_colour(0), capsize=3)
    ax.scatter(
        chosen["density_weight"],
        chosen["brier"],
        s=220,
        facecolors="none",
        edgecolors=series_colour(2),
        linewidths=2,
        label="chosen",
    )

    ax.set_xscale("log")
    ax.set_xticks(weights, [f"{weight:g}" for weight in weights])
    ax.minorticks_off()
    ax.set_xlabel("density weight")
    ax.set_ylabel("cross-validated Brier score\n(lower is better)")
    ax.legend(frameon=False)
    return ax


def plot_scree(components: PCA, *, most: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the proportion of the variance that each principal component explains.

    The components that were kept have filled markers.

    Parameters
    ----------
    components : PCA
        The result of `datasets.pca`.
    most : int, default 20
        The largest number of components to show.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Examples
    --------
    >>> components = gm.datasets.pca(gm.datasets.load_uci("wdbc").dat, 3, scale=True)
    >>> gm.plot_scree(components).lines[0].get_ydata()[:3].round(2)
    array([0.44, 0.19, 0.09])

    The first three components explain 44%, 19% and 9% of the variance of the scaled features.
    """
    if not isinstance(components, PCA):
        raise ValueError(
            "components must be a result of datasets.pca, but its type is "
            f"{type(components).__name__}."
        )
    n_shown = whole_number("most", most)
    n_kept = components.loadings.shape[1]
    variances = components.scree
    proportions = (variances / variances.sum()).to_numpy()[:n_shown]
    numbers = np.arange(1, len(proportions) + 1)

    ax = axes_for(ax)
    ax.plot(numbers, proportions, "o-", color=GREY, markerfacecolor="white")
    ax.plot(numbers[:n_kept], proportions[:n_kept], "o", color=series_colour(0), label="kept")
    ax.set(xlabel="principal component", ylabel="proportion of variance explained", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax
