"""The result of `summary`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from gmmsslm._record import Record, as_html, as_text, number_text

# A printout leaves out whole parameters, such as sigma, until at most this many terms remain.
_TARGET_TERMS = 30
_ALWAYS_PRINTED = ("pi", "xi")
# If more terms than this still remain, the table is printed without its middle.
_MAX_PRINTED_TERMS = 40


class Check(NamedTuple):
    """One row of a summary's ``checks``. Only a χ² test has a ``df`` and a ``p_value``."""

    check: str
    term: str
    statistic: float
    df: float | None = None
    p_value: float | None = None
    failed: bool = False


class Caution(NamedTuple):
    """A reason to be careful with a result. A table for a paper has only the finding."""

    finding: str
    advice: str  # what the user of the software can do

    def __str__(self) -> str:
        """Return the message of a warning or of a printout."""
        return f"{self.finding} {self.advice}"


def tabulate_checks(checks: Sequence[Check] = ()) -> pd.DataFrame:
    """Return the table of checks, which has the same columns and types even if it is empty."""
    table = pd.DataFrame(list(checks), columns=list(Check._fields))
    text = dict.fromkeys(["check", "term"], str)
    numbers = dict.fromkeys(["statistic", "df", "p_value"], float)
    return table.astype({**text, **numbers, "failed": bool})


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Record):
    """The result of `summary`: a table of estimates, with notes on how to read it.

    Print it to see the report. If the table is long, the printout leaves out the parameters that
    have the most terms, such as the covariances. ``coefficients`` always has them all.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        The table of the report. For a result of `gmmsslm`, it has a row for each term, with the
        estimate and, where they are available, its standard error and confidence limits.
    test : MissingnessTest or None
        The test of whether the labels are missing completely at random, if the report has one.
    cautions : list of str
        The reasons to be careful with the result, as they are printed. The list may be empty.
    checks : pandas.DataFrame
        For a result of `gmmsslm`, a row for each ``check`` of the model that applies. The Notes of
        `summary` describe the checks. The columns are:

        - ``term``: the column or the class at which the check is nearest to failing.
        - ``statistic``: a χ² statistic for a test, and otherwise the quantity that is checked.
          For Hausman's test it is ``misfit`` / ``misfit_divisor`` of `missingness_test`, so it
          differs from the statistic that the test prints. The p-values are the same.
        - ``df``, ``p_value``: only for a test. The p-value has Bonferroni's correction for the
          terms that the check tried.
        - ``failed``: whether the check failed.

        The table is empty if nothing is checked, as for `lda` and `autofit`. It is also empty for
        an older saved fit that holds neither the table nor its rows.
    """

    coefficients: pd.DataFrame
    test: Any  # `MissingnessTest` belongs to a higher layer, which this module may not import
    cautions: list[str]
    _above: list[str]  # the lines above the table
    _below: list[str]  # the lines between the table and the cautions
    checks: pd.DataFrame = field(default_factory=tabulate_checks)
    _paper_notes: list[str] = field(default_factory=list)  # the cautions without their advice

    def _tidy(self) -> pd.DataFrame:
        """Return the table of `tidy`."""
        return self.coefficients.reset_index()

    def _notes(self) -> list[str]:
        """Return the notes that belong under its table in a paper."""
        return self._paper_notes

    def __repr__(self) -> str:
        """Return the report, with a table that fits on a screen."""
        # The parameter of a term is its name without indices: "mu" for "mu[age, benign]".
        terms = self.coefficients.index.astype(str)
        parameters = terms.str.replace(r"(?s)\[.*", "", regex=True)
        omitted = _parameters_to_omit(parameters)
        is_omitted = parameters.isin(omitted)
        table = self.coefficients[~is_omitted].to_string(
            float_format=number_text, max_rows=_MAX_PRINTED_TERMS, index_names=False, na_rep=""
        )

        below = self._below + self.cautions
        if omitted:
            note = f"The {is_omitted.sum()} terms of {', '.join(omitted)} are in .coefficients."
            below = [note, *below]
        return as_text(self._above, table, below)

    def _repr_html_(self) -> str:
        """Return the report for Jupyter."""
        return as_html(self._above, self.coefficients, self._below + self.cautions)


def _parameters_to_omit(parameters: pd.Index) -> list[str]:
    """Choose the parameters to leave out, largest first, given the parameter of each term."""
    omitted = []
    n_remaining = len(parameters)
    for parameter, n_terms in parameters.value_counts().items():
        if n_remaining > _TARGET_TERMS and n_terms > 1 and parameter not in _ALWAYS_PRINTED:
            omitted.append(str(parameter))
            n_remaining -= n_terms
    return omitted
