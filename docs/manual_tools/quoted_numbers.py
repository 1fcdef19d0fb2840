"""The numbers that the manual's prose quotes, each read from a file in docs/results."""

from functools import cache
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parents[1] / "results"
LEADING_NUMBER = r"^([-+]?[\d.]+)"  # of a cell such as "5.3 (0.7)"


@cache
def quoted_numbers() -> dict[str, str]:
    """Each name that a page may give as ``data-number``, with its text."""
    return _accuracy() | _audits() | _simulated_audits() | _validation() | _speed()


def _read(name: str) -> pd.DataFrame:
    """A table of results, indexed by its first column."""
    return pd.read_csv(RESULTS / f"{name}.csv", index_col=0)


def _numbers(cells: pd.Series) -> pd.Series:
    """The cells' values, without their standard errors. A cell without a number is left out."""
    return cells.astype(str).str.extract(LEADING_NUMBER)[0].dropna().astype(float)


def _range(cells: pd.Series | pd.DataFrame, digits: int = 0, unit: str = "") -> str:
    """The lowest and the highest value, as in "94% to 97%"."""
    values = _numbers(cells.stack() if isinstance(cells, pd.DataFrame) else cells)
    return f"{values.min():,.{digits}f}{unit} to {values.max():,.{digits}f}{unit}"


def _accuracy() -> dict[str, str]:
    one_sided = _read("one_sided")
    excess = _numbers(one_sided["autofit − logistic, points (SE)"])
    simulated = _read("methods_simulated")
    cost_of_autofit = simulated["autofit error (%)"] - simulated["full fit error (%)"]
    real = _read("methods_real").dropna(subset="labelled rows")
    real = real[~real.index.str.contains("hidden")]
    raters = _read("votes_raters")["coverage of overall accuracy (%)"]
    sizes = _read("skin_lesion_sizes").filter(like="error")
    change = (sizes - sizes.loc["not resized"]).abs().max(axis="columns")
    return {
        "real_sets": f"{len(real)}",
        "full_worse_than_lda": f"{(real['full fit error (%)'] > real['LDA error (%)']).sum()}",
        "cost_of_autofit": _range(cost_of_autofit, 1),
        "one_sided_excess": f"{excess.drop('skewed features').max():.1f}",
        "one_sided_skewed": f"{excess['skewed features']:.1f}",
        "raters_simulated": _range(raters.drop("real: music"), unit="%"),
        "raters_music": f"{raters['real: music']:.0f}%",
        "size_change_large": f"{change[['600×450', '150×112']].max():.1f}",
        "size_change_small": f"{change.max():.1f}",
    }


def _audits() -> dict[str, str]:
    coverage = _read("audits_coverage")
    mean = coverage.filter(like="mean coverage")
    lowest = coverage.filter(like="lowest coverage")
    plans = _read("audits_plans")
    ratio = plans["width ratio: error rate"]
    ranges = _read("audits_ranges").loc["real"]
    offset = _read("audits_constants").loc["SD_OFFSET = 0"]
    mispaired = _read("mispaired_audits")
    return {
        "real_coverage": _range(mean.loc["imputation"], unit="%"),
        "real_coverage_aipw": _range(mean.loc["aipw"], unit="%"),
        "real_lowest": f"{lowest.loc['imputation'].min().min():.0f}%",
        "real_lowest_aipw": f"{lowest.loc['aipw'].min().min():.0f}%",
        "plan_usual": _range(ratio.drop(["kepler", "house"]), 2),
        "plan_kepler": _range(ratio["kepler"], 2),
        "plan_house": _range(ratio["house"], 2),
        "ranges_covered": f"{ranges['with all metrics covered']:.0f}",
        "ranges_width": f"{ranges['range width (points)']:.0f}",
        "offset_gain": f"{-_numbers(offset)['change in MAE of error rate, points (SE)']:.2f}",
        "sets_coverage": _range(_read("audits_prediction_sets")["coverage (%)"], unit="%"),
        "mispaired_audits": f"{mispaired['audits'].sum()}",
        "mispaired_found": f"{mispaired['warnings, mispaired'].sum()}",
        "mispaired_false": f"{mispaired['warnings, correctly paired'].sum()}",
    }


