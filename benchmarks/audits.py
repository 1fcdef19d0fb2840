"""Do an audit's intervals hold, and does it mend `autofit`? Needs GMMSSLM_DATA.

The part `real` also needs ppi-python and QuaPy. Set GMMSSLM_CACHE to a folder to keep the held-out
probabilities between runs: an audit refits nothing, so all audits of a set share them.
"""

import os
import sys
import time
import tracemalloc
import warnings
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import gaussian, save, simulate
from joblib import Memory
from method_sets import by_class_sets, real_sets
from partial_sets import partial_set
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import gmmsslm as gm
from gmmsslm._assessment.totals import wilson

AUDITS, SIZE = 200, 40
FEWER_AUDITS = 50  # of the sets whose missing labels are simulated
MENDS, MENDS_OF_MANY_CLASSES = 20, 3  # each needs a new autofit in every fold
REAL = ["glioma", "house", "sharks", "mammo", "kepler", "music", "vowels", "cifar10h"]
REAL += ["lung nodules", "skin lesions, colour"]
cached = Memory(os.environ.get("GMMSSLM_CACHE"), verbose=0).cache


@cache
def all_sets():
    """Those with enough rows to audit, the ones whose labels are really missing first."""
    sets = {name: partial_set(name) for name in REAL[:3]}
    sets |= {name: x for name, x, reduce in (*real_sets(), *by_class_sets()) if not reduce}
    return {name: sets[name] for name in (*REAL, *sets) if sets[name].zm.count() > SIZE}


def true_figures(probabilities, truth, zm, weights=None):
    """Each figure by its definition."""
    classes, tau = probabilities.columns, probabilities.to_numpy()
    answers, truth, left = classes[tau.argmax(1)], np.asarray(truth), np.asarray(pd.isna(zm))
    weights = np.ones(len(tau)) if weights is None else weights

    def share(event, among=True):
        return weights @ (event & among) / (weights * among).sum() if np.any(among) else np.nan

    wrong, holds = answers != truth, np.array([truth == c for c in classes])
    found = {"error": share(wrong), "labelled_error": share(wrong, ~left)}
    found |= {"unlabelled_error": share(wrong, left)}
    found |= {"wrong_labels": share(np.asarray(zm.astype(object) != truth), ~left)}
    for c, own in zip(classes, holds, strict=True):
        said = answers == c
        found |= {f"share[{c}]": share(own), f"share_unlabelled[{c}]": share(own, left)}
        found |= {f"sensitivity[{c}]": share(said, own), f"specificity[{c}]": share(~said, ~own)}
        found |= {f"ppv[{c}]": share(own, said), f"npv[{c}]": share(~own, ~said)}
        found[f"f1[{c}]"] = 2 * share(own & said) / (share(own) + share(said))
    found["balanced_accuracy"] = np.mean([found[f"sensitivity[{c}]"] for c in classes])
    scored = range(len(classes) == 2, len(classes))
    found["auc"] = np.mean(
        [roc_auc_score(holds[k], tau[:, k], sample_weight=weights) for k in scored]
    )
    found["brier"] = np.average(((tau.T - holds)[scored] ** 2).sum(0), weights=weights)
    return pd.Series(found)


def holding(result, truth, second=None):
    """Whether each interval holds its figure, by term."""
    table = gm.tidy(result).set_index("term").dropna(subset="estimate")
    parts = [(truth, table.low, table.high, "")]
    if second is not None:
        parts.append(
            (truth - second, table.difference_low, table.difference_high, "difference in ")
        )
    held = [
        x.reindex(table.index)
        .between(low - 1e-9, high + 1e-9)[low.notna() & x.notna()]
        .add_prefix(prefix)
        for x, low, high, prefix in parts
    ]
    return pd.concat(held).astype(float)


def least(coverage):
    return f"{100 * coverage.min():.1f} {coverage.idxmin()}"


def by_figure(coverages):
    """From each set's coverage by term: for each figure, the mean over sets and the least."""
    long = (
        pd.DataFrame(coverages).stack().dropna().rename_axis(["term", "set"]).reset_index(name="x")
    )
    long["figure"] = long.term.str.replace(r"(?<=difference) in .*|\[.*", "", regex=True)
    means = (
        long.groupby(["figure", "set"], sort=False).x.mean().groupby("figure", sort=False).mean()
    )
    lowest = long.groupby("figure").x.min()
    return pd.Series(
        {name: f"{100 * x:.1f}, {100 * lowest[name]:.1f}" for name, x in means.items()}
    )


