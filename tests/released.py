"""What the first release promised: its signatures, and numbers from its seeds.

tests/golden/released.json holds what these functions returned on commit 39e6939.
"""

import inspect

import numpy as np
from designs import MODELS, simulate, truth

import gmmsslm as gm
import gmmsslm.sklearn


def signatures():
    found = {}
    for module in (gm, gm.datasets, gmmsslm.sklearn):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = []
            if inspect.isfunction(value) or name == "GMMSSLMClassifier":
                found[f"{module.__name__}.{name}"] = [
                    [x.name, x.kind.name, None if x.default is x.empty else repr(x.default)]
                    for x in inspect.signature(value).parameters.values()
                ]
    return found


def _fit_numbers(fit, dat):
    intervals = gm.predict(fit, dat[:3], "prob", interval=True)
    ends = [gm.confint(fit, method="wald", sandwich=x) for x in (None, True)]
    parts = [gm.coef(fit), *ends, intervals.lower]
    return [fit.loglik, *np.concatenate([np.ravel(part) for part in parts])]


def seeded_results():
    found = {}
    for g, ncov in MODELS:
        dat, zm, clust = simulate(200, 2, g, ncov)
        for type, labels in (("com", clust), ("ign", zm), ("full", zm)):
            fit = gm.gmmsslm(dat, labels, type=type, ncov=ncov)
            found[f"{type} {g} {ncov}"] = _fit_numbers(fit, dat)
        for parametric in (False, True):
            bootstrap = gm.bootstrap_gmmsslm(fit, B=20, parametric=parametric)
            found[f"bootstrap {g} {ncov} {parametric}"] = bootstrap.intervals
        found[f"test {g} {ncov}"] = gm.missingness_test(fit).statistic
        found[f"are {g} {ncov}"] = list(dict(gm.are(**truth(2, g, ncov), points=1024)).values())
    dat, zm, clust = simulate(200)
    found["prior"] = _fit_numbers(gm.gmmsslm(dat, zm, prior=2, density_weight=0.3), dat)
    found["curve"] = gm.learning_curve(dat, clust, 20, [8], repeats=5).loglik
    found["grid"] = gm.simulate_grid([truth(), truth(ncov=1)], B=10).full_vs_com
    nodules = gm.datasets.load_lung_nodules()
    found["nodules"] = gm.coef(gm.gmmsslm(nodules.dat.iloc[:, :3], nodules.zm))
    return {name: np.ravel(values).tolist() for name, values in found.items()}
