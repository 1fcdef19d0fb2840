"""How reliable are the posterior probabilities and the raters' intervals of a fit to votes?

For five simulated panels of raters and one real panel, the script compares the error rate on the
training rows with the error rate that the posterior probabilities imply. It also measures the
coverage of the 95% intervals of `rater_table`, for each rater's accuracy by class and overall.

The real panel needs GMMSSLM_DATA.
"""

import numpy as np
import pandas as pd
from common import save, size
from partial_sets import partial_set, read

import gmmsslm as gm

ROWS = 500
CLASSES = 3
SAMPLES = size(40, quick=1)
# The number of votes on a row, and a function that draws each rater's true accuracy in each class.
PANELS = {
    "5 unequal raters": (5, lambda rng: rng.uniform(0.5, 0.95, (5, 1))),
    "40 unequal raters": (3, lambda rng: rng.uniform(0.5, 0.95, (40, 1))),
    "20 equal raters": (3, lambda rng: np.full((20, 1), 0.7)),
    "15 raters, unequal by class": (4, lambda rng: rng.beta(6, 2.5, (15, CLASSES))),
    "10 good raters and 2 bad": (5, lambda rng: np.repeat([[0.85], [0.1]], [10, 2], axis=0)),
}


def measures(dat, long, truth, accuracy, overall, **options):
    """Score one fit. The true accuracies are ``accuracy`` by class, and ``overall``."""
    fit = gm.gmmsslm(dat, votes=gm.as_votes(long, "long"), ncov=1, **options)
    table = gm.rater_table(fit).set_index(["rater", "class"]).loc[accuracy.index]
    by_rater = gm.rater_table(fit, by="rater").set_index("rater").loc[overall.index]
    confidence = np.asarray(gm.predict(fit, type="prob")).max(axis=1)
    is_covered_by_class = accuracy.between(table.lower, table.upper)
    is_covered_overall = overall.between(by_rater.lower, by_rater.upper)
    return {
        "error (%)": 100 * (np.asarray(gm.predict(fit)) != truth).mean(),
        "error implied by the posteriors (%)": 100 * (1 - confidence.mean()),
        "coverage of accuracy by class (%)": 100 * is_covered_by_class.mean(),
        "coverage of overall accuracy (%)": 100 * is_covered_overall.mean(),
    }


def simulated(votes, draw, rng):
    """Simulate the rows and the votes of one panel, and score the fit."""
    accuracy, truth = draw(rng) * np.ones(CLASSES), rng.integers(CLASSES, size=ROWS)
    angles = 2 * np.pi * truth / CLASSES
    dat = rng.normal(size=(ROWS, 2)) + 0.8 * np.column_stack([np.cos(angles), np.sin(angles)])
    row = np.arange(ROWS).repeat(votes)
    rater = rng.random((ROWS, len(accuracy))).argsort(1)[:, :votes].ravel()
    is_wrong = rng.random(len(row)) > accuracy[rater, truth[row]]
    vote = (truth[row] + is_wrong * rng.integers(1, CLASSES, len(row))) % CLASSES
    long = pd.DataFrame({"row": row, "rater": rater, "vote": vote})
    overall = pd.Series(accuracy[rater, truth[row]]).groupby(rater).mean()
    return measures(dat, long, truth, pd.DataFrame(accuracy).stack(), overall)


def music():
    """Score the fit to the music data.

    A true accuracy is a rater's proportion of correct votes, where there are at least 20 votes.
    """
    data, long = partial_set("music"), read("music_votes")
    truth = data.clust.to_numpy()[long.row]
    cells = (long.vote == truth).groupby([long.rater, truth])
    accuracy = cells.mean()[cells.size() >= 20]
    raters = (long.vote == truth).groupby(long.rater)
    overall = raters.mean()[raters.size() >= 20]
    clust = data.clust.to_numpy()
    return measures(data.dat, long, clust, accuracy, overall, transform="power", prior=1)


if __name__ == "__main__":
    rng, lines = np.random.default_rng(0), {}
    for name, panel in PANELS.items():
        runs = pd.DataFrame(simulated(*panel, rng) for _ in range(SAMPLES))
        lines[f"simulated: {name}"] = runs.mean()
    lines["real: music"] = pd.Series(music())
    save("votes_raters", pd.DataFrame(lines).T.round(1).reset_index(names="panel"))
