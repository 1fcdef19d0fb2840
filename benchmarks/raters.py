"""How far a fit to votes can be trusted on its training rows and raters. Needs GMMSSLM_DATA."""

import numpy as np
import pandas as pd
from common import save
from partial_sets import partial_set, read

import gmmsslm as gm

ROWS, CLASSES, SAMPLES = 500, 3, 40
# The votes on a row, and a draw of each rater's true accuracy in each class.
PANELS = {
    "5 unequal raters": (5, lambda rng: rng.uniform(0.5, 0.95, (5, 1))),
    "40 unequal raters": (3, lambda rng: rng.uniform(0.5, 0.95, (40, 1))),
    "20 equal raters": (3, lambda rng: np.full((20, 1), 0.7)),
    "15 raters, unequal by class": (4, lambda rng: rng.beta(6, 2.5, (15, CLASSES))),
    "10 good raters and 2 bad": (5, lambda rng: np.repeat([[0.85], [0.1]], [10, 2], axis=0)),
}


def measures(dat, long, truth, accuracy, overall, **options):
    """``accuracy`` is the truth by rater and class, and ``overall`` by rater, where judged."""
    fit = gm.gmmsslm(dat, votes=gm.as_votes(long, "long"), ncov=1, **options)
    table = gm.rater_table(fit).set_index(["rater", "class"]).loc[accuracy.index]
    by_rater = gm.rater_table(fit, by="rater").set_index("rater").loc[overall.index]
    return {
        "error": (np.asarray(gm.predict(fit)) != truth).mean(),
        "error implied by the posteriors": 1
        - np.asarray(gm.predict(fit, type="prob")).max(1).mean(),
        "raters' 95% intervals that hold": accuracy.between(table.lower, table.upper).mean(),
        "coverage by rater": overall.between(by_rater.lower, by_rater.upper).mean(),
    }


def simulated(votes, draw, rng):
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
    """A rater's true accuracy is their share of right votes, in classes where they cast 20."""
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
    save("votes_raters", pd.DataFrame(lines).T.map("{:.1%}".format).reset_index(names="panel"))
