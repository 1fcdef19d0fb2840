"""The reader of version 1, which held Gaussian classes under R's link. It ignores unknown keys."""

from typing import Any

import numpy as np

from gmmsslm._core.spec import Spec
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._inputs.json_section import Section, real
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._storage.version_2 import read_single_fit
from gmmsslm._storage.writer import SCALARS

_KEPT = ("classes", "features", "pi", "mu", "sigma", "xi", *SCALARS, "status", "control")
_DERIVED = ("vcov", "sandwich", "likelihood_ratio", "misfit", "gain", "fingerprint")


def read_version_1(stored: dict[str, Any]) -> Fit:
    """The same fit as version 2 would hold it, read by that version's reader."""
    file = Section(stored)
    spec = Spec(
        covariance="EEE" if file.read("sigma", np.ndim) == 2 else "VVV",
        prior=file.read("prior", real, 0, np.inf, "[)"),
        density_weight=file.read("density_weight", real, 0, 1, "(]"),
    )
    if file.read("type") == "full":
        spec = spec._replace(mechanism=default_mechanism(spec, file.read("pi", len)))
    derived = file.read("derived", dict)
    data = file.read("data")
    if data is not None:
        data = {key: Section(data).read(key) for key in ("rows", "index", "codes", "weights")}
    return read_single_fit(
        {
            **{key: file.read(key) for key in (*_KEPT, "density_path")},
            "spec": spec._asdict(),
            "blocks": {},
            "objective_value": file.read("height", real, -np.inf),
            "derived": {key: value for key, value in derived.items() if key in _DERIVED},
            "data": data,
        }
    )
