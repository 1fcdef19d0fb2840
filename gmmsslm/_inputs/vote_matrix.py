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
        The raters who only ever report one class. Their missing vote counts against that class.
    """

    raters: pd.Index
    single_class_raters: tuple[tuple[int, Any], ...] = ()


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

    def recoded(self, new_codes: Array, new_g: int) -> "VoteMatrix":
        """Move class k to position ``new_codes[k]`` among ``new_g`` classes."""
        cast = self.matrix.tocoo()
        rater, vote = np.divmod(cast.col, self.g)
        columns = rater * new_g + new_codes[vote]
        shape = (self.matrix.shape[0], self.n_raters * new_g)
        matrix = coo_array((cast.data, (cast.row, columns)), shape)
        return replace(self, matrix=matrix.tocsr())

    def long_table(self, classes: pd.Index) -> pd.DataFrame:
        """List the votes that were cast, by row position, without those that a panel implies."""
        cast = self.matrix.tocoo()
        rater, vote = np.divmod(cast.col, self.g)
        table = pd.DataFrame(
            {
                "row": cast.row,
                "rater": self.panel.raters[rater],
                "vote": classes[vote],
                "count": cast.data,
            }
        )
        only_class = pd.Series(rater).map(dict(self.panel.single_class_raters))
        was_cast = only_class.isna() | (only_class == table.vote.astype(object))
        return table[was_cast]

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
