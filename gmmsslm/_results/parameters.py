"""The parameters type that every estimator returns."""

from dataclasses import dataclass, field, replace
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
from gmmsslm._record import as_html, no_such_part
from gmmsslm._results.fitted import (
    Abilities,
    Fitted,
    can_derive,
    feature_names,
    model_columns,
    training_data,
)
from gmmsslm._results.report import Summary


class _Proportions(np.ndarray):
    """An array ``pi`` that remembers its classes, which would become 1..g when it is passed on.

    Whatever is computed from it is a plain array.
    """

    classes: pd.Index | None = None

    def __array_wrap__(self, array: Any, *context: Any) -> Any:  # type: ignore[override]
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


_BLOCK_TITLES = {"level_prob": "share with", "level_effect": "effect of"}


@dataclass(frozen=True, eq=False, repr=False)
class Parameters(Fitted):
    """The parameters of a classifier, with the names of its classes and features.

    `paraextract`, `lda` and `nmc` return such an object, and every ``paralist`` argument accepts
    one. As with an R list, ``parameters["pi"]`` is the same as ``parameters.pi``.

    The shapes are R's, with the classes on the last axis. If the features have names, an attribute
    that is marked as a Series or a DataFrame is one, and otherwise it is an array. A model has only
    the attributes that apply to it. In the shapes, p counts the numeric features and not factors.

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
        under the log-entropy link. It is negative under the squared-discriminant link, which is
        the default for two Gaussian classes with a common covariance.
    df : pandas.Series or numpy.ndarray
        For t and skew-t classes, the degrees of freedom, (g,).
    alpha : pandas.DataFrame or numpy.ndarray
        For skew-t classes, the slant of each feature, (p, g). A class whose slants are all zero is
        symmetric.
    power : pandas.Series or numpy.ndarray
        With ``transform="power"``, the Yeo–Johnson power of each feature, (p,). The other
        parameters, such as ``mu`` and ``sigma``, then describe the transformed features.
    power_centre, power_scale : pandas.Series or numpy.ndarray
        The power is applied to (feature − ``power_centre``) / ``power_scale``. Each is (p,).
    power_low, power_high : pandas.Series or numpy.ndarray
        The range of each feature in the training data, (p,). Outside this range, the transform
        continues along its tangent.
    level_prob : pandas.DataFrame or numpy.ndarray
        If there are factors, P(level | class) for every level of every factor, (levels, g).
    intercept : pandas.Series or numpy.ndarray
        A logistic fit has no ``mu`` or ``sigma``. With x = features − ``centre``, its score for
        class k is intercept_k + slope_k·x + x' quadratic_k x. These are the intercepts, (g,).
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
        For a logistic fit with factors, what each level adds to each score, (levels, g).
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

    title: ClassVar[str] = "bare parameters, such as those of lda or nmc"

    spec: Spec
    rule: Any  # a `Rule`
    _xi: Array | None
    covariates: tuple[Covariate, ...] = field(default=(), kw_only=True)

    def _changed(self, **changes: Any) -> "Parameters":
        """A copy without its recipe and rows, and without what a subclass adds."""
        kept = ("spec", "rule", "_xi", "covariates", "classes", "features", "levels", "ignored")
        return Parameters(**({name: getattr(self, name) for name in kept} | changes))

    def _part(self, name: str) -> Any:
        """A block of the rule in R's shape, classes last, as pandas if the features have names."""
        blocks = {block.name: block for block in self.rule.blocks()}
        if name not in blocks:
            raise AttributeError(no_such_part(self, name))
        block = blocks[name]
        values = classes_last(block).copy()
        if self.features is None or block.is_matrix:
            return values
        labels = [axis_labels(self, axis) for axis in block.axes[::-1]]
        if values.ndim == 1:
            return pd.Series(values, labels[0], name=name)
        return pd.DataFrame(values, *labels)

    if not TYPE_CHECKING:  # or the checker would accept any misspelt attribute

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            return self._part(name)

    def _has_attribute(self, name: str) -> bool:
        """Return whether it has an attribute. A logistic rule lacks two of the properties."""
        if name in ("mu", "sigma"):
            return any(block.name == name for block in self.rule.blocks())
        return super()._has_attribute(name)

    @property
    def pi(self) -> Any:
        pi = self._part("pi")
        if self.features is None and self.classes.tolist() != list(range(1, self.g + 1)):
            pi = pi.view(_Proportions)
            pi.classes = self.classes
        return pi

    @property
    def mu(self) -> Any:
        return self._part("mu")

    @property
    def sigma(self) -> Array:
        return self._part("sigma")

    @property
    def xi(self) -> Array | None:
        return None if self._xi is None else self._xi.copy()

    @property
    def p(self) -> int:
        return self.rule.p

    @property
    def proportions(self) -> Array:
        return self.rule.pi

    @property
    def has_density(self) -> bool:
        return self.rule.has_density

    @property
    def abilities(self) -> Abilities:
        return Abilities(self.has_density, parameters=self, distances=self)

    @property
    def estimated_xi(self) -> Array | None:
        """ξ, where it is a part of the model."""
        return self._xi

    @property
    def ncov(self) -> int:
        return 1 if self.spec.common else 2

    @property
    def family(self) -> str:
        return self.spec.family

    @property
    def covariance(self) -> str:
        return self.spec.covariance

    @property
    def mechanism(self) -> str | None:
        return None if self._xi is None else self.spec.mechanism

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        scores = self.rule.scores(rows.rows)
        if observed is None or not has_class_dependent_missingness(self):
            return scores
        chances: Any = self.missing_probabilities(scores, observed.covariates.terms)
        return scores + (observed.labels.unlabelled & observed.labels.asked) * np.log(
            np.maximum(chances, 1e-300)
        )

    def missing_probabilities(self, scores: Array, covariates: Array | None) -> Array | None:
        if self.estimated_xi is None:
            return None
        return missing_probabilities_by_class(
            self.spec, self.estimated_xi, posterior(scores)[2], covariates
        )

    def distances(self, rows: Array) -> Array:
        if ellipses := optional(self.rule, "ellipses", rows):
            return np.sqrt(squared_distances(*ellipses).min(0))
        moments = self.derived.feature_moments
        if not can_derive(self, moments):
            return np.full(rows.shape[1], np.nan)
        centre, sd = np.array(moments.get(self._spread))[..., None]
        numeric = np.delete(rows, list(self.levels), axis=0)
        return np.sqrt(np.nansum(((numeric - centre) / sd) ** 2, axis=0))

    def _spread(self) -> list[list[float]]:
        """The training rows' means and standard deviations, for a rule that has no ellipses."""
        study = training_data(self, "A distance")
        rows = np.delete(study.features.rows, list(self.levels), axis=0)[:, study.counts > 0]
        return [np.nanmean(rows, 1).tolist(), np.nanstd(rows, 1).tolist()]

    def estimates(self) -> pd.Series:
        """For `coef`."""
        blocks = [block for block in self.rule.blocks() if block.estimated]
        terms = [name for block in blocks for name in _block_terms(self, block)]
        terms += [] if self.estimated_xi is None else xi_names(self)
        values = flatten(self.rule, self.spec, self.estimated_xi)
        return pd.Series(values, pd.Index(terms, name="term"), name="estimate")

    def _glance(self) -> dict[str, Any]:
        if not can_derive(self, self.derived.glance):
            return super()._glance()
        return super()._glance() | self.derived.glance.get(self._facts_of_rows)

    def _facts_of_rows(self) -> dict[str, Any]:
        study = training_data(self, "glance")
        sample = replace(study, features=model_columns(self, study)).sample()
        parts = log_likelihoods(self.rule.select(None), self.spec, None, sample)
        sizes = {"nobs": study.counts, "n_unlabelled": study.counts[study.labels.unlabelled]}
        return {"logLik": float(parts.total[0])} | {k: total_count(x) for k, x in sizes.items()}

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        facts = ", ".join(f"{name} = {value:.10g}" for name, value in self._glance().items())
        note = "This model has no standard errors. gmmsslm fits Gaussian and t classes with them."
        above = [repr(self).splitlines()[0], facts]
        return Summary(self.estimates().to_frame(), None, [], above, [note])

    def _tidy(self) -> pd.DataFrame:
        return self.estimates().reset_index()

    def keys(self) -> list[str]:
        """The parts that R's list has, and those by which this model differs from R's."""
        names = [block.name for block in self.rule.blocks()]
        if self._xi is not None:
            names.append("xi")
        if self.mechanism not in (None, default_mechanism(self.spec, self.g)):
            names.append("mechanism")
        return names

    def _repr_html_(self) -> str:
        return as_html([f"Mixture of {describe(self.spec)}"], class_frame(self), [xi_text(self)])

    def __repr__(self) -> str:
        lines = [f"Mixture of {describe(self.spec)}", class_table(self)]
        if self._xi is not None:
            lines.append(xi_text(self))
        return "\n".join(lines)