@cached
def held_out(name):
    data = all_sets()[name]
    auto = gm.autofit(data.dat, data.zm, groups=data.groups)
    second = gm.assess(auto.study, method="LDA").probabilities
    return auto, gm.assess(auto, against="LDA"), second


def stratified(strata, estimator):
    """The error on all rows from each stratum's estimate and ends, adding reaches in squares."""
    found = np.array([share * np.array(estimator(*parts)) for share, *parts in strata])
    error = found[:, 0].sum()
    return error, *(error + [-1, 1] * np.sqrt(((found[:, 1:] - found[:, :1]) ** 2).sum(0)))


def by_weighting(wrong, guesses, seen):
    """Inverse-probability weighting: the rows of known class stand for their stratum."""
    return wrong[seen].mean(), *wilson(wrong[seen].mean(), seen.sum())


def by_ppi(wrong, guesses, seen):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    if seen.all() or not guesses[seen].std():
        return by_weighting(wrong, guesses, seen)
    parts = wrong[seen], guesses[seen], guesses[~seen]
    return np.hstack([ppi_mean_pointestimate(*parts), *ppi_mean_ci(*parts, alpha=0.05)])


def quapy_shares(log_tau, codes, known, left):
    from quapy.method.aggregative import EMQ

    return EMQ(LogisticRegression()).fit(log_tau[known], codes[known]).predict(log_tau[left])


@cached
def audit_one_set(name, labelled):
    """Returns each term's coverage, and the means of the other measures."""
    data, (auto, plain, second) = all_sets()[name], held_out(name)
    tau, left = plain.probabilities, data.zm.isna().to_numpy()
    target = data.clust if labelled else data.clust.where(left, data.zm)
    truth, other = (true_figures(x, target, data.zm) for x in (tau, second))
    codes, places = tau.columns.get_indexer(target), np.arange(len(tau))
    answers = tau.to_numpy().argmax(1)
    wrong, log_tau = 1.0 * (answers != codes), np.log(tau.to_numpy() + 1e-3)
    guesses = np.where(left, 1 - tau.max(axis=1), tau.columns[answers] != data.zm)
    shares = truth.filter(like="share_unlabelled")
    held, lines = [], []
    for seed in range(AUDITS if name in REAL else FEWER_AUDITS):
        rows = gm.choose_rows(auto, SIZE, labelled=labelled, rng=seed)
        result, audited = gm.update(plain, audit=data.clust[rows]), tau.index.isin(rows)
        held.append(holding(result, truth, other))
        seen = audited if labelled else audited | ~left
        strata = [(x.mean(), wrong[x], guesses[x], seen[x]) for x in (left, ~left)]
        errors = {
            "assess": (result.error, result.low, result.high),
            "audited rows alone": by_weighting(wrong, guesses, audited),
            "weighting": stratified(strata, by_weighting),
            "ppi-python": stratified(strata, by_ppi),
        }
        line = {}
        for method, (error, low, high) in errors.items():
            line[method, "miss"], line[method, "width"] = abs(error - truth.error), high - low
            line[method, "coverage"] = low <= truth.error <= high
        given = np.where(audited, codes, tau.columns.get_indexer(data.zm))
        estimates = {
            "assess": result.by_class.share_unlabelled.to_numpy(),
            "weighting": np.bincount(codes[audited & left], minlength=len(shares)) / SIZE,
            "QuaPy": quapy_shares(log_tau, given, given >= 0, left),
        }
        line |= {(x, "shares' miss"): np.abs(own - shares).mean() for x, own in estimates.items()}
        sets = result.abilities.prediction_sets(
            plain._held_out.classifiers[0].mean_log_tau(1), 0.9, True, False
        )
        line["sets", "coverage"], line["sets", "size"] = (
            sets[codes, places].mean(),
            sets.sum(0).mean(),
        )
        lines.append(line)
    return pd.DataFrame(held).mean(), 100 * pd.DataFrame(lines, dtype=float).mean()


