"""`gmmsslm` as a scikit-learn estimator. Importing this module needs the ``sklearn`` extra."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.autofit.auto import autofit
from gmmsslm._estimators.maximum_likelihood import gmmsslm
from gmmsslm._extras import require
from gmmsslm._inputs.arguments import whole
from gmmsslm._inputs.features import TWO_NUMBERS, from_other_library
from gmmsslm._inputs.labels import Labels, label_key, pairing, per_row, read_groups, read_labels
from gmmsslm._inputs.reading import split_keywords
from gmmsslm._resampling.folds import assign_folds
from gmmsslm._verbs.prediction import predict
from gmmsslm._warnings import FitError, collecting, warn

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.metrics import get_scorer  # noqa: E402
from sklearn.model_selection import BaseCrossValidator  # noqa: E402
from sklearn.utils import _safe_indexing, assert_all_finite  # noqa: E402
from sklearn.utils.metadata_routing import get_routing_for_object  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402

__all__ = ["GMMSSLMClassifier", "LabelledKFold", "labelled_scorer"]


_RESCUES: list[dict[str, Any]] = [{"prior": 1}, {"prior": 1, "shrinkage": 0.1}]


def _read_target(y: Any, na_values: Any) -> Labels:
    """Labels as `gmmsslm` reads them, except that by default −1 is a gap too."""
    values = per_row(y, None, "y")
    if isinstance(values, pd.Categorical):  # scikit-learn's classes are sorted
        values = np.asarray(values, dtype=object)
    labels = read_labels(values, "y", na_values)
    keys = {label_key(label) for label in labels.classes}
    if na_values is None and -1 in keys:
        if keys == {-1, 1}:
            warn("y holds only -1 and 1, so -1 is taken for a class and not for a missing label.")
            return labels
        if labels.codes.min() < 0:
            warn(
                "y holds both -1 and NaN, and both are taken for missing labels. Pass "
                "na_values=[] if -1 is a class, or na_values=-1 if it is not."
            )
        labels = read_labels(values, "y", -1)
    return labels


def _labelled_rows(y: Any, na_values: Any) -> tuple[Array, Array]:
    """The positions of the labelled rows, and their labels in their own type."""
    with collecting():  # fitting has warned already
        labels = _read_target(y, na_values)
    rows = np.flatnonzero(labels.codes >= 0)
    return rows, labels.classes.to_numpy()[labels.codes[rows]]


def _fit(dat: Any, zm: Any, **options: Any) -> Any:
    """A search over folds and pipelines cannot stop for each singular class, so it gets a prior."""
    if options["type"] == "auto":
        return autofit(dat, zm, rng=options["rng"], **split_keywords(options)[0])
    try:
        return gmmsslm(dat, zm, **options)
    except FitError as error:
        if options["prior"] is not None:
            raise
        cause = error
    for rescue in _RESCUES:
        with suppress(ValueError):
            fit = gmmsslm(dat, zm, **(options | rescue))
            warn(f"Fitted with {rescue}, because the plain fit failed. {cause}")
            return fit
    raise cause


def _gaps_of(model: Any) -> Any:
    """The ``na_values`` under which a fitted model's own classes are no gaps."""
    while hasattr(model, "best_estimator_") or hasattr(model, "steps"):
        model = getattr(model, "best_estimator_", None) or model.steps[-1][1]
    if (na_values := getattr(model, "na_values", None)) is not None:
        return na_values
    return [] if -1 in map(label_key, model.classes_) else -1


