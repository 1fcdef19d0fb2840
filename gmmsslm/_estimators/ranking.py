"""Fitting several models to one study and ranking them, for `select` and `compare_mechanisms`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.density_path import FOLD_ITER_MAX
from gmmsslm._estimators.fit_checks import check_labels
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._inference.comparison import criteria_or_nan
from gmmsslm._inference.intervals import warn_of_doubtful_design
from gmmsslm._inference.model_checks import boundary_cautions, sign_of_misfit
from gmmsslm._inference.separation import refuse_collinear_columns
from gmmsslm._inputs.input_warnings import warn_of_exclusive_columns
from gmmsslm._inputs.options import check_options
from gmmsslm._inputs.reading import Data, StudyAndModelOptions, read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._resampling.folds import make_folds
from gmmsslm._resampling.scoring import observed_data_scores
from gmmsslm._types import LabelColumn, Unpack
from gmmsslm._warnings import ConvergenceWarning, FitError, collecting, warn

# The options in which the ranked models can differ. They are the first columns of the table.
VARIED_OPTIONS = ("covariance", "family", "transform", "mechanism")


class Ranking(NamedTuple):
    """Several fits to one study, from best to worst."""

    table: pd.DataFrame
    fits: list[Fit | None]  # one for each row of the table, with None for a fit that failed
    best: Fit


def compare_mechanisms(
    dat: Data, zm: LabelColumn | None = None, **fit_options: Unpack[StudyAndModelOptions]
) -> pd.DataFrame:
    """Fit every model of why labels are missing, and rank the models by BIC.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, as in `study`. A study takes the place of ``dat`` and ``zm``.
    zm : array-like or str, optional
        The labels, or the name of the column of ``dat`` that holds them.
    **fit_options
        Options of `gmmsslm` for every fit, such as ``ncov`` or ``transform``, and the keywords of
        `study`, such as ``covariates`` or ``late``. ``mechanism`` and ``density_weight`` cannot
        be set.

    Returns
    -------
    DataFrame
        A row for each mechanism, with the best first. Fits that converged come before the others.

        - ``loglik``, ``df``: the log-likelihood and the number of parameters.
        - ``effective_df``, ``design_effect``: only with ``groups`` or ``sampling_weights``, as in
          `compare`.
        - ``aic``, ``bic``: the information criteria. Smaller is better.
        - ``delta_bic``: the difference from the BIC of the first row.
        - ``cv``: the Brier score for predicting each row's label, or that the label is missing, by
          five-fold cross-validation. Smaller is better.
        - ``converged``, ``message``: whether the fit converged and, if it did not, the reason.
        - ``caution``: what the checks of `gmmsslm` find wrong with the model, if anything. It also
          says if a class's probability of a missing label ran to 0 or 1.

    See Also
    --------
    missingness_test : Test one mechanism against labels that are missing completely at random.
    select : Also compare covariance forms, families and transforms.

    Notes
    -----
    A mechanism can also rank first because it makes up for a wrong distribution of the classes.
    Trust a mechanism that has no caution, has a good ``cv`` score, and is plausible for the way in
    which the labels were given.

    ``cv`` is the mean over all rows of (q − m)² + ½ Σ_k (p_k − y_k)². Here q is the predicted
    probability that the label is missing, and m is 1 if it is missing and otherwise 0. The second
    term applies only to labelled rows: p_k is the predicted probability that the label is k, and
    y_k is 1 if it is k and otherwise 0. `autofit` scales its Brier scores differently, so they
    cannot be compared with ``cv``.

    References
    ----------
    Sportisse et al. (2023), Are labels informative in semi-supervised learning? arXiv:2302.07540.

    Examples
    --------
    >>> rows = gm.rmix(600, [0.5, 0.5], [0, 3], [1, 1], rng=0)
    >>> hidden = np.random.default_rng(1).random(600) < np.where(rows.clust == 1, 0.8, 0.1)
    >>> gm.compare_mechanisms(rows.Y, np.where(hidden, np.nan, rows.clust)).index[0]
    'class'

    One class lost 80% of its labels and the other 10%, and BIC prefers the mechanism that says so.
    """
    study_keywords, options = split_keywords(fit_options)
    study = read_study(dat, zm, study_keywords)
    check_options(options, "compare_mechanisms")
    if "mechanism" in options or options.get("density_weight", 1) != 1:
        raise ValueError(
            "compare_mechanisms fits every mechanism by maximum likelihood. Leave out mechanism "
            "and density_weight."
        )
    recipes = [Likelihood(mechanism=name, **options) for name in MECHANISMS]
    recipes[0].check_parts(study)
    check_labels(study, "full", has_start=False)

    table, fits, _ = rank_fits(study, recipes, "bic", make_folds(study))
    table["caution"] = [_short_caution(fit) for fit in fits]
    after_bic = table.columns.tolist().index("bic") + 1
    table.insert(after_bic, "delta_bic", table.bic - table.bic[0])
    return table.set_index("mechanism").drop(columns=["covariance", "family", "transform"])


def _short_caution(fit: Fit | None) -> str:
    """Return the first sentence of each caution about a fit's model."""
    if fit is None:
        return ""
    cautions = [sign_of_misfit(fit), *boundary_cautions(fit)]
    first_sentences = [caution.finding.partition(". ")[0] for caution in cautions if caution]
    return ". ".join(sentence.removesuffix(".") for sentence in first_sentences)


