"""``update``: the same fit, but for some arguments."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._estimators.fitting import gmmsslm
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import covariate_table
from gmmsslm._inputs.features import from_other_library
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.votes import Votes
from gmmsslm._results.fit import Fit, require_fit, training_data
from gmmsslm._warnings import warn


def update(fit: Fit, **changes: Any) -> Fit:
    """Fit again, with the same data and options but for those given.

    Parameters
    ----------
    fit : Fit
        It must hold its rows.
    **changes
        Arguments of `gmmsslm`. A new ``dat`` may have other columns, or a part of the rows, which
        are found by their index. The fit's start is not kept; pass ``paralist=fit`` for that.

    Returns
    -------
    Fit

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", prior=1)
    >>> common = gm.update(fit, ncov=1)
    >>> common.ncov, common.type, common.prior
    (1, 'com', 1.0)
    """
    data = training_data(require_fit(fit), "update")
    if unknown := [name for name in changes if name not in inspect.signature(gmmsslm).parameters]:
        raise ValueError(f"{listing(unknown)} is no argument of gmmsslm.")
    dat, index = from_other_library(changes.get("dat")), data.features.index
    if isinstance(dat, pd.DataFrame) and index is not None and not dat.index.equals(index):
        if index.has_duplicates or not dat.index.isin(index).all():
            raise ValueError("The new dat has rows that the fit has no labels for. Call gmmsslm.")
        data = data.take(index.get_indexer(dat.index))
    kept = _row_arguments(data) | _options(fit)
    if isinstance(dat, pd.DataFrame) and "zm" not in changes:
        _warn_of_moved_rows(dat, kept["dat"], training_data(fit, "update").features.table())
    if data.described:
        _carry_covariates(kept, changes, dat)
    if {"ncov", "sigma", "paralist"} & set(changes):
        del kept["covariance"]
    if {"weights", "sampling_weights"} & set(changes):
        kept |= {"weights": None, "sampling_weights": None}
    if changes.get("type", fit.type) != "full":
        kept |= {"mechanism": None, "covariates": None}
    if (
        "logistic" in (fit.family, changes.get("family"))
        and changes.get("family", fit.family) != fit.family
    ):
        kept["prior"] = None  # it is a ridge for the one, and pseudo-rows for the other
    return gmmsslm(**(kept | changes))


def _warn_of_moved_rows(dat: pd.DataFrame, matched: Any, whole: Any) -> None:
    """After a sort or a filter and ``reset_index``, a column has its old values in other rows."""
    if not isinstance(matched, pd.DataFrame) or len(dat) != len(matched):
        return
    for name in matched.columns.intersection(dat.columns[~dat.columns.duplicated(keep=False)]):
        new, old = dat[name].astype(object), matched[name].to_numpy(object)
        if (new.notna() & (new != old)).mean() > 0.2 and new.dropna().isin(whole[name]).all():
            warn(
                f"Column {name!r} of the new dat has the fit's values, but in other rows, so the "
                "labels may no longer belong to them. Keep dat's index, or give zm too."
            )
            return


def _carry_covariates(kept: dict[str, Any], changes: dict[str, Any], dat: Any) -> None:
    """The fit holds its covariates apart, while the caller thinks of them as columns of dat."""
    table = kept["covariates"]
    if isinstance(dat, pd.DataFrame):
        given = table.columns.intersection(dat.columns)
        for name in given:
            table[name] = dat[name].array
        changes["dat"] = dat.drop(columns=given)
    names = changes.get("covariates")
    names = [names] if isinstance(names, str) else names
    if isinstance(names, list) and all(isinstance(x, str) and x in table for x in names):
        changes["covariates"] = table[names]


def _options(fit: Fit) -> dict[str, Any]:
    options = {
        name: fit[name]
        for name in ("type", "family", "covariance", "shrinkage", "transform", "prior")
    }
    is_default = fit.spec.mechanism == default_mechanism(fit.spec, fit.g)
    options["mechanism"] = None if is_default else fit.spec.mechanism
    options["density_weight"] = fit.density_weight if fit.density_path is None else "cv"
    return options | fit.control._asdict()


def _row_arguments(data: Study) -> dict[str, Any]:
    labels = data.labels.values()
    arguments = {"dat": data.features.table(), "zm": labels.array, "groups": data.groups}
    arguments["sampling_weights" if data.is_survey else "weights"] = data.weights
    if data.late is not None:
        arguments |= {"zm": labels.mask(data.late).array, "late": labels.where(data.late).array}
    index = pd.RangeIndex(data.features.n) if data.features.index is None else data.features.index
    if data.covariates is not None:
        arguments["covariates"] = covariate_table(data.covariates, data.described).set_axis(index)
    if data.votes is not None:
        cast, classes = data.votes.matrix.tocoo(), data.labels.classes
        rater, vote = np.divmod(cast.col, len(classes))
        lines = {
            "row": index[cast.row],
            "rater": data.votes.raters[rater],
            "vote": classes[vote],
            "count": cast.data,
        }
        arguments["votes"] = Votes(
            pd.DataFrame(lines), classes, data.votes.raters, index[:0], pd.DataFrame()
        )
    return arguments
