"""Do audits give confidence intervals of the widths that `audit_size` plans?

Each plan is made with the defaults, before any true class is known. Audits are then drawn with the
planned numbers of unlabelled and labelled rows. A metric's width ratio is its planned width divided
by its mean realised width. The script needs GMMSSLM_DATA. See audit_sets.py for the data.
"""

import warnings

import pandas as pd
from audit_sets import METRIC_NAMES, REAL, all_sets, cross_validated
from common import save, size

import gmmsslm as gm

SIZES = [40, 80, 160]
AUDITS = size(20, quick=1)


def realised_widths(unaudited, truth, unlabelled, labelled):
    """Return the mean width of each term's interval, over audits of so many rows."""
    widths = []
    for seed in range(AUDITS):
        sheet = gm.audit_sheet(unaudited, unlabelled, labelled=labelled, rng=seed)
        sheet["verified"] = truth[sheet.row].to_numpy()
        table = gm.tidy(gm.update(unaudited, audit=sheet)).set_index("term")
        widths.append(table.high - table.low)
    return pd.DataFrame(widths).mean()


def compare(name):
    """Yield a line for each size of audit. A metric with classes has the mean of their widths."""
    data = all_sets()[name]
    _, unaudited, _ = cross_validated(name)
    wrong_labels = (data.zm.astype(object) != data.clust)[data.zm.notna()].mean()
    for rows, plan in gm.audit_size(unaudited, SIZES).iterrows():
        planned = plan.drop(["unlabelled", "labelled"])
        realised = realised_widths(unaudited, data.clust, int(plan.unlabelled), int(plan.labelled))
        widths = pd.DataFrame({"planned": planned, "realised": realised}).dropna()
        widths = widths.groupby(widths.index.str.replace(r"\[.*", "", regex=True)).mean()
        ratios = widths.planned / widths.realised
        ratios = ratios[planned.index.str.replace(r"\[.*", "", regex=True).unique()]
        yield {
            "data set": name,
            "wrong labels (%)": round(100 * wrong_labels, 1),
            "audited rows": rows,
            "of which labelled": int(plan.labelled),
            "error rate: planned width (points)": round(100 * planned["error"], 1),
            "error rate: realised width (points)": round(100 * realised["error"], 1),
            **ratios.round(2).rename(METRIC_NAMES).add_prefix("width ratio: "),
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    save("audits_plans", pd.DataFrame([line for name in REAL for line in compare(name)]))
