"""The reader of version 1 of the file format.

That version holds a fit of Gaussian classes under R's default mechanism. Unknown keys are ignored.
"""

from typing import Any

import numpy as np

from gmmsslm._core.spec import Spec
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._inputs.json_section import Section, real
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._storage.version_2 import read_single_fit
from gmmsslm._storage.writer import SCALARS

# The keys that mean the same in version 2: at the top level, in "derived", and in "data".
_UNCHANGED_KEYS = (
    "classes",
    "features",
    "pi",
    "mu",
    "sigma",
    "xi",
    *SCALARS,
    "status",
    "control",
    "density_path",
)
_DERIVED_KEYS = ("vcov", "sandwich", "likelihood_ratio", "misfit", "gain", "fingerprint")
_DATA_KEYS = ("rows", "index", "codes", "weights")


def read_version_1(stored: dict[str, Any]) -> Fit:
    """Convert a saved fit to version 2, and read it with the reader of that version."""
    file = Section(stored)
    is_common = file.read("sigma", np.ndim) == 2
    spec = Spec(
        covariance="EEE" if is_common else "VVV",
        prior=file.read("prior", real, 0, np.inf, "[)"),
        density_weight=file.read("density_weight", real, 0, 1, "(]"),
    )
    if file.read("type") == "full":
        g = file.read("pi", len)
        spec = spec._replace(mechanism=default_mechanism(spec, g))

    derived = file.read("derived", dict)
    training_rows = file.read("data")
    if training_rows is not None:
        section = Section(training_rows)
        training_rows = {key: section.read(key) for key in _DATA_KEYS}

    converted = {key: file.read(key) for key in _UNCHANGED_KEYS}
    converted["spec"] = spec._asdict()
    converted["blocks"] = {}
    converted["objective_value"] = file.read("height", real, -np.inf)
    converted["derived"] = {key: value for key, value in derived.items() if key in _DERIVED_KEYS}
    converted["data"] = training_rows
    return read_single_fit(converted)
