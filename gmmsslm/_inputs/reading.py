"""The function `study`, which reads and checks everything that the user can say about the rows."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, vector
from gmmsslm._inputs.audit_tables import is_audit_table, read_audit_table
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
    per_row,
    read_groups,
    read_labels,
    recoded,
    rows_to_pair_with,
)
from gmmsslm._inputs.leaks import refuse_labels_as_features, refuse_votes_as_features
from gmmsslm._inputs.named_columns import column_holding
from gmmsslm._inputs.pairing_checks import check_votes_belong
from gmmsslm._inputs.positive import class_position
from gmmsslm._inputs.study import Source, Study
from gmmsslm._inputs.tables import split_columns, with_labels, without_columns
from gmmsslm._inputs.verified import (
    all_classes,
    categories_of,
    check_verified,
    class_union,
    on_some_rows,
)
from gmmsslm._inputs.votes import Votes, match_votes, read_votes
from gmmsslm._record import Record
from gmmsslm._types import (
    Column,
    LabelColumn,
    MissingCodes,
    ModelOptions,
    PartialLabels,
    Table,
    Values,
)

# The features, or a study that holds them with everything else.
Data: TypeAlias = Record | Table | Study


class RowOptions(TypedDict, total=False):
    """The keywords of `study` that describe the rows."""

    weights: Column | None
    sampling_weights: Column | None
    groups: Column | None
    late: PartialLabels | None
    covariates: Table | Sequence[str] | str | None
    votes: Votes | Table | None
    unseen: Column | None
    classes: Values | None
    na_values: MissingCodes


class StudyOptions(RowOptions, total=False):
    """The keywords of `study`, which every function that fits or resamples also takes."""

    positive: Hashable | None


STUDY_KEYWORDS = tuple(StudyOptions.__annotations__)


class StudyAndModelOptions(StudyOptions, ModelOptions, total=False):
    """The keywords of `study`, and those of `gmmsslm` that a function passes on to its fits."""


# The arguments that may be a column of ``dat``, besides the labels and the covariates.
_COLUMN_KEYWORDS = ("weights", "sampling_weights", "late", "groups", "unseen")
# The ways to write true and false in ``unseen``, as `label_key` normalises them.
_TRUTH_VALUES = {"true": True, "yes": True, 1: True, "false": False, "no": False, 0: False}


def study(
    dat: Data,
    zm: LabelColumn | None = None,
    *,
    weights: Column | None = None,
    sampling_weights: Column | None = None,
    groups: Column | None = None,
    late: PartialLabels | None = None,
    covariates: Table | Sequence[str] | str | None = None,
    votes: Votes | Table | None = None,
    unseen: Column | None = None,
    classes: Values | None = None,
    na_values: MissingCodes = None,
    positive: Hashable | None = None,
) -> Study:
    """Check the features and the labels, and record how the rows were sampled.

    Every function that fits or resamples accepts the result in place of ``dat`` and ``zm``. Those
    functions also accept the keywords below directly. A function that cannot use a part of a study,
    such as its votes, raises an error that names that part.

    Where a parameter may be a str, it is the name of a column of ``dat``. Every column that you do
    not name is a feature, so drop any column of IDs. A Series is paired with the rows of ``dat`` by
    its index.

    Parameters
    ----------
    dat : DataFrame or array of shape (n, p)
        The features, with one row for each observation. A feature is a numeric column, or a factor
        of dtype ``category``. A column of text is refused, because it is often an ID or the true
        class. To use it as a factor, convert it with ``astype("category")``. Missing values are
        allowed, and are assumed to be missing at random.
    zm : array-like of shape (n,) or str, optional
        The class labels. None, NaN, NA and empty text are missing labels. ``zm`` is required unless
        ``votes`` is given. With votes, ``zm`` labels only the rows whose class is certain.
    weights : array-like of shape (n,) or str, optional
        Frequency weights: a weight of 3 is the same as repeating the row three times. Weights that
        are not all whole numbers cannot be frequencies, and are treated as ``sampling_weights``.
        By default every row counts once.
    sampling_weights : array-like of shape (n,) or str, optional
        The inverse of each row's probability of being sampled, on any scale. Standard errors are
        then design-based. They cannot be combined with ``weights``. By default there are none.
    groups : array-like of shape (n,) or str, optional
        The cluster of each row, such as its patient or lesion. Standard errors, tests, the
        bootstrap and cross-validation folds then allow for dependence within a cluster. By default
        the rows are independent.
    late : Series, dict, array-like of shape (n,) or str, optional
        True classes that were found after the first round of labelling, as by an audit (a random
        verification sample). A Series or a dict may cover only some of the index of ``dat``. A
        filled-in sheet of `audit_sheet` is also accepted. By default there are none, and `update`
        can add them later.

        On a labelled row, a late class corrects the label. On an unlabelled row, it counts as a
        label in the model of the classes, but as a missing label in the missingness mechanism. Do
        not copy late classes into ``zm``, because that biases the mechanism.

        You may choose which rows to verify by their features, but not by their true class.
        Otherwise `autofit` would wrongly estimate how the labels are biased.

        The Notes of `assess` list the checks of verified classes, which also apply here.
    covariates : str, list of str or DataFrame, optional
        Numbers or text, such as site or year, that affect the probability of a missing label but
        are not used to model the classes. Give the names of columns of ``dat``, or a table. By
        default there are none.

        Covariates are further terms in the log odds of a missing label. Under the mechanism
        "agreement", a label can be missing even if the raters agree, and the covariates model the
        log odds of that event.

        Text becomes an indicator for each level but one. The reference level is the first
        that has both labelled and unlabelled rows. A number that lies far from zero, such as a
        year, is centred.

        A column that you name here is not a feature. If a feature also affects which rows get a
        label, add a copy of that column as a covariate, as in
        ``study(dat.assign(age_copy=dat["age"]), zm, covariates="age_copy")``. That is a remedy for
        the warning that whether a label is missing depends on a column.
    votes : Votes or DataFrame, optional
        Raters' votes: the result of `as_votes`, or a table with a column for each rater. The fit
        then treats the true class as a latent variable that explains both the features and the
        votes. It has a confusion matrix for each rater, and no missingness mechanism. By default
        there are no votes.

        Votes are paired with the rows of ``dat`` by their index, or by their order if either table
        has no index. A row without a vote is unlabelled.
    unseen : array-like of bool of shape (n,) or str, optional
        True for the rows that nobody was asked to label. These rows are used to estimate the
        classes, but not the missingness mechanism. By default no row is unseen.
    classes : list, optional
        All classes, in the order in which to report them. By default they are the labels that
        occur, sorted or in the order of their categories.

        One class may have no labelled row, as in positive–unlabelled learning. The labelled
        positives must then be a random sample of all positives. The class without labels is found
        from the Gaussian shape of the classes alone, so skewed features bias its proportion.
    na_values : scalar or list, optional
        Further codes for a missing label, such as 99 or "Refused". They also apply to ``late``,
        ``votes`` and an audit. By default there are none.
    positive : class, optional
        The class that a test is meant to detect, such as "cancer". It changes no fit. `assess`
        reports each metric for this class, and applies thresholds and targets to it.

    Returns
    -------
    Study
        The checked data.

    See Also
    --------
    autofit, gmmsslm, assess, cross_validate

    Notes
    -----
    **Limits.** There can be at most 200 features and 30 classes. A factor can have at most 100
    levels. A row in which every feature is missing cannot be fitted, and is refused.

    **Columns with two values.** A numeric column with only two values is treated as a factor, and
    the printout of a fit says so. If the column were numeric, a rare value could leave a Gaussian
    class with no variance. The column does stay numeric in `lda` and `nmc`. It also stays numeric
    if you give `gmmsslm` starting values for its means.

    **Columns with another role.** A column of ``dat`` that you pass as ``weights``,
    ``sampling_weights``, ``groups``, ``unseen`` or ``late`` is not used as a feature. To use it as
    a feature too, add a copy under another name.

    **Checks of the columns.** A column is refused if it repeats the labels or the votes in every
    row. Each of the following cases gives only a `DataWarning`, and the column is used as you gave
    it.

    - A column agrees with all or nearly all of the labels or votes. Drop the column if it is a
      copy of the labels, of the votes or of the true classes.
    - A column looks like row numbers or an ID. Drop it, or make it the index.
    - A value such as −999 lies far from the column's other values. If that value is a code for a
      missing value, replace it by NaN.
    - Several 0/1 columns are never 1 in the same row, like the indicators of one factor. A model of
      the classes' densities would treat the columns as independent factors, and count their
      evidence more than once. Replace them by one column of dtype ``category``. `lda`, `nmc` and
      ``family="logistic"`` do not assume independence, and do not give this warning.

    A warning can be a false alarm. For example, a very good marker may agree with nearly all
    labels. To silence the warning, run the code in its last sentence, such as
    ``warnings.filterwarnings("ignore", "Column 'marker' of dat")``. Warnings about other columns
    are still given.

    **Checks of the votes.** There is a warning if the features predict the votes no better than
    chance, in all rows or in a run of consecutive rows. That happens when a row was deleted from
    the features or from the votes, and the index of that table was then reset. A short run of
    wrongly paired rows can go unnoticed.

    Examples
    --------
    >>> table = pd.DataFrame({"x": [0, 2, 5, 9], "y": ["a", None, "b", "b"], "site": [1, 2, 2, 3]})
    >>> gm.study(table, "y", groups="site")
    Study: 4 rows, 1 feature, 1 unlabelled
      labelled: a 1, b 2
      with 3 groups

    The columns "y" and "site" hold the labels and the groups, so "x" is the only feature.
    """
    options: StudyOptions = {
        "weights": weights,
        "sampling_weights": sampling_weights,
        "groups": groups,
        "late": late,
        "covariates": covariates,
        "votes": votes,
        "unseen": unseen,
        "classes": classes,
        "na_values": na_values,
        "positive": positive,
    }
    return read_study(dat, zm, options)


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Divide keyword arguments into those of `study` and all others."""
    study_options = {}
    other_options = {}
    for keyword, value in keywords.items():
        if keyword in STUDY_KEYWORDS:
            study_options[keyword] = value
        else:
            other_options[keyword] = value
    return study_options, other_options


