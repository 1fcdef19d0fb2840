"""``audit_sheet``: drawing a verification sample, as a table for a colleague to fill in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gmmsslm._assessment.allocation import equal_allocation
from gmmsslm._assessment.assessment import Assessment
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import generator_of, listing, whole_number
from gmmsslm._inputs.audit_tables import COLUMNS, is_audit_table, read_audit_table
from gmmsslm._inputs.check_codes import (
    BITS,
    Line,
    encode,
    key_hash,
    key_text,
    row_descriptions,
    row_index,
)
from gmmsslm._inputs.columns import read_categories, study_columns
from gmmsslm._inputs.features import from_other_library, normalised_name
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.study import Study
from gmmsslm._results.fitted import Fitted, model_columns, training_data
from gmmsslm._results.paralist import as_fitted
from gmmsslm._types import Column, Seed, Table

# A number of rows, or a dict with a number for each stratum.
Sizes: TypeAlias = int | Mapping[Any, int]

# The variance within a stratum cannot be estimated from fewer rows.
_MIN_PER_STRATUM = 2
_MAX_STRATA = 500


def audit_sheet(
    fit: Fitted,
    size: Sizes,
    *,
    labelled: Sizes = 0,
    stratify: Column | None = None,
    whole_groups: bool = False,
    show: Sequence[str] | str | Table | None = None,
    after: pd.DataFrame | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Draw a random sample of rows, as a sheet on which someone enters their true classes.

    This verification sample is called an audit. Save the sheet, have its column ``verified`` filled
    in, and read it back. Then pass it to `assess` as ``audit`` to evaluate a classifier, or to
    `update` as ``late`` to improve one.

    The sheet is shuffled, and shows neither the predictions nor the labels, so its reader is blind
    to both. It records its own sampling design, so it can be used later with any fit to the same
    table.

    Parameters
    ----------
    fit : fitted model or Assessment
        Any result that has its training rows. Rows that it already has as ``late`` or in its audit
        are not drawn again.
    size : int or dict
        The number of unlabelled rows to draw. With ``stratify``, a number is divided equally
        between the strata, and a dict gives the number for each stratum.
    labelled : int or dict, default 0
        The number of labelled rows to draw, given in the same way as ``size``. They show how often
        the labels are wrong. Without any, `assess` must assume that the labels are right.
        `audit_size` advises a number.
    stratify : "predicted", str or array-like, optional
        The strata within which rows are drawn. "predicted" uses the predicted class, which gives
        far shorter intervals for the PPV of a rare class. Otherwise give the name of a feature or a
        covariate, or each row's stratum. At least two rows must be drawn from every stratum. By
        default there are no strata.
    whole_groups : bool, default False
        Whether to draw whole groups, such as patients, with all their rows. The fit must have
        ``groups``, and each group must lie within one stratum. The number of groups is chosen to
        give ``size`` + ``labelled`` rows on average. The actual number of rows varies, and so does
        the number of them that are labelled. The intervals of `assess` allow for the dependence
        within a group.
    show : str, list of str, Series or DataFrame, optional
        Further columns that the reader needs, such as a record number. Give the names of features
        or covariates, or a table with a line for each row of the data.
    after : DataFrame, optional
        The sheets of earlier rounds, whose rows are not drawn again. For the analysis, join them
        and the new sheet with ``pd.concat``. The rounds may have different strata.

        Decide on a further round by the width of the intervals. If you stop as soon as the estimate
        pleases you, the intervals lose their coverage.
    rng : int or Generator, default 0
        The seed that draws the rows.

    Returns
    -------
    DataFrame
        A line for each row that was drawn. ``row`` is the row's key in the index of the data, and
        ``verified`` is empty. ``check`` is a code that ties the line to that row's data, and
        records how the row was drawn. It must not be changed.

    See Also
    --------
    audit_size : How many rows to draw.
    assess : Estimate the classifier's accuracy from the filled-in sheet.

    Notes
    -----
    You may sort the lines, add columns, and save the sheet from a spreadsheet. Letter case and
    stray spaces in ``verified`` do not matter. If a row cannot be verified, leave its cell empty.
    Every empty cell widens the intervals of `assess`.

    `assess` and `update` refuse a sheet that was changed in a way that could pair a class with the
    wrong row, or bias the sample. These are the changes, each with its remedy:

    - A line was deleted. The lines that people delete tend to be the hard cases. Put the line back,
      and leave ``verified`` empty if necessary.
    - The column ``row`` or the column ``check`` was edited, renumbered, or sorted without the other
      columns. Restore the column from the sheet that you sent.
    - The fit's data have other rows, other features, or a changed value in an audited row. Fit the
      model to the table from which the sheet was drawn.
    - A spreadsheet has reformatted the values of ``row``. Take ``row`` from the original sheet, by
      merging on ``check``. Excel rounds numbers of 12 or more digits in a CSV file, so start such
      values of the index with a letter.
    - A row appears twice. Remove the copy, and use ``after`` to draw a second round.

    The code in ``check`` does not depend on the column ``verified``. So the code cannot reveal that
    a class was typed on the wrong line, or that ``verified`` was sorted without the other columns.
    The checks in the Notes of `assess` catch some such mistakes.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> fit = gm.lda(nodules.dat, nodules.zm, "supervised")
    >>> sheet = gm.audit_sheet(fit, 40, labelled=20, show="log_diameter")
    >>> list(sheet), len(sheet)
    (['row', 'check', 'log_diameter', 'verified'], 60)

    The sheet has 40 unlabelled and 20 labelled nodules, which its reader cannot tell apart.
    """
    fit = as_fitted(fit)
    study = training_data(fit, "audit_sheet")
    keys = _distinct_keys(study)
    is_earlier = _drawn_earlier(fit, study, after)
    is_eligible = (study.counts > 0) & ~is_earlier
    is_labelled = study.labels.as_given().codes >= 0
    is_by_prediction = isinstance(stratify, str) and stratify == "predicted"
    levels, names = _levels(fit, study, stratify, is_by_prediction)
    strata = np.where(is_eligible, 2 * levels + is_labelled, -1)

    generator = generator_of(rng)
    if whole_groups:
        positions = _draw_groups(study, levels, names, is_eligible, (size, labelled), generator)
    else:
        positions = _draw_rows(strata, names, size, labelled, generator)
    if not 0 < len(positions) < 2**BITS.n_lines:
        raise ValueError(
            f"size and labelled must give a sheet of 1 to {2**BITS.n_lines - 1:,} rows."
        )

    # The ring of lines follows one random order, and the sheet another. So the rows of a block of
    # deleted lines can still be named.
    positions = generator.permutation(positions)
    stratum_sizes = np.bincount(strata[is_eligible])
    sheet_number = generator.integers(2**BITS.sheet)
    next_keys = keys[np.roll(positions, -1)]
    codes = []
    for i, description in enumerate(row_descriptions(study, positions)):
        stratum = strata[positions[i]]
        line = Line(
            sheet=int(sheet_number),
            n_lines=len(positions),
            n_earlier=is_earlier.sum(),
            is_informative=stratify is not None and not is_by_prediction,
            stratum=stratum,
            stratum_size=stratum_sizes[stratum],
            next_row=key_hash(next_keys[i]),
        )
        codes.append(encode(line, description))

    sheet = pd.DataFrame({"row": keys[positions], "check": codes})
    sheet = sheet.join(_shown_columns(show, study).iloc[positions].reset_index(drop=True))
    sheet["verified"] = pd.Series([None] * len(sheet), dtype=object)
    return sheet.iloc[generator.permutation(len(sheet))].reset_index(drop=True)


