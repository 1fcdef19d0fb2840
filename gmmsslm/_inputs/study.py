"""The `Study`: everything that is known about the rows, checked once.

A study has five parts. Each part that has a value for every row can subset itself (``take``), give
the arguments of `study` that would make it again (``arguments``), and write itself to a saved fit
and read itself back (``stored`` and ``from_stored``).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._inputs.arguments import counted_noun, listing
from gmmsslm._inputs.covariates import Covariates
from gmmsslm._inputs.design import Design
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.json_names import decode_name, encode_name
from gmmsslm._inputs.json_section import Section, positions
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._record import as_html


@dataclass(frozen=True, eq=False)
class Source:
    """How a study was read from the user's table, so that `update` can read a new one alike.

    Attributes
    ----------
    columns : dict
        For each argument of `study` that was a column, that column's name.
    na_values
        The user's further codes for a missing label.
    has_named_classes : bool
        Whether the user listed the classes.
    ignored : tuple of int
        The positions of the feature columns that were left out.
    former_columns : tuple of str
        Columns that held a part before `update` changed it. They are neither parts nor features.
    positive
        The class that the user named as the positive one, or None.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    na_values: Any = None
    has_named_classes: bool = False
    ignored: tuple[int, ...] = ()
    former_columns: tuple[str, ...] = ()
    positive: Any = None

    def stored(self) -> dict[str, Any]:
        """Return its keys of a saved fit."""
        na_values = self.na_values
        if pd.api.types.is_list_like(na_values):
            na_values = tuple(na_values)
        sources = {
            **self.columns,
            "na_values": encode_name(na_values),
            "classes": self.has_named_classes,
        }
        if self.former_columns:
            sources["former_columns"] = encode_name(self.former_columns)
        if self.positive is not None:
            sources["positive"] = encode_name(self.positive)
        return {"sources": sources, "ignored": self.ignored}

    @classmethod
    def from_stored(cls, section: Section, ignored: tuple[int, ...]) -> "Source":
        """Read it from a saved fit. ``ignored`` is the model's, for a file that has no other."""
        columns = section.read("sources", _decode_values, absent={})
        na_values = columns.pop("na_values", None)
        has_named_classes = bool(columns.pop("classes", False))
        former_columns = tuple(columns.pop("former_columns", ()))
        positive = columns.pop("positive", None)
        ignored = section.read("ignored", positions, absent=ignored)
        return cls(columns, na_values, has_named_classes, ignored, former_columns, positive)


