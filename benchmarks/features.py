"""How well does a fit handle missing values, factors and constrained covariance matrices?

- `errors` cross-validates two real data sets. It compares a fit that models missing values and
  factors with fits to dummy variables, after dropping incomplete rows or imputing means.
- `speed` times these fits beside mclust's MclustSSC and scikit-learn's GaussianMixture.
- `coverage` simulates the coverage of 95% confidence intervals. A failed fit does not cover.

Name parts on the command line to run only those. The part `errors` needs GMMSSLM_DATA. The part
`speed` uses R and mclust if they are installed.
"""

import subprocess
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import cpu_seconds, has_r_package, run_parts, save, simulate, size, timing_design
from joblib import Parallel, delayed
from partial_sets import partial_set
from scipy.special import expit, xlogy
from sklearn.mixture import GaussianMixture

import gmmsslm as gm

SAMPLES = size(1000, quick=1)
REPEATS = size(10, quick=1)  # of the cross-validation
MCLUST = """
suppressMessages(library(mclust)); x <- read.csv(commandArgs(TRUE)[1])
cat(system.time(MclustSSC(x[1:4], x[[5]], verbose = FALSE))[["user.self"]])
"""


class Prepared:
    """A fit to dummy variables, with the training rows' means imputed for missing values."""

    def __init__(self, prepare, drops, dat, zm):
        self.prepare, self.means = prepare, prepare(dat).mean()
        kept = dat.notna().all(axis=1) | (not drops)
        table = prepare(dat).fillna(self.means)[kept]
        self.fit = fit_common(table.loc[:, table.nunique() > 1], zm[kept])

    def predict(self, dat):
        return gm.predict(self.fit, self.prepare(dat).fillna(self.means))


def fit_common(dat, zm, **options):
    """Fit a common covariance matrix to fully labelled rows."""
    return gm.gmmsslm(dat, zm, type="com", ncov=1, prior=1, **options)


def cross_validated(name):
    """Return the line of one data set."""
    dummies = partial(pd.get_dummies, drop_first=True, dtype=float)
    methods = {
        "modelled": fit_common,
        "modelled, power transform": partial(fit_common, transform="power"),
        "dummies, complete cases": partial(Prepared, dummies, True),
        "dummies, mean imputation": partial(Prepared, dummies, False),
    }
    found = gm.cross_validate(**partial_set(name), methods=methods, repeats=REPEATS, n_jobs=-1)
    cells = {
        f"{x.Index}: error, % (SE)": f"{100 * x.error:.1f} ({100 * x.error_se:.1f})"
        for x in found.itertuples()
    }
    return {
        "data set": name,
        **cells,
        "failed or unconverged fits": found[["failed", "unconverged"]].sum().sum(),
    }


def errors():
    """Save the cross-validated error rates."""
    save("features_errors", pd.DataFrame(map(cross_validated, ["pima", "heart"])))