def _distinct_keys(study: Study) -> pd.Index:
    """Return the rows' keys, or refuse them if a spreadsheet could confuse two."""
    keys = row_index(study)
    texts = keys if pd.api.types.is_integer_dtype(keys.dtype) else pd.Index(map(key_text, keys))
    if texts.has_duplicates:
        raise ValueError(
            f"A sheet names its rows by the index of dat, which repeats "
            f"{listing(keys[texts.duplicated(keep=False)].unique())}, if letter case and leading "
            "zeros are ignored. Give every row a key of its own, as with reset_index."
        )
    return keys


def _drawn_earlier(fit: Fitted, study: Study, after: pd.DataFrame | None) -> Array:
    """Return which rows (n,) an earlier round has drawn, whether or not it resolved them."""
    is_earlier = study.labels.verified
    if study.labels.sheet_weights is not None:
        is_earlier = is_earlier | (study.labels.sheet_weights > 0)
    if isinstance(fit, Assessment):
        is_earlier = is_earlier | fit._audit.design.is_drawn
    if after is not None:
        if not is_audit_table(after):
            raise ValueError(
                "after must be the sheet of an earlier round, with all its columns. Join several "
                "with pd.concat."
            )
        _, design = read_audit_table(after, study, "after")
        is_earlier = is_earlier | design.is_drawn
    return is_earlier


def _levels(
    fit: Fitted, study: Study, stratify: Column | None, is_by_prediction: bool
) -> tuple[Array, pd.Index | None]:
    """Return each row's level of ``stratify`` as a code (n,), and the names of the levels."""
    if stratify is None:
        return np.zeros(study.n, dtype=int), None
    if not is_by_prediction:
        return read_categories(stratify, study, "stratify", _MAX_STRATA)
    if isinstance(fit, Assessment):
        return fit._held_out_classes(), fit.classes
    rows = model_columns(fit, study)
    return fit.classify(rows, fit.scores(rows)).astype(int), fit.classes


