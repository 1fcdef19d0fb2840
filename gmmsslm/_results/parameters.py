"""`Parameters`: a fitted rule and its ξ, with the names of its classes and features.

A rule holds its parameters as blocks that have the classes on their first axis. This module gives
them to the user in R's shapes, with the classes last, and names and prints them.
"""

from dataclasses import dataclass, field, replace
from textwrap import fill
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Block, flatten, matrix_entries, optional
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture, squared_distances
from gmmsslm._families.table import FAMILIES, rule_from
from gmmsslm._fitting.likelihoods import log_likelihoods, missing_probabilities_by_class
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import Covariate, covariate_terms
from gmmsslm._inputs.features import Features, from_other_library
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS, mechanism_of
from gmmsslm._record import LINE_WIDTH, as_html, no_such_part, number_text
from gmmsslm._results.fitted import (
    Abilities,
    Fitted,
    can_derive,
    feature_names,
    model_columns,
    training_data,
)
from gmmsslm._results.log_odds import as_reported, count_log_odds, log_odds_terms, reports_log_odds
from gmmsslm._results.report import Summary

# The titles in a printout of the blocks that describe factors. A family has the other titles.
_LEVEL_BLOCK_TITLES = {"level_prob": "proportion with"}
_MAX_PRINTED_ROWS = 22  # A longer table of parameters is printed without its middle.
_MIN_PROBABILITY = 1e-300  # This keeps a logarithm finite.
_COUNT_DECIMALS = 9  # Scaled sampling weights sum to n only up to rounding errors.


