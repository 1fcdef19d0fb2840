"""Reading an audit: a verification sample, which gives the true classes of some rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.audit_tables import (
    AuditDesign,
    is_audit_table,
    read_audit_table,
    simple_random_design,
)
from gmmsslm._inputs.labels import Labels, read_labels, recoded
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.verified import as_column, check_verified, on_some_rows


class Audit(NamedTuple):
    """The verified classes, and how their rows were drawn."""

    labels: Labels  # coded by the study's classes, followed by any that only the audit has
    design: AuditDesign

    @property
    def unresolved(self) -> Array:
        """Whether each row was drawn, but could not be given a class, (n,)."""
        return self.design.is_drawn & (self.labels.codes < 0)


def read_audit(audit: Any, study: Study) -> Audit:
    """Read a sheet, a table with sampling probabilities, or the classes of a random sample."""
    classes = study.labels.classes
    if audit is None:
        nothing = np.zeros(study.n, dtype=bool)
        return Audit(Labels(np.full(study.n, -1), classes), simple_random_design(nothing, study))
    if np.isscalar(audit):
        raise ValueError(f"audit is {audit!r}. Give a filled-in sheet of audit_sheet.")

    has_design = is_audit_table(audit)
    if has_design:
        values, design = read_audit_table(audit, study, "audit")
    else:
        values = on_some_rows(audit, study.features, "audit")
        design = simple_random_design(_is_drawn(audit, values, study), study)
    verified = read_labels(values, "audit", study.source.na_values)
    if (verified.codes >= 0).sum() < 2:
        raise ValueError("audit must give the verified classes of two or more rows.")
    check_verified(values if has_design else audit, verified, study, "audit", has_design=has_design)

    new_classes = [name for name in verified.classes.tolist() if name not in classes.tolist()]
    if new_classes:
        classes = pd.Index([*classes, *new_classes])
    return Audit(recoded(verified, classes, "audit"), design)


def _is_drawn(audit: Any, values: Any, study: Study) -> Array:
    """Return which rows (n,) a plain column of classes lists, with or without a result.

    In a column for all rows, the blank rows were not drawn. If none is blank, then the codes of
    ``na_values`` serve that purpose.
    """
    column = as_column(audit)
    if len(column) < study.n:
        listed = on_some_rows(pd.Series(1, index=column.index), study.features, "audit")
        return np.asarray(pd.notna(listed))
    is_filled = read_labels(values, "audit").codes >= 0
    if is_filled.all():
        return read_labels(values, "audit", study.source.na_values).codes >= 0
    return is_filled