def rank_fits(
    study: Study, recipes: list[Likelihood], criterion: str, folds: Array | None
) -> Ranking:
    """Fit every recipe, and sort the fits by the column ``criterion``, with converged fits first.

    If there are ``folds``, the table has the column "cv", which is the mean held-out Brier score.
    """
    fits = []
    table_rows = []
    for recipe in recipes:
        fit, table_row = _fit_and_score(study, recipe, folds)
        fits.append(fit)
        table_rows.append(table_row)

    table = pd.DataFrame(table_rows)
    # Fits that have no value of the criterion are left in this order, and failures come last.
    table = table.sort_values("loglik", key=pd.isna, kind="stable")
    table = table.sort_values(["converged", criterion], ascending=[False, True], kind="stable")
    fits = [fits[position] for position in table.index]
    best = fits[0]
    if best is None:
        raise FitError(f"No model could be fitted. The first cause: {table.message.iloc[0]}")
    if criterion != "cv":
        warn_of_doubtful_design(best)
    if not best.has_converged:
        warn(f"No fit converged. For the best one: {best.message}.", ConvergenceWarning)
    if best.abilities.has_density:
        warn_of_exclusive_columns(study.features)
    is_unranked = table.converged & table[criterion].isna()
    if is_unranked.any() and criterion != "cv":
        cause = table.message[is_unranked].iloc[0]
        if is_unranked.iloc[0]:
            raise FitError(f"No model could be ranked by {criterion}. {cause}")
        warn(f"{is_unranked.sum()} of the models could not be ranked by {criterion}. {cause}")
    return Ranking(table.reset_index(drop=True), fits, best)


def _fit_and_score(
    study: Study, recipe: Likelihood, folds: Array | None
) -> tuple[Fit | None, dict[str, Any]]:
    """Return a recipe's fit, or None if it fails, and its row of the table."""
    spec = recipe.spec(study)
    table_row = {name: getattr(spec, name) for name in VARIED_OPTIONS}
    design_columns = [] if study.units is None else ["effective_df", "design_effect"]
    table_row |= dict.fromkeys(["loglik", "df", *design_columns, "aic", "bic"], np.nan)
    if folds is not None:
        table_row["cv"] = np.nan

    try:
        with collecting():  # the table reports convergence, so no warnings are shown
            fit = recipe.fit(study)
            refuse_collinear_columns(fit)
    except FitError as error:
        return None, table_row | {"converged": False, "message": str(error)}

    failure = ""
    if fit.density_weight == 1:
        with collecting():  # too few groups get one warning, for the best fit
            columns, failure = criteria_or_nan(fit)
        table_row |= columns
    if folds is not None:
        brier = held_out_brier(study, recipe, folds)
        table_row["cv"] = np.average(brier, weights=study.counts)
    table_row["converged"] = fit.has_converged
    table_row["message"] = failure if fit.has_converged else fit.message
    return fit, table_row


def held_out_brier(study: Study, recipe: Likelihood, folds: Array) -> Array:
    """Return each row's held-out Brier score, (n,), as ``_resampling/scoring.py`` defines it."""
    rough = replace(recipe, iter_max=min(recipe.iter_max, FOLD_ITER_MAX))
    (held_out,) = cross_fit([Method(rough, study)], folds)
    brier, _ = observed_data_scores(held_out, study)
    return brier