class _Proportions(np.ndarray):
    """An array ``pi`` that remembers the names of its classes.

    Without them, a call such as ``rmix(n, fit.pi, fit.mu, fit.sigma)`` would number the classes
    from 1 to g. The result of any arithmetic on this array is a plain array.
    """

    classes: pd.Index | None = None

    def __array_wrap__(self, array: Any, *context: Any) -> Any:  # type: ignore[override]
        """Return the result of a NumPy function as a plain array or a scalar."""
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        """Print like a plain array."""
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False, repr=False)
class Parameters(Fitted):
    """The parameters of a classifier, with the names of its classes and features.

    `paraextract`, `lda` and `nmc` return such an object, and every ``paralist`` argument accepts
    one. As with an R list, ``parameters["pi"]`` is the same as ``parameters.pi``.

    A model has only the attributes that apply to it. Where two types are listed, the attribute is a
    pandas object if the features have names, and otherwise an array. The shapes are R's, with the g
    classes on the last axis. In the shapes, p counts the numeric features and not factors.

    Attributes
    ----------
    pi : pandas.Series or numpy.ndarray
        The class proportions, (g,).
    mu : pandas.DataFrame or numpy.ndarray
        The class means, (p, g). For t and skew-t classes these are the locations.
    sigma : numpy.ndarray
        The covariance matrices, (p, p, g), or (p, p) if all classes share one. For t and skew-t
        classes these are the scale matrices.
    xi : numpy.ndarray or None
        The parameters ξ of the missingness mechanism, which by default are an intercept ξ₀ and a
        slope ξ₁. If rows that are hard to classify lose their labels more often, ξ₁ is positive
        under the log entropy. It is negative under the squared discriminant, which is the default
        for two classes with a common covariance. So ``sigma=1`` and ``sigma=[1, 1]`` give different
        mechanisms.
    df : pandas.Series or numpy.ndarray
        For t and skew-t classes, the degrees of freedom, (g,).
    alpha : pandas.DataFrame or numpy.ndarray
        For skew-t classes, the slant of each feature, (p, g). A class whose slants are all zero is
        symmetric.
    power : pandas.Series or numpy.ndarray
        With ``transform="power"``, the Yeo–Johnson power of each feature, (p,). The other
        parameters, such as ``mu`` and ``sigma``, then describe the transformed features.
    power_centre, power_scale : pandas.Series or numpy.ndarray
        The power is applied to (feature − ``power_centre``) / ``power_scale``. Each is (p,). They
        are usually the feature's median and interquartile range. Quantiles near the short tail of
        the feature are used instead if those fit clearly better.
    power_low, power_high : pandas.Series or numpy.ndarray
        The range of each feature in the training data, (p,). Outside this range, the transform
        continues along its tangent.
    level_prob : pandas.DataFrame or numpy.ndarray
        If there are factors, P(level | class) for every level of every factor, (levels, g).
    intercept : pandas.Series or numpy.ndarray
        A logistic fit has no ``mu`` or ``sigma``. With x = features − ``centre``, its score for
        class k is intercept_k + slope_k·x + x' quadratic_k x. These are the intercepts, (g,).
        They and the other coefficients sum to zero over the classes. `coef` converts them to log
        odds against the first class.
    slope : pandas.DataFrame or numpy.ndarray
        For a logistic fit, the coefficients of the features, (p, g).
    quadratic : numpy.ndarray
        For a logistic fit with ``ncov=2``, the coefficients of squares and products, (p, p, g).
    centre : pandas.Series or numpy.ndarray
        For a logistic fit, the value that is subtracted from each feature, (p,).
    spread : numpy.ndarray
        For a logistic fit, the covariance matrix of the features, (p, p), if the fit keeps one. It
        is used to impute missing values.
    level_effect : pandas.DataFrame or numpy.ndarray
        For a logistic fit with factors, what each level adds to each score, (levels, g). The
        effects also sum to zero over the levels of a factor.
    family : str
        The family of class distributions, as in the argument ``family`` of `gmmsslm`.
    covariance : str
        The covariance form, by its name in mclust, such as "VVV".
    ncov : int
        1 if all classes share one covariance matrix, and otherwise 2.
    mechanism : str or None
        The name of the missingness mechanism, or None if the model has none.
    classes : pandas.Index
        The class labels, in the order of the last axis.
    features : pandas.Index or None
        The names of the features, or None if the data had none.
    p : int
        The number of features, including any factors.
    g : int
        The number of classes.
    """

    title: ClassVar[str] = "a set of parameters alone, such as the result of lda or nmc"

    spec: Spec
    rule: Any  # a `Rule`; code that knows the family also reads that family's own fields
    _xi: Array | None
    covariates: tuple[Covariate, ...] = field(default=(), kw_only=True)

    def _changed(self, **changes: Any) -> "Parameters":
        """Return a copy with some fields changed.

        The copy is a plain `Parameters`. It has no recipe, no training rows and none of the fields
        of a subclass, because those would no longer describe it.
        """
        kept = ("spec", "rule", "_xi", "covariates", "classes", "features", "levels", "ignored")
        arguments = {name: getattr(self, name) for name in kept}
        arguments.update(changes)
        return Parameters(**arguments)

    def _part(self, name: str) -> Any:
        """Return a copy of one block of the rule, in R's shape.

        It is a Series or a DataFrame if the features have names, unless the block holds matrices.
        """
        blocks = {block.name: block for block in self.rule.blocks()}
        if name not in blocks:
            raise AttributeError(no_such_part(self, name))
        block = blocks[name]
        values = classes_last(block).copy()
        if self.features is None or block.is_matrix:
            return values
        labels = [axis_labels(self, axis) for axis in reversed(block.axes)]
        if values.ndim == 1:
            return pd.Series(values, index=labels[0], name=name)
        return pd.DataFrame(values, index=labels[0], columns=labels[1])

    # A type checker that saw this method would accept any misspelt attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """Return a block that only some families have, such as ``df``."""
            if name.startswith("_"):
                raise AttributeError(name)
            return self._part(name)

    def _has_attribute(self, name: str) -> bool:
        """Return whether it has an attribute. A logistic rule lacks two of the properties."""
        if name in ("mu", "sigma"):
            return any(block.name == name for block in self.rule.blocks())
        return super()._has_attribute(name)

    def keys(self) -> list[str]:
        """Return the names in R's ``paralist``, and of whatever else is needed for this model."""
        names = [block.name for block in self.rule.blocks()]
        if self._xi is not None:
            names.append("xi")
        if self.mechanism not in (None, default_mechanism(self.spec, self.g)):
            names.append("mechanism")
        return names

    @property
    def pi(self) -> Any:
        """The class proportions, (g,), as a Series or an array."""
        pi = self._part("pi")
        if self.features is None and self.classes.tolist() != list(range(1, self.g + 1)):
            pi = pi.view(_Proportions)
            pi.classes = self.classes
        return pi

    @property
    def mu(self) -> Any:
        """The class means, (p, g), as a DataFrame or an array."""
        return self._part("mu")

    @property
    def sigma(self) -> Array:
        """The covariance matrices, (p, p, g), or the common one, (p, p)."""
        return self._part("sigma")

    @property
    def xi(self) -> Array | None:
        """The parameters of the missingness mechanism, or None."""
        return None if self._xi is None else self._xi.copy()

    @property
    def estimated_xi(self) -> Array | None:
        """ξ if it is a part of the model, and otherwise None."""
        return self._xi

    @property
    def p(self) -> int:
        """The number of features."""
        return self.rule.p

    @property
    def proportions(self) -> Array:
        """The class proportions π, (g,), always as an array."""
        return self.rule.pi

    @property
    def has_density(self) -> bool:
        """Whether the model has a density of the features. Logistic regression has none."""
        return self.rule.has_density

    @property
    def abilities(self) -> Abilities:
        """What it can do besides giving class scores."""
        return Abilities(has_density=self.has_density, parameters=self, distances=self)

    @property
    def ncov(self) -> int:
        """1 for a common covariance matrix, and otherwise 2."""
        return 1 if self.spec.common else 2

    @property
    def family(self) -> str:
        """The name of the family of class distributions."""
        return self.spec.family

    @property
    def covariance(self) -> str:
        """The covariance form, by its name in mclust."""
        return self.spec.covariance

    @property
    def mechanism(self) -> str | None:
        """The name of the missingness mechanism, or None if the model has none."""
        return None if self._xi is None else self.spec.mechanism

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """Return the class scores a_k = log π_k f_k(y), (g, n).

        If ``observed`` is given and the missingness depends on the class, a row that was left
        unlabelled gets the scores a_k + log P(label missing | y, class k).
        """
        scores = self.rule.scores(rows.rows)
        if observed is None or not has_class_dependent_missingness(self):
            return scores
        probabilities = self.missing_probabilities(scores, observed.covariates.terms)
        assert probabilities is not None
        was_left_unlabelled = observed.labels.unlabelled & observed.labels.asked  # (n,)
        return scores + was_left_unlabelled * np.log(np.maximum(probabilities, _MIN_PROBABILITY))

    def missing_probabilities(self, scores: Array, covariates: Array | None) -> Array | None:
        """Return P(label missing | row, class) from scores (g, n), or None without a mechanism.

        The shape is (g, n), or (1, n) if the probability does not depend on the class.
        """
        if self.estimated_xi is None:
            return None
        log_tau = posterior(scores)[2]
        return missing_probabilities_by_class(self.spec, self.estimated_xi, log_tau, covariates)

    def distances(self, rows: Array) -> Array:
        """Return the Mahalanobis distance (n,) of each row (p, n) from its nearest class.

        A logistic rule has no class means or covariances. Its distance is √Σ_j ((y_j − m_j)/s_j)²,
        where m_j and s_j are the mean and the standard deviation of numeric feature j in the
        training data. That distance is NaN if they are unknown.
        """
        ellipses = optional(self.rule, "ellipses", rows)
        if ellipses:
            return np.sqrt(squared_distances(*ellipses).min(axis=0))

        moments = self.derived.feature_moments
        if not can_derive(self, moments):
            return np.full(rows.shape[1], np.nan)
        means, sds = np.array(moments.get(self._feature_moments))[..., None]  # (numeric, 1) each
        numeric_rows = np.delete(rows, list(self.levels), axis=0)
        return np.sqrt(np.nansum(((numeric_rows - means) / sds) ** 2, axis=0))

    def _feature_moments(self) -> list[list[float]]:
        """Compute the means and the standard deviations of the numeric training features."""
        study = training_data(self, "A distance")
        rows = np.delete(study.features.rows, list(self.levels), axis=0)
        rows = rows[:, study.counts > 0]
        means = np.nanmean(rows, axis=1)
        sds = np.nanstd(rows, axis=1)
        return [means.tolist(), sds.tolist()]

    def estimates(self) -> pd.Series:
        """Return the result of `coef`: every estimated coefficient, by the name of its term."""
        terms = _log_odds_names(self) if reports_log_odds(self) else _rule_terms(self)
        if self.estimated_xi is not None:
            terms += xi_names(self)
        values = as_reported(self, flatten(self.rule, self.spec, self.estimated_xi))
        return pd.Series(values, index=pd.Index(terms, name="term"), name="estimate")

    def _glance(self) -> dict[str, Any]:
        """Return the columns of `glance`, with those that need the training rows if possible."""
        columns = super()._glance()
        if can_derive(self, self.derived.glance):
            columns.update(self.derived.glance.get(self._training_statistics))
        return columns

    def _training_statistics(self) -> dict[str, float]:
        """Compute the log-likelihood without any mechanism, and the numbers of training rows."""
        study = training_data(self, "glance")
        sample = replace(study, features=model_columns(self, study)).sample()
        batch_of_one = self.rule.select(None)
        loglik = log_likelihoods(batch_of_one, self.spec, None, sample).total[0]
        return {
            "logLik": float(loglik),
            "nobs": total_count(study.counts),
            "n_unlabelled": total_count(study.counts[study.labels.unlabelled]),
        }

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        """Return the report of `summary`, which has estimates but no standard errors."""
        first_line = repr(self).splitlines()[0]
        statistics = [f"{name} = {value:.10g}" for name, value in self._glance().items()]
        note = "This model has no standard errors. To get them, fit the model with gmmsslm."
        return Summary(
            coefficients=self.estimates().to_frame(),
            test=None,
            cautions=[],
            _above=[first_line, ", ".join(statistics)],
            _below=[*_xi_lines(self), note],
        )

    def _tidy(self) -> pd.DataFrame:
        """Return the table of `tidy`, with a term and an estimate in each row."""
        return with_class_column(self, self.estimates().reset_index())

    def __repr__(self) -> str:
        """Describe the model, and show the parameters of each class and ξ."""
        below = [fill(line, LINE_WIDTH) for line in _xi_lines(self)]
        return "\n".join([_headline(self), class_table(self), *below])

    def _repr_html_(self) -> str:
        """Show the same as `__repr__` in Jupyter."""
        return as_html([_headline(self)], class_frame(self), _xi_lines(self))


