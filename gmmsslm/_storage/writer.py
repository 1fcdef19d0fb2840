"""Encoding a fit in the current version of the file format, which docs/file-format.md describes.

Each kind of result has an encoder. All encoders take the same two options, which are the arguments
``data`` and ``covariances`` of `write_fit`, although only some kinds of result need them.
"""

import json
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._assessment.assessment import Assessment
from gmmsslm._assessment.saved_rule import SavedRule, without_decision
from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._estimators.selection import Selection
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._inputs.json_names import encode_index, encode_name
from gmmsslm._inputs.vote_matrix import Panel
from gmmsslm._labels.raters import Raters
from gmmsslm._results.fitted import Fitted, Wrapper, training_data, training_summary
from gmmsslm._results.parameters import Parameters, classes_last
from gmmsslm._storage.derived import MATRICES, RESULTS, encode_derived
from gmmsslm._storage.recipes import encode_recipe
from gmmsslm._verbs.distances import largest_training_distance

FORMAT = "gmmsslm-fit"
VERSION = 2
# The attributes of a `Fit` that every version of the format saves under their own names.
SCALARS = ("type", "loglik", "iteration", "starts", "collapsed", "n", "n_unlabelled")

# A fit that is larger than this without its rows keeps, by default, only the variances of its
# estimates and not their covariances.
_MAX_BYTES = 5_000_000


def to_json(document: dict[str, Any]) -> str:
    """Return compact JSON, in which arrays are nested lists. NaN and infinity are refused."""
    return json.dumps(
        document, default=lambda array: array.tolist(), allow_nan=False, separators=(",", ":")
    )


def encode(model: Fitted, with_rows: bool, with_covariances: bool) -> dict[str, Any]:
    """Return the JSON object of a fitted model."""
    if isinstance(model, Assessment | SavedRule):
        return _encode_rule(model, with_rows, with_covariances)
    if type(model) not in _ENCODERS:
        raise ValueError(f"The file cannot hold {model.title}. Pickle the result instead.")
    encoder = _ENCODERS[type(model)]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": encode_recipe(model.recipe),
        **encoder(model, with_rows, with_covariances),
        "data": None,
    }
    summary = None if isinstance(model, Wrapper) else training_summary(model)
    if summary is not None:
        document["feature_summary"] = summary._asdict()
    if with_rows:
        document["data"] = training_data(model, "data=True").stored()
    return document


def _encode_rule(
    rule: Assessment | SavedRule, with_rows: bool, with_covariances: bool
) -> dict[str, Any]:
    """Encode an assessed classifier with its decision rule, but with nothing of its audit."""
    model = without_decision(rule)
    if type(model) not in _ENCODERS:
        raise ValueError(
            f"The file can hold only this package's own models, and this assessment is of "
            f"{model.title} ({rule.method_name}). Note its threshold, or pickle the result instead."
        )
    decision = rule._decision
    positive = rule.abilities.positive
    return {
        "format": FORMAT,
        "version": VERSION,
        "classifier": encode(model, with_rows, with_covariances),
        "name": str(rule.method_name),
        "positive": None if positive is None else model.classes.tolist().index(positive),
        "threshold": None
        if decision.threshold is None
        else [decision.positive, decision.threshold],
        "costs": decision.costs,
    }


def _encode_fit(fit: Fit, with_rows: bool, with_covariances: bool) -> dict[str, Any]:
    """Encode a result of `gmmsslm`."""
    document = {
        **_encode_parameters(fit),
        "raters": _encode_raters(fit.raters, fit.panel),
        **{name: fit[name] for name in SCALARS},
        "n_blank": fit.n_blank,
        "n_incomplete": fit.n_incomplete,
        "n_late": fit.n_late,
        "n_unseen": fit.n_unseen,
        "n_units": fit.n_units,
        "status": fit.status.name.lower(),
        "objective_value": fit.objective_value,
        "control": fit.control._asdict(),
        "density_path": _encode_table(fit.density_path),
        "derived": encode_derived(fit),
    }
    if not with_covariances and len(to_json(document)) > _MAX_BYTES:
        for key in MATRICES:
            matrix = RESULTS[key].of(fit.derived).value
            if matrix is not None and matrix.ndim == 2:
                document["derived"][key] = {"variances": np.diag(matrix)}
    return document