def _allocation(size: Sizes, available: Array, names: pd.Index | None, argument: str) -> Array:
    """Return the number of rows to draw from each stratum, and check it."""
    kind = "labelled" if argument == "labelled" else "unlabelled"
    if isinstance(size, pd.Series):
        size = size.to_dict()
    if not isinstance(size, Mapping):
        total = whole_number(argument, size, 0, available.sum(), f"the number of {kind} rows")
        allocation = equal_allocation(total, available)
    elif names is None or not set(size) <= set(names):
        strata = "there are none" if names is None else f"they are {listing(names)}"
        raise ValueError(
            f"{argument} names the strata {listing(size)}, but {strata}. See stratify."
        )
    else:
        allocation = np.zeros(len(names), dtype=int)
        for j, name in enumerate(names):
            limit = f"the number of {kind} rows in that stratum"
            what = f"{argument}[{name!r}]"
            allocation[j] = whole_number(what, size.get(name, 0), 0, available[j], limit)

    is_too_small = allocation < np.minimum(available, _MIN_PER_STRATUM)
    if names is not None and allocation.any() and is_too_small.any():
        raise ValueError(
            f"{argument} leaves fewer than {_MIN_PER_STRATUM} rows for the stratum "
            f"{listing(names[is_too_small])}, so nothing would be known of it. Raise {argument}, "
            "or merge strata."
        )
    return allocation


def _draw_rows(
    strata: Array, names: pd.Index | None, size: Sizes, labelled: Sizes, rng: np.random.Generator
) -> Array:
    """Draw a simple random sample from each stratum, and return the rows' positions."""
    n_levels = 1 if names is None else len(names)
    available = np.bincount(strata[strata >= 0], minlength=2 * n_levels).reshape(n_levels, 2)
    unlabelled_sizes = _allocation(size, available[:, 0], names, "size")
    labelled_sizes = _allocation(labelled, available[:, 1], names, "labelled")
    sizes = np.column_stack([unlabelled_sizes, labelled_sizes]).ravel()
    samples = [
        rng.choice(np.flatnonzero(strata == stratum), n_drawn, replace=False)
        for stratum, n_drawn in enumerate(sizes)
    ]
    return np.concatenate(samples)


def _draw_groups(
    study: Study,
    levels: Array,
    names: pd.Index | None,
    is_eligible: Array,
    sizes: tuple[Sizes, Sizes],
    rng: np.random.Generator,
) -> Array:
    """Draw a simple random sample of groups from each stratum, and return their rows' positions."""
    groups = study.design.groups
    if groups is None:
        raise ValueError("whole_groups needs a fit with groups. Give groups= when you fit.")
    if pd.Series(levels).groupby(groups).nunique().max() > 1:
        raise ValueError(
            "With whole_groups, all rows of a group must be in one stratum, and under this "
            "stratify they are not. Leave out one of the two."
        )
    available = np.bincount(levels[is_eligible], minlength=1 if names is None else len(names))
    size, labelled = sizes
    wanted = _allocation(size, available, names, "size")
    wanted += _allocation(labelled, available, names, "labelled")

    is_drawn = np.zeros(study.n, dtype=bool)
    for level in np.flatnonzero(wanted):
        candidates = np.unique(groups[is_eligible & (levels == level)])
        n_groups = round(wanted[level] * len(candidates) / available[level])
        n_groups = min(max(n_groups, _MIN_PER_STRATUM), len(candidates))
        is_drawn |= np.isin(groups, rng.choice(candidates, n_groups, replace=False))
    return np.flatnonzero(is_drawn & is_eligible)


def _shown_columns(show: Any, study: Study) -> pd.DataFrame:
    """Return the columns that ``show`` asks for, in the order of the study's rows."""
    show = from_other_library(show)
    if show is None:
        return pd.DataFrame(index=range(study.n))
    if isinstance(show, np.ndarray) and len(show) == study.n:
        table = pd.DataFrame(show)
    elif isinstance(show, pd.Series | pd.DataFrame):
        columns = pd.DataFrame(show).items()
        table = pd.DataFrame({name: per_row(x, study.features, "show") for name, x in columns})
    else:
        table = study_columns(study, [show] if isinstance(show, str) else list(show), "show")
    reserved = [name for name in table.columns if normalised_name(name) in COLUMNS]
    if reserved:
        raise ValueError(f"show has the column {listing(reserved)}, as a sheet does. Rename it.")
    return table
