"""A linear logistic fit as R's glm and multinom report it: against a reference class and level."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import unflatten
from gmmsslm._inference.intervals import covariance_of, wald_quantile, warn_of_doubtful_design
from gmmsslm._results.fitted import feature_names
from gmmsslm._results.likelihood_fit import LikelihoodFit


def odds_ratios(fit: LikelihoodFit, level: float, sandwich: bool | None) -> pd.DataFrame:
    """Each is a contrast of the fit's own coefficients, which sum to zero."""
    if fit.has_density or not fit.spec.common or fit.transform:
        raise ValueError(
            "Odds ratios are constant only in a linear logistic fit of the raw features. Fit with "
            "family='logistic' and ncov=1, and no transform."
        )
    warn_of_doubtful_design(fit)
    estimates = fit.estimates().to_numpy()
    # Each block's entries as linear functions of the k coefficients: (k, g, ...).
    blocks, _ = unflatten(np.eye(len(estimates)), fit.rule, fit.spec)
    intercept = blocks["intercept"] - blocks["slope"] @ blocks["centre"][0]
    slopes = iter(np.moveaxis(blocks["slope"], 2, 0))
    effects = iter(np.moveaxis(blocks["level_effect"], 2, 0) if fit.levels else ())
    terms = []
    for j, name in enumerate(feature_names(fit)):
        if j not in fit.levels:
            terms.append((str(name), next(slopes)))
            continue
        reference: Array = next(effects)
        intercept = intercept + reference
        terms += [(f"{name}={x}", next(effects) - reference) for x in fit.levels[j][1:]]
    names, by_class = zip(("(Intercept)", intercept), *terms, strict=True)
    contrasts = np.array([x[:, k] - x[:, 0] for k in range(1, fit.g) for x in by_class])

    log_odds = contrasts @ estimates
    errors = np.sqrt(((contrasts @ covariance_of(fit, sandwich)) * contrasts).sum(1))
    reach, statistic = wald_quantile(fit, level) * errors, log_odds / errors
    with np.errstate(over="ignore"):
        ratios, lower, upper = np.exp([log_odds, log_odds - reach, log_odds + reach])
    columns = {
        "class": fit.classes[1:].repeat(len(names)),
        "term": names * (fit.g - 1),
        "estimate": ratios,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stdtr(fit.n_units - 1 if fit.n_units else np.inf, -np.abs(statistic)),
    }
    return pd.DataFrame(columns).assign(conf_low=lower, conf_high=upper)
