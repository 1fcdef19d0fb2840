"""Checks of whether the model suits the data, and the cautions that a printout gives.

The checks are cheap enough to run on every fit that has unlabelled rows. In order, they look for

1. a numeric feature that nearly always has the same value;
2. outliers that account for much of a class's variance;
3. labels, or missing labels, that are not distributed as the fit predicts.

A warning reports only one failed check, and `check_table` lists the outcomes of all checks. The
choice of checks and their thresholds is this package's own.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, logit, ndtri

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._families.shared.class_sums import min_reliable_labels
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inference.calibration import count_draws
from gmmsslm._inference.mechanism_tests import hausman_test, significant_slope_sign
from gmmsslm._inference.score_test import ScoreTest, with_squares
from gmmsslm._inference.separation import separating_columns, separation_caution
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.study import Study, label_counts
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import Fitted, can_derive, feature_names
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows, require_fit
from gmmsslm._results.paralist import require_xi
from gmmsslm._results.parameters import xi_sign_note
from gmmsslm._results.report import Caution, Check, tabulate_checks
from gmmsslm._warnings import ModelWarning, is_collecting, warn

# The significance level of each check, after Bonferroni's correction within that check.
_CHECK_LEVEL = 0.003
# Hausman's test needs a refit, so it is run only if a related score test has a p-value below this.
_HAUSMAN_SCREEN_LEVEL = 0.04
# The tests use a random sample of at most this many rows, which reveals any departure that matters.
_MOST_ROWS_TESTED = 20_000
# Fitted probabilities of a missing label are kept this far from 0 and 1, for finite log odds.
_PROBABILITY_MARGIN = 1e-9
# This is added to unnormalised probabilities, so that their sum is never zero.
_TINY = 1e-300

# A numeric feature is reported if more than this proportion of its values are equal.
_MOST_TIES = 0.8
# The commonest value of a feature is sought among about this many evenly spaced rows.
_ROWS_SCREENED_FOR_TIES = 50
# If the model misdescribes a feature with at most this many distinct values, a factor is suggested.
_FEW_VALUES = 5

# Outliers are reported if they account for more than this proportion of a class's variance.
_LARGE_OUTLIER_VARIANCE = 0.5
# Above this proportion, they are mentioned when another check fails.
_NOTABLE_OUTLIER_VARIANCE = 0.15
# An outlier inflates the variance of its class of m rows, and so lies at most about √m standard
# deviations from the mean. The cut-off for outliers is therefore at most √(this fraction of m).
_MASKING_FRACTION = 0.9
# That rule never lowers the cut-off below this many standard deviations.
_SMALLEST_CUTOFF = 3.5
# A message names at most this many outlying rows.
_ROWS_NAMED = 3

# An older file may hold neither its rows nor the columns that separate its classes. A logistic fit
# in such a file separates them completely if its log-likelihood is above this value.
_SEPARATION_LOGLIK = -0.01
# With fewer labels than this in all, the Wald intervals get a caution.
_FEW_LABELS = 75

_CLASS_DEPENDENT = Caution(
    "Whether a label is missing appears to depend on the class. That biases pi, and can be "
    "mistaken for a dependence on how hard a row is to classify.",
    'Use mechanism="class" if compare_mechanisms gives it no caution and a better held-out score. '
    "Otherwise use autofit.",
)
_WRONG_SIGN = Caution(
    "xi1 has the wrong sign for labels that are missing because their rows are hard to classify. "
    "Either the mechanism or the fitted classes are wrong.",
    "See compare_mechanisms, or try autofit.",
)
_SEPARATION = Caution(
    "The classifier separates the labelled classes perfectly, so its coefficients have no finite "
    "estimates and the values shown are arbitrary.",
    "Keep the ridge penalty, with prior=1, or use fewer features.",
)
_OLDER_FILE = Caution(
    "The model failed a check when this fit was saved.", "Fit it again to see which check failed."
)


def _all_cautions(fit: LikelihoodFit) -> list[Caution]:
    """Return every caution about a fit."""
    wrong_sign = _check_slope_sign(fit)
    found = [sign_of_misfit(fit), *boundary_cautions(fit), wrong_sign, _check_number_of_labels(fit)]
    return [caution for caution in found if caution]


def cautions(fit: LikelihoodFit) -> list[str]:
    """Return the cautions that `print` and `summary` show for a fit."""
    return [f"Caution: {caution}" for caution in _all_cautions(fit)]


def cautions_without_advice(fit: LikelihoodFit) -> list[str]:
    """Return the same cautions for a table in a paper, which has no advice on the software."""
    return [f"Caution: {caution.finding}" for caution in _all_cautions(fit)]


def sign_of_misfit(fit: LikelihoodFit) -> Caution | None:
    """Describe one check that the model fails, if it fails any."""
    if separation := separation_caution(fit):
        return separation
    is_unpenalised_logistic = not fit.rule.has_density and not fit.prior
    is_checked = can_derive(fit, fit.derived.separating_columns)
    if is_unpenalised_logistic and not is_checked and fit.loglik > _SEPARATION_LOGLIK:
        return _SEPARATION
    if not can_derive(fit, fit.derived.misfit_message):
        older_checks = fit.derived.older_checks
        has_failed = any(older_checks.get(key) for key in ("misfit", "gain", "by_class"))
        return _OLDER_FILE if has_failed else None
    if not fit.n_unlabelled or fit.raters is not None:
        return None
    message = fit.derived.misfit_message.get(lambda: "\n".join(_check(fit) or ()))
    return _read_caution(message) if message else None


def _read_caution(message: str) -> Caution:
    """Split the message that a fit keeps, whose first line is the finding.

    The message of an older file has one line, of which the first sentence is the finding.
    """
    if "\n" not in message:
        message = message.replace(". ", ".\n", 1)
    finding, _, advice = message.partition("\n")
    return Caution(finding, advice)


def boundary_cautions(fit: LikelihoodFit) -> list[Caution]:
    """Return a caution for each class whose probability of a missing label has reached 0 or 1."""
    if fit.type != "full":
        return []
    mechanism = mechanism_of(fit.spec, fit.g)
    class_sizes = fit.n * fit.proportions
    return [
        Caution(
            f"The probability of a missing label in class {fit.classes[k]} ran to {q}, so it is "
            "not identified. Only a penalty keeps its xi0 finite, and the predicted classes of the "
            "unlabelled rows depend on the model's assumptions alone.",
            "Label some of those rows, and pass their labels as late.",
        )
        for k, q in mechanism.classes_at_boundary(require_xi(fit), class_sizes)
    ]


def warn_of_misfit(fit: LikelihoodFit) -> None:
    """Raise a `ModelWarning` if a new fit fails a check."""
    # A fit that did not converge has had a warning already. Warnings are collected during
    # resampling, which has its own way of judging a model.
    if not fit.has_converged or is_collecting():
        return
    caution = sign_of_misfit(fit)
    if caution:
        warn(str(caution), ModelWarning)


def warn_if_not_the_classes(model: object) -> None:
    """Warn before simulating from a fit whose components may not be the true classes."""
    if not isinstance(model, Fitted):
        return  # Parameters that the user chose define the classes.
    try:
        fit = require_fit(model)
    except ValueError:
        return  # Only a likelihood fit has been checked.
    if fit.density_weight < 1:
        cause = "has density_weight < 1"
    elif sign_of_misfit(fit):
        cause = "has a caution from the checks of the model"
    else:
        return
    warn(
        f"This fit {cause}, so its components may not be the classes, and data simulated from it "
        "may be unlike your data."
    )


def slope_note(fit: LikelihoodFit) -> list[str]:
    """Return a note that interprets the sign of ξ₁, or none if there is no ξ₁."""
    sign = significant_slope_sign(fit)
    if sign is None:
        return xi_sign_note(fit) if fit.type == "full" else []
    if sign == 0:
        return [
            "Under this fit, there is no clear difference in how often labels are missing between "
            "rows that are hard to classify and rows that are easy.",
        ]
    inequality = "xi1 > 0" if sign > 0 else "xi1 < 0"
    is_expected = sign == mechanism_of(fit.spec, fit.g).expected_xi1_sign
    direction = "more" if is_expected else "less"
    return [
        f"Under this mechanism, {inequality} means that rows that are hard to classify are "
        f"{direction} likely to be unlabelled."
    ]


def _check_slope_sign(fit: LikelihoodFit) -> Caution | None:
    """Return a caution if easy rows lose their labels significantly more often than hard rows."""
    sign = significant_slope_sign(fit)
    if sign and sign != mechanism_of(fit.spec, fit.g).expected_xi1_sign:
        return _WRONG_SIGN
    return None


def _check_number_of_labels(fit: LikelihoodFit) -> Caution | None:
    """Return a caution if there are too few labels for the log-likelihood to be nearly quadratic.

    Wald intervals rely on that approximation.
    """
    if not fit.n_unlabelled or not fit.has_converged:
        return None
    if not can_derive(fit, fit.derived.labels_per_class):
        return None
    counts = fit.derived.labels_per_class.get(lambda: _effective_label_counts(fit))
    if min(counts) >= min_reliable_labels(fit.p) and sum(counts) >= _FEW_LABELS:
        return None

    intervals = "confidence intervals"
    if fit.type == "full" and count_draws(fit) and can_derive(fit, fit.derived.profiles):
        intervals += " of all parameters but xi"  # Those of ξ are calibrated.
    labels = "labels" if fit.raters is None else "votes and labels"
    size = f"There are only {sum(counts):.0f} {labels}"
    if fit.n_units:
        size = (
            f"The {labels} are in groups or have sampling weights, and count as only about "
            f"{sum(counts):.0f} independent ones"
        )
    return Caution(
        f"{size}, with {min(counts):.0f} in the smallest class. The {intervals} are therefore "
        "likely to be too short.",
        "Compare them with those of bootstrap_gmmsslm.",
    )


def _effective_label_counts(fit: LikelihoodFit) -> list[float]:
    """Return the number of labels in each class, divided by the mean size of a sampling unit."""
    counts = label_counts(fitted_rows(fit, "summary"))[1:]
    n_independent = fit.n_units or fit.n
    return (counts * n_independent / fit.n).tolist()


def _check(fit: LikelihoodFit) -> Caution | None:
    """Run the checks on the training rows, and describe one failure, if there is any."""
    study = fitted_rows(fit, "A check")
    ties = _check_ties(fit, study)
    if ties:
        return ties

    outliers = _find_outliers(fit, study)
    if outliers.variance_proportion > _LARGE_OUTLIER_VARIANCE:
        return outliers.caution

    departure = _check_labels(fit, _rows_to_test(study))
    if departure and outliers.caution:
        return Caution(
            f"{departure.finding} {outliers.caution.finding}",
            f"{outliers.caution.advice} {departure.advice}",
        )
    return departure


def _rows_to_test(study: Study) -> Study:
    """Return the rows for the score tests: all of them, or a random sample of a large study."""
    if study.n <= _MOST_ROWS_TESTED:
        return study
    rng = np.random.default_rng(0)
    return study.take(rng.choice(study.n, _MOST_ROWS_TESTED, replace=False))


def _numeric_columns(fit: LikelihoodFit) -> list[int]:
    """Return the positions of the features that are not factors."""
    return [j for j in range(fit.p) if j not in fit.levels]


def _check_ties(fit: LikelihoodFit, study: Study) -> Caution | None:
    """Describe a numeric feature that nearly always has one value, if there is one.

    The variance of a class can shrink towards zero at such a value.
    """
    if not fit.rule.has_density:
        return None
    stride = max(1, study.n // _ROWS_SCREENED_FOR_TIES)
    for j in _numeric_columns(fit):
        feature = study.features.rows[j]
        screened = feature[::stride]
        values, frequencies = np.unique(screened, return_counts=True, equal_nan=False)
        # All rows are examined only if one value fills half of the screened rows.
        if 2 * frequencies.max() < len(screened):
            continue
        mode = values[frequencies.argmax()]
        proportion = study.counts @ (feature == mode) / fit.n
        if proportion > _MOST_TIES:
            return Caution(
                f"Column {feature_names(fit)[j]!r} equals {mode:.4g} in {proportion:.0%} of the "
                "rows. A continuous density cannot describe that, and it can spoil the classifier.",
                'Make the column a factor, with astype("category") or pandas.cut, or use autofit.',
            )
    return None


class _Outliers(NamedTuple):
    """The outliers of one feature."""

    variance_proportion: float  # the largest proportion of a class's variance that is due to them
    caution: Caution | None  # None if that proportion is small
    column: int = -1  # the position of the feature


_NO_OUTLIERS = _Outliers(0.0, None)
_NOT_SOUGHT = _Outliers(np.nan, None)  # for a model to which the check does not apply


def _find_outliers(fit: LikelihoodFit, study: Study) -> _Outliers:
    """Find the feature whose outliers account for the largest proportion of a class's variance.

    For a class of m rows, with the mean μ and the standard deviation σ, that proportion is

        Σ wτ (y − μ)² / (mσ²),

    where the sum is over the outliers y, with their weights w and posterior probabilities τ. If the
    classes have a common variance, m is the number of all rows.
    """
    ellipses = optional(fit.rule, "ellipses", study.features.rows)
    # With a density weight below 1, the fitted variances are not those of the classes.
    if ellipses is None or fit.density_weight < 1:
        return _NOT_SOUGHT
    classes, features = ellipses  # The numeric features (p, n) are on the scale of the classes.
    if hasattr(classes, "df"):
        return _NOT_SOUGHT  # Classes with heavy tails allow for outliers.

    sd = np.sqrt(classes.sigma.diagonal(axis1=1, axis2=2))  # (g, p), or (1, p) if common
    has_common_variance = len(sd) == 1
    class_sizes = fit.n * (np.ones(1) if has_common_variance else classes.pi)  # m
    is_outlier = _is_outside_all_classes(features, classes.mu, sd, class_sizes)  # (p, n)

    candidates = [_NO_OUTLIERS]
    for j in np.flatnonzero(is_outlier.any(axis=1)):
        rows = np.flatnonzero(is_outlier[j] & (study.counts > 0))
        _, tau, _ = posterior(fit.rule.scores(study.features.rows[:, rows]))
        z_scores = (features[j, rows] - classes.mu[:, j, None]) / sd[:, j, None]  # (g, outliers)
        squares = tau * z_scores**2
        proportion = (squares @ study.counts[rows] / class_sizes).max()
        column = _numeric_columns(fit)[j]
        caution = None
        if proportion > _NOTABLE_OUTLIER_VARIANCE:
            farthest_first = rows[np.argsort(-squares.sum(axis=0))]
            caution = _describe_outliers(fit, study, column, farthest_first, proportion)
        candidates.append(_Outliers(proportion, caution, column))
    return max(candidates, key=lambda found: (found.variance_proportion, found.column))


def _is_outside_all_classes(features: Array, mu: Array, sd: Array, class_sizes: Array) -> Array:
    """Return whether each value (p, n) is below or above the range μ ± cσ of every class.

    The cut-off c is the normal quantile with Bonferroni's correction for all values, but it is
    lower for a small class.
    """
    bonferroni_cutoff = -ndtri(_CHECK_LEVEL / 2 / max(features.size, 1))
    small_class_cutoffs = np.sqrt(_MASKING_FRACTION * class_sizes).clip(min=_SMALLEST_CUTOFF)
    half_widths = np.minimum(bonferroni_cutoff, small_class_cutoffs[:, None]) * sd
    lowest = (mu - half_widths).min(axis=0)  # (p,)
    highest = (mu + half_widths).max(axis=0)
    return (features < lowest[:, None]) | (features > highest[:, None])


def _describe_outliers(
    fit: LikelihoodFit, study: Study, column: int, rows: Array, proportion: float
) -> Caution:
    """Write the caution about a column's outliers. ``rows`` has the most extreme one first."""
    index = study.features.index
    row_names = rows.tolist() if index is None else index[rows]
    named_rows = listing(row_names, _ROWS_NAMED)
    name = feature_names(fit)[column]
    most_extreme = study.features.rows[column, rows[0]]
    if len(rows) == 1:
        finding = (
            f"The value {most_extreme:.4g} of column {name!r}, in row {named_rows}, is far from "
            "every class. This outlier accounts"
        )
    else:
        finding = (
            f"The values of column {name!r} in rows {named_rows} are far from every class, and "
            f"reach {most_extreme:.4g}. These outliers account"
        )
    return Caution(
        f"{finding} for {min(proportion, 1):.0%} of the variance of a class.",
        'Correct or drop the outlying rows, or use family="t".',
    )


