"""The metrics of an assessment as one long table, for `tidy`."""

from collections.abc import Hashable

import pandas as pd

from gmmsslm._assessment.metric_table import MetricTables
from gmmsslm._assessment.metrics import ALL_CLASSES
from gmmsslm._assessment.settings import Settings

ALL_ROWS = "all rows"


def _with_terms(table: pd.DataFrame, classes: list[Hashable], settings: Settings) -> pd.DataFrame:
    """Name the lines, as in "auc" and "ppv[benign]". A named positive class keeps only its own."""
    if settings.is_positive_named:
        table = table[table.index.get_level_values(1).isin([ALL_CLASSES, settings.positive])]
    terms = [name if k == ALL_CLASSES else f"{name}[{classes[k]}]" for name, k in table.index]
    return table.drop(columns="std_error").set_axis(pd.Index(terms, name="term"))


def contrast_names(subgroups: pd.Index) -> list[str]:
    """Name the difference of each further subgroup from the first."""
    return [f"{name} − {subgroups[0]}" for name in subgroups[1:]]


def tidy_table(tables: MetricTables, classes: list[Hashable], settings: Settings) -> pd.DataFrame:
    """Stack the metrics of all rows, the confusion matrix, the subgroups and their differences."""
    cells = [f"confusion[{classes[k]}, {classes[j]}]" for k, j in tables.confusion.index]
    confusion = tables.confusion.set_axis(pd.Index(cells, name="term"))
    overall = pd.concat([_with_terms(tables.overall, classes, settings), confusion])
    if not len(settings.subgroups):
        return overall.reset_index()

    names = [ALL_ROWS, *settings.subgroups, *contrast_names(settings.subgroups)]
    parts = [overall]
    for table in (*tables.by_subgroup, *tables.contrasts):
        parts.append(_with_terms(table, classes, settings))
    subgroup = [name for name, part in zip(names, parts, strict=True) for _ in range(len(part))]
    stacked = pd.concat(parts).reset_index()
    stacked.insert(0, "subgroup", pd.Series(subgroup, dtype=object))
    return stacked