class GMMSSLMClassifier(ClassifierMixin, BaseEstimator):
    """A Gaussian mixture classifier for partly labelled data; −1 or NaN in ``y`` is no label.

    The parameters are those of `gmmsslm`, with ``random_state`` for ``rng``. ``type="auto"`` is
    `autofit`, which chooses the other options itself. If every row has a label, the fit is of type
    "com". If ``y`` holds only −1 and 1, those are two classes. ``na_values`` lists the codes for a
    missing label in place of −1; with ``[]``, −1 is a class.

    Where `gmmsslm` would find a class's covariance singular and ``prior`` is None, the fit is
    regularised instead, with a warning.

    scikit-learn's own scorers take −1 for a class. Use `labelled_scorer` or `LabelledKFold`.

    Attributes
    ----------
    fit_ : Fit or AutoFit
        For `summary`, `confint` and the other functions.
    classes_, n_features_in_, feature_names_in_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from gmmsslm.sklearn import GMMSSLMClassifier
    >>> model = GMMSSLMClassifier(type="ign").fit([[0], [2], [1], [5], [9]], [0, 0, -1, 1, 1])
    >>> model.predict([[1], [8]]).tolist()
    [0, 1]
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        type: str = "full",
        *,
        ncov: int = 2,
        covariance: str | None = None,
        shrinkage: float = 0.0,
        transform: str | None = None,
        family: str = "gaussian",
        mechanism: str | None = None,
        prior: float | None = None,
        density_weight: float | str = 1.0,
        starts: int | None = None,
        iter_max: int = 500,
        random_state: int | None = 0,
        na_values: Any = None,
    ) -> None:
        self.type = type
        self.ncov = ncov
        self.covariance = covariance
        self.shrinkage = shrinkage
        self._transform = transform  # an attribute `transform` would make this a transformer
        self.family = family
        self.mechanism = mechanism
        self.prior = prior
        self.density_weight = density_weight
        self.starts = starts
        self.iter_max = iter_max
        self.random_state = random_state
        self.na_values = na_values

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        stored = {"transform": "_transform"}
        return {name: getattr(self, stored.get(name, name)) for name in self._get_param_names()}

    def set_params(self, **params: Any) -> "GMMSSLMClassifier":
        """Change parameters by name."""
        self._transform = params.pop("transform", self._transform)
        return super().set_params(**params)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> "GMMSSLMClassifier":
        """Fit to the rows ``X`` and their labels ``y``, with `study`'s weights and groups."""
        if y is None:
            raise ValueError("GMMSSLMClassifier requires y to be passed, but the target y is None.")
        X = self._table(X, reset=True)
        y = from_other_library(y)
        if not isinstance(y, pd.Series | pd.api.extensions.ExtensionArray):
            y = column_or_1d(np.array(y, dtype=object) if isinstance(y, list) else y, warn=True)
        if getattr(y.dtype, "kind", "") == "f":
            assert_all_finite(np.asarray(y, dtype=float), allow_nan=True, input_name="y")
            check_classification_targets(np.asarray(y)[~np.asarray(pd.isna(y))])
        labels = _read_target(y, self.na_values)
        options = self.get_params()
        options["rng"] = options.pop("random_state")
        del options["na_values"]
        if self.covariance is not None:
            del options["ncov"]
        if labels.codes.min() >= 0 and self.type in ("full", "ign"):
            options |= {"type": "com", "mechanism": None}
        for name, part in (("weights", sample_weight), ("groups", groups)):
            options[name] = None if part is None else np.asarray(part)
        if -1 in map(label_key, labels.classes):  # which is a class, as settled above
            options["na_values"] = []
        self.fit_ = _fit(X, labels.values().array, **options)
        self.classes_ = self.fit_.classes.to_numpy()
        self.n_iter_ = max(getattr(self.fit_, "best", self.fit_).iteration, self.type == "auto")
        return self

    def _table(self, X: Any, reset: bool) -> Any:
        """scikit-learn's checks, but for a table with factors, which an array cannot hold."""
        table = from_other_library(X)
        if reset:
            has_factors = isinstance(table, pd.DataFrame) and (table.dtypes == "category").any()
        else:
            has_factors = any(x.name != TWO_NUMBERS for x in self.fit_.levels.values())
        if has_factors:
            return validate_data(self, table, reset=reset, skip_check_array=True)
        rules = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 2 if reset else 1}
        values = validate_data(self, X, reset=reset, **rules)
        names = getattr(self, "feature_names_in_", None)
        return values if names is None else pd.DataFrame(values, columns=names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.family != "skew_t"
        return tags

    def predict_proba(self, X: Any) -> Array:
        """The posterior probabilities, a column for each of ``classes_``."""
        check_is_fitted(self)
        return np.asarray(predict(self.fit_, self._table(X, reset=False), "prob"))

    def predict_log_proba(self, X: Any) -> Array:
        """Their logarithms, which stay apart where the probabilities round to 0 or 1."""
        check_is_fitted(self)
        return np.asarray(predict(self.fit_, self._table(X, reset=False), "log_prob"))

    def decision_function(self, X: Any) -> Array:
        """With two classes the log odds of the second; with more, `predict_log_proba`."""
        log_tau = self.predict_log_proba(X)
        return log_tau[:, 1] - log_tau[:, 0] if log_tau.shape[1] == 2 else log_tau

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        codes = self.predict_proba(X).argmax(1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled rows: optimistic if the others are the hard ones."""
        predicted = self.predict(X)
        rows, truth = _labelled_rows(y, _gaps_of(self))
        if len(y) != len(predicted) or not len(rows):
            raise ValueError("y must have a value for every row of X, and at least one label.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(predicted[rows] == truth, weights=weights))


class _LabelledScorer:
    """A scorer on the labelled rows. It asks for the metadata that the inner one asks for."""

    def __init__(self, scorer: Any) -> None:
        self.scorer = scorer

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        rows, truth = _labelled_rows(y, _gaps_of(model))
        weights = (
            {} if sample_weight is None else {"sample_weight": np.asarray(sample_weight)[rows]}
        )
        return self.scorer(model, _safe_indexing(X, rows), truth, **weights)

    def _accept_sample_weight(self) -> bool:  # a search with several scorers calls this
        return True

    def set_score_request(self, **requests: Any) -> "_LabelledScorer":
        self.scorer.set_score_request(**requests)
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.scorer)


def labelled_scorer(scoring: Any = "accuracy") -> Callable[[Any, Any, Any], float]:
    """A scikit-learn scorer that leaves out the unlabelled rows.

    Parameters
    ----------
    scoring : the name of a scorer, or a scorer

    Returns
    -------
    callable
        A function to pass as ``scoring=``. Its scores are optimistic if the unlabelled rows are the
        hard ones.

    Examples
    --------
    >>> from gmmsslm.sklearn import GMMSSLMClassifier, labelled_scorer
    >>> X, y = [[0], [2], [1], [5], [9]], [0, 0, -1, 1, 1]
    >>> labelled_scorer("accuracy")(GMMSSLMClassifier("ign").fit(X, y), X, y)
    1.0
    """
    return _LabelledScorer(get_scorer(scoring))


class LabelledKFold(BaseCrossValidator):
    """Stratified folds whose test rows are all labelled. Unlabelled rows are held out in equal
    shares too, so that each fit sees the data's own share of missing labels, but are not scored.

    Parameters
    ----------
    n_splits : int
    random_state : seed
    na_values : as in `GMMSSLMClassifier`

    Examples
    --------
    >>> from gmmsslm.sklearn import LabelledKFold
    >>> folds = LabelledKFold(2).split(range(6), [0, 0, -1, -1, 1, 1])
    >>> [(len(train), len(test)) for train, test in folds]
    [(3, 2), (3, 2)]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, na_values: Any = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state
        self.na_values = na_values

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """The positions of each fold's training and test rows. A group stays in one fold."""
        with collecting():
            codes = _read_target(y, self.na_values).codes
        count = whole("n_splits", self.n_splits, 2, (codes >= 0).sum(), "the number of labels")
        units = np.arange(len(codes)) if groups is None else read_groups(groups, pairing(codes))
        whole(
            "n_splits",
            count,
            2,
            len(np.unique(units[codes >= 0])),
            "the number of groups with labels",
        )
        folds = assign_folds(codes, units, count, np.random.default_rng(self.random_state))
        for fold in range(count):
            yield np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) & (codes >= 0))