class _ScoreStatistics(NamedTuple):
    """The χ²₁ statistics of the score tests."""

    # Whether a missing label depends on each feature or its square, (2p,).
    missing_by_column: Array
    # Whether a missing label depends on the posterior probability of each tested class.
    missing_by_class: Array
    # Whether the label of each tested class depends on each feature or its square, (classes, 2p).
    labels_by_column: Array
    # Whether each tested class has as many labels as the fit predicts, (classes, 1).
    class_proportions: Array


def _check_labels(fit: LikelihoodFit, study: Study) -> Caution | None:
    """Describe how the labels, or which of them are missing, depart from the fit, if they do."""
    statistics = _run_score_tests(fit, study)
    labels_by_column = _bonferroni(statistics.labels_by_column)
    missing_by_column = _bonferroni(statistics.missing_by_column)
    missing_by_class = _bonferroni(statistics.missing_by_class)
    class_proportions = _bonferroni(statistics.class_proportions)

    column_advice = ""
    if labels_by_column < _CHECK_LEVEL:
        column = _most_significant_column(fit, statistics.labels_by_column.max(axis=0))
        name = feature_names(fit)[column]
        finding = f"The class depends on column {name!r} in a way that the model does not describe."
        n_values = pd.Series(study.features.rows[column]).nunique()
        if n_values <= _FEW_VALUES:
            column_advice = (
                f" Column {name!r} has only {n_values} distinct values, so also try making it a "
                'factor, with astype("category").'
            )
    elif missing_by_class < min(missing_by_column, _CHECK_LEVEL):
        return _CLASS_DEPENDENT
    elif missing_by_column < _CHECK_LEVEL:
        name = feature_names(fit)[_most_significant_column(fit, statistics.missing_by_column)]
        finding = (
            f"Whether a label is missing depends on column {name!r} in a way that the model "
            "does not describe."
        )
        is_square = statistics.missing_by_column.argmax() >= len(_numeric_columns(fit))
        copy = "and its square as covariates" if is_square else "as a covariate"
        column_advice = (
            f" If {name!r} itself affects which rows get a label, add a copy of that column {copy}."
        )
    elif class_proportions < _CHECK_LEVEL:
        finding = "The class proportions of the labelled rows differ from the model's predictions."
    elif _calls_for_hausman_test(statistics) and _fails_hausman_test(fit):
        finding = "This fit and the ignorable fit estimate different classes (Hausman's test)."
    else:
        return None

    remedy = "autofit"
    if fit.has_density and fit.density_path is None:
        remedy = 'density_weight="cv" or autofit'
    return Caution(
        f"{finding} The distribution of the classes or the missingness mechanism is wrong, which "
        "can bias pi and the classifier.",
        f"Try {remedy}, where cross-validation guides the fit, and see compare_mechanisms."
        f"{column_advice}",
    )


