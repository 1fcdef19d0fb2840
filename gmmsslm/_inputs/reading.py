"""``study``: all that can be given about the rows, read and checked in one place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, vector
from gmmsslm._inputs.covariates import (
    Covariates,
    covariate_terms,
    describe_covariates,
    require_distinct_terms,
    split_covariates,
    warn_of_separation,
    with_finite_reference,
)
from gmmsslm._inputs.design import Design
from gmmsslm._inputs.factors import read_table
from gmmsslm._inputs.features import Features, as_table
from gmmsslm._inputs.labels import (
    Labels,
    label_key,
    pairing,
    per_row,
    read_groups,
    read_labels,
    recoded,
)
from gmmsslm._inputs.leaks import refuse_labels_as_features, refuse_votes_as_features
from gmmsslm._inputs.pairing_checks import check_votes_belong
from gmmsslm._inputs.study import Source, Study
from gmmsslm._inputs.tables import split_columns, with_labels
from gmmsslm._inputs.votes import Votes, match_votes, read_votes
from gmmsslm._types import Column, MissingCodes, ModelOptions, PartialLabels, Table, Values

# The features, or a study that holds them with everything else.
Data: TypeAlias = Table | Study


class StudyOptions(TypedDict, total=False):
    """The keywords of `study`, which every function that fits or resamples also takes."""

    weights: Column | None
    sampling_weights: Column | None
    groups: Column | None
    late: PartialLabels | None
    covariates: Table | Sequence[str] | str | None
    votes: Votes | Table | None
    unseen: Column | None
    classes: Values | None
    na_values: MissingCodes


STUDY_KEYWORDS = tuple(StudyOptions.__annotations__)


class StudyAndModelOptions(StudyOptions, ModelOptions, total=False):
    """The keywords of `study`, and those of `gmmsslm` that a function passes on to its fits."""


def study(
    dat: Any,
    zm: Any = None,
    *,
    weights: Any = None,
    sampling_weights: Any = None,
    groups: Any = None,
    late: Any = None,
    covariates: Any = None,
    votes: Any = None,
    unseen: Any = None,
    classes: Any = None,
    na_values: Any = None,
) -> Study:
    """Describe the data once, for every function that fits or resamples.

    Each such function takes the result in place of ``dat`` and ``zm``, or takes these keywords
    itself. It uses every part, or refuses that part by name.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features, and factors of dtype ``category``. A numeric column with two values is a
        factor too. Missing values are taken as missing at random.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are missing labels. With ``votes`` it is optional, for rows
        whose class is certain.
    weights : numbers, or the name of a column of ``dat``, optional
        Frequencies: the same as repeating rows. If they are not whole numbers they cannot be that,
        and count as ``sampling_weights``.
    sampling_weights : numbers, or the name of a column of ``dat``, optional
        Inverse chances of being sampled, on any scale. Standard errors are then design-based.
    groups : values, or the name of a column of ``dat``, optional
        Marks the rows of one patient or lesion. Standard errors, tests, the bootstrap and folds
        allow for their dependence.
    late : labels, on all or a part of the index, optional
        True classes found after a first round. On unlabelled rows they count as labels for the
        classes, and as missing for the mechanism. On labelled rows they correct the label.
        `autofit` learns from them how labels are biased, so do not choose the rows by class.
    covariates : names of columns of ``dat``, or a table, optional
        Numbers or text, such as site or year, that enter the chance of a missing label but not the
        classes.
    votes : the result of `as_votes`, or a table with a column per rater, optional
        A fit then has a hidden class behind both the features and the votes, a confusion matrix
        for each rater, and no mechanism.
    unseen : true or false for each row, or the name of a column of ``dat``, optional
        Marks the rows that nobody was asked to label. They inform the classes, and only the others
        inform the mechanism.
    classes : list, optional
        All classes, in order. One may have no labelled row, as when only positives are labelled.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Study

    See Also
    --------
    autofit, gmmsslm, assess, cross_validate

    Examples
    --------
    >>> table = pd.DataFrame({"x": [0, 2, 5, 9], "y": ["a", None, "b", "b"], "site": [1, 2, 2, 3]})
    >>> gm.study(table, "y", groups="site")
    Study: 4 rows, 1 features, 1 unlabelled
      labelled: a 1, b 2
      with groups
    """
    parts = (weights, sampling_weights, groups, late, covariates, votes, unseen, classes, na_values)
    return read_study(dat, zm, dict(zip(STUDY_KEYWORDS, parts, strict=True)))


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of `study`, and the others."""
    about = {name: value for name, value in keywords.items() if name in STUDY_KEYWORDS}
    return about, {name: value for name, value in keywords.items() if name not in about}


