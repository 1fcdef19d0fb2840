"""Reading an audit: a verification sample, which gives the true classes of some rows."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.labels import Labels, read_labels, recoded
from gmmsslm._inputs.reading import all_classes, on_some_rows
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

# From this similarity, by difflib's ratio, a new class may be a misspelling of a known one.
_SIMILAR_SPELLING = 0.7


def read_audit(audit: Any, study: Study) -> Labels:
    """Code the audit by the study's classes, followed by any classes that only the audit has."""
    classes = study.labels.classes
    if audit is None:
        return Labels(np.full(study.n, -1), classes)
    if np.isscalar(audit):
        raise ValueError(f"audit is {audit!r}. Give the true classes of the rows from choose_rows.")
    if isinstance(audit, pd.DataFrame) and audit.shape[1] == 1:
        audit = audit.iloc[:, 0]
    if isinstance(audit, Mapping):
        audit = pd.Series(audit)

    on_all_rows = on_some_rows(audit, study.features, "audit")
    verified = read_labels(on_all_rows, "audit", study.source.na_values)
    _check_rows(audit, int((verified.codes >= 0).sum()), study.n)

    all_classes(classes, verified.classes, "audit")  # this refuses another letter case or type
    new_classes = [name for name in verified.classes.tolist() if name not in classes.tolist()]
    for name in new_classes:
        _warn_if_misspelt(name, classes)
    if new_classes:
        classes = pd.Index([*classes, *new_classes])
    return recoded(verified, classes, "audit")


def _check_rows(audit: Any, n_verified: int, n: int) -> None:
    """Refuse an audit that is incomplete or too small, and warn if its index may have been lost."""
    is_partial = len(audit) < n
    if is_partial and n_verified < len(audit):
        raise ValueError(
            f"audit has no class for {len(audit) - n_verified} of its {len(audit)} rows. Find "
            "their classes if you can, since they may be the hard cases. Otherwise leave those "
            "rows out."
        )
    if n_verified < 2:
        raise ValueError("audit must give the classes of two or more rows.")
    if is_partial and audit.index.equals(pd.RangeIndex(len(audit))):
        warn(
            f"audit has the index 0 to {len(audit) - 1}, as it would after reset_index, and is "
            "matched to the rows with that index. If it is for other rows, index it by the result "
            "of choose_rows."
        )


def _warn_if_misspelt(name: Any, classes: pd.Index) -> None:
    """Warn if a class that only the audit has resembles one of the study's."""
    known = [str(known_class).lower() for known_class in classes]
    similar = get_close_matches(str(name).lower(), known, n=1, cutoff=_SIMILAR_SPELLING)
    if similar:
        warn(
            f"audit has the class {name!r}, which no label has, so its rows count as errors. "
            f"If it is another spelling of {listing(similar)}, correct it."
        )
