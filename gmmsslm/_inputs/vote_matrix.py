"""Raters' votes on the rows of a study, as a sparse matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.json_section import shaped


@dataclass(frozen=True, eq=False)
class Panel:
    """The raters of a study or of a fit, without their votes.

    Attributes
    ----------
    raters : Index
        Their names.
    single_class_raters : tuple of (position, class)
        The raters whose missing vote counts against the one class that they report.
    saw_every_row : bool
        Whether the user declared that those raters saw every row. A saved fit can list such raters
        without a declaration. Their missing votes then count only on rows that have some vote.
    """

    raters: pd.Index
    single_class_raters: tuple[tuple[int, Any], ...] = ()
    saw_every_row: bool = False


@dataclass(frozen=True, eq=False)
class VoteMatrix:
    """The votes of a panel on n rows, for g classes.

    Attributes
    ----------
    matrix : sparse (n, raters·g) array
        Column r·g + k counts the votes of rater r for class k.
    panel : Panel
    evidence : (g, n) array, or None
        log P(the row's votes | class), once the raters' confusion matrices have been fixed. A fit
        then uses this, and does not estimate the matrices again.
    """

    matrix: csr_array
    panel: Panel
    evidence: Array | None = None

    @property
    def n_raters(self) -> int:
        """The number of raters."""
        return len(self.panel.raters)

    @property
    def g(self) -> int:
        """The number of classes."""
        return self.matrix.shape[1] // self.n_raters

    @property
    def has_vote(self) -> Array:
        """Whether anyone voted on each row, (n,)."""
        return np.diff(self.matrix.indptr) > 0

    def tallies(self) -> Array:
        """Count each row's votes for each class over all raters, (g, n)."""
        class_of_column = np.tile(np.eye(self.g), (self.n_raters, 1))  # (raters·g, g)
        return np.asarray(self.matrix @ class_of_column).T

    def take(self, chosen: Array) -> "VoteMatrix":
        """Keep the chosen rows."""
        evidence = None if self.evidence is None else self.evidence[:, chosen]
        return VoteMatrix(self.matrix[chosen], self.panel, evidence)

    def keep_classes(self, is_kept: Array) -> "VoteMatrix":
        """Keep the classes for which ``is_kept`` (g,) is true."""
        columns = np.flatnonzero(np.tile(is_kept, self.n_raters))
        evidence = None if self.evidence is None else self.evidence[is_kept]
        return VoteMatrix(self.matrix[:, columns], self.panel, evidence)

    def recoded(self, new_codes: Array, new_classes: pd.Index) -> "VoteMatrix":
        """Move class k to position ``new_codes[k]`` among the new classes."""
        cast = self._cast_votes(new_classes[new_codes])
        new_g = len(new_classes)
        rater, vote = np.divmod(cast.col, self.g)
        columns = rater * new_g + new_codes[vote]
        shape = (self.matrix.shape[0], self.n_raters * new_g)
        matrix = coo_array((cast.data, (cast.row, columns)), shape)
        return replace(self, matrix=matrix.tocsr()).with_implied_votes(new_classes)

    def with_implied_votes(self, classes: pd.Index) -> "VoteMatrix":
        """Count each missing vote of the panel's ``single_class_raters`` against their class.

        The missing vote is divided equally among the other g − 1 classes.
        """
        g = self.g
        if not self.panel.single_class_raters or g == 1:
            return self
        raters, reported = self._single_class_codes(classes)
        their_votes = self.matrix[:, (raters[:, None] * g + np.arange(g)).ravel()].toarray()
        is_missing = ~their_votes.reshape(-1, len(raters), g).any(axis=2)  # (n, those raters)
        was_seen = self.has_vote | self.panel.saw_every_row
        row_index, rater_index = np.nonzero(is_missing & was_seen[:, None])

        other_classes = (reported[rater_index, None] + np.arange(1, g)) % g  # (missing, g − 1)
        columns = (raters[rater_index, None] * g + other_classes).ravel()
        fractions = np.full(len(columns), 1 / (g - 1))
        implied = coo_array((fractions, (row_index.repeat(g - 1), columns)), self.matrix.shape)
        return replace(self, matrix=self.matrix + implied.tocsr())

    def long_table(self, classes: pd.Index) -> pd.DataFrame:
        """List the votes that were cast, by row position."""
        cast = self._cast_votes(classes)
        rater, vote = np.divmod(cast.col, self.g)
        columns = {
            "row": cast.row,
            "rater": self.panel.raters[rater],
            "vote": classes[vote],
            "count": cast.data,
        }
        return pd.DataFrame(columns)

    def _cast_votes(self, classes: pd.Index) -> coo_array:
        """Return the matrix without the votes that `with_implied_votes` adds."""
        raters, reported = self._single_class_codes(classes)
        can_be_cast = np.ones((self.n_raters, self.g), dtype=bool)
        can_be_cast[raters] = np.arange(self.g) == reported[:, None]
        entries = self.matrix.tocoo()
        is_cast = can_be_cast.ravel()[entries.col]
        cells = (entries.row[is_cast], entries.col[is_cast])
        return coo_array((entries.data[is_cast], cells), entries.shape)

    def _single_class_codes(self, classes: pd.Index) -> tuple[Array, Array]:
        """Return the positions of the ``single_class_raters``, and those of their classes."""
        class_names = classes.tolist()
        raters = [rater for rater, _ in self.panel.single_class_raters]
        reported = [class_names.index(name) for _, name in self.panel.single_class_raters]
        return np.array(raters, dtype=int), np.array(reported, dtype=int)

    def equals(self, other: "VoteMatrix") -> bool:
        """Return whether the other matrix has the same votes on each row."""
        return self.matrix.shape == other.matrix.shape and (self.matrix != other.matrix).nnz == 0

    def stored(self) -> list[Array]:
        """Return the rows, the columns and the counts of the votes, for a saved fit."""
        cast = self.matrix.tocoo()
        return [cast.row, cast.col, cast.data]

    @classmethod
    def from_stored(cls, stored: Any, n: int, g: int, panel: Panel) -> "VoteMatrix":
        """Read the votes of a saved fit."""
        rows, columns, counts = shaped(stored, 3, len(stored[0]))
        positions = (rows.astype(int), columns.astype(int))
        matrix = coo_array((counts, positions), (n, len(panel.raters) * g))
        return cls(matrix.tocsr(), panel)