def read_study(
    dat: object,
    zm: object,
    options: Mapping[str, Any],
    keep_table: bool = False,
    name: str = "zm",
    kept: Mapping[str, Any] | None = None,
) -> Study:
    """Return ``dat`` if it is a study, and otherwise make a study from the arguments of `study`.

    Every function that fits or resamples begins with this. ``options`` holds the keywords of
    `study`, and ``name`` is what the function calls ``zm``. ``keep_table`` keeps the table for the
    user's own classifiers, which may be able to read columns that this package cannot.

    ``kept`` holds the parts that `update` carries over from an earlier study. They are in the order
    of the rows, and were checked when they were first given. Its ``late`` is added to.
    """
    _refuse_unknown_keywords(options)
    if isinstance(dat, Record) and hasattr(dat, "zm") and hasattr(dat, "dat"):
        dat, zm, options = _unpack_dataset(dat, zm, options)
    kept = kept or {}
    arguments = {name: zm, **kept, **options}
    arguments = {keyword: value for keyword, value in arguments.items() if value is not None}
    if isinstance(dat, Study):
        if arguments:
            raise ValueError(
                "dat is a study, which already describes its rows completely. Give "
                f"{listing(arguments)} to study instead."
            )
        return dat

    if hasattr(dat, "predict") and hasattr(dat, "fit"):
        raise ValueError(
            "dat is a classifier, which does not hold its rows. Give dat and zm, and pass the "
            "classifier as a method."
        )
    if zm is None and "votes" not in arguments:
        raise ValueError(
            f"{name} is required: the rows' labels, or the name of their column. Or give votes."
        )
    if "weights" in arguments and "sampling_weights" in arguments:
        raise ValueError("Give weights (frequencies) or sampling_weights, not both.")
    if "late" not in options:
        arguments.pop("late", None)
    new_keywords = [keyword for keyword in arguments if keyword in options]
    table, arguments, held = _take_out_columns(as_table(dat, "dat"), arguments, new_keywords, name)
    study = _build_study(table, arguments, keep_table, name, kept.get("late"))
    return replace(study, source=replace(study.source, columns=held))


