"""Transformations that make a bounded parameter unconstrained, or "free".

Newton steps are taken on the free scale, and Wald intervals are computed on it, so that neither
can leave the parameter's range.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit

from gmmsslm._core.arrays import Array


class Scale(NamedTuple):
    """A transformation between a parameter's natural scale and its free scale."""

    to_free: Callable[[Array], Array]
    from_free: Callable[[Array], Array]
    # The derivative of the natural value by the free value, as a function of the natural value.
    slope: Callable[[Array], Array]


SCALES = {
    # For any real number.
    "linear": Scale(to_free=np.asarray, from_free=np.asarray, slope=np.ones_like),
    # For a positive number, such as a variance.
    "log": Scale(to_free=np.log, from_free=np.exp, slope=np.asarray),
    # For a number above 1.
    "log above 1": Scale(
        to_free=lambda value: np.log(value - 1),
        from_free=lambda free: 1 + np.exp(free),
        slope=lambda value: value - 1,
    ),
    # For a proportion or a probability.
    "logit": Scale(to_free=logit, from_free=expit, slope=lambda value: value * (1 - value)),
}


def rescale(
    values: Array, scales: Sequence[str], function: Literal["to_free", "from_free", "slope"]
) -> Array:
    """Apply one function of a `Scale` to each entry along the last axis, and return a new array.

    ``scales`` names the scale of each entry.
    """
    result = np.array(values, dtype=float)
    distinct_scales = set(scales)
    if function != "slope" and distinct_scales <= {"linear"}:
        return result
    for name in distinct_scales:
        transform = getattr(SCALES[name], function)
        has_scale = np.array(scales) == name
        result[..., has_scale] = transform(result[..., has_scale])
    return result