def _run_score_tests(fit: LikelihoodFit, study: Study) -> _ScoreStatistics:
    """Test for terms that the fitted log odds of a missing label, or of a class, leave out."""
    _, tau, log_tau = posterior(fit.rule.scores(study.features.rows))
    labels = study.labels
    feature_terms = with_squares(study.features.rows[_numeric_columns(fit)], study.counts)
    intercept = np.ones((1, study.n))
    tested_classes = _tested_classes(fit)

    missing_statistics = np.ones(0)
    xi = fit.estimated_xi
    if xi is not None:
        # P(label missing | row, class) is (g, n), or (1, n) if it does not depend on the class.
        q_by_class = missing_probabilities_by_class(fit.spec, xi, log_tau, study.covariates.terms)
        q = (tau * q_by_class).sum(axis=0).clip(_PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)
        if len(q_by_class) == 1:
            added_terms = np.vstack([feature_terms, tau[tested_classes]])
        else:
            # The mechanism already depends on the class. The tests of the labels must then
            # condition on whether a label was given at first or came late.
            added_terms = feature_terms
            tau = tau * np.where(labels.missing, q_by_class, 1 - q_by_class) + _TINY
            tau /= tau.sum(axis=0)
        null_terms = np.vstack([intercept, logit(q)])
        missing_statistics = _term_statistics(
            study, labels.missing, q * labels.asked, added=added_terms, null=null_terms
        )

    labels_by_column = []
    class_proportions = []
    for k in tested_classes:
        has_label = labels.codes == k
        expected = tau[k] * ~labels.unlabelled
        by_column = _term_statistics(
            study, has_label, expected, added=feature_terms, null=intercept
        )
        overall = _term_statistics(study, has_label, expected, added=intercept, null=intercept[:0])
        labels_by_column.append(by_column)
        class_proportions.append(overall)

    return _ScoreStatistics(
        missing_by_column=missing_statistics[: len(feature_terms)],
        missing_by_class=missing_statistics[len(feature_terms) :],
        labels_by_column=np.array(labels_by_column),
        class_proportions=np.array(class_proportions),
    )


