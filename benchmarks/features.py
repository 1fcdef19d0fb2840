"""Blanks, factors and covariance forms: error, speed and coverage. Needs GMMSSLM_DATA and R."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import cpu_seconds, save, simulate, timing_design
from joblib import Parallel, delayed
from partial_sets import partial_set
from scipy.special import expit, xlogy
from sklearn.mixture import GaussianMixture

import gmmsslm as gm

SAMPLES = 1000
MCLUST = """
suppressMessages(library(mclust)); x <- read.csv(commandArgs(TRUE)[1])
cat(system.time(MclustSSC(x[1:4], x[[5]], verbose = FALSE))[["user.self"]])
"""


class Prepared:
    """A fit after a step that learns from the training rows alone."""

    def __init__(self, prepare, drops, dat, zm):
        self.prepare, self.means = prepare, prepare(dat).mean()
        kept = dat.notna().all(axis=1) | (not drops)
        table = prepare(dat).fillna(self.means)[kept]
        self.fit = fit_common(table.loc[:, table.nunique() > 1], zm[kept])

    def predict(self, dat):
        return gm.predict(self.fit, self.prepare(dat).fillna(self.means))


def fit_common(dat, zm, **options):
    return gm.gmmsslm(dat, zm, type="com", ncov=1, prior=1, **options)


def errors(name):
    dummies = partial(pd.get_dummies, drop_first=True, dtype=float)
    methods = {
        "modelled": fit_common,
        "modelled, power": partial(fit_common, transform="power"),
        "dummies, rows dropped": partial(Prepared, dummies, True),
        "dummies, means filled in": partial(Prepared, dummies, False),
    }
    found = gm.cross_validate(**partial_set(name), methods=methods, repeats=10, n_jobs=-1)
    cells = {x.Index: f"{x.error:.3f} ({x.error_se:.3f})" for x in found.itertuples()}
    return {
        "data": name,
        **cells,
        "failed or unconverged": found[["failed", "unconverged"]].sum().sum(),
    }


def timings():
    rng = np.random.default_rng(0)
    dat, zm, _ = simulate(timing_design(4, 3), 1356, rng)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.DataFrame(dat).assign(zm=zm).to_csv(file.name, index=False)
        peer = float(subprocess.check_output(["Rscript", "-e", MCLUST, file.name]))
    ours = cpu_seconds(lambda: gm.select(dat, zm, type="ign"))[0]
    yield "all 14 forms, ign, n = 1356, p = 4, g = 3", ours, f"{ours / peer:.2f}× MclustSSC"
    for n in (1000, 10_000, 100_000):
        dat, zm, _ = simulate(timing_design(8, 3), n, rng)
        holes = np.where(rng.random(dat.shape) < 0.2, np.nan, dat)
        whole, ours = (cpu_seconds(partial(gm.gmmsslm, x, zm))[0] for x in (dat, holes))
        yield f"20% missing, n = {n:,}, p = 8, g = 3", ours, f"{ours / whole:.1f}× the complete fit"
    dat, zm, _ = simulate(timing_design(100, 3), 20_000, rng)
    for form, kind in (("EEE", "tied"), ("VVI", "diag")):
        ours, fit = cpu_seconds(partial(gm.gmmsslm, dat, zm, covariance=form))
        mixture = GaussianMixture(3, covariance_type=kind, tol=0, max_iter=30, init_params="random")
        peer = cpu_seconds(partial(mixture.fit, dat))[0]
        comparison = f"{fit.message}; {ours / peer:.2f}× 30 EM iterations of GaussianMixture"
        yield f"{form}, n = 20,000, p = 100, g = 3", ours, comparison


MODEL = {
    "pi": [0.4, 0.6],
    "mu": [[0, 2], [0, 1]],
    "sigma": np.dstack([np.diag([1, 2]), np.diag([2, 1])]),
}
CHANCES = np.array([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]])  # of the factor's levels, by class


def one_sample(design, seed):
    """Whether each interval holds the truth; nothing for a fit without intervals."""
    rng, xi = np.random.default_rng([2, seed]), [1, 2]
    model = MODEL | {"df": [5, 5]} if design == "t classes" else MODEL
    rows = gm.rmix(1000, paralist=model, rng=rng)
    dat, truth = pd.DataFrame(rows.Y, columns=["x1", "x2"]), gm.coef(model | {"xi": xi})
    if design == "missing values":
        dat = dat.mask(rng.integers(5, size=(1000, 1)) == [0, 1])
    tau = gm.predict(model, dat, "prob").to_numpy()
    if design == "a factor":
        level = (rng.random((1000, 1)) > CHANCES.cumsum(1)[rows.clust - 1]).sum(1)
        dat["f"], tau = pd.Categorical(level), tau * CHANCES.T[level]
        for (k, j), chance in np.ndenumerate(CHANCES):
            truth[f"level_prob[f={j}, {k + 1}]"] = chance
    tau = tau / tau.sum(1, keepdims=True)
    hidden = rng.random(1000) < expit(xi[0] + xi[1] * np.log(1e-300 - xlogy(tau, tau).sum(1)))
    options = {"t classes": {"family": "t"}, "VVI": {"covariance": "VVI"}}.get(design, {})
    try:
        ends = gm.confint(gm.gmmsslm(dat, np.where(hidden, np.nan, rows.clust), **options))
    except gm.FitError:
        return pd.Series(dtype=float)
    return truth[ends.index].between(ends.lower, ends.upper).astype(float)


def coverage(design):
    held = pd.DataFrame(Parallel(n_jobs=-1)(delayed(one_sample)(design, i) for i in range(SAMPLES)))
    shares = held.fillna(0).mean()
    by_part = shares.groupby(
        shares.index.str.replace(r"\[.*|\d$", "", regex=True), sort=False
    ).mean()
    return {
        "design": design,
        "mean coverage by part": ", ".join(f"{name} {x:.1%}" for name, x in by_part.items()),
        "single terms": f"{shares.min():.1%} to {shares.max():.1%}",
        "failed": held.isna().all(axis=1).sum(),
    }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Best performing initialization")
    parts = sys.argv[1:] or ["errors", "speed", "coverage"]
    if "errors" in parts:
        save("features_errors", pd.DataFrame(map(errors, ["pima", "heart"])))
    if "speed" in parts:
        lines = [(work, f"{seconds:.3g} s", beside) for work, seconds, beside in timings()]
        save("features_speed", pd.DataFrame(lines, columns=["work", "time", "comparison"]))
    if "coverage" in parts:
        save(
            "features_coverage",
            pd.DataFrame(map(coverage, ["missing values", "a factor", "VVI", "t classes"])),
        )
