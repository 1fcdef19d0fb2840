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
    """Estimate a classifier's accuracy on all rows, both labelled and unlabelled.

    Ordinary cross-validation scores only the labelled rows. If those are the easy rows, its error
    rate is too low. This function also estimates the error on the unlabelled rows. It works best
    with an *audit*, which is a random sample of rows whose true classes have been verified.

    Every row is held out in turn, and is classified as `predict` would classify a new row. The
    unknown true classes are then imputed many times, and each metric is computed on each
    imputation. The imputations start from the labels and from the probabilities of `autofit`, and
    the audit corrects them.

    With an audit, each metric has a confidence interval. Without one, it has only a plausible
    range, which relies on a model and has no stated coverage. `Assessment` defines the metrics.

    Parameters
    ----------
    dat : fitted model, DataFrame, array or Study
        The classifier to assess, which holds its own training rows. Alternatively, give the
        features or a study here, and the classifier as ``method``.
    zm : labels or str, optional
        The labels, or the name of their column, if ``dat`` holds the features.
    method : str, dict, classifier or function, default "full"
        The classifier to assess, unless ``dat`` is one. These forms are accepted:

        - Any method of `cross_validate` except "com": a name, a dict of options, a fitted model, a
          scikit-learn classifier or a function. It is refitted in each fold, even if it was already
          trained.
        - A trained model in ``sklearn.frozen.FrozenEstimator``, which is not refitted.
        - A DataFrame of probabilities, with a column for each class.
        - A Series of predictions, whose values are all classes, or are booleans with True for
          positive. It has no AUC, Brier score or calibration.
        - Any other Series of numbers or of ordered categories, which is read as a score. A higher
          score means positive, and the direction is never reversed for you. Ordered categories such
          as low < medium < high get the scores 0, 1 and 2. Categories that are numbers in
          increasing order, such as 1 < 2 < 5, keep those numbers. A score has an AUC and, with a
          threshold, the metrics of its predictions.

        A frozen model, a DataFrame or a Series must not come from a fit to these rows, or its
        metrics will be too good.

        A classifier with a ``decision_function`` but no probabilities, such as ``SVC()``, gets an
        AUC and an ROC curve from its held-out scores. It has no Brier score or calibration, and
        cannot take a threshold or costs or give prediction sets. ``CalibratedClassifierCV(SVC())``
        has all of these.
    audit : DataFrame, Series, dict or str, optional
        The verified classes of a random sample of rows, in one of these forms:

        - A filled-in sheet of `audit_sheet`, which records its own sampling design.
        - A Series indexed like ``dat``, a dict, or the name of a column. This is taken as one
          simple random sample of the unlabelled rows and one of the labelled rows, such as
          `choose_rows` draws.
        - For another sample that was drawn elsewhere, a DataFrame indexed like ``dat``, with a line
          for each row that was drawn. It needs the columns ``verified`` and ``probability``, which
          is the row's probability of being drawn. If a fixed number was drawn from each stratum,
          add the column ``stratum``. The function cannot check that these are the rows that were
          drawn, or that their probabilities are right.

        Every row must have had some probability of being drawn. Rows that were picked because they
        look wrong are not an audit.

        A row is *unresolved* if its verified class is empty, or is a code in ``na_values``. The
        estimates leave such rows out, and the confidence limits allow for their being of any class.
        If the audit finds a class that no label has, the rows of that class count as errors.
    positive : class, optional
        The class that the test is meant to detect. Each metric is then reported once, for this
        class. The default is the ``positive`` of `study`. Without that, it is the larger of two
        classes that are numbers, booleans or ordered categories. Classes that are text have no such
        default. For those classes, you must give ``positive`` if a threshold or a target is a plain
        number.
    against : fitted model, method, Series or DataFrame, optional
        A second classifier, called the comparator, in any form that ``method`` takes. Give a column
        of your table as a Series, such as ``table["score"]``, and not by its name. The result then
        has the difference in each metric, with an interval. The difference is the assessed
        classifier's metric minus the comparator's.

        The comparator has the same folds. It gets the same costs, threshold or target if it can use
        them, and otherwise keeps its own predicted classes. If the comparator was saved by
        `write_fit` with a threshold or costs, it keeps that threshold or those costs, and is not
        refitted.
    by : array-like or str, optional
        Each row's subgroup, or the name of a feature or a covariate. The metrics are then also
        given for each of up to 20 subgroups, at the common threshold, with their differences from
        the first subgroup. The intervals are not adjusted for the number of comparisons. If
        subgroups matter to your study, draw the audit with ``stratify``.
    newdata : Study, optional
        New rows, for an external validation of the model in ``dat``. The model is not refitted. If
        ``dat`` is a result of `assess`, the model keeps its threshold and its positive class. The
        new rows may be partly labelled. ``audit``, ``by`` and a Series in ``against`` then refer to
        the new rows. The result's ``shift`` shows how far each feature's distribution has moved.
    rule : {"deployed", "training"}, default "deployed"
        Which predictions to assess. "deployed" means those of ``predict(fit, newdata)``, which use
        only the features. "training" means those of ``predict(fit)``, which also use a row's votes
        or, under a class-dependent mechanism, the fact that the row is unlabelled. In either case,
        any threshold or costs are then applied to the probabilities. If the two rules' error rates
        differ notably at the same threshold or costs, the printout gives both.
    estimator : {"imputation", "aipw"}, default "imputation"
        How the audit is extended to the other rows. "imputation" is Bayesian multiple imputation.
        Its model is this package's own, and its priors were tuned on real data.

        "aipw" is augmented inverse probability weighting, a standard design-based estimator without
        tuning constants. It needs verified rows in every stratum and subgroup. With a small audit
        or a rare class it varies more than the default estimator, and its intervals are too short.

        Choose the estimator before you see the results, and report the other as a sensitivity
        analysis. A large difference suggests that the default estimate depends on its priors.
    costs : (g, g) matrix, optional
        The cost of each prediction (columns) for each true class (rows), as in `predict`. Give at
        most one of ``costs``, ``threshold`` and the four targets below. By default the most
        probable class is predicted.
    threshold : float, "youden" or dict, optional
        Predict the positive class wherever its probability, or the score, is at least this.
        "youden" chooses the threshold with the largest sum of sensitivity and specificity. A dict
        ``{class: threshold}`` names the class too.
    sensitivity, specificity, ppv, npv : float or dict, optional
        A target for one of these metrics, as a number or as a dict ``{class: target}``. The
        function finds the threshold that meets the target.

        A threshold that is chosen on these rows looks better here than it will on new rows. So with
        a target or "youden", the metrics are corrected for that optimism by resampling, and it is
        the corrected estimate that meets the target. For the uncorrected metrics, as R's pROC
        reports them, call ``update(result, threshold=result.threshold)``. To keep the comparator's
        threshold too, add ``against_threshold=result.against_threshold`` to that call.
    against_threshold : float, optional
        The comparator's own threshold, such as the usual cut-off of an existing test.
    prevalence : float, optional
        The prevalence of the positive class in another population. This adds the predictive values
        there, as ``ppv_at_prevalence`` and ``npv_at_prevalence``. Those values assume that the
        sensitivity and the specificity are the same in that population. The other metrics are for
        the prevalence of the assessed rows.
    conf_level : float, default 0.95
        The confidence level of all intervals.
    folds : int, splitter or array, default 5
        The number of folds, a scikit-learn splitter, or each row's fold. Very small folds bias the
        AUC downwards. So each fold should have at least about four rows of the second largest
        class. If you ask for too many folds, they are reduced with a warning, but never to fewer
        than five.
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
    **What the limits are.** The meaning of the limits depends on which rows were verified:

    - If both unlabelled and labelled rows were verified, the limits are confidence intervals, and
      the metrics are based on the true classes.
    - If only unlabelled rows were verified, the limits are confidence intervals, but the labels are
      taken to be right. The metrics measure agreement with the labels, and ``wrong_labels`` is
      unknown. The same holds if every row has a label and there is no audit.
    - Confidence intervals need at least 10 verified unlabelled rows. If you verify labelled rows
      too, verify at least 10. Otherwise the limits are only plausible ranges. If the data have
      fewer than 10 rows of one kind, it is enough to verify every one of them.

    An interval allows for the random sampling of the rows or groups, and for the random choice of
    the rows to verify. It does not allow for how the classifier would change with other training
    rows. A comparator or subgroups add terms to the imputation model, and so change the other
    estimates a little. The limits of a difference between classifiers can change by more.

    The AUC pools the held-out scores of all folds. In a small sample, this pooling biases the AUC
    slightly downwards.

    **Using an audit twice.** If you give the verified classes to `autofit` as ``late``, `autofit`
    uses them to recalibrate its probabilities. That recalibration is cross-validated, so one
    verification sample can both improve the classifier and evaluate it.

    **Checks of the verified classes.** ``audit`` and ``late`` are checked in the same way, and the
    ``na_values`` of the fit apply to both. `audit_sheet` lists the further checks of a sheet.

    - A class that looks like a code for a missing value, such as "unsure" or 99, gives a warning.
      If it really is a class, fit with ``na_values=[]``.
    - One class may have two names, such as "malignant" in the labels and "cancer" in the verified
      classes. Then "cancer" looks like a new class, and no verified row is "malignant". `assess`
      stops with an error message if a random sample would be expected to have at least five
      "malignant" rows. It only warns if fewer are expected, or if the new class looks like a
      misspelling. If the new class is real, give the verified classes as a Categorical whose
      categories are all the classes.
    - A feature that agrees with every verified class gives a warning, because it may be a copy of
      the true classes. If it is just a very good feature, silence the warning as its last sentence
      says, for example with ``warnings.filterwarnings("ignore", "Column 'marker' of dat")``. The
      feature is refused if its values are the names of the classes, or if it agrees on 60 rows or
      more. To measure the accuracy of such a column, drop it from ``dat`` and give it as
      ``method``.
    - A Series that covers only some of the rows, and has the index 0, 1, 2, …, gives a warning,
      because its index may have been reset. If you do mean the rows with that index, give a dict.
    - There is a warning if all of the labelled rows have a verified class, but few unlabelled rows
      do. The labels may then have been copied into the verified classes, as by
      ``combine_first(zm)``. If all of those rows really were verified, call
      ``warnings.filterwarnings("ignore", "audit covers all")``, or the same with "late". This check
      and the previous one do not apply to a sheet, or to a table with probabilities.
    - Verified classes that seem to belong to other rows give a warning. Two conditions must hold:
      the classes agree with the labels and the predictions no better than chance, and they agree
      with the predictions significantly less often than a valid sample would. This check cannot
      detect anything if the classifier is weak, or if fewer than 10 labelled rows were verified.
      For ``late``, the check is made by `autofit` and `gmmsslm`.

    References
    ----------
    Harel and Zhou (2006), Multiple imputation for correcting verification bias, Statistics in
    Medicine 25. The default estimator resembles theirs, but is this package's own.

    Robins, Rotnitzky and Zhao (1994), Estimation of regression coefficients when some regressors
    are not always observed, Journal of the American Statistical Association 89.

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

    The fit misclassifies under 10% of the labelled nodules. But for all nodules, even the lower
    confidence limit of the error rate is above 10%.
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