def _term_statistics(study: Study, events: Array, q: Array, *, added: Array, null: Array) -> Array:
    """Return the statistic for adding each term (d, n) to the log odds of an event, (d,).

    ``events`` (n,) says whether the event happened, and q (n,) is its fitted probability. The terms
    ``null`` (k, n) are adjusted for. The estimation of the classes is not, and since it can only
    make the scores smaller, the tests are conservative.

    With the residual e, a row's variance is taken as [2q(1 − q) + e²] / 3. The empirical third
    prevents a single improbable event from deciding the test.
    """
    counts = study.counts
    residuals = events - q
    variances = counts * (2 * q * (1 - q) + residuals**2) / 3
    test = ScoreTest(
        added, null, residuals=counts * residuals, variances=variances, units=study.units
    )
    return test.separate_statistics()


def _bonferroni(statistics: Array) -> float:
    """Return the smallest p-value of χ²₁ statistics times their number, or 1 if there are none."""
    smallest_pvalue = chdtrc(1, np.max(statistics, initial=0))
    return float(smallest_pvalue * max(statistics.size, 1))


def _most_significant_column(fit: LikelihoodFit, statistics: Array) -> int:
    """Locate the feature with the largest of the statistics (2p,) of the features and squares."""
    columns = _numeric_columns(fit)
    return columns[statistics.argmax() % len(columns)]


