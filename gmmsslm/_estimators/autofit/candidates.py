"""The models that `autofit` tries: a few, with a reason each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gmmsslm._core.spec import Spec
from gmmsslm._estimators.autofit.trials import Candidate, usable_rows
from gmmsslm._estimators.fit_checks import check_determined, label_counts
from gmmsslm._families.table import count_coordinates, has_density, is_fast
from gmmsslm._inputs.arguments import choice
from gmmsslm._inputs.options import TYPES, read_spec, split_options
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import FitError

_POWER: dict[str, Any] = {"transform": "power"}
_LOGISTIC = _POWER | {"family": "logistic"}
DEFAULTS: dict[str, dict[str, Any]] = {
    # The labelled rows alone, which no wrong claim about the others can harm.
    "LDA": {"type": "labelled", "ncov": 1},
    "QDA": {"type": "labelled"},
    "shrunk QDA, power": {"type": "labelled", "shrinkage": 0.5, **_POWER},
    "quadratic logistic": {"type": "labelled", **_LOGISTIC},
    # The paper's model, which wins where it holds.
    "full": {},
    "full, common": {"ncov": 1},
    "full, power": _POWER,
    # Gaps without a density: from a consensus, or from a class that is hard to confirm.
    "agreement, linear": {"mechanism": "agreement", "ncov": 1, **_LOGISTIC},
    "agreement, quadratic": {"mechanism": "agreement", **_LOGISTIC},
    "by class, linear": {"mechanism": "class", "ncov": 1, **_LOGISTIC},
    "by class, quadratic": {"mechanism": "class", **_LOGISTIC},
}
# These stand in where candidates above cannot apply.
_WITHOUT_GAPS = {
    "linear logistic": {"type": "labelled", "ncov": 1, **_LOGISTIC},
    "QDA, power": {"type": "labelled", **_POWER},
}
_WIDE = {
    "shrunk LDA": {"type": "labelled", "ncov": 1, "shrinkage": 0.3},
    "linear logistic": _WITHOUT_GAPS["linear logistic"],
    "diagonal, power": {"type": "labelled", "covariance": "VVI", **_POWER},
}
_WIDE_FROM = 11  # features
# Past this many coefficients over the classes, a default candidate that forms a Hessian is too
# slow.
_MOST_COORDINATES = 800
_MOST_INCOMPLETE = 1 / 3  # of the rows, which a logistic candidate would have to drop


def read_candidates(candidates: Any, data: Study) -> list[Candidate]:
    if candidates is None:
        return _default_candidates(data)
    if isinstance(candidates, str | Mapping) and not _is_named(candidates):
        candidates = [candidates]
    if not isinstance(candidates, Mapping):
        known = DEFAULTS | _WITHOUT_GAPS | _WIDE
        listed = [
            (x, known[choice("A candidate's name", x, tuple(known))])
            if isinstance(x, str)
            else (_name(x), x)
            for x in candidates
        ]
        candidates = dict(listed)
    if not candidates:
        raise ValueError("candidates is empty. Give dicts of gmmsslm's options, or leave it out.")
    return [_candidate(str(name), options, data) for name, options in candidates.items()]


def _is_named(candidates: Any) -> bool:
    return isinstance(candidates, Mapping) and all(
        isinstance(x, Mapping) for x in candidates.values()
    )


def _name(options: Any) -> str:
    if not isinstance(options, Mapping):
        raise ValueError(f"A candidate must be a dict of gmmsslm's options, not {options!r}.")
    return ", ".join(f"{name}={value}" for name, value in options.items()) or "default"


def _candidate(name: str, options: Mapping[str, Any], data: Study) -> Candidate:
    options = {"prior": 1, **options}
    type = choice("A candidate's type", options.pop("type", "full"), (*TYPES, "labelled"))
    if isinstance(options.get("density_weight"), str):
        raise ValueError("Give each density_weight as a candidate of its own.")
    if type == "full" and "mechanism" not in options and (data.votes or not data.missing.any()):
        type = "ign"
    if type == "com" or not data.unlabelled.any():
        type = "labelled" if type != "full" else type
    for_spec, _ = split_options(options, "a candidate")
    spec = read_spec("full" if type == "full" else "ign", len(data.labels.classes), **for_spec)
    return Candidate(name, type, data.for_spec(spec))


def why_not(candidate: Candidate, data: Study) -> str:
    """Why a candidate cannot apply to these data, or nothing."""
    used = usable_rows(data, candidate)
    if candidate.type == "full" and (data.votes is not None or not data.missing[used].any()):
        return "it models gaps, and there are none, or votes take their place."
    try:
        if used.sum() < 2:
            raise FitError("Too few rows have no blanks.")
        part = data if used.all() else data.take(np.flatnonzero(used))
        check_determined(part, "full" if candidate.type == "full" else "ign", candidate.spec, False)
    except FitError as reason:
        return str(reason)
    return ""


def _default_candidates(data: Study) -> list[Candidate]:
    p, g = data.features.p, len(data.labels.classes)
    blank = np.isnan(data.features.rows).any(0)
    has_gaps = data.votes is None and data.missing.any()
    is_wide = p >= _WIDE_FROM or label_counts(data)[1:].sum() < 2 * (p + g)
    options = DEFAULTS | ({} if has_gaps else _WITHOUT_GAPS) | (_WIDE if is_wide else {})
    chosen: dict[tuple[str, Spec], Candidate] = {}
    for name, own in options.items():
        candidate = _candidate(name, own, data)
        spec = candidate.spec
        if ("mechanism" in own or "type" not in own) and not has_gaps:
            continue
        if not has_density(spec) and blank.mean() > _MOST_INCOMPLETE:
            continue
        is_cheap = is_fast(spec, bool(blank.any())) and (
            spec.common or candidate.type == "labelled"
        )
        if name == "LDA" or is_cheap or count_coordinates(spec, p, g) <= _MOST_COORDINATES:
            chosen.setdefault((candidate.type, spec), candidate)
    return list(chosen.values())
