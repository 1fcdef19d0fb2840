"""No check of input objects to a valid table, and every suspicion can be answered."""

import ast
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from designs import two_classes

import gmmsslm as gm
from gmmsslm._inputs.input_warnings import warn_of_exclusive_columns
from gmmsslm._resampling.folds import independent_units
from gmmsslm._warnings import collecting

# Each makes a column from a generator and a standard normal score that depends on the class.
COLUMNS = {
    "height": lambda rng, score: 170 + 9 * score,
    "rounded": lambda rng, score: score.round(1),
    "change": lambda rng, score: score.round(),
    "age": lambda rng, score: (55 + 11 * score).round(),
    "income": lambda rng, score: np.exp(10 + 0.6 * score).round(),
    "body_mass_index": lambda rng, score: (27 + 4 * score).round(),
    "visits": lambda rng, score: rng.poisson(np.exp(0.5 + 0.4 * score)),
    "reads": lambda rng, score: rng.negative_binomial(2, 0.05, len(score)),
    "cigarettes": lambda rng, score: (score > 0.5) * rng.poisson(12, len(score)),
    "percent": lambda rng, score: np.clip(85 + 10 * score, 0, 100).round(),
    "likert": lambda rng, score: np.clip(3 + score, 1, 5).round(),
    "likert_9": lambda rng, score: np.clip(5 + 2 * score, 1, 9).round(),
    "agreement": lambda rng, score: np.clip(1.3 * score, -2, 2).round(),
    "year": lambda rng, score: rng.integers(1990, 2025, len(score)),
    "stage": lambda rng, score: rng.choice([10, 20, 30, 40], len(score)),
    "dose": lambda rng, score: rng.choice([0, 0.5, 5, 50], len(score)),
    "sex": lambda rng, score: rng.integers(1, 3, len(score)),
    "smoker": lambda rng, score: score > 0.6,
    "rare_sign": lambda rng, score: 1 * (rng.random(len(score)) < 0.04),
    "site": lambda rng, score: pd.Categorical(rng.choice(list("ABCD"), len(score))),
}
CLASS_NAMES = [[0, 1, 2, 3], [1, 2, 3, 4], ["no", "yes", "mild", "severe"], [10, 20, 30, 40]]


def valid_table(seed):
    """Draw independent rows of a few kinds of column, with their partly missing labels."""
    rng = np.random.default_rng(seed)
    n = rng.choice([12, 25, 60, 200, 600])
    proportions = [[0.5, 0.5], [0.95, 0.05], [0.6, 0.37, 0.03], [0.25] * 4][rng.integers(4)]
    g = len(proportions)
    codes = rng.choice(g, n, p=proportions)
    dat = pd.DataFrame()
    for name in rng.choice(list(COLUMNS), rng.integers(1, 7), replace=False).tolist():
        dat[name] = COLUMNS[name](rng, rng.normal(size=n) + codes - codes.mean())
    if rng.random() < 0.3:  # A good marker, which is wrong in every tenth row.
        dat["marker"] = np.where(np.arange(n) % 10 == 0, (codes + 1) % g, codes)
    if rng.random() < 0.2 and dat.shape[1] > 1:
        dat[dat.columns[-1]] = dat.iloc[:, -1].mask(rng.random(n) < 0.1)

    zm = pd.Series(CLASS_NAMES[rng.integers(4)]).iloc[codes].reset_index(drop=True)
    zm = zm.mask(rng.random(n) < rng.choice([0, 0.3, 0.7]))
    orders = [np.arange(n), codes.argsort(), np.asarray(dat.iloc[:, 0]).argsort()]
    order = orders[rng.integers(3)]
    return dat.iloc[order].reset_index(drop=True), zm.iloc[order].reset_index(drop=True)


def objections(dat, zm=None, **options):
    """Return the messages of all the checks of a table."""
    with collecting() as notices:
        warn_of_exclusive_columns(gm.study(dat, zm, **options).features)
    return [message for message, _ in notices]


def test_no_check_objects_to_seeded_valid_tables():
    messages = {seed: objections(*valid_table(seed)) for seed in range(300)}
    assert {seed: found for seed, found in messages.items() if found} == {}