def _tested_classes(fit: LikelihoodFit) -> list[int]:
    """Return the classes to test. With two classes, a test of one is also a test of the other."""
    return [1] if fit.g == 2 else list(range(fit.g))


def _calls_for_hausman_test(statistics: _ScoreStatistics) -> bool:
    """Return whether a score test that is related to Hausman's test is nearly significant."""
    class_proportions = _bonferroni(statistics.class_proportions)
    missing_by_class = _bonferroni(statistics.missing_by_class)
    return min(class_proportions, missing_by_class) < _HAUSMAN_SCREEN_LEVEL


def _fails_hausman_test(fit: LikelihoodFit) -> bool:
    """Return whether Hausman's test applies to the fit, and rejects it."""
    # The calibration is slow and can only raise the p-value, so the test is first run without it.
    for calibrate in (False, True):
        result = hausman_test(fit, calibrate=calibrate)
        if not result:
            return False
        _, pvalue, *_ = result
        is_significant = pvalue < _CHECK_LEVEL
        if not is_significant:
            return False
    return True


# The table of all checks


def check_table(fit: LikelihoodFit) -> pd.DataFrame:
    """Return the ``checks`` of a summary. An older file without its rows gives an empty table."""
    return tabulate_checks(all_checks(fit))


def all_checks(fit: LikelihoodFit) -> list[Check]:
    """Return the outcome of every check that applies, whether or not a warning reported it."""
    if not can_derive(fit, fit.derived.checks):
        return []
    return fit.derived.checks.get(lambda: _run_all_checks(fit))