def _unpack_dataset(
    dataset: Record, zm: object, options: Mapping[str, Any]
) -> tuple[pd.DataFrame, object, dict[str, Any]]:
    """Return the ``dat``, ``zm`` and keywords of a `Dataset`, unless the user gave others.

    Its groups are used. So are its covariates if they are columns of ``dat``, as `simulate` makes
    them, because they would otherwise be taken for features.
    """
    dat = dataset["dat"]
    own = {"groups": dataset["groups"]}
    covariates = dataset["covariates"]
    if covariates is not None and covariates.columns.isin(dat.columns).all():
        own["covariates"] = covariates.columns.tolist()
    if zm is None and options.get("votes") is None:
        zm = dataset["zm"]
    own = {keyword: value for keyword, value in own.items() if value is not None}
    return dat, zm, own | dict(options)


def _refuse_unknown_keywords(keywords: Collection[str]) -> None:
    """Raise a TypeError, as Python would, for any keyword that `study` does not have."""
    unknown = [keyword for keyword in keywords if keyword not in STUDY_KEYWORDS]
    if unknown:
        raise TypeError(
            f"{listing(unknown)} is an unexpected keyword. The function takes the keywords that "
            f"its help lists, and those that describe the rows: {listing(STUDY_KEYWORDS, most=12)}."
        )


