"""Fitting a scikit-learn classifier that may hold others, as a pipeline or a search does.

The unlabelled rows, the weights and the groups must each reach the part that uses them. A *final
classifier* is a part that learns to predict the classes, and does not leave that to another.

scikit-learn has no public types for these parts, and a classifier need not inherit from it, so the
parts are recognised by their attributes.
"""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._extras import require

# The classifiers of these modules, and their subclasses, read the label −1 as missing.
_OWN_MODULE = "gmmsslm.sklearn"
_SEMI_SUPERVISED_MODULES = ("sklearn.semi_supervised", _OWN_MODULE)


# The parts of a classifier


def _comes_from(part: Any, modules: str | tuple[str, ...]) -> bool:
    """Whether the part's type, or one that it inherits from, is defined in one of the modules."""
    return any(kind.__module__.startswith(modules) for kind in type(part).__mro__)


def _is_pipeline(part: Any) -> bool:
    """Whether the part is a pipeline."""
    return hasattr(part, "steps")


def _is_search(part: Any) -> bool:
    """Whether the part is a search over options, such as ``GridSearchCV``."""
    return hasattr(part, "error_score") and hasattr(part, "estimator")


def _is_frozen(part: Any) -> bool:
    """Whether the part is a ``FrozenEstimator``, which is never fitted again or copied."""
    return _comes_from(part, "sklearn.frozen")


def _takes(part: Any, keyword: str, method: str = "fit") -> bool:
    """Whether a method of the part has a parameter of this name."""
    return hasattr(part, method) and keyword in inspect.signature(getattr(part, method)).parameters


def _grids(search: Any) -> list[Mapping[str, Any]]:
    """Return the grids of options that a search tries."""
    grids = getattr(search, "param_grid", getattr(search, "param_distributions", []))
    return [grids] if isinstance(grids, Mapping) else list(grids)


def _estimators_among(values: Any) -> list[Any]:
    """Return the estimators among the values that a grid lists for one option."""
    if not pd.api.types.is_list_like(values):
        return []  # it is a distribution to draw from
    return [value for value in values if hasattr(value, "get_params")]


def _named_estimators(value: Any) -> list[Any]:
    """Return the estimators of a list of names and estimators, such as a pipeline's steps."""
    if not isinstance(value, list | tuple):
        return []
    return [item[1] for item in value if isinstance(item, list | tuple) and len(item) > 1]


def _all_parts(classifier: Any) -> Iterator[Any]:
    """Generate the classifier and every estimator in it, with those in the grids of searches."""
    if _is_frozen(classifier) or not hasattr(classifier, "get_params"):
        return
    yield classifier
    nested = []
    for value in classifier.get_params(deep=False).values():
        nested += [value, *_named_estimators(value)]
    if _is_search(classifier):
        for grid in _grids(classifier):
            for values in grid.values():
                nested += _estimators_among(values)
    for part in nested:
        if hasattr(part, "fit") and not isinstance(part, type):
            yield from _all_parts(part)


def _last_step(classifier: Any) -> tuple[str, Any]:
    """Return the prefix of the keywords for a pipeline's last step, and that step.

    A classifier that is not a pipeline is its own last step, with an empty prefix.
    """
    prefix = ""
    while _is_pipeline(classifier):
        step_name, classifier = classifier.steps[-1]
        prefix += f"{step_name}__"
    return prefix, classifier


def _members(part: Any) -> list[Any]:
    """Return the parts whose predictions this one passes on. A final classifier has none."""
    if _is_frozen(part) or _comes_from(part, _SEMI_SUPERVISED_MODULES):
        return []
    if _is_pipeline(part):
        return [part.steps[-1][1]]
    if _is_search(part):
        return _searched(part)
    members = _named_estimators(getattr(part, "estimators", None))
    members += [getattr(part, "estimator", None), getattr(part, "final_estimator", None)]
    return [member for member in members if hasattr(member, "fit")]


def _searched(search: Any) -> list[Any]:
    """Return a search's estimator, or the classifiers that its grids put in the last step."""
    prefix, _ = _last_step(search.estimator)
    last_step_name = prefix.removesuffix("__")
    searched = []
    for grid in _grids(search) or [{}]:
        searched += _estimators_among(grid.get(last_step_name)) or [search.estimator]
    return searched


def _predicting_parts(classifier: Any) -> list[Any]:
    """Return the classifier, its members, their members, and so on."""
    parts = [classifier]
    for member in _members(classifier):
        parts += _predicting_parts(member)
    return parts