def _run_all_checks(fit: LikelihoodFit) -> list[Check]:
    """Run every check that has a row in the table."""
    checks = []
    if not fit.has_density and not fit.prior:
        n_separating = len(separating_columns(fit))
        checks.append(Check("separation", "", n_separating, failed=n_separating > 0))
    if not fit.n_unlabelled:
        return checks

    if fit.raters is None:
        study = fitted_rows(fit, "A check")
        checks += _feature_checks(fit, study)
        checks += _label_checks(fit, _rows_to_test(study))
    if significant_slope_sign(fit) is not None:
        slope = float(require_xi(fit)[1])
        checks.append(Check("sign of xi1", "xi1", slope, failed=bool(_check_slope_sign(fit))))
    if fit.has_converged:
        counts = _effective_label_counts(fit)
        smallest_class = str(fit.classes[int(np.argmin(counts))])
        has_too_few = bool(_check_number_of_labels(fit))
        checks.append(Check("number of labels", smallest_class, min(counts), failed=has_too_few))
    return checks


def _feature_checks(fit: LikelihoodFit, study: Study) -> list[Check]:
    """Return the checks for tied values and for outliers, each at its worst column."""
    columns = _numeric_columns(fit)
    if not fit.has_density or not columns:
        return []
    names = feature_names(fit)
    tied = [_commonest_value_count(study, j) / fit.n for j in columns]
    most_tied = str(names[columns[int(np.argmax(tied))]])
    checks = [Check("tied values", most_tied, max(tied), failed=bool(_check_ties(fit, study)))]

    outliers = _find_outliers(fit, study)
    if outliers is not _NOT_SOUGHT:
        name = "" if outliers.column < 0 else str(names[outliers.column])
        proportion = float(outliers.variance_proportion)
        has_failed = proportion > _LARGE_OUTLIER_VARIANCE
        checks.append(Check("outliers", name, proportion, failed=has_failed))
    return checks


