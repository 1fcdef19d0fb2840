"""Columns that the user names or gives after a study was made, such as strata or subgroups."""

from typing import Any

import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import locate_columns, normalised_name
from gmmsslm._inputs.labels import per_row, refuse_alike_names
from gmmsslm._inputs.study import Study


def study_columns(study: Study, names: list[Any], argument: str) -> pd.DataFrame:
    """Return the features or covariates with these names, with the rows numbered from 0."""
    features = pd.DataFrame(study.features.table()).reset_index(drop=True)
    table = pd.concat([features, study.covariates.table()], axis=1)
    available = {normalised_name(column) for column in table.columns}
    absent = [name for name in names if normalised_name(name) not in available]
    if absent:
        raise ValueError(
            f"{argument} names {listing(absent)}, but the features and covariates are "
            f"{listing(table.columns, 10)}. For any other column give its values, as in "
            f"{argument}=table[{absent[0]!r}]."
        )
    return table.iloc[:, locate_columns(table, names, "dat")]


def read_categories(column: Any, study: Study, argument: str, most: int) -> tuple[Array, pd.Index]:
    """Read a category for each row, given as values or by a column's name.

    Return the codes (n,) from 0, and the categories: sorted, or in a Categorical's own order.
    """
    if isinstance(column, str):
        values = study_columns(study, [column], argument).iloc[:, 0].array
    else:
        values = per_row(column, study.features, argument)
    codes, categories = pd.factorize(pd.Series(values), sort=True)
    categories = pd.Index(list(categories), tupleize_cols=False)
    if len(categories) > most:
        raise ValueError(
            f"{argument} has {len(categories)} different values, and at most {most} are supported. "
            "Group them, as with pd.cut."
        )
    if (codes < 0).any():
        raise ValueError(
            f"{argument} is missing in {(codes < 0).sum()} rows. Give those their own category."
        )
    refuse_alike_names(pd.Series(categories, dtype=object), f"values of {argument}")
    return codes, categories