# Shapes and names


def numbered_classes(g: int) -> pd.Index:
    """Return the labels 1, …, g, for classes that have no names."""
    return pd.Index(np.arange(1, g + 1))


def classes_last(block: Block) -> Array:
    """Return the values of a single rule's block in R's shape, with the classes last."""
    if block.axes[0] == "common":
        return block.values[0]
    if block.axes[0] == "class":
        return np.moveaxis(block.values, 0, -1)
    return block.values


def axis_labels(parameters: Parameters, axis: str) -> pd.Index:
    """Return the names along an axis of a block: the classes, the levels or the numeric features.

    The name of a level has the form "factor=level".
    """
    if axis == "class":
        return parameters.classes
    names = parameters.features
    if names is None:
        names = pd.Index(feature_names(parameters))
    if axis == "level":
        level_names = []
        for j, levels in parameters.levels.items():
            level_names += [f"{names[j]}={level}" for level in levels]
        return pd.Index(level_names)
    return names.delete(list(parameters.levels))


def xi_names(parameters: Parameters) -> list[str]:
    """Return the name of each entry of ξ, or an empty list if the model has no mechanism."""
    if parameters.estimated_xi is None:
        return []
    mechanism = mechanism_of(parameters.spec, parameters.g)
    return mechanism.names(parameters.classes.tolist())