def _commonest_value_count(study: Study, column: int) -> float:
    """Return the total weight of the rows that have a column's commonest value."""
    totals = pd.Series(study.counts).groupby(study.features.rows[column]).sum()
    return float(totals.to_numpy().max(initial=0))


def _label_checks(fit: LikelihoodFit, study: Study) -> list[Check]:
    """Return each group of score tests at its most significant term, and then Hausman's test."""
    statistics = _run_score_tests(fit, study)
    names = feature_names(fit)
    columns = [str(names[j]) for j in _numeric_columns(fit)]
    terms = columns + [f"{name}^2" for name in columns]
    classes = [str(fit.classes[k]) for k in _tested_classes(fit)]
    terms_by_class = [f"{term}, class {name}" for name in classes for term in terms]
    groups = [
        ("labels by feature", terms_by_class, statistics.labels_by_column),
        ("class proportions", classes, statistics.class_proportions),
        ("missingness by feature", terms, statistics.missing_by_column),
        ("missingness by class", classes, statistics.missing_by_class),
    ]

    checks = []
    for name, tested_terms, values in groups:
        if not values.size:
            continue
        term = tested_terms[values.argmax()]
        pvalue = min(_bonferroni(values), 1.0)
        has_failed = pvalue < _CHECK_LEVEL
        checks.append(Check(name, term, float(values.max()), 1.0, pvalue, failed=has_failed))

    hausman = hausman_test(fit)
    if hausman:
        statistic, pvalue, df, divisor = hausman
        has_failed = _calls_for_hausman_test(statistics) and pvalue < _CHECK_LEVEL
        checks.append(Check("Hausman", "", statistic / divisor, df, pvalue, failed=has_failed))
    return checks
