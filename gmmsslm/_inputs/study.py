"""The `Study`: everything that is known of the rows, checked once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import Covariate
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels, recoded
from gmmsslm._inputs.votes import VoteMatrix


class Study(NamedTuple):
    """The result of `study`: checked features, their labels and all else known of each row.

    Pass it to any function that fits or resamples, in place of ``dat`` and ``zm``.
    """

    features: Features
    labels: Labels
    weights: Array | None = None  # frequencies, unless `is_survey`
    late: Array | None = None  # whether a row's label came in a second round
    covariates: Array | None = None  # (c, n)
    described: tuple[Covariate, ...] = ()  # how columns became those
    votes: VoteMatrix | None = None
    groups: Array | None = None  # codes from 0, of rows that are not independent
    ignored: tuple[int, ...] = ()  # the positions of the columns of dat that were left out
    is_survey: bool = False  # whether the weights are sampling weights, scaled to a mean of 1
    evidence: Array | None = None  # log P(a row's votes | class) (g, n), if the raters are known
    folds: Array | None = None  # the caller's own, for a recipe that resamples
    checked: Array | None = None  # a label as given, where the true class came late; else −1
    unseen: Array | None = None  # whether nobody was asked to label a row
    hidden_class: Any = None  # a class that the caller named, and no label of the first round does
    sources: Mapping[str, Any] = {}  # the parts that were columns; na_values; if classes were named

    def __repr__(self) -> str:
        counts = np.bincount(self.labels.codes + 1, minlength=self.g + 1)
        classes = (f"{k} {count}" for k, count in zip(self.labels.classes, counts[1:], strict=True))
        return (
            f"Study: {self.n} rows, {self.features.p} features, {self.unlabelled.sum()} unlabelled"
            f"\n  labelled: {listing(classes, 10, str)}"
            + f"\n  with {', '.join(self.parts)}"
            * bool(self.parts)
        )

    @property
    def n(self) -> int:
        return self.features.n

    @property
    def g(self) -> int:
        return len(self.labels.classes)

    @property
    def parts(self) -> list[str]:
        """The keywords of `study` that it has."""
        parts = {
            "sampling_weights" if self.is_survey else "weights": self.weights,
            "groups": self.groups,
            "late": self.late,
            "covariates": self.covariates,
            "votes": self.votes,
            "unseen": self.unseen,
        }
        return [name for name, part in parts.items() if part is not None]

    @property
    def counts(self) -> Array:
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def units(self) -> Array | None:
        """What was sampled independently, where that is not one row of each frequency."""
        return np.arange(self.n) if self.groups is None and self.is_survey else self.groups

    @property
    def unlabelled(self) -> Array:
        """The rows with neither a label nor a vote."""
        gaps = self.labels.codes < 0
        return gaps if self.votes is None else gaps & (np.diff(self.votes.matrix.indptr) == 0)

    @property
    def asked(self) -> Array:
        """The rows that inform a mechanism."""
        return np.ones(self.n, dtype=bool) if self.unseen is None else ~self.unseen

    @property
    def missing(self) -> Array:
        """The missing labels that a mechanism explains."""
        return self.asked & (self.unlabelled if self.late is None else self.unlabelled | self.late)

    @property
    def is_hidden(self) -> Array:
        """For each class, whether it is the `hidden_class`."""
        return np.array([name == self.hidden_class for name in self.labels.classes.tolist()], bool)

    @property
    def verified(self) -> Array:
        """The rows whose true class came late, whether or not they had a label."""
        late = np.zeros(self.n, dtype=bool) if self.late is None else self.late
        return late if self.checked is None else late | (self.checked >= 0)

    def as_given(self) -> "Study":
        """As it was before any late class came."""
        first = -1 if self.checked is None else self.checked
        codes = np.where(self.verified, first, self.labels.codes).astype(np.int8)
        return self._replace(labels=Labels(codes, self.labels.classes), late=None, checked=None)

    @property
    def targets(self) -> Array:
        """(g, n): a row's label, or else its shares of votes; zero if it has neither."""
        certain = 1.0 * (self.labels.codes == np.arange(self.g)[:, None])
        if self.votes is None:
            return certain
        tallies = self.votes.tallies(self.g)
        return np.where(certain.any(0), certain, tallies / np.maximum(tallies.sum(0), 1e-300))

    @property
    def leading(self) -> Array:
        """Each row's label, or else the class with most votes; −1 if there is none, or a tie."""
        if self.votes is None:
            return self.labels.codes
        targets = self.targets
        is_top = np.isclose(targets, targets.max(0))
        return np.where(is_top.sum(0) == 1, is_top.argmax(0), -1)

    def take(self, chosen: Array) -> "Study":
        """Only these rows, by position or by a mask, of every part."""
        by_row = ("weights", "late", "covariates", "groups", "evidence", "folds", "checked")
        given = {name: getattr(self, name) for name in (*by_row, "unseen")}
        parts = {name: x[..., chosen] for name, x in given.items() if x is not None}
        if "groups" in parts:
            parts["groups"] = pd.factorize(parts["groups"])[0]
        return self._replace(
            features=self.features.take(chosen),
            labels=self.labels._replace(codes=self.labels.codes[chosen]),
            votes=self.votes and self.votes._replace(matrix=self.votes.matrix[chosen]),
            **parts,
        )

    def counted(self, counts: Array) -> "Study":
        """The rows that have a count, with that as their weight."""
        used = np.flatnonzero(counts)
        is_plain = self.weights is None and (counts[used] == 1).all()
        return self.take(used)._replace(weights=None if is_plain else counts[used])

    def without_columns(self, positions: Any) -> "Study":
        kept = [j for j in range(self.features.p) if j not in positions]
        dropped = self.original_columns[list(positions)].tolist()
        ignored = tuple(sorted([*self.ignored, *dropped]))
        return self._replace(features=self.features.keep(kept), ignored=ignored)

    @property
    def original_columns(self) -> Array:
        """Where its columns were in dat."""
        return np.delete(np.arange(self.features.p + len(self.ignored)), list(self.ignored))

    def without_covariates(self) -> "Study":
        return self._replace(covariates=None, described=())

    def without_absent_classes(self) -> "Study":
        """Only the classes that some label or vote names, or that the caller did."""
        seen = self.targets.any(1) | self.is_hidden
        places = np.append(np.where(seen, seen.cumsum() - 1, -1), -1).astype(np.int8)
        votes = self.votes and self.votes._replace(
            matrix=self.votes.matrix[:, np.flatnonzero(np.tile(seen, len(self.votes.raters)))]
        )
        return self._replace(
            labels=Labels(places[self.labels.codes], self.labels.classes[seen]),
            checked=None if self.checked is None else places[self.checked],
            votes=votes,
            evidence=None if self.evidence is None else self.evidence[seen],
        )

    def numeric(self) -> "Study":
        return self._replace(features=self.features.numeric())

    def with_classes(self, classes: pd.Index) -> "Study":
        """Coded by these classes, among which are its own."""
        votes = self.votes
        if votes is not None:
            cast, places = (
                votes.matrix.tocoo(),
                recoded(Labels(np.arange(self.g), self.labels.classes), classes, "votes").codes,
            )
            columns = cast.col // self.g * len(classes) + places[cast.col % self.g]
            shape = (self.n, len(votes.raters) * len(classes))
            votes = votes._replace(
                matrix=coo_array((cast.data, (cast.row, columns)), shape).tocsr()
            )
        checked = self.checked
        if checked is not None:
            checked = recoded(Labels(checked, self.labels.classes), classes, "zm").codes
        labels = recoded(self.labels, classes, "zm")
        return self._replace(labels=labels, votes=votes, checked=checked)

    def sample(self, counts: Array | None = None) -> Sample:
        """A batch of one, or of as many reweightings as ``counts`` has rows."""
        if counts is None and self.weights is not None:
            counts = self.weights[None]
        rows, codes = self.features.rows[None], self.labels.codes[None]
        names = ("late", "covariates", "evidence", "unseen")
        parts = {name: x[None] for name in names if (x := getattr(self, name)) is not None}
        return Sample.from_codes(rows, codes, self.g, counts)._replace(**parts)

    def for_spec(self, spec: Spec) -> Spec:
        """The spec, with what it must know of these columns."""
        terms = tuple(term for covariate in self.described for term in covariate.terms)
        return spec._replace(levels=self.features.level_counts, covariates=terms)


def label_counts(data: Study) -> Array:
    """The weight of the unlabelled rows, then of each class's labelled rows and votes."""
    g = len(data.labels.classes)
    counts = np.bincount(data.labels.codes + 1, data.weights, g + 1)
    if data.votes is None:
        return counts
    return counts + np.append(0, (data.counts @ data.votes.matrix).reshape(-1, g).sum(0))