def _log_odds_names(parameters: Parameters) -> list[str]:
    """Name the log odds of a logistic model: "age" for two classes, and else "class:age"."""
    terms = log_odds_terms(parameters)
    if parameters.g == 2:
        # Backticks keep a feature that is called "xi1" apart from that entry of ξ.
        taken = xi_names(parameters)
        return [f"`{term}`" if term in taken else term for term in terms]
    return [f"{label}:{term}" for label in parameters.classes[1:] for term in terms]


def with_class_column(parameters: Parameters, table: pd.DataFrame) -> pd.DataFrame:
    """Split the column ``term`` of a logistic model's tidy table into ``class`` and ``term``.

    The entries of ξ have no class. The table of any other model is returned as it is.
    """
    if not reports_log_odds(parameters):
        return table
    terms = log_odds_terms(parameters)
    classes = pd.Series(parameters.classes[1:].repeat(len(terms)))
    xi_terms = table["term"].tolist()[len(classes) :]
    if xi_terms:
        classes = classes.astype(object)  # so that missing values do not turn integers to floats
    table = table.assign(term=terms * (parameters.g - 1) + xi_terms)
    table.insert(0, "class", classes)
    return table


def _rule_terms(parameters: Parameters) -> list[str]:
    """Name the rule's own coefficients, in the order of `flatten`."""
    terms = []
    for block in parameters.rule.blocks():
        if block.estimated:
            terms += _block_terms(parameters, block)
    return terms