def _encode_average(average: AutoFit, with_rows: bool, with_covariances: bool) -> dict[str, Any]:
    """Encode a result of `autofit`.

    Only its best member is ever summarised, so the others are saved without their rows, and
    nothing more is computed for them than `predict` needs.
    """
    best, *others = average.members
    others = [_without_rows(member) for member in others]
    members = [encode(best, with_rows, with_covariances)]
    members += [encode(member, with_rows=False, with_covariances=False) for member in others]

    document: dict[str, Any] = {"members": members, "weights": average.weights}
    if average.recalibration is not None:
        document["mending"] = average.recalibration._asdict()
    document["guard"] = average.guard
    document["table"] = _encode_table(average.table.reset_index())
    document["n"] = average.n
    document["n_unlabelled"] = average.n_unlabelled
    document["label_prob"] = None
    label_probabilities = average.derived.label_probabilities.value
    if with_rows and label_probabilities is not None:
        document["label_prob"] = encode_name(tuple(label_probabilities))  # NaN becomes null
    return document


def _without_rows(member: Fitted) -> Fitted:
    """Drop a member's training rows, but keep what `predict` needs to warn of far rows."""
    if isinstance(member, Parameters):
        largest_training_distance(
            member
        )  # this stores the largest distance among its derived results
    return replace(member, study=None)


def _encode_selection(
    selection: Selection, with_rows: bool, with_covariances: bool
) -> dict[str, Any]:
    """Encode a result of `select`."""
    return {
        "best": encode(selection.best, with_rows, with_covariances),
        "table": _encode_table(selection.table),
        "criterion": selection.criterion,
        "path": _encode_table(selection.path),
    }


def _encode_plain_parameters(
    model: Parameters, with_rows: bool, with_covariances: bool
) -> dict[str, Any]:
    """Encode parameters that have no standard errors, such as the result of `lda`."""
    glance_columns = Parameters._glance(model)  # without any that a subclass adds
    return {
        **_encode_parameters(model),
        "t_mixture": None,
        "facts": glance_columns,
        "reach": largest_training_distance(model),
    }


def _encode_t_mixture(model: TMixture, with_rows: bool, with_covariances: bool) -> dict[str, Any]:
    """Encode a result of `t_mixture`."""
    document = _encode_plain_parameters(model, with_rows, with_covariances)
    document["t_mixture"] = {"loglik": model.loglik, "convergence": model.convergence}
    return document


def _encode_parameters(parameters: Parameters) -> dict[str, Any]:
    """Encode what every single model has: its specification, its names, its rule and ξ."""
    document: dict[str, Any] = {
        "spec": parameters.spec._asdict(),
        "classes": encode_index(parameters.classes),
        "features": encode_index(parameters.features),
        "levels": [encode_index(levels) for levels in parameters.levels.values()],
    }

    # A reader in R would take "pi", "mu" and "sigma" at the top level for a Gaussian mixture. So
    # the parameters of any other model go under "blocks".
    blocks = {block.name: classes_last(block) for block in parameters.rule.blocks()}
    if isinstance(parameters.rule, Mixture):
        document.update(blocks)
        document["blocks"] = {}
    else:
        document["blocks"] = blocks

    document["xi"] = parameters._xi
    document["covariates"] = [
        [encode_name(covariate.name), encode_index(covariate.levels), covariate.centre]
        for covariate in parameters.covariates
    ]
    document["ignored"] = parameters.ignored
    return document


def _encode_raters(raters: Raters | None, panel: Panel | None) -> dict[str, Any] | None:
    """Encode the raters' names and confusion matrices, if the model was fitted to votes."""
    if raters is None or panel is None:
        return None
    return {
        "names": encode_index(panel.raters),
        "only_answers": encode_name(panel.single_class_raters),
        "saw_every_row": panel.saw_every_row,
        **raters._asdict(),
    }


def _encode_table(table: pd.DataFrame | None) -> dict[Hashable, list[Any]] | None:
    """Encode a table as a list for each column. Its index is not saved."""
    if table is None:
        return None
    return {name: encode_name(tuple(column)) for name, column in table.items()}


_ENCODERS: dict[type[Fitted], Callable[[Any, bool, bool], dict[str, Any]]] = {
    Fit: _encode_fit,
    Parameters: _encode_plain_parameters,
    TMixture: _encode_t_mixture,
    AutoFit: _encode_average,
    Selection: _encode_selection,
}
