"""The performance measures of a simulation study, and their place in the table of a grid.

The measures and their Monte Carlo standard errors are those of Table 6 in Morris, White and
Crowther (2019), Using simulation studies to evaluate statistical methods, Statistics in Medicine
38, 2074–2102. With the true value θ, m estimates t_i and their standard errors s_i::

    measure        definition                 Monte Carlo standard error
    bias           mean(t_i) − θ              sd(t_i) / √m
    empirical_se   sd(t_i)                    empirical_se / √(2(m − 1))
    model_se       √mean(s_i²)                sd(s_i²) / (2 √m model_se)
    rmse           √mean((t_i − θ)²)          sd((t_i − θ)²) / (2 √m rmse)
    coverage       a proportion c of B        √(c(1 − c) / B)
    rejection      a proportion c of B        √(c(1 − c) / B)

The paper has the mean squared error, whose Monte Carlo error the delta method carries to its root.
"""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing

LEVEL = 0.95
MEASURES = ("bias", "empirical_se", "model_se", "rmse", "coverage", "rejection")
# What is reported for each method and term, and what is reported for a method as a whole.
TERM_COLUMNS = (
    "truth",
    *(measure + suffix for measure in MEASURES for suffix in ("", "_se")),
    "n_estimates",
    "n_intervals",
)
METHOD_COLUMNS = ("excess", "excess_se", "failed", "unconverged")

# These match the columns of a grid, such as "bias[full: mu[x1, 2]]" and "excess[full]".
_OF_TERM = re.compile(rf"({'|'.join(TERM_COLUMNS)})\[(.+?): (\w+(?:\[.*\])?)\]", re.DOTALL)
_OF_METHOD = re.compile(rf"({'|'.join(METHOD_COLUMNS)}|pi_\w+)\[(.+)\]", re.DOTALL)


def performance_measures(fits: pd.DataFrame, truth: pd.Series, n_samples: int) -> pd.DataFrame:
    """Return the `TERM_COLUMNS` for one method, with a row for each term that it estimates.

    ``fits`` has a row for each sample and term, with the ``term``, its ``estimate``, ``std_error``,
    ``lower`` and ``upper`` limits, and whether it ``can_be_zero``. A sample that gave no interval
    counts as one whose interval neither covers the true value nor rejects zero.
    """
    true_values = fits["term"].map(truth).astype(float)
    deviations = fits["estimate"] - true_values
    by_term = fits.assign(
        deviation=deviations,
        squared_error=deviations**2,
        variance=fits["std_error"] ** 2,
        covers=true_values.between(fits["lower"], fits["upper"]),
        rejects=(fits["lower"] > 0) | (fits["upper"] < 0),
    ).groupby("term")

    n_estimates = by_term["estimate"].count()
    n_intervals = by_term["lower"].count()
    empirical_se = by_term["estimate"].std()
    model_se = by_term["variance"].mean() ** 0.5
    rmse = by_term["squared_error"].mean() ** 0.5
    has_intervals = n_intervals > 0
    has_test = has_intervals & by_term["can_be_zero"].any()
    coverage = by_term["covers"].sum().where(has_intervals) / n_samples
    rejection = by_term["rejects"].sum().where(has_test) / n_samples

    columns = {
        "truth": truth,
        "bias": by_term["deviation"].mean(),
        "bias_se": empirical_se / np.sqrt(n_estimates),
        "empirical_se": empirical_se,
        "empirical_se_se": empirical_se / np.sqrt(2 * (n_estimates - 1)),
        "model_se": model_se,
        "model_se_se": by_term["variance"].sem() / (2 * model_se),
        "rmse": rmse,
        "rmse_se": by_term["squared_error"].sem() / (2 * rmse),
        "coverage": coverage,
        "coverage_se": np.sqrt(coverage * (1 - coverage) / n_samples),
        "rejection": rejection,
        "rejection_se": np.sqrt(rejection * (1 - rejection) / n_samples),
        "n_estimates": n_estimates,
        "n_intervals": n_intervals,
    }
    return pd.DataFrame(columns, index=truth.index[truth.index.isin(n_estimates.index)])


def grid_column(measure: Hashable, method: Hashable, term: Hashable) -> str:
    """Name the column of a grid that holds one measure of one method's estimates of a term."""
    return f"{measure}[{method}: {term}]"


def has_measures(table: pd.DataFrame) -> bool:
    """Return whether a table has the columns in which `simulate_grid` reports on terms."""
    return any(_OF_TERM.fullmatch(str(column)) for column in table)


def lengthen_grid(grid: pd.DataFrame) -> pd.DataFrame:
    """Reshape a table of `simulate_grid`, to have a row for each design, method and term.

    A method that estimates none of the model's terms has one row, whose ``term`` is missing.
    """
    of_method: dict[str, dict[str, str]] = {}  # the grid's column of each measure, by method
    of_term: dict[str, dict[str | None, dict[str, str]]] = {}  # the same by method and term
    of_design = []
    for column in grid:
        if match := _OF_TERM.fullmatch(str(column)):
            measure, method, term = match.groups()
            of_method.setdefault(method, {})
            of_term.setdefault(method, {}).setdefault(term, {})[measure] = match.string
        elif match := _OF_METHOD.fullmatch(str(column)):
            measure, method = match.groups()
            if measure in METHOD_COLUMNS:
                of_method.setdefault(method, {})[measure] = match.string
        elif column != "failed":  # that is the total over the three types of fit
            of_design.append(column)
    clashes = [
        name for name in ("method", "term", *TERM_COLUMNS, *METHOD_COLUMNS) if name in of_design
    ]
    if clashes:
        raise ValueError(f"The long table needs the name {listing(clashes)}. Rename that column.")

    grid = grid.reset_index(drop=True)
    pieces = []
    for method, method_columns in of_method.items():
        for term, term_columns in of_term.get(method, {None: {}}).items():
            columns = term_columns | method_columns
            measures = grid[list(columns.values())].set_axis(list(columns), axis=1)
            # Designs can differ in their terms, and in their methods.
            measures = measures.dropna(how="all", subset=list(term_columns or columns))
            names = grid[of_design].assign(method=method, term=term)
            pieces.append(names.join(measures, how="inner"))
    return pd.concat(pieces).sort_index(kind="stable").reset_index(drop=True)