def real():
    sets, coverages, peers, shown = all_sets(), {}, [], {}
    for labelled, audit in ((0, "40"), (SIZE, "40 + 40")):
        found = {name: audit_one_set(name, labelled) for name in sets}
        for kind, names in (("real", REAL), ("simulated", [x for x in sets if x not in REAL])):
            coverages[f"{kind}, {audit}"] = by_figure({name: found[name][0] for name in names})
            means = pd.DataFrame([found[name][1] for name in names])
            for method in ("assess", "audited rows alone", "weighting", "ppi-python", "QuaPy"):
                own = pd.DataFrame({x: means[m, x] for m, x in means if m == method})
                line = own.mean().to_dict() | {"least coverage": own.min().get("coverage")}
                peers.append({"missing labels": kind, "audit": audit, "method": method} | line)
        for name in REAL:
            held, means = found[name]
            shown[name, audit] = {
                "miss": f"{means['assess', 'miss']:.1f}",
                "width (rows alone)": "{:.1f} ({:.1f})".format(
                    means["assess", "width"], means["audited rows alone", "width"]
                ),
                "least coverage": least(held),
                "sets: coverage, size": "{:.1f}, {:.2f}".format(
                    means["sets", "coverage"], means["sets", "size"] / 100
                ),
            }
    save("audits_coverage", pd.DataFrame(coverages).fillna("").rename_axis("figure").reset_index())
    save("audits_peers", pd.DataFrame(peers).round(1).fillna(""))
    save("audits_sets", pd.DataFrame(shown).T.rename_axis(["data", "audit"]).reset_index())


def ranges():
    lines = {}
    for name, data in all_sets().items():
        result = held_out(name)[1]
        truth = true_figures(
            result.probabilities, data.clust.where(data.zm.isna(), data.zm), data.zm
        )
        held = holding(result, truth)
        lines[name] = {
            "error held": held.error,
            "all figures held": held.all(),
            "share of figures held": held.mean(),
            "miss": 100 * abs(result.error - truth.error),
            "labelled rows' miss": 100 * abs(result.labelled_error - truth.error),
            "width": 100 * (result.high - result.low),
        }
    found = pd.DataFrame(lines).T.astype(float)
    groups = found.groupby(np.where(found.index.isin(REAL), "real", "simulated"))
    table = groups.mean().round(2).assign(**groups.sum().iloc[:, :2].astype(int))
    table.insert(0, "sets", groups.size())
    save("audits_ranges", table.rename_axis("missing labels").reset_index())


@cached
def mend_one_set(name, count):
    data, (auto, plain, _) = all_sets()[name], held_out(name)
    fits = {"autofit": auto, "given every true class": gm.update(auto, zm=data.clust)}
    wrong = {title: gm.predict(fit, data.dat) != data.clust for title, fit in fits.items()}
    before, held, lines = true_figures(plain.probabilities, data.clust, data.zm), [], []
    for seed in range(count):
        audit = data.clust[gm.choose_rows(auto, SIZE, labelled=SIZE, rng=seed)]
        better = gm.update(auto, late=audit)
        wrong["mended"] = gm.predict(better, data.dat) != data.clust
        lines.append({title: 100 * x.drop(audit.index).mean() for title, x in wrong.items()})
        result = gm.assess(better, audit=audit)
        # The folds are those of the unmended fit, whose verdicts need not be found again.
        case = result._held_out._replace(
            classifiers=[result._held_out.classifiers[0], plain._held_out.classifiers[0]]
        )
        result = gm.update(replace(result, _held_out=case))
        held.append(
            holding(result, true_figures(result.probabilities, data.clust, data.zm), before)
        )
    return pd.DataFrame(lines).mean(), pd.DataFrame(held)


def recalibration():
    lines, sets = {}, all_sets()
    for name in REAL:
        count = MENDS if sets[name].clust.nunique() <= 3 else MENDS_OF_MANY_CLASSES
        errors, held = mend_one_set(name, count)
        is_difference = held.columns.str.startswith("difference")
        lines[name] = {
            "audits": count,
            **errors[["autofit", "mended", "given every true class"]],
            "coverage: error": 100 * held.error.mean(),
            "all figures": 100 * held.loc[:, ~is_difference].mean().mean(),
            "differences": 100 * held.loc[:, is_difference].mean().mean(),
        }
    table = pd.DataFrame(lines).T
    table.loc["mean"] = table.mean()
    table["audits"] = table.audits.map("{:.0f}".format).mask(table.index == "mean", "")
    save("audits_mending", table.round(1).rename_axis("data").reset_index())


