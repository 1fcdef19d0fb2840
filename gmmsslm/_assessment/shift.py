"""How far each feature's distribution has moved between the training rows and a new study."""

import numpy as np
import pandas as pd

from gmmsslm._assessment.held_out import CrossValidated
from gmmsslm._record import number_text
from gmmsslm._results.derived import Lazy
from gmmsslm._results.feature_summary import numeric_values, summarise_features, summary_terms
from gmmsslm._results.fitted import Fitted, feature_names, training_summary

_PRINTED_LINES = 3
_MAX_NAME_LENGTH = 24


def shift_table(held_out: CrossValidated, validated: Lazy[Fitted]) -> pd.DataFrame | None:
    """Return `Assessment.shift`, or None unless new rows can be compared with the training rows.

    The standardised difference is (m₁ − m₀) / √((s₀² + s₁²) / 2), where m and s are the mean and
    the standard deviation of the training rows (0) and of the new rows (1).
    """
    if not held_out.is_external or validated.value is None:
        return None
    study = held_out.study
    model, features = validated.value.unwrapped(study.features)
    training = training_summary(model)
    if training is None:
        return None
    new = summarise_features(features, study)

    terms = summary_terms(features.p, features.levels)
    names = feature_names(model)
    levels = [None if code is None else features.levels[j][code] for j, code in terms]
    pooled_sds = np.sqrt((training.sds**2 + new.sds**2) / 2)
    differences = new.means - training.means
    outside = np.full(len(terms), np.nan)
    weight_outside = training.is_outside(features) @ study.counts
    weight_observed = ~np.isnan(numeric_values(features)) @ study.counts
    with np.errstate(divide="ignore", invalid="ignore"):  # a column may be constant, or empty
        standardised = np.where(differences == 0, 0, differences / pooled_sds)
        outside[[code is None for _, code in terms]] = weight_outside / weight_observed
    columns = {
        "feature": [names[j] for j, _ in terms],
        "level": pd.Series(levels, dtype=object),
        "training_mean": training.means,
        "training_sd": training.sds,
        "new_mean": new.means,
        "new_sd": new.sds,
        "std_difference": standardised,
        "outside_range": outside,
    }
    return pd.DataFrame(columns)


def shift_note(shift: pd.DataFrame) -> str:
    """Name the largest standardised differences."""
    order = np.argsort(-shift.std_difference.abs().to_numpy(), kind="stable")
    largest = shift.iloc[order].dropna(subset="std_difference").drop_duplicates("feature")
    clauses = []
    for line in largest.head(_PRINTED_LINES).itertuples():
        name = str(line.feature) if line.level is None else f"{line.feature} = {line.level}"
        clause = f"{name[:_MAX_NAME_LENGTH]} {number_text(line.std_difference, '+.2f')}"
        if line.level is None:
            clause += f" ({line.outside_range:.0%} outside the training range)"
        clauses.append(clause)
    return f"Largest standardised differences from the training rows: {', '.join(clauses)}."