def _decode_values(stored: dict[str, Any]) -> dict[str, Any]:
    """Decode every value of a JSON object as a name."""
    return {key: decode_name(value) for key, value in stored.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `study`: the checked features, their labels, and how the rows were sampled.

    Pass it to any function that fits or resamples, in place of ``dat`` and ``zm``.

    Attributes
    ----------
    n : int
        The number of rows.
    g : int
        The number of classes.
    """

    features: Features
    labels: ObservedLabels
    design: Design = field(default_factory=Design)
    covariates: Covariates = field(default_factory=Covariates)
    source: Source = field(default_factory=Source)

    def __dir__(self) -> list[str]:
        """List the documented attributes, for tab completion."""
        return ["g", "n"]

    def __repr__(self) -> str:
        sizes = self._labelled_rows()
        classes = [f"{name} {size}" for name, size in sizes.items()]
        lines = [self._heading(), f"  labelled: {listing(classes, 10, str)}"]
        if self.parts:
            lines.append(f"  with {self._parts_text()}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """Show the same facts in a notebook, with the classes as a table."""
        table = self._labelled_rows().to_frame("labelled rows")
        notes = [f"The study has {self._parts_text()}."] if self.parts else []
        return as_html([self._heading()], table, notes)

    def _heading(self) -> str:
        """Return the first line of the printout."""
        rows = counted_noun(self.n, "row")
        features = counted_noun(self.features.p, "feature")
        return f"Study: {rows}, {features}, {self.labels.unlabelled.sum()} unlabelled"

    def _parts_text(self) -> str:
        """List the further parts for the printout, with the number of any groups."""
        names = self.parts
        if self.design.groups is not None:
            n_groups = len(np.unique(self.design.groups))
            names[names.index("groups")] = counted_noun(n_groups, "group")
        return ", ".join(names)

    def _labelled_rows(self) -> pd.Series:
        """Count the rows that are labelled with each class, without their weights."""
        sizes = np.bincount(self.labels.codes + 1, minlength=self.g + 1)[1:]
        return pd.Series(sizes, index=self.labels.classes)

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.features.n

    @property
    def g(self) -> int:
        """The number of classes."""
        return len(self.labels.classes)

    @property
    def parts(self) -> list[str]:
        """The keywords of `study` that were given, and that a method must use or refuse."""
        parts = self.design.arguments() | {
            "late": self.labels.late,
            "covariates": self.covariates.terms,
            "votes": self.labels.votes,
            "unseen": self.labels.unseen,
        }
        return [keyword for keyword, part in parts.items() if part is not None]

    @property
    def counts(self) -> Array:
        """How much each row counts, (n,): its weight, or 1."""
        if self.design.weights is None:
            return np.ones(self.n)
        return self.design.weights

    @property
    def units(self) -> Array | None:
        """The code of each row's independently sampled unit, (n,).

        The units are the groups or, in a survey without groups, the rows. This is None for a
        simple random sample, in which a row with frequency w stands for w independent rows.
        """
        if self.design.groups is None and self.design.is_survey:
            return np.arange(self.n)
        return self.design.groups

    @property
    def original_columns(self) -> Array:
        """The position that each feature had before any columns were left out, (p,)."""
        ignored = list(self.source.ignored)
        return np.delete(np.arange(self.features.p + len(ignored)), ignored)

    def take(self, chosen: Array) -> "Study":
        """Keep the chosen rows of every part. ``chosen`` holds positions, or is a mask."""
        return Study(
            features=self.features.take(chosen),
            labels=self.labels.take(chosen),
            design=self.design.take(chosen),
            covariates=self.covariates.take(chosen),
            source=self.source,
        )

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `study`, other than ``dat``, that would make this study."""
        arguments = self.labels.arguments() | self.design.arguments() | self.covariates.arguments()
        return {keyword: value for keyword, value in arguments.items() if value is not None}

    def stored(self) -> dict[str, Any]:
        """Return the ``data`` object of a saved fit."""
        stored: dict[str, Any] = {}
        for part in (self.features, self.labels, self.design, self.covariates, self.source):
            stored |= part.stored()
        return stored

    def with_weights(self, weights: Array | None) -> "Study":
        """Replace the weights, (n,)."""
        return replace(self, design=replace(self.design, weights=weights))

    def with_folds(self, folds: Array | None) -> "Study":
        """Replace the user's folds, (1, n)."""
        return replace(self, design=replace(self.design, folds=folds))

    def with_codes(self, labels: Labels) -> "Study":
        """Replace the class codes and the names of the classes."""
        observed = replace(self.labels, codes=labels.codes, classes=labels.classes)
        return replace(self, labels=observed)

    def with_classes(self, classes: pd.Index) -> "Study":
        """Code the labels by these classes, which must include the study's own."""
        return replace(self, labels=self.labels.with_classes(classes))

    def as_given(self) -> "Study":
        """Return the study as it was before any class came late."""
        return replace(self, labels=self.labels.as_given())

    def counted(self, counts: Array) -> "Study":
        """Keep the rows with a count (n,) above zero, and make that count their weight."""
        used = np.flatnonzero(counts)
        is_unweighted = self.design.weights is None and (counts[used] == 1).all()
        return self.take(used).with_weights(None if is_unweighted else counts[used])

    def complete_cases(self) -> "Study":
        """Give the weight zero to every row that has a missing value of a feature."""
        is_incomplete = np.isnan(self.features.rows).any(axis=0)
        if not is_incomplete.any():
            return self
        return self.with_weights(np.where(is_incomplete, 0.0, self.counts))

    def without_columns(self, positions: Sequence[int]) -> "Study":
        """Leave out the features at these positions."""
        kept = [j for j in range(self.features.p) if j not in positions]
        dropped = self.original_columns[list(positions)].tolist()
        ignored = tuple(sorted([*self.source.ignored, *dropped]))
        source = replace(self.source, ignored=ignored)
        return replace(self, features=self.features.keep(kept), source=source)

    def without_covariates(self) -> "Study":
        """Leave out the covariates of the missingness model."""
        return replace(self, covariates=Covariates())

    def without_absent_classes(self) -> "Study":
        """Keep the classes that a label or a vote names, and the hidden class."""
        return replace(self, labels=self.labels.without_absent_classes())

    def numeric(self) -> "Study":
        """Treat the numeric columns with two values as numbers, and not as factors."""
        return replace(self, features=self.features.numeric())

    def sample(self, counts: Array | None = None) -> Sample:
        """Return the arrays that the fitting code works on.

        The result is a batch of one sample or, given ``counts`` (S, n) in place of the weights, of
        S samples that share their rows.
        """
        if counts is None:
            counts = _as_batch(self.design.weights)
        rows = self.features.rows[None]  # (1, p, n)
        codes = self.labels.codes[None]  # (1, n)
        return Sample.from_codes(rows, codes, self.g, counts)._replace(
            late=_as_batch(self.labels.late),
            covariates=_as_batch(self.covariates.terms),
            evidence=_as_batch(self.labels.evidence),
            unseen=_as_batch(self.labels.unseen),
        )

    def for_spec(self, spec: Spec) -> Spec:
        """Add the study's factors and covariates to the description of a model."""
        return spec._replace(levels=self.features.level_counts, covariates=self.covariates.names)


def _as_batch(values: Array | None) -> Array | None:
    """Add a leading axis of length one."""
    return None if values is None else values[None]


def plain_study(features: Features, labels: Labels) -> Study:
    """Make a study of features and labels alone."""
    return Study(features, ObservedLabels(labels.codes, labels.classes))


def label_counts(study: Study) -> Array:
    """Sum the weights of the rows without a label, then those of each class, (1 + g,).

    A class counts its labelled rows and its votes.
    """
    counts = np.bincount(study.labels.codes + 1, study.design.weights, study.g + 1)
    if study.labels.votes is None:
        return counts
    votes_by_rater = (study.counts @ study.labels.votes.matrix).reshape(-1, study.g)
    return counts + np.append(0, votes_by_rater.sum(axis=0))