def mclust_seconds(dat, zm):
    """Return the CPU time that MclustSSC takes to fit all its covariance models."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.DataFrame(dat).assign(zm=zm).to_csv(file.name, index=False)
        return float(subprocess.check_output(["Rscript", "-e", MCLUST, file.name]))


def timings():
    """Yield each task, its CPU time, what it is compared with, and the ratio of the two times."""
    rng = np.random.default_rng(0)
    n = size(1356, quick=300)
    dat, zm, _ = simulate(timing_design(4, 3), n, rng)
    seconds, _ = cpu_seconds(partial(gm.select, dat, zm, type="ign"))
    ratio = "not installed"
    if has_r_package("mclust"):
        ratio = f"{seconds / mclust_seconds(dat, zm):.2f}"
    task = f"ignorable fits of all 14 covariance models, n = {n:,}, p = 4, g = 3"
    yield task, seconds, "mclust's MclustSSC", ratio

    for n in size([1000, 10_000, 100_000], quick=[1000]):
        dat, zm, _ = simulate(timing_design(8, 3), n, rng)
        incomplete = np.where(rng.random(dat.shape) < 0.2, np.nan, dat)
        complete_seconds, _ = cpu_seconds(partial(gm.gmmsslm, dat, zm))
        seconds, _ = cpu_seconds(partial(gm.gmmsslm, incomplete, zm))
        task = f"20% of values missing, n = {n:,}, p = 8, g = 3"
        yield task, seconds, "the fit with no missing values", f"{seconds / complete_seconds:.1f}"

    n, p = size((20_000, 100), quick=(1000, 20))
    dat, zm, _ = simulate(timing_design(p, 3), n, rng)
    for form, kind in (("EEE", "tied"), ("VVI", "diag")):
        seconds, fit = cpu_seconds(partial(gm.gmmsslm, dat, zm, covariance=form))
        mixture = GaussianMixture(3, covariance_type=kind, tol=0, max_iter=30, init_params="random")
        em_seconds, _ = cpu_seconds(partial(mixture.fit, dat))
        task = f"covariance model {form}, n = {n:,}, p = {p}, g = 3 ({fit.message})"
        yield task, seconds, "30 EM iterations of GaussianMixture", f"{seconds / em_seconds:.2f}"


def speed():
    """Save the CPU times."""
    lines = [(task, f"{seconds:.3g}", *comparison) for task, seconds, *comparison in timings()]
    columns = ["task", "time (s)", "compared with", "ratio of times"]
    save("features_speed", pd.DataFrame(lines, columns=columns))


MODEL = {
    "pi": [0.4, 0.6],
    "mu": [[0, 2], [0, 1]],
    "sigma": np.dstack([np.diag([1, 2]), np.diag([2, 1])]),
}
LEVEL_PROBABILITIES = np.array([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]])  # of the factor, by class
# What the table calls each kind of parameter.
KINDS = {"pi": "π", "mu": "μ", "sigma": "Σ", "xi": "ξ"}


def one_sample(design, seed):
    """Return whether each interval covers its parameter. The result is empty if the fit fails."""
    rng, xi = np.random.default_rng([2, seed]), [1, 2]
    model = MODEL | {"df": [5, 5]} if design == "t classes" else MODEL
    rows = gm.rmix(1000, paralist=model, rng=rng)
    dat, truth = pd.DataFrame(rows.Y, columns=["x1", "x2"]), gm.coef(model | {"xi": xi})
    if design == "missing values":
        dat = dat.mask(rng.integers(5, size=(1000, 1)) == [0, 1])
    tau = gm.predict(model, dat, "prob").to_numpy()
    if design == "a factor":
        level = (rng.random((1000, 1)) > LEVEL_PROBABILITIES.cumsum(1)[rows.clust - 1]).sum(1)
        dat["f"], tau = pd.Categorical(level), tau * LEVEL_PROBABILITIES.T[level]
        for (k, j), probability in np.ndenumerate(LEVEL_PROBABILITIES):
            truth[f"level_prob[f={j}, {k + 1}]"] = probability
    tau = tau / tau.sum(1, keepdims=True)
    is_missing = rng.random(1000) < expit(xi[0] + xi[1] * np.log(1e-300 - xlogy(tau, tau).sum(1)))
    options = {"t classes": {"family": "t"}, "covariance model VVI": {"covariance": "VVI"}}.get(
        design, {}
    )
    try:
        limits = gm.confint(gm.gmmsslm(dat, np.where(is_missing, np.nan, rows.clust), **options))
    except gm.FitError:
        return pd.Series(dtype=float)
    return truth[limits.index].between(limits.lower, limits.upper).astype(float)


def coverage_of(design):
    """Return the mean coverage for each kind of parameter, and the range over all parameters."""
    jobs = (delayed(one_sample)(design, seed) for seed in range(SAMPLES))
    is_covered = pd.DataFrame(Parallel(n_jobs=-1)(jobs))
    rates = 100 * is_covered.fillna(0).mean()
    by_kind = rates.groupby(rates.index.str.replace(r"\[.*|\d$", "", regex=True)).mean()
    others = by_kind.drop(list(KINDS))
    return {
        "design": design,
        **{f"coverage of {symbol} (%)": by_kind[kind] for kind, symbol in KINDS.items()},
        "coverage of other parameters (%)": others.mean(),
        "lowest coverage (%)": rates.min(),
        "highest coverage (%)": rates.max(),
        "failed samples": is_covered.isna().all(axis=1).sum(),
    }


def coverage():
    """Save the coverage in each design. The other parameters are those of a factor or a t class."""
    designs = ["missing values", "a factor", "covariance model VVI", "t classes"]
    save("features_coverage", pd.DataFrame(map(coverage_of, designs)).round(1))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Best performing initialization")
    run_parts(errors, speed, coverage)