def _final_classifiers(classifier: Any) -> list[Any]:
    """Return the parts that learn to predict the classes."""
    return [part for part in _predicting_parts(classifier) if not _members(part)]


# Unlabelled rows


def is_semi_supervised(classifier: Any) -> bool:
    """Whether some final classifier takes unlabelled rows, with the label −1."""
    finals = _final_classifiers(classifier)
    return any(_comes_from(final, _SEMI_SUPERVISED_MODULES) for final in finals)


def require_unlabelled_rows_arrive(classifier: Any) -> None:
    """Refuse a semi-supervised classifier that has a part which takes −1 for a class.

    Pipelines and searches pass the labels on unchanged. Ensembles and calibrators recode them.
    """
    for part in _predicting_parts(classifier):
        passes_labels_on = _is_pipeline(part) or _is_search(part)
        if not (passes_labels_on or _comes_from(part, _SEMI_SUPERVISED_MODULES)):
            raise ValueError(
                f"{type(classifier).__name__} holds a semi-supervised classifier, but "
                f"{type(part).__name__} would take the unlabelled rows for a class. Give the "
                "semi-supervised classifier as a method of its own, or in a pipeline or a search. "
                "To fit the labelled rows alone, give a function f(dat, zm) that does so."
            )


@dataclass(frozen=True)
class _TestingLabelledRows:
    """A search's own splitter, without the unlabelled test rows that a scorer cannot score."""

    cv: Any

    def split(self, X: Any, y: Array, **groups: Array) -> Iterator[tuple[Array, Array]]:
        """Generate the training rows and the labelled test rows of each split that has any."""
        from sklearn.model_selection import check_cv

        for training, test in check_cv(self.cv, y, classifier=True).split(X, y, **groups):
            labelled_test = test[y[test] >= 0]
            if len(labelled_test):
                yield training, labelled_test

    def get_n_splits(self, X: Any, y: Array, **groups: Array) -> int:
        """Count the splits."""
        return len(list(self.split(X, y, **groups)))

    def get_metadata_routing(self) -> Any:
        """Ask for the groups if the search's own splitter does."""
        return _routing(self.cv)


def _prepare_for_unlabelled_rows(copy: Any) -> None:
    """Make every part of a semi-supervised classifier read −1 as a missing label, in place."""
    for part in _predicting_parts(copy):
        if _comes_from(part, _OWN_MODULE):
            part.na_values = -1
        elif _is_search(part) and not isinstance(part.cv, _TestingLabelledRows):
            part.cv = _TestingLabelledRows(part.cv)


# Weights and groups


def _routing(part: Any) -> Any:
    """Return scikit-learn's record of which metadata, such as weights, the part asks for."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    return get_routing_for_object(part)


def _supports_routing(classifier: Any) -> bool:
    """Whether scikit-learn's metadata routing works for it. For AdaBoost it does not."""
    if not hasattr(classifier, "get_metadata_routing"):
        return False
    try:
        _routing(classifier)
    except NotImplementedError:
        return False
    return True


def _scorers(part: Any) -> dict[str, Any]:
    """Return the scorers of the part's ``scoring``, by name. A single one has the name ""."""
    from sklearn.metrics import get_scorer

    scoring = getattr(part, "scoring", None)
    is_logistic_cv = _comes_from(part, "sklearn.linear_model._logistic") and hasattr(part, "cv")
    if is_logistic_cv and scoring in (None, "warn"):
        scoring = "accuracy"  # its default, which can ask for weights only if it is named
    if scoring is None:
        return {}
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    elif not isinstance(scoring, Mapping):
        scoring = {"": scoring}
    return {name: get_scorer(scorer) for name, scorer in scoring.items()}


def takes_weights(classifier: Any) -> bool:
    """Whether weights can reach every final classifier, and every scorer that chooses one."""
    _, last_step = _last_step(classifier)
    if _takes(last_step, "sample_weight"):
        return True
    if not all(_takes(final, "sample_weight") for final in _final_classifiers(classifier)):
        return False
    for part in _predicting_parts(classifier):
        if not all(hasattr(scorer, "set_score_request") for scorer in _scorers(part).values()):
            return False
    return _supports_routing(classifier)


