"""All that a study has observed about the classes of its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.json_names import decode_name, encode_name
from gmmsslm._inputs.json_section import Section, or_null, shaped
from gmmsslm._inputs.labels import Labels, recoded
from gmmsslm._inputs.vote_matrix import Panel, VoteMatrix
from gmmsslm._inputs.votes import votes_by_position


@dataclass(frozen=True, eq=False)
class ObservedLabels(Labels):
    """The labels of a study, with how each was obtained.

    ``codes`` holds the best known class of each row: its verified class if one came late, and
    otherwise its label. The other parts are None unless the user gave them.

    Attributes
    ----------
    late : (n,) array of bool
        Whether the row had no label at first, and was given its class in a second round.
    first_codes : (n,) array
        The label as it was first given, for a labelled row that was verified later; otherwise −1.
    unseen : (n,) array of bool
        Whether nobody was asked to label the row.
    hidden_class
        A class that the user named, but that no label of the first round does, as in
        positive–unlabelled learning.
    votes : VoteMatrix
        The raters' votes.
    sheet_weights : (n,) array
        For each row that a sheet given as ``late`` drew, whether or not it was resolved, its
        relative weight in that sample. It is 0 for the other rows.
    """

    late: Array | None = None
    first_codes: Array | None = None
    unseen: Array | None = None
    hidden_class: Any = None
    votes: VoteMatrix | None = None
    sheet_weights: Array | None = None

    @property
    def has_votes(self) -> bool:
        """Whether the study has raters' votes."""
        return self.votes is not None

    def require_votes(self) -> VoteMatrix:
        """Return the votes, for code that only runs on a study that has them."""
        assert self.votes is not None
        return self.votes

    @property
    def evidence(self) -> Array | None:
        """log P(the row's votes | class), (g, n), if the raters' accuracies have been fixed."""
        return None if self.votes is None else self.votes.evidence

    @property
    def unlabelled(self) -> Array:
        """Whether each row has neither a label nor a vote, (n,)."""
        has_no_label = self.codes < 0
        if self.votes is None:
            return has_no_label
        return has_no_label & ~self.votes.has_vote

    @property
    def asked(self) -> Array:
        """Whether someone was asked to label each row, so that it informs the mechanism, (n,)."""
        if self.unseen is None:
            return np.ones(len(self.codes), dtype=bool)
        return ~self.unseen

    @property
    def missing(self) -> Array:
        """The missing-label indicator m, (n,): someone was asked, and at first gave no label."""
        if self.late is None:
            return self.asked & self.unlabelled
        return self.asked & (self.unlabelled | self.late)

    @property
    def verified(self) -> Array:
        """Whether each row's true class came late, whether or not it had a label, (n,)."""
        late = np.zeros(len(self.codes), dtype=bool) if self.late is None else self.late
        if self.first_codes is None:
            return late
        return late | (self.first_codes >= 0)

    @property
    def has_only_corrections(self) -> bool:
        """Whether some labelled rows were verified, and every one of their labels was wrong."""
        if self.first_codes is None:
            return False
        was_labelled = self.first_codes >= 0
        is_confirmed = self.first_codes == self.codes
        return bool(was_labelled.any() and not is_confirmed[was_labelled].any())

    @property
    def sampled(self) -> Array:
        """Whether each row was verified as part of a sample, and not of a list of errors, (n,)."""
        if self.has_only_corrections:
            return self.verified & (self.as_given().codes < 0)
        return self.verified

    @property
    def is_hidden(self) -> Array:
        """Whether each class is the ``hidden_class``, (g,)."""
        return np.array([name == self.hidden_class for name in self.classes.tolist()], bool)

    @property
    def targets(self) -> Array:
        """The indicators of each row's label, or else its proportions of votes, (g, n).

        The column of a row with neither is zero.
        """
        indicators = 1.0 * (self.codes == np.arange(len(self.classes))[:, None])
        if self.votes is None:
            return indicators
        tallies = self.votes.tallies()
        proportions = tallies / np.maximum(tallies.sum(axis=0), 1e-300)
        return np.where(indicators.any(axis=0), indicators, proportions)

    @property
    def leading(self) -> Array:
        """Each row's label, or else the class with most votes; −1 for neither or a tie, (n,)."""
        if self.votes is None:
            return self.codes
        targets = self.targets
        is_top = np.isclose(targets, targets.max(axis=0))
        return np.where(is_top.sum(axis=0) == 1, is_top.argmax(axis=0), -1)

    def as_given(self) -> "ObservedLabels":
        """Return the labels as they were before any class came late."""
        first_codes = -1 if self.first_codes is None else self.first_codes
        codes = np.where(self.verified, first_codes, self.codes).astype(np.int8)
        return replace(self, codes=codes, late=None, first_codes=None)

    def withheld(self) -> "ObservedLabels":
        """Remove every label, but keep the votes and which rows were unseen."""
        return replace(self, codes=np.full(len(self.codes), -1), late=None, first_codes=None)

    def with_evidence(self, evidence: Array | None) -> "ObservedLabels":
        """Fix log P(the row's votes | class), (g, n), or release it with None."""
        return replace(self, votes=replace(self.require_votes(), evidence=evidence))

    def with_classes(self, classes: pd.Index) -> "ObservedLabels":
        """Code everything by these classes, which must include its own."""
        votes = self.votes
        if votes is not None:
            every_class = Labels(np.arange(len(self.classes)), self.classes)
            new_codes = recoded(every_class, classes, "votes").codes  # (g,)
            votes = votes.recoded(new_codes, classes)
        first_codes = self.first_codes
        if first_codes is not None:
            first_codes = recoded(Labels(first_codes, self.classes), classes, "zm").codes
        codes = recoded(self, classes, "zm").codes
        return replace(self, codes=codes, classes=classes, first_codes=first_codes, votes=votes)

    def without_absent_classes(self) -> "ObservedLabels":
        """Keep the classes that a label or a vote names, and the hidden class."""
        return self.with_only(self.targets.any(axis=1) | self.is_hidden)

    def with_only(self, is_kept: Array) -> "ObservedLabels":
        """Keep the classes that are marked in ``is_kept``, (g,)."""
        new_codes = np.where(is_kept, is_kept.cumsum() - 1, -1)
        new_codes = np.append(new_codes, -1).astype(np.int8)  # the code −1 reads the last entry
        return replace(
            self,
            codes=new_codes[self.codes],
            classes=self.classes[is_kept],
            first_codes=None if self.first_codes is None else new_codes[self.first_codes],
            votes=None if self.votes is None else self.votes.keep_classes(is_kept),
        )

    def take(self, chosen: Array) -> "ObservedLabels":
        """Keep the chosen rows."""
        return ObservedLabels(
            codes=self.codes[chosen],
            classes=self.classes,
            late=None if self.late is None else self.late[chosen],
            first_codes=None if self.first_codes is None else self.first_codes[chosen],
            unseen=None if self.unseen is None else self.unseen[chosen],
            hidden_class=self.hidden_class,
            votes=None if self.votes is None else self.votes.take(chosen),
            sheet_weights=None if self.sheet_weights is None else self.sheet_weights[chosen],
        )

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `study` that give these labels, in the order of the rows."""
        labels = self.values()
        arguments = {"zm": labels.array, "unseen": self.unseen}
        if self.late is not None or self.first_codes is not None:
            first_labels = self.as_given().values().array
            if isinstance(first_labels, pd.Categorical):  # A class may have come only late.
                first_labels = first_labels.remove_unused_categories()
            arguments["zm"] = first_labels
            arguments["late"] = labels.where(self.verified).array
        if self.votes is not None:
            arguments["votes"] = votes_by_position(self.votes, self.classes)
        return arguments

    def stored(self) -> dict[str, Any]:
        """Return its keys of a saved fit."""
        return {
            "codes": self.codes,
            "late": self.late,
            "checked": self.first_codes,
            "sheet_weights": self.sheet_weights,
            "unseen": self.unseen,
            "hidden_class": encode_name(self.hidden_class),
            "votes": None if self.votes is None else self.votes.stored(),
        }

    @classmethod
    def from_stored(
        cls, section: Section, n: int, classes: pd.Index, panel: Panel | None
    ) -> "ObservedLabels":
        """Read the labels of n rows from a saved fit, which has these classes and raters."""
        g = len(classes)
        if panel is None:
            section.read("votes", absent=None)
            votes = None
        else:
            votes = section.read("votes", VoteMatrix.from_stored, n, g, panel)
        return cls(
            codes=section.read("codes", _read_codes, n, g),
            classes=classes,
            late=section.read("late", or_null, _read_flags, n, absent=None),
            first_codes=section.read("checked", or_null, _read_codes, n, g, absent=None),
            unseen=section.read("unseen", or_null, _read_flags, n, absent=None),
            hidden_class=section.read("hidden_class", decode_name, absent=None),
            votes=votes,
            sheet_weights=section.read("sheet_weights", or_null, shaped, n, absent=None),
        )


def _read_codes(stored: Any, n: int, g: int) -> Array:
    """Check n stored class codes."""
    codes = shaped(stored, n)
    if not np.isin(codes, np.arange(-1, g)).all():
        raise ValueError(f"each code must be a whole number from -1 to {g - 1}")
    return codes.astype(np.int8)


def _read_flags(stored: Any, n: int) -> Array:
    """Check n stored truth values."""
    return shaped(stored, n) > 0