def _block_terms(parameters: Parameters, block: Block) -> list[str]:
    """Name the coefficients of a block, such as "mu[age, benign]", in the order of `flatten`.

    The indices within a name are in R's order, with the class last.
    """
    inner_axes = [axis for axis in block.axes if axis not in ("class", "common")]
    entries: list[list[Any]] = [[]]  # the indices of each coefficient of one class
    if inner_axes:
        labels = axis_labels(parameters, inner_axes[0]).tolist()
        if block.is_matrix:
            first, second = matrix_entries(len(labels), parameters.spec.diagonal)
            entries = [[labels[i], labels[j]] for i, j in zip(first, second, strict=True)]
        else:
            entries = [[label] for label in labels]

    class_indices: list[list[Any]] = [[]]
    if block.axes[0] == "class":
        class_indices = [[label] for label in parameters.classes]

    terms = []
    for class_index in class_indices:
        for entry in entries:
            indices = ", ".join(map(str, entry + class_index))
            terms.append(f"{block.name}[{indices}]")
    return terms


# Printing


def describe(spec: Spec) -> str:
    """Describe in words the family of a model, its covariance form, its transform and factors."""
    family = FAMILIES[spec.family]
    phrases = [family.title, family.describe_form(spec)]
    if spec.transform:
        phrases.append("power transform")
    if spec.levels:
        phrases.append("factors")
    return ", ".join(phrases)


def _headline(parameters: Parameters) -> str:
    """Return the first line of the printout of a set of parameters."""
    if parameters.has_density:
        return f"Mixture of {describe(parameters.spec)}"
    return f"Coefficients of a {describe(parameters.spec)}"


def xi_text(parameters: Parameters) -> str:
    """Return text such as "xi0 = 3, xi1 = 4", which is empty if there is no ξ."""
    if parameters._xi is None:
        return ""
    named_values = zip(xi_names(parameters), parameters._xi, strict=True)
    return ", ".join(f"{name} = {value:.4g}" for name, value in named_values)


def xi_sign_note(parameters: Parameters) -> list[str]:
    """Return a sentence on what the sign of ξ₁ means, or an empty list if there is no ξ₁."""
    if parameters.mechanism is None:
        return []
    sign = MECHANISMS[parameters.mechanism].expected_xi1_sign
    if not sign:
        return []
    sign_name = "positive" if sign > 0 else "negative"
    return [f"A {sign_name} xi1 means that hard rows are more likely to lose their labels."]


def _xi_lines(parameters: Parameters) -> list[str]:
    """Return the lines that give the mechanism's equation, ξ and the meaning of its sign."""
    if parameters._xi is None:
        return []
    return [*mechanism_lines(parameters), *xi_sign_note(parameters)]


def mechanism_lines(parameters: Parameters) -> list[str]:
    """Return the equation of the missingness mechanism, the values of ξ, and any note on them."""
    formula = mechanism_of(parameters.spec, parameters.g).formula
    if parameters.covariates:
        formula += ", with covariates"
    lines = [f"{formula}:", xi_text(parameters)]
    if parameters.mechanism == "margin":
        lines.append(
            "The squared discriminant is small for a hard row. It is the default for two classes "
            "with a common covariance. With a covariance for each class the default is the log "
            "entropy, for which xi1 has the opposite sign. So sigma=1 and sigma=[1, 1] give "
            "different mechanisms."
        )
    return lines


