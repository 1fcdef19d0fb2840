"""``assess``: the accuracy of a classifier on all rows, labelled or not.

It has four steps. ``classifiers.py`` and ``settings.py`` read the arguments, ``holding_out.py``
predicts every row, ``true_classes.py`` estimates the true classes, and ``metric_table.py`` computes
the metrics with their intervals.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from gmmsslm._assessment.assessment import Assessment, assessment_of
from gmmsslm._assessment.audit import read_audit
from gmmsslm._assessment.classifiers import (
    check_external,
    external_classifiers,
    is_fixed,
    read_comparator,
    refitted_classifier,
    study_of_fixed,
)
from gmmsslm._assessment.decisions import DECISION_OPTIONS
from gmmsslm._assessment.fixed_classifiers import (
    FixedClassifier,
    for_model,
    is_column_or_table,
    read_fixed,
)
from gmmsslm._assessment.holding_out import Classifier, Resampling, hold_out, without_fitting
from gmmsslm._assessment.saved_rule import without_decision
from gmmsslm._assessment.settings import Estimator, RuleName, Settings, read_settings
from gmmsslm._estimators.fit_checks import require_two_classes
from gmmsslm._estimators.named import MethodLike
from gmmsslm._inputs.arguments import seed_of
from gmmsslm._inputs.columns import study_columns
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.reading import Data, RowOptions
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import split_columns
from gmmsslm._resampling.folds import FOLDS
from gmmsslm._results.derived import Lazy
from gmmsslm._results.fitted import Fitted
from gmmsslm._types import (
    Column,
    Folds,
    LabelColumn,
    ModelOptions,
    Numbers,
    PartialLabels,
    Seed,
    Table,
    Unpack,
)
from gmmsslm._verbs.ranges import warn_of_shifted_columns

# A number for the positive class, or a dict of one class and its number.
ForClass: TypeAlias = float | Mapping[Any, float]


class AssessOptions(RowOptions, ModelOptions, total=False):
    """The keywords of `study`, and those of `gmmsslm` that `assess` passes on to its fits."""


def assess(
    dat: Fitted | Data,
    zm: LabelColumn | None = None,
    *,
    method: MethodLike | Table = "full",
    audit: PartialLabels | None = None,
    positive: Hashable | None = None,
    against: MethodLike | Table | None = None,
    by: Column | None = None,
    newdata: Study | None = None,
    rule: RuleName = "deployed",
    estimator: Estimator = "imputation",
    costs: Numbers | None = None,
    threshold: ForClass | Literal["youden"] | None = None,
    sensitivity: ForClass | None = None,
    specificity: ForClass | None = None,
    ppv: ForClass | None = None,
    npv: ForClass | None = None,
    against_threshold: float | None = None,
    prevalence: float | None = None,
    conf_level: float = 0.95,
    folds: Folds = FOLDS,
    repeats: int = 1,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Unpack[AssessOptions],
) -> Assessment:
    """Estimate a classifier's accuracy on all rows, although only the easy ones may be labelled.

    Every row is held out in turn, and classified as `predict` would classify a new row. The true
    classes that are not known are then imputed many times, and each metric is computed on each
    imputation. The imputations start from `autofit`'s probabilities and the labels, and are
    corrected by the audit, a random sample of rows whose true class has been verified. With an
    audit of at least 10 rows in each stratum that it covers, labelled or unlabelled, each metric
    has a confidence interval. Otherwise it has only a plausible range.

    Parameters
    ----------
    dat : fitted model, DataFrame, array or Study
        The classifier to assess, which brings its own rows. Or the features, as in `study`, or a
        study.
    zm : labels or str, optional
        The labels, or the name of their column, if ``dat`` holds the features.
    method : str, dict, classifier or function, default "full"
        The classifier to assess, unless ``dat`` is one. It is any method of `cross_validate` except
        "com". One with a ``decision_function`` but no probabilities, such as ``SVC()``, has an AUC
        and an ROC curve, but no Brier score, calibration, threshold, costs or prediction sets.

        It may also be a classifier that was made elsewhere, which is then not refitted: a Series of
        scores (higher means positive), a Series of classes or of truth values, a DataFrame with a
        column of probabilities for each class, or a frozen model. A Series whose values are all
        names of classes is read as classes. Ordered categories are scores, which count from 0
        unless they are increasing numbers. A trained scikit-learn model is refitted unless it is
        wrapped in ``sklearn.frozen.FrozenEstimator``.
    audit : DataFrame, Series, dict or str, optional
        The verified classes of a random sample of rows. Give a filled-in sheet of `audit_sheet`, or
        a Series indexed like ``dat`` for a simple random sample. For a sample that was drawn
        elsewhere, give a table with the columns ``verified``, ``probability`` and perhaps
        ``stratum``. A row that is blank, or holds a code of ``na_values``, is unresolved, and the
        limits allow for its being of any class. Unless the audit includes labelled rows, the labels
        are taken to be right.
    positive : class, optional
        The class that the test is meant to detect. Each metric is then reported once, for this
        class. By default it is the one that `study` was given, or the larger of two classes that
        are numbers, truth values or ordered categories. Text has no default.
    against : fitted model, method, Series or DataFrame, optional
        A second classifier, in any form that ``method`` takes. Each metric's difference from it is
        reported, with an interval. It is given the same costs, threshold or target if it can use
        them, and otherwise keeps its own classes. A rule that was saved with a threshold or costs
        keeps those, and is not refitted.
    by : array-like or str, optional
        Each row's subgroup, or the name of a feature or covariate. The metrics are also given for
        each of up to 20 subgroups, with their differences from the first.
    newdata : Study, optional
        New rows on which to validate the model in ``dat``, which is not refitted. If that is a
        result of `assess`, it keeps its threshold and its positive class. ``audit``, ``by`` and a
        column in ``against`` are then about the new rows. The result's ``shift`` shows how far each
        feature's distribution has moved.
    rule : {"deployed", "training"}, default "deployed"
        "deployed" assesses ``predict(fit, newdata)``, which has only the features. "training"
        assesses ``predict(fit)``, which also uses a row's votes, or that it was left unlabelled.
    estimator : {"imputation", "aipw"}, default "imputation"
        How the audit is extended to the other rows. "imputation" is Bayesian multiple imputation,
        which is the more accurate. "aipw" is the design-based estimator, augmented inverse
        probability weighting. It has no tuning constant, and needs a larger audit.
    costs : (g, g) matrix, optional
        The cost of each prediction (columns) for each true class (rows), as in `predict`.
    threshold : float, "youden" or dict, optional
        Predict the positive class wherever its probability, or the score, is at least this.
        "youden" chooses the threshold with the largest sum of sensitivity and specificity. A dict
        ``{class: threshold}`` names the class too.
    sensitivity, specificity, ppv, npv : float or dict, optional
        A target for one of these metrics, given like ``threshold``. The threshold that meets it is
        found for you. The metrics are then corrected for the optimism of that choice.
    against_threshold : float, optional
        The comparator's own threshold, such as the usual cut-off of an existing test.
    prevalence : float, optional
        The prevalence of the positive class in another population. This adds the predictive values
        there, as ``ppv_at_prevalence`` and ``npv_at_prevalence``.
    conf_level : float, default 0.95
        The confidence level of all intervals.
    folds : int, splitter or array, default 5
        The number of folds, a scikit-learn splitter, or each row's fold.
    repeats : int, default 1
        How many times to cross-validate, each time with new folds.
    rng : int or Generator, optional
        A seed for drawing other folds and imputations than the default ones.
    n_jobs : int, default 1
        The number of processes that share the fits.
    progress : bool, default False
        Whether to show a progress bar.
    **options
        The keywords of `study`, and the options of `gmmsslm` for the method, if ``dat`` holds the
        features.

    Returns
    -------
    Assessment
        The metrics. Print it, or pass it to `tidy`.

    See Also
    --------
    audit_sheet : Draw the rows to audit.
    audit_size : Plan how many rows to audit.
    update : Change the audit or the decision rule without refitting.
    cross_validate : Compare methods on the rows whose class is known.
    plot_roc : Draw the ROC curve of the result.

    Notes
    -----
    An interval allows for which rows or groups were sampled and audited. It does not allow for how
    the fit would change with other training rows. Recalibration is cross-validated, so one
    verification sample can both improve `autofit`, as ``late``, and evaluate it.

    References
    ----------
    Harel and Zhou (2006), Multiple imputation for correcting verification bias, Statistics in
    Medicine 25. The default estimator resembles theirs, but is this package's own.

    Alonzo and Pepe (2005), Assessing accuracy of a continuous screening test in the presence of
    verification bias, Journal of the Royal Statistical Society, Series C 54.

    DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated
    receiver operating characteristic curves, Biometrics 44.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> fit = gm.gmmsslm(nodules.dat, nodules.zm, groups=nodules.groups)
    >>> result = gm.assess(fit, audit=nodules.clust[gm.choose_rows(fit, 40)])
    >>> result.labelled_error < 0.1 < result.low
    True

    The fit misclassifies under 10% of the labelled nodules, but clearly more than 10% of all.
    """
    arguments = {
        "estimator": estimator,
        "rule": rule,
        "positive": positive,
        "costs": costs,
        "threshold": threshold,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": ppv,
        "npv": npv,
        "against_threshold": against_threshold,
        "prevalence": prevalence,
        "by": by,
        "conf_level": conf_level,
    }
    seed = 0 if rng is None else seed_of(rng)
    if newdata is not None:
        check_external(
            dat,
            newdata,
            zm=zm,
            method=None if isinstance(method, str) and method == "full" else method,
            folds=None if np.array_equal(np.asarray(folds, dtype=object), FOLDS) else folds,
            repeats=None if repeats == 1 else repeats,
            **options,
        )
        assert isinstance(dat, Fitted)
        return _validate_externally(dat, newdata, against, audit, arguments, seed)

    if isinstance(audit, str) and isinstance(dat, pd.DataFrame):
        dat, (audit,) = split_columns(as_table(dat, "dat"), audit=audit)
    assessed: Classifier
    if is_fixed(method) and not isinstance(dat, Fitted):
        study = study_of_fixed(dat, zm, method, options)
        settings = read_settings(study, arguments, is_score=is_column_or_table(method))
        assessed = read_fixed(method, study, settings.positive, "method")
        # Only now is it known whether the column holds scores, whose threshold may be any number.
        settings = read_settings(study, arguments, assessed.is_score)
        model = Lazy(assessed.model)
    else:
        assessed = refitted_classifier(dat, zm, method, options)
        study = assessed.method.study
        settings = read_settings(study, arguments, is_score=False)
        model = assessed.model
    require_two_classes(study)

    classifiers = [assessed]
    if against is not None:
        classifiers.append(read_comparator(against, study, settings.positive))
    verified = read_audit(audit, study)
    held_out = hold_out(classifiers, study, Resampling(folds, repeats, seed, n_jobs, progress))
    held_out = held_out._replace(positive=_class_of_scores(classifiers, settings))
    return assessment_of(held_out, verified, settings, model)


def _validate_externally(
    rule: Fitted, newdata: Study, against: Any, audit: Any, arguments: dict[str, Any], seed: int
) -> Assessment:
    """Assess a model on new rows, without fitting anything."""
    # Any threshold or costs become arguments, so that `update` can change or remove them.
    model = without_decision(rule)
    study = for_model(newdata, model)
    arguments = _with_own_rule(rule, study, arguments)
    if isinstance(arguments["by"], str):  # it may be a column that the model does not use
        arguments["by"] = study_columns(newdata, [arguments["by"]], "by").iloc[:, 0].array
    settings = read_settings(study, arguments, is_score=False)
    warn_of_shifted_columns(model, study.features)
    classifiers = external_classifiers(model, against, newdata, study, settings.positive)
    classifiers[0] = classifiers[0]._replace(name=rule.method_name)
    held_out = without_fitting(classifiers, study, seed)
    held_out = held_out._replace(is_external=True, positive=_class_of_scores(classifiers, settings))
    return assessment_of(held_out, read_audit(audit, study), settings, Lazy(model))


def _with_own_rule(model: Fitted, study: Study, arguments: dict[str, Any]) -> dict[str, Any]:
    """Add the model's positive class and its decision rule, unless the user has given others."""
    arguments = dict(arguments)
    abilities = model.abilities
    if arguments["positive"] is None and study.source.positive is None:
        arguments["positive"] = abilities.positive
        if abilities.positive is None and model.study is not None:
            arguments["positive"] = model.study.source.positive

    decision = abilities.decision
    if decision is None or any(arguments[name] is not None for name in DECISION_OPTIONS):
        return arguments
    if decision.threshold is not None:
        arguments["threshold"] = {model.classes.tolist()[decision.positive]: decision.threshold}
    arguments["costs"] = decision.costs
    return arguments


def _class_of_scores(classifiers: list[Classifier], settings: Settings) -> int | None:
    """Return the positive class if some column was read as being about it, and otherwise None."""
    for classifier in classifiers:
        if isinstance(classifier, FixedClassifier) and classifier.needs_positive:
            return settings.positive
    return None
