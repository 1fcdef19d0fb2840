"""The table of methods that have names, and the types of an argument that gives a method.

`methods.py` turns such an argument into recipes.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias

from gmmsslm._estimators.discriminants import DiscriminantAnalysis
from gmmsslm._estimators.external import Majority
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._fitting.discriminants import METHODS
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.recipe import Recipe


class Classifier(Protocol):
    """A classifier with the interface of scikit-learn."""

    def fit(self, *arguments: Any, **keywords: Any) -> Any:
        """Fit the classifier to features and labels."""


# A method's name, a dict of gmmsslm's options, a result, a classifier, or a function f(dat, zm).
MethodLike: TypeAlias = str | Mapping[str, Any] | Fitted | Classifier | Callable[..., Any]
# One method, a list of methods, or a dict of methods under the user's names.
Methods: TypeAlias = MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike]

# The only names to which a function such as `cross_validate` passes on the user's options.
TYPES_OF_FIT = ("com", "ign", "full", "labelled")

# The names that `autofit` accepts as candidates. Error messages list them in this order.
NAMED: dict[str, Recipe] = {
    **{fit_type: Likelihood(fit_type) for fit_type in TYPES_OF_FIT},
    "majority": Majority(),
    **{f"nmc_{method}": DiscriminantAnalysis("nmc", method) for method in METHODS},
    **{f"lda_{method}": DiscriminantAnalysis("lda", method) for method in METHODS},
    # These are fitted to the labelled rows alone.
    "LDA": Likelihood("labelled", ncov=1),
    "shrunk LDA": Likelihood("labelled", ncov=1, shrinkage=0.3),
    "QDA": Likelihood("labelled"),
    "QDA, power": Likelihood("labelled", transform="power"),
    "shrunk QDA, power": Likelihood("labelled", shrinkage=0.5, transform="power"),
    "diagonal, power": Likelihood("labelled", covariance="VVI", transform="power"),
    "linear logistic": Likelihood("labelled", ncov=1, transform="power", family="logistic"),
    "quadratic logistic": Likelihood("labelled", transform="power", family="logistic"),
    # These also model which labels are missing.
    "full, common": Likelihood(ncov=1),
    "full, power": Likelihood(transform="power"),
    "agreement, linear": Likelihood(
        mechanism="agreement", ncov=1, transform="power", family="logistic"
    ),
    "agreement, quadratic": Likelihood(mechanism="agreement", transform="power", family="logistic"),
    "by class, linear": Likelihood(mechanism="class", ncov=1, transform="power", family="logistic"),
    "by class, quadratic": Likelihood(mechanism="class", transform="power", family="logistic"),
}


def named_with_auto() -> dict[str, Recipe]:
    """Return every method that has a name: those of `NAMED`, and `autofit` as "auto"."""
    # `autofit` takes its candidates from this module, so it cannot be imported at the top.
    from gmmsslm._estimators.autofit.auto import Stack

    return NAMED | {"auto": Stack()}