class Fixed(BaseEstimator):
    """A classifier that learns nothing, so that its figures in the population are known."""

    def __init__(self, slopes):
        self.slopes = slopes

    def fit(self, dat, zm, sample_weight=None):
        return self

    def predict_proba(self, dat):
        chance = expit(np.asarray(dat) @ self.slopes - 0.5)
        return np.column_stack([1 - chance, chance])


def population(rng, groups, size, likeness, wrong, weighted):
    """Unlabelled rows are noisier than any model sees, and only class 1 is given wrong labels."""
    group = np.arange(groups).repeat(size)

    def normal():
        common = np.sqrt(likeness) * rng.normal(size=groups)[group]
        return common + np.sqrt(1 - likeness) * rng.normal(size=len(group))

    dat = pd.DataFrame({"x": normal(), "u": normal()})
    is_hard = weighted & (rng.random(len(dat)) < 0.25)
    left = rng.random(len(dat)) < expit(1 - 1.2 * dat.x.abs())
    signal = (1.6 - 1.2 * is_hard) * dat.x + 0.5 * dat.u - 0.5
    truth = 1 * (signal + normal() * np.where(left, 1.5, 0.7) > 0)
    zm = truth.mask(normal() > wrong, 0).mask(left)
    return dat, zm, truth, group, np.where(is_hard, 4.0, 1.0)


DESIGNS = {  # groups, their size, the correlation in them, the z from which a label is 0, weights
    "600 rows, labels right": (600, 1, 0, np.inf, False),
    "600 rows, labels wrong": (600, 1, 0, 1, False),
    "the same, audit of 10 + 10": (600, 1, 0, 1, False),
    "sampling weights": (600, 1, 0, 1, True),
    "60 groups of 10": (60, 10, 0.5, 1, False),
    "the same, audit of whole groups": (60, 10, 0.5, 1, False),
}


def simulated():
    """The target is the figure in the population, so the rows' sampling counts too."""
    rng, rules, lines = np.random.default_rng(1), (Fixed([3, 0]), Fixed([2, 1.5])), []
    for name, (groups, size, *design) in DESIGNS.items():
        dat, zm, clust, _, weights = population(rng, 500_000 // size, size, *design)
        truths = [
            true_figures(pd.DataFrame(x.predict_proba(dat)), clust, zm, weights) for x in rules
        ]
        held, count = [], 10 if "10 + 10" in name else SIZE
        for _ in range(AUDITS):
            dat, zm, clust, group, weights = population(rng, groups, size, *design)
            turn = pd.Series(
                rng.permutation(groups)[group] if "whole" in name else rng.random(len(zm))
            )
            audit = clust[turn.groupby(zm.isna()).rank(method="min") <= count]
            about = {"groups": group} if size > 1 else {"sampling_weights": weights}
            # The classifier is its own imputation model here: a poorer one, and far quicker.
            with patch("gmmsslm._assessment.assess._preliminary_classifier", lambda _: []):
                result = gm.assess(dat, zm, method=rules[0], against=rules[1], audit=audit, **about)
            held.append(holding(result, *truths))
        held = pd.DataFrame(held).mean()
        shares = {"error": 100 * held.error, "all figures": 100 * held.mean()}
        lines.append({"design": name, **shares, "least": least(held)})
    save("audits_simulated", pd.DataFrame(lines).round(1))


def cost():
    lines = []
    for n in (1000, 100_000):
        model = gaussian([0.5, 0.5], [0, 2], [1, 2], 4, [1, 2])
        dat, zm, clust = simulate(model, n, np.random.default_rng(0))
        auto = gm.autofit(dat, zm)
        audit = pd.Series(clust)[gm.choose_rows(auto, SIZE, labelled=SIZE)]
        began = time.process_time()
        result = gm.assess(auto, audit=audit)
        middle = time.process_time()
        gm.update(result, audit=audit)
        seconds = {
            "assess, s": middle - began,
            "of it draws and figures": time.process_time() - middle,
        }
        tracemalloc.start()
        gm.assess(auto, audit=audit)
        lines.append(
            {"rows": n, **seconds, "peak MB": round(tracemalloc.get_traced_memory()[1] / 1e6)}
        )
        tracemalloc.stop()
    save("audits_cost", pd.DataFrame(lines).round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (ranges, real, recalibration, simulated, cost):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