def _take_out_columns(
    table: pd.DataFrame | Array, arguments: Mapping[str, Any], new_keywords: list[str], name: str
) -> tuple[pd.DataFrame | Array, dict[str, Any], dict[str, str]]:
    """Take out of the table the columns that arguments name, or that new arguments equal.

    This returns the rest of the table, the arguments with each name replaced by its column, and
    the name of the column that each argument came from.
    """
    columns = {key: arguments[key] for key in (name, *_COLUMN_KEYWORDS) if key in arguments}
    held = {keyword: value for keyword, value in columns.items() if isinstance(value, str)}
    table, values = split_columns(table, **columns)
    arguments = {**arguments, **dict(zip(columns, values, strict=True))}

    rows = rows_to_pair_with(table, arguments.get(name), arguments.get("groups"))
    positions = []
    for keyword in _COLUMN_KEYWORDS:
        if keyword in held or keyword not in new_keywords or is_audit_table(arguments[keyword]):
            continue
        position = column_holding(table, arguments[keyword], rows, keyword)
        if position is None:
            continue
        if not isinstance(table, pd.DataFrame):
            raise ValueError(
                f"Column {position} of dat holds {keyword}, and would also be used as a feature. "
                "Drop it. If it is meant to be both, add a constant to that column."
            )
        positions.append(position)
        if isinstance(table.columns[position], str):
            held[keyword] = table.columns[position]
    if positions:
        table = without_columns(table, positions)
    return table, arguments, held


