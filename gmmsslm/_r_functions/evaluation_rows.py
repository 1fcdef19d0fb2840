"""The rows on which a log-likelihood is evaluated, with their weights and other parts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import Covariates
from gmmsslm._inputs.features import from_other_library
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows, read_test_data
from gmmsslm._results.fitted import Fitted, require_parameters
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.parameters import Parameters, covariates_in

# The parts of a study that enter the ignorable log-likelihood, and those that enter the full one.
_IGNORABLE_PARTS = ("weights", "sampling_weights", "late", "votes")
_FULL_PARTS = (*_IGNORABLE_PARTS, "unseen", "covariates")


def read_evaluation_rows(
    dat: object,
    zm: object,
    parameters: Parameters,
    fit: object,
    na_values: object,
    *,
    with_mechanism: bool,
) -> Study:
    """Read a study, or features and labels, in the columns and the classes of the parameters.

    ``fit`` is what the user gave as the model. If the features and the labels are exactly its
    training rows, in any order, the result is its own study.
    """
    if isinstance(dat, Study):
        study = read_study(dat, zm, {"na_values": na_values})
        return _for_parameters(study, parameters, with_mechanism)

    study = read_test_data(dat, zm, parameters, "zm", na_values)
    if with_mechanism and _has_covariates(dat, parameters):
        study = replace(study, covariates=Covariates(covariates_in(dat, parameters)))
    if isinstance(fit, Fitted):
        model = require_parameters(fit, "This function")
        training_study = _matching_training_study(study, model, with_mechanism)
        if training_study is not None:
            return _for_parameters(training_study, parameters, with_mechanism)
    if with_mechanism and study.covariates.terms is None:
        covariates_in(dat, parameters)  # this raises the error that names any absent covariate
    return study


def _has_covariates(dat: object, parameters: Parameters) -> bool:
    """Return whether the table has a column for any covariate of the mechanism."""
    table = from_other_library(dat)
    if not isinstance(table, pd.DataFrame):
        return False
    return any(covariate.name in table.columns for covariate in parameters.covariates)


def _for_parameters(study: Study, parameters: Parameters, with_mechanism: bool) -> Study:
    """Code a study's features, labels and covariates as the parameters do."""
    if study.labels.has_votes:
        raise ValueError(
            "This log-likelihood has no term for votes. That of a fit to votes is its attribute "
            "loglik. To leave the votes out, give study(dat, zm)."
        )
    terms = covariates_in(study, parameters) if with_mechanism else None
    return replace(
        study.with_classes(parameters.classes),
        features=read_rows(study, parameters),
        covariates=Covariates(terms),
    )


def _matching_training_study(study: Study, model: Parameters, with_mechanism: bool) -> Study | None:
    """Return the model's study if it has the same rows as ``study``, and parts that this lacks."""
    relevant = set(_FULL_PARTS if with_mechanism else _IGNORABLE_PARTS) - set(study.parts)
    training = model.study
    if training is None:
        parts = [part for part in _parts_without_rows(model) if part in relevant]
        if parts:
            raise _ambiguous_parts_error(parts, "it was saved without its rows")
        return None

    parts = [part for part in training.parts if part in relevant]
    if not parts or training.n != study.n:
        return None
    given_rows = [study.features.rows]
    training_rows = [read_rows(training, model).rows]
    if not _are_same_rows(given_rows, training_rows):
        return None

    given_rows.append(study.labels.codes)
    training_rows.append(training.labels.as_given().codes)
    if study.covariates.terms is not None and training.covariates.terms is not None:
        given_rows.append(study.covariates.terms)
        training_rows.append(training.covariates.terms)
    if not _are_same_rows(given_rows, training_rows):
        raise _ambiguous_parts_error(parts, "its training rows have other labels or covariates")
    return training


def _parts_without_rows(model: Parameters) -> list[str]:
    """Name the parts of the training study that a fit still knows of when it has no rows."""
    if not isinstance(model, LikelihoodFit):
        return []
    is_present = {"late": model.n_late, "unseen": model.n_unseen, "votes": model.raters}
    return [part for part in is_present if is_present[part]]


def _are_same_rows(first: list[Array], second: list[Array]) -> bool:
    """Return whether two stacks of variables (k, n) hold the same rows, in any order."""
    sorted_stacks = []
    for variables in (first, second):
        stack = np.vstack(variables)
        sorted_stacks.append(stack[:, np.lexsort(stack)])
    return np.array_equal(sorted_stacks[0], sorted_stacks[1], equal_nan=True)


def _ambiguous_parts_error(parts: list[str], cause: str) -> ValueError:
    """Make the error for rows that may or may not be meant to have the parts of the fit."""
    return ValueError(
        f"The fit was made with {listing(parts)}, which cannot be matched to dat and zm because "
        f"{cause}. Give a study in place of dat and zm: study(dat, zm, {parts[0]}=...), or "
        "study(dat, zm) if these rows have no such part."
    )