def numbered_classes(g: int) -> pd.Index:
    return pd.Index(np.arange(1, g + 1))


def classes_last(block: Block) -> Array:
    """One rule's block in R's shape."""
    if block.axes[0] == "common":
        return block.values[0]
    return np.moveaxis(block.values, 0, -1) if block.axes[0] == "class" else block.values


def axis_labels(parameters: Parameters, axis: str) -> pd.Index:
    """The names along one axis of a block."""
    if axis == "class":
        return parameters.classes
    names = (
        pd.Index(feature_names(parameters)) if parameters.features is None else parameters.features
    )
    if axis == "level":
        return pd.Index(
            [f"{names[j]}={x}" for j, levels in parameters.levels.items() for x in levels]
        )
    return names.delete(list(parameters.levels))


def xi_names(parameters: Parameters) -> list[str]:
    if parameters._xi is None:
        return []
    return mechanism_of(parameters.spec, parameters.g).names(parameters.classes.tolist())


def xi_text(parameters: Parameters) -> str:
    values: Any = [] if parameters._xi is None else parameters._xi
    return ", ".join(
        f"{name} = {x:.4g}" for name, x in zip(xi_names(parameters), values, strict=True)
    )


def describe(spec: Spec) -> str:
    """The classes of a spec, in words."""
    family = FAMILIES[spec.family]
    extras = ", power transform" * bool(spec.transform) + ", factors" * bool(spec.levels)
    return f"{family.title}, {family.describe_form(spec)}{extras}"


