"""Reading an audit: the true classes of some rows."""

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


def read_audit(audit: Any, study: Study) -> Labels:
    """In the study's classes, and after them any that only the audit finds."""
    classes = study.labels.classes
    if audit is None:
        return Labels(np.full(study.n, -1), classes)
    if np.isscalar(audit):
        raise ValueError(f"audit is {audit!r}. Give the true classes of the rows from choose_rows.")
    if isinstance(audit, pd.DataFrame) and audit.shape[1] == 1:
        audit = audit.iloc[:, 0]
    audit = pd.Series(audit) if isinstance(audit, Mapping) else audit
    on_all_rows = on_some_rows(audit, study.features, "audit")
    found = read_labels(on_all_rows, "audit", study.source.na_values)
    answers = int((found.codes >= 0).sum())
    if answers < len(audit) < study.n:
        raise ValueError(
            f"audit has no class for {len(audit) - answers} of its {len(audit)} rows. Find their "
            "classes if you can, since they may be the hard ones; or else leave those rows out."
        )
    if answers < 2:
        raise ValueError("audit must give the classes of two or more rows.")
    if len(audit) < study.n and audit.index.equals(pd.RangeIndex(len(audit))):
        warn(
            f"audit has the index 0 to {len(audit) - 1}, as after reset_index, and is taken for "
            "the rows of that index. If it is for others, give it the result of choose_rows."
        )
    all_classes(classes, found.classes, "audit")  # which refuses another case or type
    new = [name for name in found.classes.tolist() if name not in classes.tolist()]
    for name in new:
        if close := get_close_matches(str(name).lower(), [str(x).lower() for x in classes], 1, 0.7):
            warn(
                f"audit has the class {name!r}, which no label has, so its rows count as errors. "
                f"If it is another spelling of {listing(close)}, correct it."
            )
    return recoded(found, pd.Index([*classes, *new]) if new else classes, "audit")
