"""Reading what `assess` is to assess: a classifier, any comparator, and the study of the rows."""

from collections.abc import Mapping
from typing import Any

from gmmsslm._assessment.fixed_classifiers import (
    applied,
    is_column_or_table,
    is_frozen,
    read_fixed,
)
from gmmsslm._assessment.holding_out import Classifier, RefittedClassifier
from gmmsslm._assessment.saved_rule import SavedRule
from gmmsslm._estimators.methods import (
    methods_of_results,
    read_comparison,
    refuse_beside_results,
    why_not_comparable,
)
from gmmsslm._estimators.named import named_with_auto
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.reading import read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Method
from gmmsslm._results.derived import Lazy
from gmmsslm._results.fitted import Fitted


def is_fixed(method: Any) -> bool:
    """Whether a classifier is applied as it is, and not cross-validated."""
    return is_column_or_table(method) or is_frozen(method)


def study_of_fixed(dat: Any, zm: Any, method: Any, options: Mapping[str, Any]) -> Study:
    """Read the study on which a fixed ``method`` is assessed."""
    study_options, other_options = split_keywords(options)
    if other_options:
        raise ValueError(f"{listing(other_options)} would reach no fit, since method is fixed.")
    study = read_study(dat, zm, study_options, keep_table=is_frozen(method))
    if study.covariates:
        raise ValueError("A fixed method does not model the missing labels. Leave out covariates.")
    return study


def refitted_classifier(
    dat: Any, zm: Any, method: Any, options: Mapping[str, Any]
) -> RefittedClassifier:
    """Read the assessed classifier, which is ``dat`` itself or else ``method``."""
    if isinstance(dat, SavedRule):
        raise ValueError(
            "A saved rule is not refitted, so it needs new rows, as in "
            'assess(rule, newdata=study(table, "label")).'
        )
    if isinstance(dat, Fitted):
        is_default = isinstance(method, str) and method == "full"
        refuse_beside_results(zm=zm, method=None if is_default else method, **options)
        name, assessed = methods_of_results(dat, "assess").popitem()
        return _checked(name, assessed, dat)
    _refuse_column_name(method, "method")
    name, assessed = read_comparison(dat, zm, [method], options).popitem()
    return _checked(name, assessed, None, method)


def read_comparator(against: Any, study: Study, positive: int | None) -> Classifier:
    """Read the second classifier, which must be fixed or able to share the study's folds."""
    if is_fixed(against):
        return read_fixed(against, study, positive, "against")
    if isinstance(against, SavedRule):
        return applied(against, study, study)
    if not isinstance(against, Fitted):
        _refuse_column_name(against, "against")
        name, method = read_comparison(study.without_covariates(), None, [against], {}).popitem()
        return _checked(name, method, None, against)

    name, (recipe, its_study) = methods_of_results(against, "against").popitem()
    # Late classes may have added a class to the first classifier's study.
    if its_study.labels.classes.isin(study.labels.classes).all():
        its_study = its_study.with_classes(study.labels.classes)
    cause = why_not_comparable(its_study.as_given(), study.as_given())
    if cause:
        raise ValueError(f"against was fitted to different {cause}. Fit both to one study.")
    return _checked(name, Method(recipe, its_study), against)


def _refuse_column_name(method: Any, argument: str) -> None:
    """Refuse text that names no method. The user has probably given the name of a column."""
    if isinstance(method, str) and method not in named_with_auto():
        raise ValueError(
            f"{argument}={method!r} is not the name of a method, such as 'full', 'LDA' or 'auto'. "
            f"For a column give its values as a Series, as in {argument}=table[{method!r}]."
        )


def _checked(
    name: str, method: Method, model: Fitted | None, given: object = None
) -> RefittedClassifier:
    """Refuse a method that cannot be assessed on its study. ``given`` is the user's argument."""
    if method.recipe.needs_true_classes:
        raise ValueError("The method 'com' needs every row's true class. Use cross_validate.")
    method.recipe.check(method.study)
    # By scikit-learn's convention, a classifier has classes_ once it is trained.
    return RefittedClassifier(name, method, Lazy(model), was_trained=hasattr(given, "classes_"))


def check_external(dat: Any, newdata: Any, **unused: Any) -> None:
    """Refuse the arguments that do not suit an external validation."""
    if not isinstance(dat, Fitted):
        raise ValueError("newdata needs a fitted or saved model, as in assess(fit, newdata=...).")
    if not isinstance(newdata, Study):
        raise ValueError('newdata must hold the labels too, as in newdata=study(table, "label").')
    if newdata.labels.has_votes:
        raise ValueError("newdata does not take votes. Give the majority vote as its labels.")
    given = [name for name, value in unused.items() if value is not None]
    if given:
        raise ValueError(
            f"With newdata nothing is fitted, so leave out {listing(given)}. The keywords that "
            "describe the new rows go to study."
        )


def external_classifiers(
    model: Fitted, against: Any, newdata: Study, study: Study, positive: int | None
) -> list[Classifier]:
    """Apply the model and any comparator to new rows. ``study`` has the model's columns of them."""
    classifiers: list[Classifier] = [applied(model, newdata, study)]
    if isinstance(against, Fitted):
        classifiers.append(applied(against, newdata, study))
    elif is_fixed(against):
        rows = newdata.with_classes(study.labels.classes)
        classifiers.append(read_fixed(against, rows, positive, "against"))
    elif against is not None:
        raise ValueError(
            "With newdata nothing is fitted, so against must be a fitted model, a Series of "
            "predictions or scores, or a trained model in sklearn.frozen.FrozenEstimator."
        )
    return classifiers
