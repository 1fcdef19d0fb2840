"""Scales on which a bounded parameter is free, for Newton steps and for Wald intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from gmmsslm._core.arrays import Array


class Scale(NamedTuple):
    to_free: Callable[[Array], Array]
    from_free: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of the parameter by its free form, given the parameter


SCALES = {
    "linear": Scale(np.asarray, np.asarray, np.ones_like),
    "log": Scale(np.log, np.exp, np.asarray),
    "log above 1": Scale(lambda x: np.log(x - 1), lambda x: 1 + np.exp(x), lambda x: x - 1),
    "logit": Scale(logit, expit, lambda share: share * (1 - share)),
}


def rescale(values: Array, scales: Sequence[str], way: str) -> Array:
    """Apply one field of each entry's `Scale` along the last axis."""
    result = np.array(values, dtype=float)
    if way != "slope" and set(scales) <= {"linear"}:
        return result
    for name in set(scales):
        chosen = np.array(scales) == name
        result[..., chosen] = getattr(SCALES[name], way)(result[..., chosen])
    return result
