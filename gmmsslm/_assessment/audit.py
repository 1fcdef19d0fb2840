"""Reading an audit: a verification sample, which gives the true classes of some rows."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.labels import Labels, read_labels, recoded
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.verified import as_column, check_verified, on_some_rows


def read_audit(audit: Any, study: Study) -> Labels:
    """Code the audit by the study's classes, followed by any classes that only the audit has."""
    classes = study.labels.classes
    if audit is None:
        return Labels(np.full(study.n, -1), classes)
    if np.isscalar(audit):
        raise ValueError(f"audit is {audit!r}. Give the true classes of the rows from choose_rows.")

    values = on_some_rows(audit, study.features, "audit")
    verified = read_labels(values, "audit", study.source.na_values)
    n_verified = int((verified.codes >= 0).sum())
    _require_classes(n_verified, _count_audited(audit, values, n_verified))
    check_verified(audit, verified, study, "audit")

    new_classes = [name for name in verified.classes.tolist() if name not in classes.tolist()]
    if new_classes:
        classes = pd.Index([*classes, *new_classes])
    return recoded(verified, classes, "audit")


def _count_audited(audit: Any, values: Any, n_verified: int) -> int:
    """Count the rows that were audited, with or without a result.

    In a column for all rows, the blank rows were not audited. If none is blank, then the codes of
    ``na_values`` serve that purpose.
    """
    n_listed = len(as_column(audit))
    if n_listed < len(values):
        return n_listed
    n_filled = int((read_labels(values, "audit").codes >= 0).sum())
    return n_filled if n_filled < len(values) else n_verified


def _require_classes(n_verified: int, n_audited: int) -> None:
    """Refuse an audit that is incomplete or too small."""
    if n_verified < n_audited:
        raise ValueError(
            f"audit has no class for {n_audited - n_verified} of its {n_audited} rows, which are "
            "blank or hold a code of na_values. Find their classes if you can, since they may be "
            "the hard cases. Otherwise leave those rows out."
        )
    if n_verified < 2:
        raise ValueError("audit must give the classes of two or more rows.")
