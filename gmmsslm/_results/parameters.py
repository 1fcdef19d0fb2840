"""The parameters type that every estimator returns."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Block
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.shared.rowwise import RowwiseFamily
from gmmsslm._families.table import FAMILIES, rule_from
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import Covariate, covariate_terms
from gmmsslm._inputs.features import from_other_library
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS, mechanism_of
from gmmsslm._record import Record, as_html, no_such_part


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
class Parameters(Record):
    """A mixture with named classes, as any ``paralist`` argument takes.

    Attributes
    ----------
    pi
        (g,) class proportions; a Series if the features have names.
    mu
        (p, g) class means; a DataFrame if the features have names.
    sigma
        (p, p, g) array of covariances, or (p, p) when they are common.
    df
        (g,) degrees of freedom, for t classes only. ``sigma`` then holds scale matrices.
    power
        (p,) Yeo–Johnson powers, if transformed. ``mu`` and ``sigma`` are then on that scale.
    level_prob
        (levels, g) P(level | class), if there are factors; ``mu`` and ``sigma`` omit them.
    intercept, slope, quadratic, centre, level_effect
        In place of ``mu``, ``sigma`` and ``level_prob``, for a logistic fit.
    xi
        Array of the mechanism's parameters, by default its intercept and slope; or None.
    family, covariance, mechanism
        The model, in the words of `gmmsslm`'s options.
    classes
        The class labels, in the order of the last axis.
    features
        The feature names, or None.
    p, g, ncov
        The numbers of features and classes; 1 for a common covariance, else 2.
    """

    spec: Spec
    rule: Any  # a `Rule`
    _xi: Array | None
    classes: pd.Index
    features: pd.Index | None
    levels: dict[int, pd.Index] = field(default_factory=dict, kw_only=True)  # of the factors
    covariates: tuple[Covariate, ...] = field(default=(), kw_only=True)
    ignored: tuple[int, ...] = field(default=(), kw_only=True)  # as in `Study`
    _facts: dict[str, Any] = field(default_factory=dict, kw_only=True)  # a file's, for `glance`
    study: Study | None = field(default=None, kw_only=True)

    def _changed(self, **changes: Any) -> "Parameters":
        """A copy without the rows, and without what a subclass adds."""
        kept = {x.name: getattr(self, x.name) for x in fields(Parameters) if x.name != "study"}
        del kept["_facts"]
        return Parameters(**(kept | changes))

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
    def g(self) -> int:
        return len(self.classes)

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


def feature_names(parameters: Parameters) -> list[Any]:
    if parameters.features is None:
        return [f"x{j + 1}" for j in range(parameters.p)]
    return parameters.features.tolist()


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
    if spec.family == "average":
        return "an average of fits"
    family = FAMILIES[spec.family]
    extras = ", power transform" * bool(spec.transform) + ", factors" * bool(spec.levels)
    return f"{family.title}, {family.describe_form(spec)}{extras}"


def class_frame(parameters: Parameters) -> pd.DataFrame:
    """Each class's proportion, means, standard deviations and so on, a column per class."""
    titles = FAMILIES.get(parameters.family, RowwiseFamily).block_titles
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


def covariates_in(table: Any, parameters: Parameters) -> Array | None:
    """The mechanism's further terms (c, n), from their columns in a table."""
    if not parameters.covariates:
        return None
    table = from_other_library(table)
    if not isinstance(table, pd.DataFrame):
        names = listing(covariate.name for covariate in parameters.covariates)
        raise ValueError(
            f"The chance of a gap depends on {names}. Give a DataFrame with those too."
        )
    return covariate_terms(table, parameters.covariates)


def has_class_gaps(parameters: Parameters) -> bool:
    """Whether, given the features, a gap says something about the class."""
    return bool(parameters.mechanism and MECHANISMS[parameters.mechanism].depends_on_class)