def read_study(
    dat: Any, zm: Any, about: Mapping[str, Any], keep_table: bool = False, name: str = "zm"
) -> Study:
    """What every entry point begins with: a study as it is, or one from `study`'s arguments.

    ``keep_table`` is for the caller's own functions, which may read columns that we cannot.
    """
    if unknown := [key for key in about if key not in STUDY_KEYWORDS]:
        raise TypeError(
            f"{listing(unknown)} is an unexpected keyword. The function takes its own, which "
            f"help lists, and those that describe the rows: {listing(STUDY_KEYWORDS, 10)}."
        )
    about = {key: value for key, value in {name: zm, **about}.items() if value is not None}
    if isinstance(dat, Study):
        if about:
            raise ValueError(
                f"dat is a study, which says all about its rows. Give {listing(about)} to study."
            )
        return dat
    if hasattr(dat, "predict") and hasattr(dat, "fit"):
        raise ValueError(
            "dat is a classifier, which does not hold its rows. Give dat and zm, and the "
            "classifier as a method."
        )
    if zm is None and "votes" not in about:
        raise ValueError(
            f"{name} is required: the rows' labels, or the name of their column. Or give votes."
        )
    if "weights" in about and "sampling_weights" in about:
        raise ValueError("Give weights (frequencies) or sampling_weights, not both.")

    na_values, votes = about.get("na_values"), about.get("votes")
    weighting = "sampling_weights" if "sampling_weights" in about else "weights"
    columns = {key: about.get(key) for key in (name, weighting, "late", "groups", "unseen")}
    table, (zm, weights, late, groups, unseen) = split_columns(as_table(dat, "dat"), **columns)
    rows = pairing(table, zm, groups)
    covariates = about.get("covariates")
    if covariates is not None:
        table, covariates = split_covariates(table, covariates, rows)

    features = read_table(table, keep_table)
    found = with_labels(features, [None] * len(table) if zm is None else zm, name, na_values)
    refuse_labels_as_features(features, found.labels, name)
    sources = {key: column for key, column in columns.items() if isinstance(column, str)}
    found = replace(found, source=Source(sources, na_values, "classes" in about))
    if weights is not None:
        found = _with_weights(
            found, vector(weighting, per_row(weights, rows, weighting)), weighting
        )
    if groups is not None:
        found = _with_groups(found, read_groups(groups, rows))
    if unseen is not None:
        found = _with_unseen(found, per_row(unseen, rows, "unseen"))
    if late is not None:
        found = _with_late(found, read_labels(on_some_rows(late, rows, "late"), "late", na_values))
    if votes is not None:
        found = _with_votes(found, read_votes(votes, na_values), rows)
    if "classes" in about:
        found = _with_named_classes(found, about["classes"])
    elif late is not None and found.g == 2:
        found = _with_hidden_class(found)
    if covariates is not None and covariates.shape[1]:
        found = _with_covariates(found, covariates)
    return found


def _with_weights(study: Study, weights: Array, name: str) -> Study:
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"{name} say how much rows count: none may be negative, nor all zero.")
    if name == "weights" and not (weights % 1).any():
        return study.with_weights(weights)
    return replace(study, design=Design(weights / weights[weights > 0].mean(), is_survey=True))


def _with_groups(study: Study, groups: Array) -> Study:
    if len(np.unique(groups[study.counts > 0])) < 2:
        raise ValueError("groups has one group, from which no variation between groups can be had.")
    return replace(study, design=replace(study.design, groups=groups))


def _with_unseen(study: Study, values: Any) -> Study:
    words = {"true": 1, "yes": 1, 1: 1, "false": 0, "no": 0, 0: 0}
    codes, found = pd.factorize(values)
    flags = [words.get(label_key(value)) for value in found]
    if None in flags or codes.min() < 0:
        raise ValueError(
            f"unseen must be true or false in every row, but has {listing(pd.unique(values))}."
        )
    unseen = np.array(flags, dtype=bool)[codes]
    if labelled := int((unseen & (study.labels.codes >= 0)).sum()):
        raise ValueError(
            f"unseen marks {labelled} rows that zm labels. It must be true only where nobody was "
            "asked for a label; give labels that came afterwards as late."
        )
    return replace(study, labels=replace(study.labels, unseen=unseen))