def test_independent_rows_are_seldom_taken_for_copies():
    for seed in range(50):
        study = gm.study(*valid_table(seed))
        units = independent_units(study)
        assert units is None or units.max() + 1 >= study.n - max(2, 0.02 * study.n), seed


def test_one_row_for_each_year_is_no_id():
    X, z, _, _ = two_classes(60)
    assert objections(X.assign(year=range(1960, 2020)), z) == []


def test_no_check_objects_to_the_bundled_sets():
    nodules = gm.datasets.load_lung_nodules()
    names = ["haberman", "ionosphere", "sonar", "spect", "spectf", "wdbc"]
    for data in [nodules, *map(gm.datasets.load_uci, names)]:
        assert objections(data.dat, data.zm) == []
    assert objections(nodules.dat, votes=nodules.votes) == []


def test_no_check_objects_to_the_outside_sets(outside):
    paths = sorted(outside("partial").glob("*.csv"))
    tables = {path.stem: pd.read_csv(path) for path in paths}
    features = {}
    for name, table in tables.items():
        if "label" not in table:
            continue
        dat = table.loc[:, :"label"].iloc[:, :-1]
        text_columns = dat.select_dtypes(exclude="number").columns
        features[name] = dat.astype(dict.fromkeys(text_columns, "category"))
        for labels in (table.label, table.truth):
            assert objections(features[name], labels, groups=table.get("group")) == [], name
    assert len(features) >= 13

    assert objections(features["music"], votes=gm.as_votes(tables["music_votes"], "long")) == []
    for name in ("vowels", "cifar10h"):
        votes = gm.as_votes(tables[f"{name}_counts"].set_index("row"), "counts")
        assert objections(features[name], votes=votes) == []
    for data in [gm.datasets.load_gastro(), *map(gm.datasets.load_uci, ["pima", "transfusion"])]:
        assert objections(data.dat, data.zm) == []


X, Z, Y, VOTES = two_classes()
SUSPICIONS = {
    "marker": lambda: gm.study(X.assign(**{"HER2+ (stain)": Y}), Z),
    "votes": lambda: gm.study(X.assign(marker=VOTES.p), votes=VOTES[:200]),
    "id": lambda: gm.study(X.assign(rank=X.x.rank()), Z),
    "code": lambda: gm.study(X.assign(u=X.u.mask(X.index < 3, 999)), Z),
    "levels": lambda: gm.study(X.assign(gene=pd.Categorical(["Aa", "aa"] * 200)), Z),
    "classes": lambda: gm.study(X, Z.map({0: "Aa", 1: "aa"}).astype("category")),
    "indicators": lambda: gm.gmmsslm(X.assign(a=X.index < 130, b=X.index > 270), Z, type="ign"),
    "separation": lambda: gm.study(X, Z, covariates=(Z.isna() & (X.u > 0)).rename("late")),
    "costs": lambda: gm.predict(gm.lda(X, Z), X, costs=[[0, 1], [2, 3]]),
}


@pytest.mark.parametrize("name", SUSPICIONS)
def test_the_filter_that_a_warning_names_silences_it(name):
    with pytest.warns(gm.DataWarning) as caught:
        SUSPICIONS[name]()
    arguments = re.search(r"warnings\.filterwarnings(\(.*\))", str(caught[0].message))[1]
    with warnings.catch_warnings():
        warnings.simplefilter("error", gm.DataWarning)
        warnings.filterwarnings(*ast.literal_eval(arguments))
        SUSPICIONS[name]()
        with pytest.raises(gm.DataWarning):  # Other warnings are still given.
            gm.study(X.assign(patient_id=range(400)), Z)


def test_the_other_answers_that_warnings_name():
    assert objections(X, Z.fillna(99)) != []
    assert objections(X, Z.fillna(99), na_values=[]) == []
    with_unused = Z.astype("category").cat.add_categories([2])
    assert objections(X, with_unused) != []
    assert objections(X, with_unused.cat.remove_unused_categories()) == []
