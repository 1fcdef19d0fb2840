"""How much does recalibration improve `autofit`, and can the same audit still evaluate it?

Each audit verifies 40 unlabelled and 40 labelled rows. Error rates are measured on the other rows,
before and after recalibration, and for a fit that is given every true class. The coverage is that
of the 95% intervals of `assess` for the recalibrated fit, from the same audit. There are few
audits, because each needs a new `autofit` in every fold.

The script needs GMMSSLM_DATA. See audit_sets.py for the data.
"""

import warnings

import pandas as pd
from audit_sets import REAL, SIZE, all_sets, assess, cross_validated, scored, true_metrics
from common import save, size

import gmmsslm as gm

AUDITS = size(20, quick=1)
AUDITS_OF_MANY_CLASSES = 3


def recalibrate(name, count):
    """Return the errors outside the audit, and the coverage of the recalibrated fit's intervals."""
    data = all_sets()[name]
    auto, unaudited, _ = cross_validated(name)
    truth_before = true_metrics(unaudited.probabilities, data.clust, data.zm)
    with_every_class = gm.update(auto, zm=data.clust)

    errors = []
    scores = []
    for seed in range(count):
        audit = data.clust[gm.choose_rows(auto, SIZE, labelled=SIZE, rng=seed)]
        recalibrated = gm.update(auto, late=audit)
        fits = {
            "error before (%)": auto,
            "error after recalibration (%)": recalibrated,
            "error with all true classes (%)": with_every_class,
        }
        is_wrong = {title: gm.predict(fit, data.dat) != data.clust for title, fit in fits.items()}
        errors.append(100 * pd.DataFrame(is_wrong).drop(audit.index).mean())
        result = assess(recalibrated, audit=audit, against=auto)
        truth = true_metrics(result.probabilities, data.clust, data.zm)
        scores.append(scored(result, truth, truth_before))

    scores = pd.concat(scores)
    is_difference = scores.metric == "difference"
    return {
        **pd.DataFrame(errors).mean(),
        "coverage of error rate (%)": scores.coverage[["error"]].mean(),
        "coverage of all metrics (%)": scores.coverage[~is_difference].mean(),
        "coverage of differences (%)": scores.coverage[is_difference].mean(),
    }


def main():
    counts = {
        name: AUDITS if all_sets()[name].clust.nunique() <= 3 else AUDITS_OF_MANY_CLASSES
        for name in REAL
    }
    table = pd.DataFrame({name: recalibrate(name, count) for name, count in counts.items()}).T
    table.loc["mean"] = table.mean()
    table.insert(0, "audits", [*counts.values(), ""])
    save("audits_recalibration", table.round(1).rename_axis("data set").reset_index())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
