"""The designs of Tables 1–4 of Lyu (2023), with the results that the paper prints for them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gmmsslm.datasets._files import bundled_table

_THREE_PROPORTIONS = {"equal": [1 / 3] * 3, "unequal": [0.5, 0.35, 0.15]}
_PRINTED_RESULTS = {
    "missing": "paper_missing",
    "re_full_vs_com": "paper_full_vs_com",
    "re_full_vs_ign": "paper_full_vs_ign",
}


def load_published_efficiencies() -> pd.DataFrame:
    """Load the 108 simulation designs of Lyu (2023), with the results printed in its Tables 1–4.

    In every design, class k has the covariance matrix λₖI, and the class means differ only in the
    first feature. Tables 1 and 2 have two equally large classes, with the means 0 and Δ and the
    scales 1 and λ. Tables 3 and 4 have three classes and two features, with the means −1, 1 and 1.

    Returns
    -------
    DataFrame
        One row for each design.

        - ``tables`` is "1–2" or "3–4", and ``design`` is a name for the row.
        - ``pi``, ``mu``, ``sigma`` and ``xi`` are the true parameters, as `simulate_grid` takes
          them.
        - ``lambda``, ``delta``, ``p`` and ``xi1`` are the factors of Tables 1 and 2. They are
          missing in the rows of Tables 3 and 4.
        - ``paper_missing`` is the printed proportion of missing labels. ``paper_full_vs_com`` and
          ``paper_full_vs_ign`` are the printed relative efficiencies. Misprints are not corrected.

    Examples
    --------
    >>> published = load_published_efficiencies()
    >>> published[["design", "paper_missing", "paper_full_vs_ign"]].head(2)
                        design  paper_missing  paper_full_vs_ign
    0  λ 2, Δ 1, p 2, ξ (3, 1)           0.90               1.28
    1  λ 2, Δ 1, p 3, ξ (3, 1)           0.89               1.15
    """
    two_classes = bundled_table("lyu_tables_1_2").rename(columns=_PRINTED_RESULTS)
    three_classes = bundled_table("lyu_tables_3_4").rename(columns=_PRINTED_RESULTS)
    rows = [row | _two_class_design(row) for row in two_classes.to_dict("records")]
    rows += [row | _three_class_design(row) for row in three_classes.to_dict("records")]
    parameters = ["pi", "mu", "sigma", "xi"]
    factors = ["lambda", "delta", "p", "xi1"]
    return pd.DataFrame(rows)[
        ["tables", "design", *parameters, *factors, *_PRINTED_RESULTS.values()]
    ]


def _two_class_design(row: dict) -> dict:
    """The name and the parameters of a row of Tables 1 and 2."""
    return {
        "tables": "1–2",
        "design": "λ {lambda}, Δ {delta}, p {p}, ξ ({xi0}, {xi1})".format(**row),
        "pi": [0.5, 0.5],
        "xi": [row["xi0"], row["xi1"]],
        **_spherical_classes(means=[0, row["delta"]], scales=[1, row["lambda"]], p=row["p"]),
    }


def _three_class_design(row: dict) -> dict:
    """The name and the parameters of a row of Tables 3 and 4."""
    scales = [row["lambda1"], row["lambda2"], row["lambda3"]]
    return {
        "tables": "3–4",
        "design": "{priors} priors, λ ({lambda1}, {lambda2}, {lambda3})".format(**row),
        "pi": list(_THREE_PROPORTIONS[row["priors"]]),
        "xi": [3, 7],
        **_spherical_classes(means=[-1, 1, 1], scales=scales, p=2),
    }


def _spherical_classes(means: list[float], scales: list[float], p: int) -> dict:
    """Means (p × g) that differ in the first feature, and covariances λₖI (p × p × g)."""
    first_axis = np.eye(p)[0]
    return {
        "mu": np.outer(first_axis, means),
        "sigma": np.dstack([scale * np.eye(p) for scale in scales]),
    }
