"""`gmmsslm` as a scikit-learn estimator, with a scorer and a splitter for partly labelled data.

Importing this module needs the ``sklearn`` extra.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.autofit.auto import autofit
from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.maximum_likelihood import gmmsslm
from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing, whole_number
from gmmsslm._inputs.features import TWO_NUMBERS, from_other_library
from gmmsslm._inputs.labels import (
    Labels,
    label_key,
    per_row,
    read_groups,
    read_labels,
    rows_to_pair_with,
)
from gmmsslm._inputs.reading import split_keywords
from gmmsslm._resampling.folds import assign_folds
from gmmsslm._types import (
    CovarianceName,
    FamilyName,
    FitType,
    MechanismName,
    MissingCodes,
    Seed,
    Table,
    TransformName,
    Values,
)
from gmmsslm._verbs.prediction import predict
from gmmsslm._warnings import FitError, collecting, warn

# This comes before the imports below, so that the error names the extra to install.
require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.metrics import get_scorer  # noqa: E402
from sklearn.model_selection import BaseCrossValidator  # noqa: E402
from sklearn.utils import _safe_indexing, assert_all_finite  # noqa: E402
from sklearn.utils.metadata_routing import get_routing_for_object  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402

if TYPE_CHECKING:
    from sklearn.utils import Tags
    from sklearn.utils.metadata_routing import MetadataRequest

__all__ = ["GMMSSLMClassifier", "LabelledKFold", "labelled_scorer"]

# The options that are tried, in this order, if a fit without a prior fails.
_REGULARISATIONS: list[dict[str, Any]] = [{"prior": 1}, {"prior": 1, "shrinkage": 0.1}]
# The parameters that apply with type="auto". `autofit` chooses the others itself.
_PARAMETERS_OF_AUTO = ("type", "random_state", "na_values")


def _seed_from(random_state: Seed | np.random.RandomState) -> Seed:
    """Draw a seed from a ``RandomState``, which advances it, as scikit-learn's estimators do."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(np.iinfo(np.int32).max))
    return random_state


def _check_target(y: Values) -> Values:
    """Apply scikit-learn's checks of a classifier's target, but allow missing labels."""
    target = from_other_library(y)
    if isinstance(target, list):
        # Without dtype=object, NumPy would turn a list of text and NaN into text only.
        target = np.array(target, dtype=object)
    if not isinstance(target, pd.Series | pd.api.extensions.ExtensionArray):
        target = column_or_1d(target, warn=True)

    is_float = getattr(target.dtype, "kind", "") == "f"
    if is_float:
        assert_all_finite(np.asarray(target, dtype=float), allow_nan=True, input_name="y")
        is_missing = np.asarray(pd.isna(target))
        check_classification_targets(np.asarray(target)[~is_missing])
    return target


def _read_target(y: Values | None, na_values: MissingCodes) -> Labels:
    """Read labels as `gmmsslm` does, except that by default −1 is also a missing label."""
    values = per_row(y, None, "y")
    if isinstance(values, pd.Categorical):
        # scikit-learn's classes are sorted, so the order of the categories is dropped.
        values = np.asarray(values, dtype=object)
    labels = read_labels(values, "y", na_values)

    class_keys = {label_key(label) for label in labels.classes}
    if na_values is not None or -1 not in class_keys:
        return labels
    if class_keys == {-1, 1}:
        warn("y holds only -1 and 1, so -1 is treated as a class and not as a missing label.")
        return labels
    if labels.codes.min() < 0:
        warn(
            "y holds both -1 and NaN, and both are treated as missing labels. Pass "
            "na_values=[] if -1 is a class, or na_values=-1 if it is not."
        )
    return read_labels(values, "y", -1)


def _has_class_minus_one(classes: pd.Index | Array) -> bool:
    """Return whether −1 is one of the classes."""
    return any(label_key(label) == -1 for label in classes)


def _labelled_rows(y: Values, na_values: MissingCodes) -> tuple[Array, Array]:
    """Return the positions of the labelled rows, and their labels in the type that y has."""
    with collecting():  # Any warning about these labels was already given by `fit`.
        labels = _read_target(y, na_values)
    rows = np.flatnonzero(labels.codes >= 0)
    classes = labels.classes.to_numpy()
    return rows, classes[labels.codes[rows]]