def class_frame(parameters: Parameters) -> pd.DataFrame:
    """Each class's proportion, means, standard deviations and so on, a column per class."""
    titles = FAMILIES[parameters.family].block_titles
    lines = {}
    for block in parameters.rule.blocks():
        if block.axes[0] not in ("class", "common") or (block.is_matrix and block.scale != "log"):
            continue
        title = titles.get(block.name, _BLOCK_TITLES.get(block.name, block.name))
        values = np.sqrt(block.values.diagonal(0, 1, 2)) if block.is_matrix else block.values
        values = np.broadcast_to(values, (parameters.g, *values.shape[1:]))
        if values.ndim == 1:
            lines[title] = values
        else:
            labels = axis_labels(parameters, block.axes[1])
            lines |= {f"{title} {x}": line for x, line in zip(labels, values.T, strict=True)}
    return pd.DataFrame(list(lines.values()), list(lines), parameters.classes.tolist())


def class_table(parameters: Parameters) -> str:
    return class_frame(parameters).to_string(float_format="{:.4g}".format, max_rows=22)


def require_gaussian(parameters: Parameters, purpose: str) -> Mixture:
    """The one check of the functions whose formulas hold for Gaussian classes alone."""
    if not isinstance(parameters.rule, Mixture):
        raise ValueError(
            f"{purpose} needs plain Gaussian classes, and this model has "
            f"{describe(parameters.spec)}."
        )
    return parameters.rule


def reordered(parameters: Parameters, axis: str, order: Array) -> Parameters:
    """The rule with its blocks in this order along "class" or "feature". Names stay as they are."""
    values = {}
    for block in parameters.rule.blocks():
        values[block.name] = block.values
        for position in np.flatnonzero(np.array(block.axes) == axis):
            values[block.name] = values[block.name].take(order, axis=position)
    return parameters._changed(rule=rule_from(parameters.spec, values))


def covariates_in(table: Any, model: Fitted) -> Array | None:
    """The mechanism's further terms (c, n), from their columns in a table."""
    if (parameters := model.abilities.parameters) is None or not parameters.covariates:
        return None
    if isinstance(table, Study) and table.covariates.terms is not None:
        table = table.covariates.table()
    table = from_other_library(table)
    if not isinstance(table, pd.DataFrame):
        names = listing(covariate.name for covariate in parameters.covariates)
        raise ValueError(
            f"The chance of a missing label depends on {names}. Give a DataFrame with those too."
        )
    return covariate_terms(table, parameters.covariates)


def has_class_dependent_missingness(parameters: Parameters) -> bool:
    """Whether, given the features, a gap says something about the class."""
    return (
        parameters.estimated_xi is not None
        and MECHANISMS[str(parameters.mechanism)].depends_on_class
    )


def _block_terms(parameters: Parameters, block: Block) -> list[str]:
    """Names in R's order of indices, for the coefficients in `flatten`'s order."""
    owners: list[list[Any]] = [[]]
    axes = [axis for axis in block.axes if axis not in ("class", "common")]
    if block.axes[0] == "class":
        owners = [[label] for label in parameters.classes]
    labels = axis_labels(parameters, axes[0]).tolist() if axes else []
    entries = [[label] for label in labels] if axes else [[]]
    if block.is_matrix:
        pairs = zip(*matrix_entries(len(labels), parameters.spec.diagonal), strict=True)
        entries = [[labels[i], labels[j]] for i, j in pairs]
    indices = (", ".join(map(str, entry + owner)) for owner in owners for entry in entries)
    return [f"{block.name}[{index}]" for index in indices]


def total_count(counts: Array) -> float:
    total = round(float(counts.sum()), 9)  # scaled sampling weights sum to n only within rounding
    return int(total) if total.is_integer() else total
