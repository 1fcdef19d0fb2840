"""The recipes that have names, as methods of `cross_validate` and as candidates of `autofit`."""

import builtins
import itertools
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, Protocol, TypeAlias

from gmmsslm._estimators.discriminants import DiscriminantAnalysis
from gmmsslm._estimators.external import ExternalMethod, Majority
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._fitting.discriminants import METHODS
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.options import SPEC_OPTIONS, check_options
from gmmsslm._inputs.study import Study
from gmmsslm._results.fitted import Fitted, recipe_of
from gmmsslm._results.recipe import Recipe


class Classifier(Protocol):
    """A classifier with the interface of scikit-learn."""

    def fit(self, *arguments: Any, **keywords: Any) -> Any: ...


# A method's name, a dict of gmmsslm's options, a result, a classifier, or a function f(dat, zm).
MethodLike: TypeAlias = str | Mapping[str, Any] | Fitted | Classifier | Callable[..., Any]
# One method, a list of methods, or a dict of methods under the user's names.
Methods: TypeAlias = MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike]

_POWER: dict[str, Any] = {"transform": "power"}
_LOGISTIC: dict[str, Any] = _POWER | {"family": "logistic"}

# These take the caller's options.
TYPES_OF_FIT = ("com", "ign", "full", "labelled")

NAMED: dict[str, Recipe] = {
    **{type: Likelihood(type) for type in TYPES_OF_FIT},
    "majority": Majority(),
    **{
        f"{rule}_{method}": DiscriminantAnalysis(rule, method)
        for rule in ("nmc", "lda")
        for method in METHODS
    },
    "LDA": Likelihood("labelled", ncov=1),
    "shrunk LDA": Likelihood("labelled", ncov=1, shrinkage=0.3),
    "QDA": Likelihood("labelled"),
    "QDA, power": Likelihood("labelled", **_POWER),
    "shrunk QDA, power": Likelihood("labelled", shrinkage=0.5, **_POWER),
    "diagonal, power": Likelihood("labelled", covariance="VVI", **_POWER),
    "linear logistic": Likelihood("labelled", ncov=1, **_LOGISTIC),
    "quadratic logistic": Likelihood("labelled", **_LOGISTIC),
    "full, common": Likelihood(ncov=1),
    "full, power": Likelihood(**_POWER),
    "agreement, linear": Likelihood(mechanism="agreement", ncov=1, **_LOGISTIC),
    "agreement, quadratic": Likelihood(mechanism="agreement", **_LOGISTIC),
    "by class, linear": Likelihood(mechanism="class", ncov=1, **_LOGISTIC),
    "by class, quadratic": Likelihood(mechanism="class", **_LOGISTIC),
}


def read_recipe(given: Any, what: str, named: Mapping[str, Recipe]) -> Recipe:
    """From a name, a dict of `gmmsslm`'s options, a result, a classifier or a function."""
    if isinstance(given, Recipe):
        return given
    if isinstance(given, Fitted):
        return recipe_of(given, "A method")
    if isinstance(given, Mapping):
        options = dict(given)
        type = choice(f"The type of {what}", options.pop("type", "full"), TYPES_OF_FIT)
        check_options(options, what)
        return Likelihood(type, **options)
    if isinstance(given, builtins.type) and hasattr(given, "fit"):
        raise ValueError(f"{what} is a class. Give an instance: {given.__name__}().")
    if hasattr(given, "fit") or callable(given):
        return ExternalMethod(given)
    if not isinstance(given, str) or given not in named:
        raise ValueError(
            f"{what} is {given!r}, but the choices are {listing(named, 40)}; or a dict of "
            "gmmsslm's options, a result, a scikit-learn classifier or a function f(dat, zm)."
        )
    return named[given]


def by_name(given: Any, what: str, named: Mapping[str, Recipe]) -> dict[str, Any]:
    """One recipe or several, as given, under the caller's names or else under their own."""
    is_options = isinstance(given, Mapping) and any(
        isinstance(value, Real) or (isinstance(value, str) and key in ("type", *SPEC_OPTIONS))
        for key, value in given.items()
    )
    if isinstance(given, Mapping) and not is_options:
        found = dict(given)
    else:
        is_one = is_options or isinstance(given, str | Fitted) or hasattr(given, "fit")
        found = {}
        for item in [given] if is_one or not isinstance(given, Iterable) else given:
            name = _name_of(item, read_recipe(item, f"One of {what}", named))
            if isinstance(item, str | Mapping) and name in found:
                continue
            numbered = (f"{name} {i}" for i in itertools.count(2))
            found[next(x for x in itertools.chain([name], numbered) if x not in found)] = item
    if not found:
        raise ValueError(f"{what} is empty. Name at least one, or leave it out.")
    return found


def _name_of(given: Any, recipe: Recipe) -> str:
    if isinstance(given, Mapping):
        return ", ".join(f"{name}={value}" for name, value in given.items()) or "default"
    return given if isinstance(given, str) else recipe.name


def refuse_other_views(given: dict[str, Any], study: Study) -> None:
    """A result lends only its options, so it must have been fitted to these columns and parts."""
    for name, result in given.items():
        if not isinstance(result, Fitted):
            continue
        if not has_columns(result, study):
            cause = "other columns"
        elif lost := [x for x in getattr(result.study, "parts", ()) if x not in study.parts]:
            cause = f"a study with {listing(lost, show=str)}"
        else:
            continue
        raise ValueError(
            f"{name!r} was fitted to {cause}, which would be lost here. Give results alone, as in "
            "cross_validate([one, other]) or assess(one), or give its options as a dict."
        )


def has_columns(result: Fitted, study: Study) -> bool:
    """Whether it was given the study's columns, of which it may have left some out."""
    width, columns = study.features.p + len(study.source.ignored), study.features.columns
    if columns is UNREAD:
        return True  # and the result's own reading of them says what is wrong
    is_named = columns is not None and result.features is not None and not study.source.ignored
    return result.p + len(result.ignored) == width and (
        not is_named or bool(result.features.isin(columns).all())  # type: ignore[union-attr]
    )