def _build_study(
    table: pd.DataFrame | Array,
    arguments: Mapping[str, Any],
    keep_table: bool,
    name: str,
    earlier_late: Any,
) -> Study:
    """Read the features and the labels, and then add each part that is among the arguments."""
    na_values = arguments.get("na_values")
    weights_keyword = "sampling_weights" if "sampling_weights" in arguments else "weights"
    zm = arguments.get(name)
    weights = arguments.get(weights_keyword)
    groups = arguments.get("groups")
    unseen = arguments.get("unseen")
    late = arguments.get("late")

    rows = rows_to_pair_with(table, zm, groups)
    covariates = None
    if "covariates" in arguments:
        table, covariates = split_covariates(table, arguments["covariates"], rows)

    features = read_table(table, keep_table)
    if zm is None:
        zm = [None] * len(table)
    study = with_labels(features, zm, name, na_values)
    refuse_labels_as_features(features, study.labels, name)
    source = Source(na_values=na_values, has_named_classes="classes" in arguments)
    study = replace(study, source=source)

    # The order matters, because each part is checked against those before it.
    if weights is not None:
        study = _with_weights(study, per_row(weights, rows, weights_keyword), weights_keyword)
    if groups is not None:
        study = _with_groups(study, read_groups(groups, rows))
    if unseen is not None:
        study = _with_unseen(study, per_row(unseen, rows, "unseen"))
    if "votes" in arguments:
        study = _with_votes(study, read_votes(arguments["votes"], na_values), rows)
    class_orders = [categories_of(values) for values in (zm, earlier_late, late)]
    if earlier_late is not None:
        study = _with_late(study, read_labels(earlier_late, "late", na_values), class_orders)
    if late is not None:
        listed = [*class_orders[0], *_as_list(arguments.get("classes", []))]
        study = _with_new_round(study, late, rows, listed, class_orders)
    if "classes" in arguments:
        study = _with_named_classes(study, arguments["classes"])
    elif study.g == 2 and study.labels.verified.any():
        study = _with_hidden_class(study)
    if covariates is not None and covariates.shape[1]:
        study = _with_covariates(study, covariates)
    if "positive" in arguments:
        classes = study.labels.classes
        positive = classes.tolist()[class_position(arguments["positive"], classes)]
        study = replace(study, source=replace(study.source, positive=positive))
    return study


def _with_weights(study: Study, values: object, name: str) -> Study:
    """Add frequency weights, or sampling weights scaled so that the positive ones have mean 1."""
    weights = vector(name, values)
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"{name} must not be negative, and must not all be zero.")
    are_frequencies = name == "weights" and not (weights % 1).any()
    if are_frequencies:
        return study.with_weights(weights)
    scaled = weights / weights[weights > 0].mean()
    return replace(study, design=Design(scaled, is_survey=True))


def _with_groups(study: Study, groups: Array) -> Study:
    """Add the code of each row's group, (n,)."""
    n_groups = len(np.unique(groups[study.counts > 0]))
    if n_groups < 2:
        raise ValueError(
            "groups has only one group, so the variation between groups cannot be estimated."
        )
    return replace(study, design=replace(study.design, groups=groups))


def _with_unseen(study: Study, values: Any) -> Study:
    """Mark the rows that nobody was asked to label."""
    codes, distinct_values = pd.factorize(values)
    flags = [_TRUTH_VALUES.get(label_key(value)) for value in distinct_values]
    if None in flags or codes.min() < 0:
        raise ValueError(
            f"unseen must be true or false in every row, but has {listing(pd.unique(values))}."
        )
    unseen = np.array(flags, dtype=bool)[codes]
    n_labelled = int((unseen & (study.labels.codes >= 0)).sum())
    if n_labelled:
        raise ValueError(
            f"unseen marks {n_labelled} rows that zm labels. It must be true only where nobody was "
            "asked for a label; give labels that came afterwards as late."
        )
    return replace(study, labels=replace(study.labels, unseen=unseen))


def _with_new_round(
    study: Study, late: Any, rows: Features, listed: list[Any], class_orders: list[list[Any]]
) -> Study:
    """Read and check the argument ``late``, and add it. ``listed`` has the classes named so far."""
    has_design = is_audit_table(late)
    if has_design:
        late, design = read_audit_table(late, study, "late")
        weights = design.model_weights(study.labels.as_given().codes >= 0)
        study = replace(study, labels=replace(study.labels, sheet_weights=weights))
    verified = read_labels(on_some_rows(late, rows, "late"), "late", study.source.na_values)
    check_verified(late, verified, study, "late", listed, has_design)
    return _with_late(study, verified, class_orders)


