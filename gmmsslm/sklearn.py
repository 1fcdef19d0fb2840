"""`gmmsslm` as a scikit-learn estimator. Importing this module needs the ``sklearn`` extra."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._extras import require
from gmmsslm._model.fitting import gmmsslm
from gmmsslm._model.prediction import predict
from gmmsslm._warnings import warn

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["GMMSSLMClassifier"]


def _is_unlabelled(y: Array) -> Array:
    # NumPy turns the −1 in a list of text labels into "-1".
    labels = pd.Series(y, dtype=object)
    return (labels.isin([-1, "-1", ""]) | labels.isna()).to_numpy()


class GMMSSLMClassifier(ClassifierMixin, BaseEstimator):
    """A Gaussian mixture classifier for partly labelled data; −1 or a gap in ``y`` is no label.

    The parameters are those of `gmmsslm`, with ``random_state`` for ``rng``. If every row has a
    label, the fit is of type "com". If ``y`` holds only −1 and 1, those are two classes.

    Attributes
    ----------
    fit_ : Fit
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

    def __init__(
        self,
        type: str = "full",
        *,
        ncov: int = 2,
        family: str = "gaussian",
        mechanism: str | None = None,
        prior: float | None = None,
        density_weight: float | str = 1.0,
        starts: int | None = None,
        iter_max: int = 500,
        random_state: int | None = 0,
    ) -> None:
        self.type = type
        self.ncov = ncov
        self.family = family
        self.mechanism = mechanism
        self.prior = prior
        self.density_weight = density_weight
        self.starts = starts
        self.iter_max = iter_max
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "GMMSSLMClassifier":
        """Fit to the rows ``X`` and their labels ``y``."""
        gaps = np.asarray(pd.isna(np.asarray(y)))
        if y is not None and gaps.any():
            y = np.where(gaps, -1, y)
        X, y = validate_data(self, X, y, ensure_min_samples=2)
        hidden = _is_unlabelled(y)
        if set(y) == {-1, 1} and not gaps.any():
            warn("y holds only -1 and 1, so -1 is taken for a class and not for a missing label.")
            hidden = np.zeros_like(hidden)
        check_classification_targets(y[~hidden])
        self.classes_ = np.unique(y[~hidden])
        options = self.get_params()
        options["rng"] = options.pop("random_state")
        if not hidden.any() and self.type in ("full", "ign"):
            options |= {"type": "com", "mechanism": None}
        labels = pd.Categorical(np.where(hidden, None, y), self.classes_)
        self.fit_ = gmmsslm(self._named(X), labels, **options)
        self.n_iter_ = self.fit_.iteration
        return self

    def _named(self, X: Array) -> Any:
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else pd.DataFrame(X, columns=names)

    def predict_proba(self, X: Any) -> Array:
        """The posterior probabilities, a column for each of ``classes_``."""
        check_is_fitted(self)
        return np.asarray(predict(self.fit_, validate_data(self, X, reset=False), "prob"))

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        codes = self.predict_proba(X).argmax(1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled rows: optimistic if the others are the hard ones."""
        predicted, y = self.predict(X), np.ravel(y)
        scored = ~_is_unlabelled(y) | _is_unlabelled(self.classes_).any()
        if len(y) != len(predicted) or not scored.any():
            raise ValueError("y must have a value for every row of X, and at least one label.")
        weights = scored if sample_weight is None else scored * np.asarray(sample_weight)
        return float(np.average(predicted == np.where(scored, y, predicted), weights=weights))
