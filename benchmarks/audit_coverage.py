"""Do an audit's 95% intervals cover the population's metrics, and does stratifying shorten them?

Every replicate has new rows and a new audit (verification sample). The assessed classifier is
fixed, so its metrics in the population are known, from two million rows. Designs that differ only
in the audit use the same rows. Votes need a model of the raters, so in that design `gmmsslm` fits
the classifier. The target is then the population's metric for the classifiers of the folds.

The parts are `coverage` and `ppv_widths`. Name parts on the command line to
run only those. The script needs no outside data. See common.py for GMMSSLM_CACHE.
"""

import warnings
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import cached, run_parts, save, size
from matplotlib.figure import Figure
from scipy.special import expit, ndtri
from sklearn.base import BaseEstimator

import gmmsslm as gm

REPLICATES = size(300, quick=1)
BAND_REPLICATES = 100  # the first so many are also plotted, which is slow
WIDTH_REPLICATES = size(20, quick=1)  # a mean width needs fewer than a coverage does
POPULATION_ROWS = size(2_000_000, quick=20_000)
VOTES_POPULATION_ROWS = size(100_000, quick=20_000)  # each replicate scores them again
FEATURES = ["x", "u"]
ESTIMATORS = ("imputation", "aipw")
# The metrics, and their terms in `tidy`.
TERMS = {
    "error rate": "error",
    "sensitivity": "sensitivity[1]",
    "specificity": "specificity[1]",
    "PPV": "ppv[1]",
    "AUC": "auc",
}
# Where the bands are read: at these values of 1 − specificity, or of the recall.
BAND_POINTS = np.arange(1, 10) / 10
# The header of each measure in the tables.
HEADERS = {
    "coverage": "coverage (%)",
    "standard_error": "Monte Carlo SE (points)",
    "width": "interval width (points)",
    "bias": "bias (points)",
}


@dataclass(frozen=True)
class Population:
    """How the rows of a study arise. `draw_rows` has the equations."""

    seed: int
    n: int = 600
    prevalence: float = 0.4
    false_negatives: float = 0.0  # the proportion of class 1 whose label, if any, is 0
    group_size: int = 1
    has_weights: bool = False
    has_votes: bool = False
    unlabelled_differ: bool = False  # in a way that no model of the labelled rows can learn

    @property
    def boundary(self) -> float:
        """The value that a standard normal variable exceeds with the probability `prevalence`."""
        return float(ndtri(1 - self.prevalence))


class Design(NamedTuple):
    """A population, and the arguments of `audit_sheet`."""

    population: Population
    unlabelled: int = 40
    labelled: int = 40
    stratify: str | None = None  # "predicted" or "site"
    whole_groups: bool = False


CORRECT_LABELS = Population(1)
WRONG_LABELS = Population(2, false_negatives=0.15)
GROUPS = Population(3, false_negatives=0.15, group_size=10)
WEIGHTS = Population(4, false_negatives=0.15, has_weights=True)
WRONG_MODEL = Population(5, false_negatives=0.15, unlabelled_differ=True)
VOTES = Population(6, has_votes=True)
RARE = {percent: Population(10 + percent, 4000, percent / 100) for percent in (2, 5, 10)}

DESIGNS = {
    "correct labels": Design(CORRECT_LABELS, labelled=0),
    "wrong labels": Design(WRONG_LABELS),
    "small audit": Design(WRONG_LABELS, 10, 10),
    "strata by site": Design(WRONG_LABELS, stratify="site"),
    "sampling weights": Design(WEIGHTS),
    "groups": Design(GROUPS),
    "whole groups": Design(GROUPS, whole_groups=True),
    "wrong imputation model": Design(WRONG_MODEL),
    "votes": Design(VOTES, 80, 0),
    "prevalence 2%": Design(RARE[2], 80, 0),
    "prevalence 2%, stratified": Design(RARE[2], 80, 0, "predicted"),
}