def _with_late(study: Study, late: Labels, class_orders: list[list[Any]]) -> Study:
    """Add a round of true classes, which fill in missing labels and correct others.

    A row of an earlier round keeps its class, unless this round gives it another.
    """
    classes = class_union(study.labels.classes, late.classes, "late", class_orders)
    labels = study.labels.with_classes(classes)
    first_round = labels.as_given().codes
    earlier_rounds = np.where(labels.verified, labels.codes, -1)
    this_round = recoded(late, classes, "late").codes
    second_round = np.where(this_round >= 0, this_round, earlier_rounds)
    is_verified = second_round >= 0
    was_unlabelled = is_verified & (first_round < 0)
    was_labelled = is_verified & (first_round >= 0)

    first_codes = None
    if was_labelled.any():
        first_codes = np.where(was_labelled, first_round, -1)
    only_labels_were_verified = was_labelled.any() and not was_unlabelled.any()
    labels = replace(
        labels,
        codes=np.where(is_verified, second_round, first_round),
        late=None if only_labels_were_verified else was_unlabelled,
        first_codes=first_codes,
    )
    # A class goes if all the rows that had it were corrected in this round.
    is_present = np.isin(np.arange(len(classes)), np.append(labels.codes, first_round))
    if not is_present.all() and not labels.has_votes:
        labels = labels.with_only(is_present)
    return replace(study, labels=labels)


def _as_list(names: Any) -> list[Any]:
    """Return the argument ``classes`` as a list."""
    return list(names) if pd.api.types.is_list_like(names) else [names]


def _with_votes(study: Study, votes: Votes, rows: Features) -> Study:
    """Add raters' votes, and any classes that only the votes name."""
    classes = all_classes(votes.classes, study.labels.classes, "votes")
    study = study.with_codes(recoded(study.labels, classes, "zm"))
    vote_matrix = match_votes(votes, rows, classes)
    study = replace(study, labels=replace(study.labels, votes=vote_matrix))
    refuse_votes_as_features(study)
    check_votes_belong(study)
    return study


def _with_named_classes(study: Study, names: Any) -> Study:
    """Use the classes that the user listed, in that order. At most one may have no label."""
    listed = _as_list(names)
    distinct_keys = {label_key(name) for name in listed}
    if len(listed) < 2 or len(distinct_keys) < len(listed):
        raise ValueError(
            "classes must list two or more classes that differ in more than case or spaces, not "
            f"{names!r}."
        )
    observed = study.labels.classes.tolist()
    unlisted = [name for name in observed if name not in listed]
    if unlisted:
        raise ValueError(
            f"zm, late or votes has the label {listing(unlisted)}, which classes does not list."
        )
    unobserved = [name for name in listed if name not in observed]
    if len(unobserved) > 1:
        raise ValueError(
            f"classes names {listing(unobserved)}, but no row has these labels, so nothing tells "
            "them apart. Merge them, or label a row of each."
        )
    ordered = study.with_classes(pd.Index(listed, tupleize_cols=False))
    return _with_hidden_class(ordered)


def _with_hidden_class(study: Study) -> Study:
    """Note the class that no label or vote of the first round names, if there is exactly one.

    It stays the hidden class even if a late label names it.
    """
    is_named = study.as_given().labels.targets.any(axis=1)  # (g,)
    unnamed = study.labels.classes[~is_named].tolist()
    hidden_class = unnamed[0] if len(unnamed) == 1 else None
    return replace(study, labels=replace(study.labels, hidden_class=hidden_class))


def _with_covariates(study: Study, table: pd.DataFrame) -> Study:
    """Add covariates, and check them on the rows that the missingness model is fitted to."""
    is_used = (study.counts > 0) & study.labels.asked
    missing = study.labels.missing[is_used]
    described = tuple(
        with_finite_reference(covariate, table.iloc[is_used, j], missing)
        for j, covariate in enumerate(describe_covariates(table))
    )
    terms = covariate_terms(table, described)
    require_distinct_terms(terms, described, study.counts * is_used)
    if not study.labels.has_votes:
        warn_of_separation(table[is_used], missing)
    return replace(study, covariates=Covariates(terms, described))
