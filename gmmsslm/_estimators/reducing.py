"""The caller's own choice of features, made again within each fold."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.external import table_and_labels
from gmmsslm._inputs.factors import read_table
from gmmsslm._inputs.features import Features, as_table
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Reduce


def read_reduce(reduce: Any, study: Study) -> Reduce:
    if not callable(reduce):
        raise ValueError(
            "reduce must be a function, such as lambda dat, labels: gm.datasets.pca(dat, 3)."
        )
    return partial(_reduced, reduce, study)


def _reduced(reduce: Any, study: Study, held_out: Array) -> tuple[Features, Features] | ValueError:
    train, test = study.take(~held_out), study.take(held_out)
    try:
        reduction = reduce(*table_and_labels(train))
    except ValueError as error:
        return error
    if not hasattr(reduction, "transform") or isinstance(reduction, pd.DataFrame | pd.Series):
        raise ValueError(
            f"reduce returned a {type(reduction).__name__}. It must return a fitted reduction "
            "with a transform method, as datasets.pca does."
        )
    tables = []
    for rows in (train, test):
        tables.append(
            as_table(reduction.transform(rows.features.table()), "The result of transform")
        )
        if len(tables[-1]) != rows.n:
            raise ValueError(
                f"The transform of reduce turned {rows.n} rows into {len(tables[-1])}. "
                "It must keep every row."
            )
    join = pd.concat if isinstance(tables[0], pd.DataFrame) else np.concatenate
    features = read_table(join(tables), keep_table=True)
    is_training = np.arange(features.n) < train.n
    return features.take(is_training), features.take(~is_training)