def _simulated_audits() -> dict[str, str]:
    details = _read("audit_coverage_details").set_index(["estimator", "metric"], append=True)
    default = details.xs("imputation", level="estimator")
    metrics = default[~default.index.get_level_values("metric").str.endswith("band")]
    aipw_auc = details.xs(("aipw", "AUC"), level=["estimator", "metric"])["coverage (%)"]
    bias = metrics.xs("mean")["bias (points)"]

    diagnostic = _read("diagnostic_coverage")
    is_comparison = diagnostic.index.str.endswith("between equal tests")
    cells = diagnostic[~is_comparison].stack()
    rejections = 100 - diagnostic[is_comparison]
    return {
        "audit_replicates": f"{metrics['replicates'].iloc[0]}",
        "audit_coverage": _range(metrics.drop("mean", level=0)["coverage (%)"], unit="%"),
        "audit_bias_error": f"{bias['error rate']:.1f}",
        "audit_bias_auc": f"{-bias['AUC']:.1f}",
        "aipw_rare_auc": f"{aipw_auc.min():.0f}%",
        "diagnostic_means": _range(diagnostic[~is_comparison].mean(), unit="%"),
        "diagnostic_cells": f"{len(cells)}",
        "diagnostic_low_cells": f"{(cells < 93).sum()}",
        "diagnostic_lowest": f"{cells.min():.0f}%",
        "diagnostic_rejections": _range(rejections.mean(), 1, "%"),
        "diagnostic_most_rejections": f"{rejections.max().max():.0f}%",
    }


def _validation() -> dict[str, str]:
    calibration = _read("calibration")
    limits = calibration.filter(like="coverage").astype(str).stack().str.split("–").explode()
    few_labels = _read("calibration_few_labels")
    xi = _read("calibration_xi")
    features = _read("features_coverage")[["lowest coverage (%)", "highest coverage (%)"]]
    mechanisms = _read("mechanisms_recovery")
    xi_coverage = mechanisms["coverage of each ξ (%)"].str.split(", ").explode()
    unseen = _read("labels_unseen")["coverage of ξ₁ (%)"]
    dropping = _read("dropping").reset_index()
    are = _read("are_accuracy")
    are_ratio = _numbers(are["simulated efficiency (SE)"]) / are["ARE by quasi-Monte Carlo"]
    return {
        "coverage": _range(limits, unit="%"),
        "size": _range(calibration["type I error (%)"], 1, "%"),
        "few_chi_squared": f"{_numbers(few_labels['χ² test: type I error, % (SE)']).max():.0f}%",
        "few_default": f"{_numbers(few_labels['default test: type I error, % (SE)']).max():.0f}%",
        "few_wald": f"{_numbers(xi['Wald: coverage of ξ₁, % (SE)']).min():.0f}%",
        "few_profile": _range(xi["default: coverage of ξ₁, % (SE)"], unit="%"),
        "false_alarms": f"{_numbers(_read('false_alarms')['full fit warns, % (SE)']).max():.1f}%",
        "drop1_size": f"{_numbers(dropping.iloc[0]).iloc[0]:.1f}%",
        "features_coverage": _range(features, 1, "%"),
        "mechanisms_coverage": _range(xi_coverage, unit="%"),
        "mechanisms_selected": _range(mechanisms["selected by BIC (%)"], unit="%"),
        "unseen_marked": f"{unseen['marked as unseen']:.0f}%",
        "unseen_not_marked": f"{unseen['not marked']:.0f}%",
        "sites_size": _range(_read("labels_sites").iloc[:-1, 0], 1, "%"),
        "sites_power": f"{_read('labels_sites').iloc[-1, 0]:.0f}%",
        "are_difference": f"{(are_ratio - 1).abs().max():.0%}",
    }


def _speed() -> dict[str, str]:
    speed = _read("speed")
    speed_up = speed["speed-up, default"]
    bootstrap = _read("speed_bootstrap").iloc[0]
    largest = _read("scale").loc["full fit, n = 10,000,000, p = 4, g = 3"]
    features = _read("features_speed")["ratio of times"]
    audit = _read("audits_cost").iloc[0]
    return {
        # Timings are too noisy for more than two significant digits.
        "faster_than_r": _range(_numbers(speed_up["full"]).map("{:.2g}".format).astype(float)),
        "faster_than_mclust": _range(speed_up["ignorable"]),
        "bootstrap_seconds": f"{bootstrap['time (s)']:.1f}",
        "largest_seconds": f"{largest['time (s)']:.0f}",
        "largest_gigabytes": f"{largest['peak memory (MB)'] / 1000:.1f}",
        "autofit_cost": _range(_read("methods_speed")["ratio to one full fit"]),
        "missing_values_cost": _range(features.filter(like="values missing")),
        "votes_seconds": f"{_read('votes_scale')['time (s)'].iloc[0]:.1f}",
        "assess_seconds": f"{audit['assess (s)']:.1f}",
        "update_seconds": f"{audit['update (s)']:.2f}",
        "subgroups_cost": _range(_read("diagnostic_cost")["ratio of times"], 1),
        "grid_cost": f"{_read('grid_speed')['ratio of times'].max():.1f}",
        "check_cost": _range(_read("check_time"), unit="%"),
    }