def _request_weights(part: Any, is_wanted: bool) -> None:
    """Say whether the part wants weights, in place, unless the user has said so already."""
    routing = _routing(part)
    for method in ("fit", "score"):
        setter = f"set_{method}_request"
        if not _takes(part, "sample_weight", setter):
            continue
        # A part that holds others has no requests of its own to read here.
        requests = getattr(routing, method).requests if hasattr(routing, method) else {}
        if requests.get("sample_weight") is None:
            getattr(part, setter)(sample_weight=is_wanted)


def _route_weights(copy: Any) -> None:
    """Direct the weights to the classifiers and their scorers, and not to the transformers."""
    predicting = {id(part) for part in _predicting_parts(copy)}
    for part in _all_parts(copy):
        is_wanted = id(part) in predicting
        _request_weights(part, is_wanted)
        scorers = _scorers(part)
        for scorer in scorers.values():
            is_unset = _routing(scorer).score.requests.get("sample_weight", False) is None
            if is_unset:
                scorer.set_score_request(sample_weight=is_wanted)
        if scorers:
            part.scoring = scorers.get("", scorers)

    for final in _final_classifiers(copy):
        # BaggingClassifier() asks only for what its estimator asks for, and by default has none.
        routing = _routing(final)
        is_router = not hasattr(routing, "fit")
        if is_router and not routing.consumes("fit", ["sample_weight"]):
            raise ValueError(
                f"The weights cannot reach {type(final).__name__}. Give it an estimator that takes "
                "weights, such as estimator=DecisionTreeClassifier()."
            )


def _uses_groups(part: Any) -> bool:
    """Whether the part itself takes groups, or has a splitter that does, such as ``GroupKFold``."""
    splitter = getattr(part, "cv", None)
    return _takes(part, "groups") or bool(_routing(splitter).consumes("split", ["groups"]))


def _needs_routing(classifier: Any, metadata: Mapping[str, Array]) -> bool:
    """Whether some of the metadata cannot be given as a keyword of the last step."""
    _, last_step = _last_step(classifier)
    if "sample_weight" in metadata:
        # Inside the last step, a pipeline or a search would not get that keyword.
        members = _predicting_parts(last_step)[1:]
        has_inner_router = any(_is_pipeline(part) or _is_search(part) for part in members)
        if has_inner_router or not _takes(last_step, "sample_weight"):
            return True
    if "groups" in metadata:
        is_only_user = sum(_uses_groups(part) for part in _all_parts(classifier)) == 1
        takes_keyword = _is_search(last_step) or _takes(last_step, "groups")
        return not (is_only_user and takes_keyword and _uses_groups(last_step))
    return False


# Fitting


def _seed(copy: Any) -> None:
    """Fix each ``random_state`` that is None, in place, so that results repeat."""
    for part in _all_parts(copy):
        if part.get_params(deep=False).get("random_state", 0) is None:
            part.set_params(random_state=0)
        if hasattr(part, "cv") and getattr(part.cv, "random_state", 0) is None:
            part.cv.random_state = 0


def fit_copy(
    classifier: Any,
    table: pd.DataFrame | Array,
    labels: Array,
    weights: Array | None,
    groups: Array | None,
) -> Any:
    """Return a fitted copy of a classifier, and leave the user's own as it is.

    ``weights`` must be None unless it `takes_weights`. The groups go to any part that uses them.
    """
    sklearn = require("sklearn", "sklearn")
    copy = sklearn.clone(classifier)
    _seed(copy)
    for part in _all_parts(copy):
        if hasattr(part, "decision_function_shape"):
            part.decision_function_shape = "ovr"  # a score for each class; predictions are the same
    if is_semi_supervised(copy):
        _prepare_for_unlabelled_rows(copy)

    metadata = {}
    if weights is not None:
        metadata["sample_weight"] = weights
    if groups is not None and any(_uses_groups(part) for part in _all_parts(copy)):
        metadata["groups"] = groups

    # Routing is the only way into nested parts. If the user has enabled it, their requests apply.
    is_enabled = sklearn.get_config()["enable_metadata_routing"]
    follows_requests = is_enabled and bool(_members(copy))
    is_routed = (follows_requests or _needs_routing(copy, metadata)) and _supports_routing(copy)
    with sklearn.config_context(enable_metadata_routing=is_routed):
        if is_routed:
            if weights is not None:
                _route_weights(copy)
            keywords = dict(metadata)
            if not _routing(copy).consumes("fit", ["groups"]):
                keywords.pop("groups", None)
        else:
            prefix, _ = _last_step(copy)
            keywords = {prefix + name: values for name, values in metadata.items()}
        copy.fit(table, labels, **keywords)
    return copy