def _with_named_classes(study: Study, names: Any) -> Study:
    listed = list(names) if pd.api.types.is_list_like(names) else [names]
    if len(listed) < 2 or len({label_key(name) for name in listed}) < len(listed):
        raise ValueError(
            "classes must list two or more classes that differ in more than case or spaces, not "
            f"{names!r}."
        )
    found = study.labels.classes.tolist()
    if strange := [name for name in found if name not in listed]:
        raise ValueError(f"zm has the label {listing(strange)}, which classes does not list.")
    hidden = [name for name in listed if name not in found]
    if len(hidden) > 1:
        raise ValueError(
            f"classes names {listing(hidden)}, which no label does, so nothing tells them apart. "
            "Merge them, or label a row of each."
        )
    ordered = study.with_classes(pd.Index(listed, tupleize_cols=False))
    return _with_hidden_class(ordered)


def _with_hidden_class(study: Study) -> Study:
    """Late labels do not change that the first round never named it."""
    unnamed = study.labels.classes[~study.as_given().labels.targets.any(1)].tolist()
    hidden_class = unnamed[0] if len(unnamed) == 1 else None
    return replace(study, labels=replace(study.labels, hidden_class=hidden_class))


def _with_covariates(study: Study, table: pd.DataFrame) -> Study:
    described, used = describe_covariates(table), (study.counts > 0) & study.labels.asked
    described = tuple(
        with_finite_reference(x, table.iloc[used, j], study.labels.missing[used])
        for j, x in enumerate(described)
    )
    terms = covariate_terms(table, described)
    require_distinct_terms(terms, described, study.counts * used)
    if study.labels.votes is None:
        warn_of_separation(table[used], study.labels.missing[used])
    return replace(study, covariates=Covariates(terms, described))


def _with_votes(study: Study, votes: Votes, rows: Features) -> Study:
    classes = all_classes(votes.classes, study.labels.classes, "votes")
    labels = recoded(study.labels, classes, "zm")
    study = study.with_codes(labels)
    study = replace(study, labels=replace(study.labels, votes=match_votes(votes, rows, classes)))
    refuse_votes_as_features(study)
    check_votes_belong(study)
    return study


def on_some_rows(values: Any, rows: Features, name: str) -> Any:
    """`per_row`, but a Series or a dict may cover only a part of the index."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    elif isinstance(values, pd.Series) and rows.own_index is None and len(values) == rows.n:
        return per_row(values, rows, name)
    index = pd.RangeIndex(rows.n) if rows.index is None else rows.index
    if not isinstance(values, pd.Series) and np.ndim(values) == 1 and len(values) < rows.n:
        raise ValueError(
            f"{name} has {len(values)} values but dat has {rows.n} rows. Say which rows they are "
            "for, as in pd.Series(classes, index=rows)."
        )
    if not isinstance(values, pd.Series) or values.index.equals(index):
        return per_row(values, rows, name)
    for what, own in (("dat", index), (name, values.index)):
        if own.has_duplicates:
            raise ValueError(
                f"{name} is matched to dat by index, which may not repeat a value, and {what} has "
                f"the row {listing(own[own.duplicated()].unique())} more than once."
            )
    if len(strange := values.index.difference(index, sort=False)):
        raise ValueError(f"{name} has the index {listing(strange)}, which dat has not.")
    return per_row(values.astype(object).reindex(index), rows, name)


def all_classes(first: pd.Index, second: pd.Index, name: str) -> pd.Index:
    """Both sets of classes, which must share a spelling and, unless one is empty, a class."""
    more = [label for label in second.tolist() if label not in first.tolist()]
    if not more:
        return first
    if len(more) == len(second) and len(first) > 1:
        raise ValueError(
            f"zm and {name} share no class: {listing(first)} against {listing(second)}."
        )
    return read_labels(np.array([*first, *more], dtype=object), f"zm and {name}").classes


def _with_late(data: Study, late: Labels) -> Study:
    classes = all_classes(data.labels.classes, late.classes, "late")
    first, second = recoded(data.labels, classes, "zm").codes, recoded(late, classes, "late").codes
    is_late, is_checked = (first < 0) & (second >= 0), (first >= 0) & (second >= 0)
    labels = replace(
        data.labels,
        codes=np.where(second >= 0, second, first),
        classes=classes,
        late=is_late if is_late.any() or not is_checked.any() else None,
        first_codes=np.where(is_checked, first, -1) if is_checked.any() else None,
    )
    return replace(data, labels=labels)