def _missing_codes_of(model: BaseEstimator) -> MissingCodes:
    """Return the ``na_values`` with which to read the labels that a fitted model is scored on.

    The model may be a classifier, or a search or a pipeline that ends in one.
    """
    while hasattr(model, "best_estimator_") or hasattr(model, "steps"):
        model = getattr(model, "best_estimator_", None) or model.steps[-1][1]

    na_values = getattr(model, "na_values", None)
    if na_values is not None:
        return na_values
    if _has_class_minus_one(model.classes_):
        return []
    return -1


def _fit_or_regularise(dat: Table, zm: Values, options: dict[str, Any]) -> Fit:
    """Call `gmmsslm`. If a fit without a prior fails, warn and return a regularised fit.

    A grid search makes many fits, and should not stop at each class with a singular covariance.
    """
    try:
        return gmmsslm(dat, zm, **options)
    except FitError as error:
        if options["prior"] is not None:
            raise
        first_error = error

    for regularisation in _REGULARISATIONS:
        with suppress(ValueError):
            fit = gmmsslm(dat, zm, **(options | regularisation))
            warn(
                f"The model was fitted with {regularisation}, because the fit without "
                f"regularisation failed. {first_error}"
            )
            return fit
    raise first_error


class GMMSSLMClassifier(ClassifierMixin, BaseEstimator):
    """A semi-supervised Gaussian mixture classifier with the interface of scikit-learn.

    The parameters are those of `gmmsslm`, which describes them in full. The classifier does not
    take covariates, late classes or votes.

    In ``y``, −1 or NaN marks a missing label. If every row has a label, the fit is of type "com".
    If ``y`` holds only −1 and 1, those are taken to be two classes.

    If ``prior`` is None and `gmmsslm` would fail because a class's covariance matrix is singular,
    the fit is regularised instead, with a warning.

    scikit-learn's own scorers treat −1 as a class. Use `labelled_scorer` or `LabelledKFold`.
    ``cross_val_predict`` and ``CalibratedClassifierCV`` would also give −1 a column of
    probabilities. For held-out probabilities, use ``assess(...).probabilities``. To calibrate the
    classifier, wrap it in ``FrozenEstimator``, and use labelled rows that it has not seen.

    Parameters
    ----------
    type : {"full", "ign", "com", "auto"}, default "full"
        "full" models the missingness mechanism, "ign" ignores it, and "com" needs complete labels.
        "auto" calls `autofit`, which chooses the other options of the model itself. They must
        then be left at their defaults.
    ncov : {1, 2}, default 2
        1 gives a common covariance matrix, and 2 gives one for each class. Leave it at 2 if you
        give ``covariance``.
    covariance : str, optional
        The covariance structure by its name in mclust, such as "EEE" or "VVI".
    shrinkage : float, default 0.0
        How far the covariance matrices are shrunk towards their diagonals, from 0 to 1.
    transform : {"power"}, optional
        Whether to estimate a power transformation of the features. By default there is none.
    family : {"gaussian", "t", "skew_t", "logistic"}, default "gaussian"
        The model of the classes.
    mechanism : str, optional
        The missingness mechanism of ``type="full"``. The default is that of `gmmsslm`.
    prior : float, optional
        The number of pseudo-observations in each class, which regularise the fit. By default there
        are none. With ``family="logistic"`` it is the ridge penalty, by default 1.
    density_weight : float or "cv", default 1.0
        The weight of the features' density in the likelihood. "cv" chooses it by cross-validation.
    starts : int, optional
        The number of starting values. The default is that of `gmmsslm`.
    iter_max : int, default 500
        The largest number of iterations.
    random_state : int, Generator, RandomState or None, default 0
        The seed, which `gmmsslm` calls ``rng``.
    na_values : scalar or list, optional
        The codes for a missing label, in place of −1. With ``[]``, −1 is a class.

    Attributes
    ----------
    fit_ : Fit or AutoFit
        The fitted model, which can be passed to `summary`, `confint` and the other functions.
    classes_ : ndarray of shape (g,)
        The class labels, sorted.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (p,)
        The names of the features, if ``X`` had columns with names.
    n_iter_ : int
        The number of iterations of the fit.

    See Also
    --------
    labelled_scorer : A scorer that leaves out the unlabelled rows.
    LabelledKFold : Folds whose test rows are all labelled.

    Examples
    --------
    >>> from gmmsslm.sklearn import GMMSSLMClassifier
    >>> model = GMMSSLMClassifier(type="ign").fit([[0], [2], [1], [5], [9]], [0, 0, -1, 1, 1])
    >>> model.predict([[1], [8]]).tolist()
    [0, 1]

    The third row is unlabelled, so the model has only the classes 0 and 1.
    """

    # With metadata routing, `fit` receives the groups unless the user says otherwise.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        type: FitType | Literal["auto"] = "full",
        *,
        ncov: Literal[1, 2] = 2,
        covariance: CovarianceName | None = None,
        shrinkage: float = 0.0,
        transform: TransformName | None = None,
        family: FamilyName = "gaussian",
        mechanism: MechanismName | None = None,
        prior: float | None = None,
        density_weight: float | Literal["cv"] = 1.0,
        starts: int | None = None,
        iter_max: int = 500,
        random_state: Seed | np.random.RandomState = 0,
        na_values: MissingCodes = None,
    ) -> None:
        """Store the parameters. As scikit-learn requires, they are only checked by `fit`."""
        self.type = type
        self.ncov = ncov
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.transform = transform
        self.family = family
        self.mechanism = mechanism
        self.prior = prior
        self.density_weight = density_weight
        self.starts = starts
        self.iter_max = iter_max
        self.random_state = random_state
        self.na_values = na_values

    def __setattr__(self, name: str, value: object) -> None:
        """Store ``transform`` under another name, or scikit-learn would see a transformer."""
        super().__setattr__("_transform" if name == "transform" else name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name. ``deep`` has no effect, as none is an estimator."""
        params = {}
        for name in self._get_param_names():
            attribute = "_transform" if name == "transform" else name
            params[name] = getattr(self, attribute)
        return params

    def fit(
        self,
        X: Table,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
    ) -> GMMSSLMClassifier:
        """Fit the model to labelled and unlabelled rows.

        Parameters
        ----------
        X : DataFrame or array_like of shape (n, p)
            The features. Columns of dtype ``category`` are factors.
        y : array_like of shape (n,)
            The class labels, with −1 or NaN for a missing label.
        sample_weight : array_like of shape (n,), optional
            The ``weights`` of `study`: frequencies or, unless all are whole, sampling weights.
        groups : array_like of shape (n,), optional
            Marks the rows that belong together, such as those of one patient, as in `study`.

        Returns
        -------
        GMMSSLMClassifier
            The classifier itself, now fitted.
        """
        if y is None:
            # scikit-learn's checks of an estimator look for these words.
            raise ValueError("GMMSSLMClassifier requires y to be passed, but the target y is None.")
        dat = self._check_features(X, reset=True)
        labels = _read_target(_check_target(y), self.na_values)
        zm = labels.values().array

        options = self._fit_options(labels)
        options["weights"] = None if sample_weight is None else np.asarray(sample_weight)
        options["groups"] = None if groups is None else np.asarray(groups)

        self.fit_: Fit | AutoFit
        if self.type == "auto":
            self._refuse_model_options()
            study_options, _ = split_keywords(options)
            self.fit_ = autofit(dat, zm, rng=options["rng"], **study_options)
        else:
            self.fit_ = _fit_or_regularise(dat, zm, options)
        self.classes_ = self.fit_.classes.to_numpy()

        # The iterations of an `AutoFit` are those of its best model, and count as at least one.
        single_fit: Any = getattr(self.fit_, "best", self.fit_)
        min_iterations = 1 if self.type == "auto" else 0
        self.n_iter_ = max(single_fit.iteration, min_iterations)
        return self

    def _refuse_model_options(self) -> None:
        """Refuse the parameters that have been set, although `autofit` would ignore them."""
        defaults = inspect.signature(GMMSSLMClassifier.__init__).parameters
        changed = []
        for name, value in self.get_params().items():
            is_model_option = name in defaults and name not in _PARAMETERS_OF_AUTO
            if is_model_option and value != defaults[name].default:
                changed.append(name)
        if changed:
            raise ValueError(
                f"type='auto' chooses the model itself, so it does not take {listing(changed)}. "
                "Leave that at its default, or use type='full' or 'ign'."
            )

    def _fit_options(self, labels: Labels) -> dict[str, Any]:
        """Translate the estimator's parameters into the keywords of `gmmsslm`."""
        options = self.get_params()
        options["rng"] = _seed_from(options.pop("random_state"))
        if self.covariance is not None and self.ncov == 2:
            del options["ncov"]  # it is only the default

        is_fully_labelled = labels.codes.min() >= 0
        if is_fully_labelled and self.type in ("full", "ign"):
            options["type"] = "com"
            options["mechanism"] = None

        # The missing labels have been marked already, so a −1 that remains is a class.
        del options["na_values"]
        if _has_class_minus_one(labels.classes):
            options["na_values"] = []
        return options

    def _check_features(self, X: Table, *, reset: bool) -> pd.DataFrame | Array:
        """Apply scikit-learn's checks of the features. ``reset`` is true when fitting.

        A table with factors is not converted to an array, which could not hold them.
        """
        table = from_other_library(X)
        if reset:
            has_factors = isinstance(table, pd.DataFrame) and (table.dtypes == "category").any()
        else:
            # A numeric column with two values is a factor too, but an array can hold it.
            has_factors = any(levels.name != TWO_NUMBERS for levels in self.fit_.levels.values())
        if has_factors:
            return validate_data(self, table, reset=reset, skip_check_array=True)

        values = validate_data(
            self,
            X,
            reset=reset,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if reset else 1,
        )
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            return values
        return pd.DataFrame(values, columns=names)

    def __sklearn_tags__(self) -> Tags:
        """Tell scikit-learn that features may be missing, except with the skew-t family."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.family != "skew_t"
        return tags

    def predict_proba(self, X: Table) -> Array:
        """Return the posterior probabilities (n, g), with the columns in ``classes_`` order."""
        check_is_fitted(self)
        dat = self._check_features(X, reset=False)
        return np.asarray(predict(self.fit_, dat, "prob"))

    def predict_log_proba(self, X: Table) -> Array:
        """Return the logarithms of the posterior probabilities, (n, g).

        They still tell rows apart where the probabilities themselves round to 0 or 1.
        """
        check_is_fitted(self)
        dat = self._check_features(X, reset=False)
        return np.asarray(predict(self.fit_, dat, "log_prob"))

    def decision_function(self, X: Table) -> Array:
        """Return the log odds of the second class (n,), or `predict_log_proba` if g > 2."""
        log_tau = self.predict_log_proba(X)
        if log_tau.shape[1] == 2:
            return log_tau[:, 1] - log_tau[:, 0]
        return log_tau

    def predict(self, X: Table) -> Array:
        """Return the most probable class of each row, (n,)."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Table, y: Values, sample_weight: Values | None = None) -> float:
        """Return the accuracy on the labelled rows, weighted by ``sample_weight`` if it is given.

        This is optimistic if the unlabelled rows are the ones that are hard to classify.
        """
        predicted = self.predict(X)
        rows, labels = _labelled_rows(y, _missing_codes_of(self))
        n_values = len(from_other_library(y))
        if n_values != len(predicted) or len(rows) == 0:
            raise ValueError("y must have a value for every row of X, and at least one label.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        is_correct = predicted[rows] == labels
        return float(np.average(is_correct, weights=weights))


class _LabelledScorer:
    """A scorer that applies another scorer to the labelled rows only."""

    def __init__(self, scorer: Any) -> None:
        """Wrap a scorer of scikit-learn, whose scorers have no public type."""
        self.scorer = scorer

    def __call__(
        self, model: BaseEstimator, X: Table, y: Values, sample_weight: Values | None = None
    ) -> float:
        """Return the model's score on the labelled rows."""
        rows, labels = _labelled_rows(y, _missing_codes_of(model))
        features = _safe_indexing(X, rows)
        if sample_weight is None:
            return self.scorer(model, features, labels)
        weights = np.asarray(sample_weight)[rows]
        return self.scorer(model, features, labels, sample_weight=weights)

    def _accept_sample_weight(self) -> bool:
        """Say that weights are accepted. A search with several scorers calls this method."""
        return True

    def set_score_request(self, **requests: bool | str | None) -> _LabelledScorer:
        """Set which metadata, such as ``sample_weight``, the wrapped scorer asks for."""
        self.scorer.set_score_request(**requests)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for the same metadata as the wrapped scorer."""
        return get_routing_for_object(self.scorer)


def labelled_scorer(scoring: str | Callable[..., float] = "accuracy") -> Callable[..., float]:
    """Make a scikit-learn scorer that leaves out the unlabelled rows.

    If the missing labels are coded as −1, it works with any splitter. Its scores are optimistic if
    the unlabelled rows are the ones that are hard to classify.

    Parameters
    ----------
    scoring : str or callable, default "accuracy"
        A scikit-learn scorer, or the name of one.

    Returns
    -------
    callable
        A scorer to pass as ``scoring=``.

    See Also
    --------
    LabelledKFold : Folds whose test rows are all labelled.

    Examples
    --------
    >>> from gmmsslm.sklearn import GMMSSLMClassifier, labelled_scorer
    >>> X, y = [[0], [2], [1], [5], [9]], [0, 0, -1, 1, 1]
    >>> labelled_scorer("accuracy")(GMMSSLMClassifier("ign").fit(X, y), X, y)
    1.0

    All four labelled rows are classified correctly. The usual scorer would count the unlabelled
    row as an error.
    """
    return _LabelledScorer(get_scorer(scoring))


class LabelledKFold(BaseCrossValidator):
    """Stratified cross-validation folds whose test rows are all labelled.

    The unlabelled rows are divided among the folds too, so that each training set has about the
    same proportion of missing labels as the whole data. The unlabelled rows of a fold are left out
    of its training set, but they are not scored. So the scores are optimistic if the unlabelled
    rows are the ones that are hard to classify.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds.
    random_state : int, Generator, RandomState or None, default 0
        The seed for assigning the rows to folds.
    na_values : scalar or list, optional
        The codes for a missing label, in place of −1. With ``[]``, −1 is a class.

    See Also
    --------
    labelled_scorer : A scorer that leaves out the unlabelled rows.

    Examples
    --------
    >>> from gmmsslm.sklearn import LabelledKFold
    >>> folds = LabelledKFold(2).split(range(6), [0, 0, -1, -1, 1, 1])
    >>> [(len(train), len(test)) for train, test in folds]
    [(3, 2), (3, 2)]

    Each fold holds out three of the six rows, and tests on the two of them that are labelled.
    """

    # With metadata routing, `split` receives the groups unless the user says otherwise.
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        random_state: Seed | np.random.RandomState = 0,
        na_values: MissingCodes = None,
    ) -> None:
        """Store the parameters, which `split` checks."""
        self.n_splits = n_splits
        self.random_state = random_state
        self.na_values = na_values

    def get_n_splits(
        self, X: Table | None = None, y: Values | None = None, groups: Values | None = None
    ) -> int:
        """Return the number of folds. The arguments are not used."""
        return self.n_splits

    def split(
        self, X: Table, y: Values | None = None, groups: Values | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Generate the training rows and the test rows of each fold.

        Parameters
        ----------
        X : DataFrame or array_like of shape (n, p)
            The features, which are not used.
        y : array_like of shape (n,)
            The class labels, with −1 or NaN for a missing label. They must be given.
        groups : array_like of shape (n,), optional
            Rows with the same value are kept in the same fold.

        Yields
        ------
        train : ndarray
            The positions of the rows, labelled or not, in all other folds.
        test : ndarray
            The positions of the labelled rows in this fold.
        """
        with collecting():  # The classifier's `fit` gives any warning about these labels.
            codes = _read_target(y, self.na_values).codes
        is_labelled = codes >= 0
        n_folds = whole_number(
            "n_splits", self.n_splits, 2, is_labelled.sum(), "the number of labels"
        )

        # A unit is a group, or a single row if there are no groups.
        units = (
            np.arange(len(codes))
            if groups is None
            else read_groups(groups, rows_to_pair_with(codes))
        )
        n_labelled_units = len(np.unique(units[is_labelled]))
        whole_number("n_splits", n_folds, 2, n_labelled_units, "the number of groups with labels")

        rng = np.random.default_rng(_seed_from(self.random_state))
        folds = assign_folds(codes, units, n_folds, rng)
        for fold in range(n_folds):
            is_held_out = folds == fold
            yield np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out & is_labelled)