class FixedClassifier(BaseEstimator):
    """A classifier that learns nothing: it predicts class 1 where x exceeds the boundary."""

    def __init__(self, boundary: float):
        self.boundary = boundary

    def fit(self, dat, zm, sample_weight=None):
        """Ignore the training rows."""
        return self

    def predict_proba(self, dat):
        """Return the probabilities of the classes 0 and 1, (n, 2)."""
        probability = expit(3 * (np.asarray(dat)[:, 0] - self.boundary))
        return np.column_stack([1 - probability, probability])


def draw_rows(population: Population, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw the features x and u, the true class, and all else that a study may record.

    A row is of class 1 if ρx + 0.3u + √(0.91 − ρ²) e exceeds the boundary, where x, u and e are
    standard normal. ρ is 0.85, but 0.3 at a second site, which has a fifth of the rows and is not a
    feature. Rows are most often unlabelled where x is near the boundary.
    """
    group = np.arange(n) // population.group_size

    def normal():
        """Draw a standard normal variable, whose correlation within a group is ½."""
        return (rng.normal(size=n)[group] + rng.normal(size=n)) / np.sqrt(2)

    x = normal()
    u = normal()
    site = (rng.random(n) < 0.2).astype(int)
    is_unlabelled = rng.random(n) < expit(1.5 - 0.8 * np.abs(x - population.boundary))

    rho = np.where(site == 1, 0.3, 0.85)
    latent = rho * x + 0.3 * u + np.sqrt(0.91 - rho**2) * normal()
    if population.unlabelled_differ:
        latent += is_unlabelled * (0.5 + normal())
    truth = (latent > population.boundary).astype(int)

    is_missed = normal() < ndtri(population.false_negatives)
    rows = pd.DataFrame({"x": x, "u": u, "site": site, "group": group, "truth": truth})
    rows["label"] = rows.truth.mask(is_missed, 0).mask(is_unlabelled).astype("Int64")
    rows["weight"] = np.where(population.has_weights & (site == 1), 4.0, 1.0)
    if population.has_votes:
        # The raters share part of their error, although the model takes them to be independent.
        appearance = latent + 0.4 * normal()
        for rater, leniency in enumerate([-0.3, 0, 0.3]):
            vote = appearance + 0.5 * normal() > population.boundary + leniency
            rows[f"rater {rater}"] = np.where(rng.random(n) < 0.7, vote, np.nan)
    return rows


class Truth:
    """A classifier's metrics and curves, computed from its probabilities of class 1."""

    def __init__(self, rows: pd.DataFrame, probability: np.ndarray):
        order = np.argsort(-probability)
        probability = probability[order]
        weights = rows.weight.to_numpy()[order]
        is_positive = rows.truth.to_numpy()[order] == 1
        is_predicted = probability > 0.5

        # The weight of the rows, and of those of class 1, down to each probability.
        self.probability = probability
        self.totals = weights.cumsum()
        self.positives = (weights * is_positive).cumsum()
        negatives = self.totals - self.positives
        recall = self.positives / self.positives[-1]

        self.roc = np.interp(BAND_POINTS, negatives / negatives[-1], recall)
        self.precision = np.interp(BAND_POINTS, recall, self.positives / self.totals)
        self.metrics = {
            "error rate": np.average(is_predicted != is_positive, weights=weights),
            "sensitivity": np.average(is_predicted, weights=weights * is_positive),
            "specificity": np.average(~is_predicted, weights=weights * ~is_positive),
            "PPV": np.average(is_positive, weights=weights * is_predicted),
            "AUC": np.average(recall, weights=weights * ~is_positive),  # no probabilities tie
        }

    def proportions_between(self, edges: np.ndarray) -> np.ndarray:
        """Return the proportion of class 1 in the bins of probability that ``edges`` separate."""
        limits = np.concatenate([[0], edges, [1]])
        n_above = len(self.totals) - np.searchsorted(self.probability[::-1], limits)
        last = np.maximum(n_above - 1, 0)
        return np.diff(self.positives[last]) / np.diff(self.totals[last])


@lru_cache(maxsize=1)
def population_rows(population: Population) -> pd.DataFrame:
    """Draw so many rows that they stand for the population."""
    n = VOTES_POPULATION_ROWS if population.has_votes else POPULATION_ROWS
    return draw_rows(population, n, np.random.default_rng(population.seed))


@cache
def truth_of_fixed_classifier(population: Population) -> Truth:
    """Score the fixed classifier on the population."""
    rows = population_rows(population)
    return Truth(rows, FixedClassifier(population.boundary).predict_proba(rows[FEATURES])[:, 1])


@cached
def assess_fixed_classifier(rows: pd.DataFrame, population: Population) -> gm.Assessment:
    """Cross-validate once. Every audit of these rows is then an update, which refits nothing."""
    return gm.assess(
        rows[FEATURES],
        rows.label,
        method=FixedClassifier(population.boundary),
        groups=rows.group if population.group_size > 1 else None,
        sampling_weights=rows.weight if population.has_weights else None,
        folds=2,
    )


@cached
def assess_with_votes(rows: pd.DataFrame) -> tuple[gm.Assessment, list[gm.Fit]]:
    """Cross-validate `gmmsslm` on the votes. Also return the fit that predicts each fold."""
    votes = rows.filter(like="rater")
    folds = np.arange(len(rows)) % 2
    result = gm.assess(rows[FEATURES], votes=votes, folds=folds)
    fits = [gm.gmmsslm(rows[FEATURES][folds != k], votes=votes[folds != k]) for k in (0, 1)]
    return result, fits


def held_out_probability(fits: list[gm.Fit], rows: pd.DataFrame) -> np.ndarray:
    """Return the probability of class 1, with the rows assigned in turn to the two folds' fits."""
    probability = np.empty(len(rows))
    for k, fit in enumerate(fits):
        probability[k::2] = gm.predict(fit, rows[FEATURES][k::2], type="prob").iloc[:, 1]
    return probability


def run_replicate(design: Design, replicate: int) -> tuple[dict[str, gm.Assessment], Truth]:
    """Draw new rows and a new audit. Return each estimator's assessment, and its target."""
    population = design.population
    rng = np.random.default_rng([population.seed, replicate + 1])
    rows = draw_rows(population, population.n, rng)
    if population.has_votes:
        unaudited, fits = assess_with_votes(rows)
        # These must be the classifiers that were assessed.
        assessed = unaudited.probabilities.iloc[:, 1]
        np.testing.assert_allclose(held_out_probability(fits, rows), assessed, atol=0.01)
        everyone = population_rows(population)
        truth = Truth(everyone, held_out_probability(fits, everyone))
    else:
        unaudited = assess_fixed_classifier(rows, population)
        truth = truth_of_fixed_classifier(population)

    sheet = gm.audit_sheet(
        unaudited,
        design.unlabelled,
        labelled=design.labelled,
        stratify=rows.site if design.stratify == "site" else design.stratify,
        whole_groups=design.whole_groups,
        rng=rng,
    )
    sheet["verified"] = rows.truth[sheet.row].to_numpy()
    imputed = gm.update(unaudited, audit=sheet, estimator="imputation")
    return {"imputation": imputed, "aipw": gm.update(imputed, estimator="aipw")}, truth


def limits_of(result: gm.Assessment) -> pd.DataFrame:
    """Return the estimate and the limits of each metric."""
    table = gm.tidy(result).set_index("term").loc[list(TERMS.values())]
    return table.set_axis(list(TERMS))[["estimate", "low", "high"]]


def band_of(plot, result: gm.Assessment, ax) -> tuple[np.ndarray, np.ndarray]:
    """Return the limits at `BAND_POINTS` of the band that a plot function draws."""
    plot(result, ax=ax)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    for artist in [*ax.collections, *ax.lines]:
        artist.remove()
    heights = [y[np.isclose(x, point)] for point in BAND_POINTS]
    return np.array([min(h) for h in heights]), np.array([max(h) for h in heights])


def band_coverage(result: gm.Assessment, truth: Truth) -> dict:
    """Return the proportion of its points at which each plot's band covers the true curve."""
    ax = Figure().subplots()
    bins = result.calibration  # which is what plot_calibration draws
    edges = np.sort(result.probabilities.iloc[:, 1])[bins.rows.cumsum()[:-1] - 1]
    bands = {
        "ROC band": (truth.roc, *band_of(gm.plot_roc, result, ax)),
        "precision band": (truth.precision, *band_of(gm.plot_precision_recall, result, ax)),
        "calibration band": (truth.proportions_between(edges), bins.low, bins.high),
    }
    return {name: np.mean((low <= y) & (y <= high)) for name, (y, low, high) in bands.items()}


def measure(design: Design, replicate: int) -> pd.DataFrame:
    """Return a line for each estimator, and each metric or band, of one replicate.

    An interval that is undefined counts as not covering.
    """
    results, truth = run_replicate(design, replicate)
    lines = []
    for estimator, result in results.items():
        key = {"replicate": replicate, "estimator": estimator}
        for metric, estimate, low, high in limits_of(result).itertuples():
            value = truth.metrics[metric]
            outcome = {
                "coverage": float(low <= value <= high),
                "width": high - low,
                "bias": estimate - value,
            }
            lines.append(key | {"metric": metric} | outcome)
        if replicate < BAND_REPLICATES:
            for band, proportion in band_coverage(result, truth).items():
                lines.append(key | {"metric": band, "coverage": proportion})
    return pd.DataFrame(lines)


def summarise(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Average over the replicates, in percent, by design and then over all designs.

    The Monte Carlo error is the standard error of a mean of independent replicates. For the mean
    over designs, each replicate is averaged first, because some designs share their rows.
    """
    keys = ["estimator", "metric"]
    measures = ["coverage", "width", "bias"]
    means = outcomes.groupby([*keys, "replicate"], sort=False)[measures].mean().reset_index()
    outcomes = pd.concat([outcomes, means.assign(design="mean")])
    groups = outcomes.groupby(["design", *keys], sort=False)
    table = 100 * groups[measures].mean()
    table.insert(1, "standard_error", 100 * groups.coverage.sem())
    table.insert(0, "replicates", groups.size())
    return table.round(1)


def coverage() -> None:
    """Save the coverage of every design in full, and as a table for the manual."""
    outcomes = []
    for name, design in DESIGNS.items():
        for replicate in range(REPLICATES):
            outcomes.append(measure(design, replicate).assign(design=name))
    table = summarise(pd.concat(outcomes))
    save("audit_coverage_details", table.rename(columns=HEADERS).reset_index())

    by_estimator = [table.coverage.xs(name, level="estimator") for name in ESTIMATORS]
    first, second = [values.map("{:.0f}".format) for values in by_estimator]
    cells = (first + " / " + second).unstack(sort=False)
    cells = cells.rename_axis("design (coverage in %: imputation / aipw)")
    save("audit_coverage", cells.reset_index())


def ppv_widths() -> None:
    """Save the mean width of the PPV's interval, with and without strata of predicted class."""
    lines = []
    for percent, population in RARE.items():
        for stratify, audit in [(None, "simple"), ("predicted", "stratified")]:
            for replicate in range(WIDTH_REPLICATES):
                results, _ = run_replicate(Design(population, 80, 0, stratify), replicate)
                for estimator, result in results.items():
                    ppv = limits_of(result).loc["PPV"]
                    key = {"prevalence (%)": percent, "estimator": estimator, "audit": audit}
                    lines.append(key | {"width": 100 * (ppv.high - ppv.low)})
    keys = ["estimator", "prevalence (%)"]
    widths = pd.DataFrame(lines).pivot_table("width", keys, "audit", sort=False)
    table = pd.DataFrame(
        {
            "width, simple random audit (points)": widths.simple.round(1),
            "width, stratified audit (points)": widths.stratified.round(1),
            "ratio of widths": (widths.stratified / widths.simple).round(2),
        }
    )
    save("audit_ppv_widths", table.reset_index())


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    run_parts(coverage, ppv_widths)