def class_frame(parameters: Parameters) -> pd.DataFrame:
    """Tabulate the proportions, means, standard deviations and so on, with a column per class."""
    if reports_log_odds(parameters):
        return _log_odds_frame(parameters)
    titles = _LEVEL_BLOCK_TITLES | FAMILIES[parameters.family].block_titles
    rows = {}
    for block in parameters.rule.blocks():
        if block.axes[0] not in ("class", "common"):
            continue
        if holds_covariances(block):
            values = np.sqrt(block.values.diagonal(axis1=1, axis2=2))
        elif block.is_matrix:
            continue
        else:
            values = block.values
        values = np.broadcast_to(values, (parameters.g, *values.shape[1:]))  # (g,) or (g, labels)

        title = titles.get(block.name, block.name)
        if values.ndim == 1:
            rows[title] = values
        else:
            labels = axis_labels(parameters, block.axes[1])
            for label, by_class in zip(labels, values.T, strict=True):
                rows[f"{title} {label}"] = by_class
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=parameters.classes.tolist())


def _log_odds_frame(parameters: Parameters) -> pd.DataFrame:
    """Tabulate a logistic model's proportions and log odds, which are zero for the first class."""
    log_odds = parameters.estimates().to_numpy()[: count_log_odds(parameters)]
    by_term = log_odds.reshape(parameters.g - 1, -1).T  # (t, g − 1)
    values = np.vstack([parameters.proportions, np.insert(by_term, 0, 0, axis=1)])
    titles = ["proportion", *log_odds_terms(parameters)]
    return pd.DataFrame(values, index=titles, columns=parameters.classes.tolist())


def class_table(parameters: Parameters) -> str:
    """Return the table of `class_frame` as text."""
    table = class_frame(parameters)
    return table.to_string(float_format=number_text, max_rows=_MAX_PRINTED_ROWS)


# Other functions of parameters


def holds_covariances(block: Block) -> bool:
    """Return whether a block holds covariance or scale matrices, whose diagonals are positive."""
    return block.is_matrix and block.scale == "log"


def require_gaussian(parameters: Parameters, purpose: str) -> Mixture:
    """Return the Gaussian mixture that a model is, or say why ``purpose`` cannot be had."""
    if not isinstance(parameters.rule, Mixture):
        raise ValueError(
            f"{purpose} needs plain Gaussian classes, and this model has "
            f"{describe(parameters.spec)}."
        )
    return parameters.rule


def reordered(parameters: Parameters, axis: str, order: Array) -> Parameters:
    """Put the rule's values in a new order along the axis "class" or "feature".

    The names of the classes and the features are not reordered.
    """
    values_by_name = {}
    for block in parameters.rule.blocks():
        values = block.values
        for position, block_axis in enumerate(block.axes):
            if block_axis == axis:
                values = values.take(order, axis=position)
        values_by_name[block.name] = values
    return parameters._changed(rule=rule_from(parameters.spec, values_by_name))


def covariates_in(table: object, model: Fitted) -> Array | None:
    """Read the covariate terms (c, n) of a model's mechanism from a table or a study.

    The result is None if the mechanism has no covariates.
    """
    parameters = model.abilities.parameters
    if parameters is None or not parameters.covariates:
        return None
    if isinstance(table, Study) and table.covariates.terms is not None:
        table = table.covariates.table()
    table = from_other_library(table)
    if not isinstance(table, pd.DataFrame):
        names = listing(covariate.name for covariate in parameters.covariates)
        raise ValueError(
            f"The probability of a missing label depends on {names}. Give a DataFrame that has "
            "those columns as well as the features."
        )
    return covariate_terms(table, parameters.covariates)


def has_class_dependent_missingness(parameters: Parameters) -> bool:
    """Return whether a missing label is informative about the class, given the features."""
    if parameters.estimated_xi is None:
        return False
    return MECHANISMS[str(parameters.mechanism)].depends_on_class


def total_count(counts: Array) -> float:
    """Return the sum of the rows' weights, as an int if it is a whole number."""
    total = round(float(counts.sum()), _COUNT_DECIMALS)
    return int(total) if total.is_integer() else total
