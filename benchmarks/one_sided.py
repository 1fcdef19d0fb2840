"""How well does `autofit` classify when labels are missing on one side of the feature space?

Each design is simulated, and its labels are missing at random: only the features decide which. The
comparators use the labelled rows alone. They are LDA and scikit-learn's unpenalised linear logistic
regression, which is the true model. Error rates are expected values on new rows of the population.
The bias is that of `autofit`'s estimate of the second class's prevalence in the unlabelled rows.

The script needs no outside data.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import save, size
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

import gmmsslm as gm

SAMPLES = size(20, quick=1)
TEST_ROWS = 4000


class Design(NamedTuple):
    """Features are standard normal, unless ``features`` changes them. The noise e is logistic."""

    n: int
    p: int
    scores: object  # from features (p, n) to the classes' log probabilities, less a constant
    is_missing: object  # from features, and the noise e (n,), to which labels are missing
    features: object = np.asarray


def binary(log_odds):
    return lambda x: np.array([np.zeros(x.shape[1]), log_odds(x)])


def correlated(x):
    return (x + x.mean(axis=0) * np.sqrt(len(x))) / 1.7


def two_skewed(x):
    return np.vstack([np.exp(0.6 * x[:2]), x[2:]])


def one_binary(x):
    return np.vstack([x[:-1], x[-1:] > 0])


# The way in which autofit handles such data was tuned on designs like these.
USED_IN_TUNING = {
    "rejected applicants": Design(
        1500,
        2,
        binary(lambda x: -1.5 + 1.2 * x[0] + 0.6 * x[1]),
        lambda x, e: x[0] + 0.5 * x[1] + 0.17 * e > 0.5,
    ),
    "a sharp cut-off": Design(
        600, 4, binary(lambda x: -0.5 + 1.5 * x[0] + x[1] - 0.5 * x[2]), lambda x, e: x[0] < 0
    ),
    "selection in another direction": Design(
        800, 3, binary(lambda x: x[0] - x[1]), lambda x, e: 2 * x[1] + 2 * x[2] + e > 0
    ),
    "mild selection": Design(
        800,
        2,
        binary(lambda x: -0.5 + 1.2 * x[0] + 0.8 * x[1]),
        lambda x, e: 1.3 * x[0] + 0.5 * x[1] + e > 0,
    ),
    "two cut-offs": Design(
        1000,
        3,
        binary(lambda x: -1 + x[0] + x[1] + 0.5 * x[2]),
        lambda x, e: (x[0] > 0.6) | (x[1] > 0.8),
    ),
    "a curved cut-off": Design(
        800,
        3,
        binary(lambda x: -0.5 + x[0] - x[2]),
        lambda x, e: x[0] + 0.5 * x[1] ** 2 + 0.22 * e > 0.7,
    ),
}
# These designs played no part in that tuning.
HELD_OUT = {
    "skewed features": Design(
        1000,
        3,
        binary(lambda x: -2.5 + x[0] + 0.8 * x[1] + 0.5 * x[2]),
        lambda x, e: 3 * x[0] + x[2] + e > 4,
        two_skewed,
    ),
    "eight correlated features": Design(
        1200,
        8,
        binary(lambda x: x[0] + 0.7 * x[1] - 0.7 * x[2] + 0.3 * x[3]),
        lambda x, e: 2 * x[0] + 2 * x[4] + e < 0,
        correlated,
    ),
    "three classes": Design(
        1200,
        2,
        lambda x: np.array([0 * x[0], 1.5 * x[0], 1.5 * x[1] - 0.5]),
        lambda x, e: 3 * x[0] + x[1] + e > 0.5,
    ),
    "a rare class": Design(
        3000, 3, binary(lambda x: -3 + 1.5 * x[0] + x[1]), lambda x, e: 4 * x[0] + 2 * x[1] + e > 5
    ),
    "a fifth labelled": Design(
        1000, 3, binary(lambda x: -1 + 1.2 * x[0] + x[2]), lambda x, e: 3 * x[0] + x[1] + e < 3
    ),
    "a binary feature": Design(
        700,
        3,
        binary(lambda x: -1 + x[0] + 0.5 * x[1] + x[2]),
        lambda x, e: 2 * x[0] + 3 * x[2] + e > 2,
        one_binary,
    ),
}


def draw(design, n, rng):
    """Return the features, each class's probability (n, g), the classes and the missing labels."""
    x = design.features(rng.normal(size=(design.p, n)))
    scores = design.scores(x)
    classes = (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)
    probabilities = np.exp(scores) / np.exp(scores).sum(axis=0)
    return x.T, probabilities.T, classes, design.is_missing(x, rng.logistic(size=n))


def one_sample(name, seed):
    """Return each method's error rate, and the error of the estimated prevalence."""
    warnings.simplefilter("ignore")
    design = (USED_IN_TUNING | HELD_OUT)[name]
    rng = np.random.default_rng([2, seed])
    dat, probabilities, classes, is_missing = draw(design, design.n, rng)
    test, truth, _, _ = draw(design, TEST_ROWS, rng)

    zm = np.where(is_missing, np.nan, classes)
    auto = gm.autofit(dat, zm)
    logistic = LogisticRegression(C=1e6).fit(dat[~is_missing], classes[~is_missing])
    predictions = {
        "autofit": gm.predict(auto, test),
        "logistic": logistic.predict(test),
        "LDA": gm.predict(gm.lda(dat, zm, "supervised"), test),
    }
    rows = np.arange(TEST_ROWS)
    line = {method: 1 - truth[rows, codes].mean() for method, codes in predictions.items()}
    estimated = gm.predict(auto, type="prob")[:, 1].mean()
    return line | {"prevalence": estimated - probabilities[is_missing, 1].mean()}


def summarise(name):
    """Return the line of one design."""
    jobs = (delayed(one_sample)(name, seed) for seed in range(SAMPLES))
    results = 100 * pd.DataFrame(Parallel(n_jobs=-1)(jobs))
    loss = results.autofit - results.logistic
    return {
        "design": name,
        "used in tuning": "yes" if name in USED_IN_TUNING else "no",
        **results[["autofit", "logistic", "LDA"]].mean().round(1).add_suffix(" error (%)"),
        "autofit − logistic, points (SE)": f"{loss.mean():+.1f} ({loss.sem():.1f})",
        "bias of prevalence (points)": f"{results.prevalence.mean():+.1f}",
    }


if __name__ == "__main__":
    save("one_sided", pd.DataFrame(summarise(name) for name in USED_IN_TUNING | HELD_OUT))
