"""cross_validate against plain loops, hand-worked cases and spies on what each fit sees."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from wording import mentions

import gmmsslm as gm
from gmmsslm._resampling.folds import assign_folds


@pytest.fixture(scope="module")
def data():
    truth = {"pi": [0.6, 0.4], "mu": [[0, 2], [0, 1]], "sigma": np.dstack([np.eye(2)] * 2)}
    rows = gm.rmix(90, **truth, rng=1)
    dat = pd.DataFrame(rows.Y, [f"r{j}" for j in range(90)], ["u", "v"])
    clust = pd.Series(np.array(["a", "b"])[rows.clust - 1], dat.index)
    return dat, clust.mask(gm.rlabel(rows.Y, **truth, xi=[0.5, 1], rng=2) == 1), clust


def predicting(rule):
    return lambda dat, zm: SimpleNamespace(predict=rule)


def spy(seen):
    def method(dat, zm):
        seen.append((dat, zm))
        return SimpleNamespace(predict=lambda new: ["a"] * len(new))

    return method


def test_built_in_methods_match_a_plain_loop(data):
    dat, zm, clust = data
    seen = []
    gm.cross_validate(*data, folds=3, methods={"spy": spy(seen)})
    table = gm.cross_validate(*data, folds=3, against=["ign"], prior=1, density_weight=0.5)
    recipes = {
        "com": lambda x, z: gm.gmmsslm(x, clust[x.index], type="com", prior=1),
        "ign": lambda x, z: gm.gmmsslm(x, z, type="ign", prior=1, density_weight=0.5),
        "full": lambda x, z: gm.gmmsslm(x, z, prior=1, density_weight=0.5),
        "labelled": lambda x, z: gm.gmmsslm(x[z.notna()], z.dropna(), type="com", prior=1),
    }
    wrong = pd.DataFrame(0.0, dat.index, list(recipes))
    for name, recipe in recipes.items():
        loglik = 0
        for train, labels in seen:
            fit, test = recipe(train, labels), dat.drop(train.index)
            wrong.loc[test.index, name] = 1.0 * (gm.predict(fit, test) != clust[test.index])
            loglik += gm.mean_loglik(test, clust[test.index], fit) * len(test) / len(dat)
        assert table.loglik[name] == pytest.approx(loglik)
    paired = wrong.sub(wrong.ign, axis=0)
    expected = [wrong.mean(), stats.sem(wrong), paired.mean(), stats.sem(paired)]
    columns = ["error", "error_se", "minus_ign", "minus_ign_se"]
    np.testing.assert_allclose(table.loc[list(recipes), columns].T, expected, atol=1e-12)
    assert table.error["majority"] == (clust != zm.mode()[0]).mean()
    assert table.fits.tolist() == [3] * 5
    assert not table.attrs


def test_leave_one_out_by_hand():
    # Left out, 4 is nearer to the mean of b (6.5) than to that of its own class (0.5).
    x, z = [0, 1, 4, 6, 7, 6.5], list("aaabbb")
    table = gm.cross_validate(x, z, folds=6, methods=["labelled", "majority"], ncov=1)
    assert table.error.tolist() == [1 / 6, 1]


def test_fixed_parameters_give_r_s_rate_if_they_name_the_classes(data):
    dat, _, clust = data
    fixed = {"pi": [0.2, 0.8], "mu": [[0, 2], [0, 1]], "sigma": np.eye(2)}
    with pytest.raises(ValueError, match=mentions("pi", "Series")):
        gm.cross_validate(*data, methods={"fixed": lambda dat, zm: fixed})
    named = fixed | {"pi": pd.Series(fixed["pi"], ["a", "b"])}
    table = gm.cross_validate(*data, methods={"fixed": lambda dat, zm: named})
    expected = gm.erate(dat, **fixed, clust=clust.map({"a": 1, "b": 2}))
    assert table.erate["fixed"] == pytest.approx(expected)


def test_repeats_and_copies_within_groups_do_not_shrink_the_standard_error(data):
    methods = {"rule": predicting(lambda new: np.where(new.u > 1, "b", "a"))}
    once = gm.cross_validate(*data, methods=methods).iloc[0]
    tripled = [pd.concat([part] * 3) for part in data]
    often = gm.cross_validate(*tripled, groups=tripled[0].index, repeats=4, methods=methods).iloc[0]
    assert often.error_se == pytest.approx(once.error_se)
    assert once.error_se == pytest.approx(np.sqrt(once.error * (1 - once.error) / 89))
    assert often.repeat_sd == 0
    assert np.isnan([once.repeat_sd, once.loglik, once.erate]).all()


def test_spread_over_repeats(data):
    predictions = iter("aabbaa")
    methods = {"rule": predicting(lambda new: [next(predictions)] * len(new))}
    proportion = (data[2] == "b").mean()
    table = gm.cross_validate(*data, folds=2, repeats=3, methods=methods)
    assert table.repeat_sd["rule"] == pytest.approx(
        np.std([proportion, 1 - proportion, proportion], ddof=1)
    )


def test_reduce_and_methods_see_only_training_rows_and_zm(data):
    dat, zm, clust = data
    wide = dat.join(pd.DataFrame(0.0, dat.index, [f"zero{j}" for j in range(300)]))
    groups, reduced, fitted = pd.Series(np.arange(90) // 3, dat.index), [], []

    def reduce(train, labels):
        reduced.append((train, labels))
        return SimpleNamespace(transform=lambda new: new[["u", "v"]])

    methods = {"com": "com", "spy": spy(fitted)}
    shared = {"groups": groups, "folds": groups % 5}
    table = gm.cross_validate(wide, zm, clust, reduce=reduce, methods=methods, **shared)
    for train, labels in reduced + fitted:
        assert labels.fillna("").tolist() == zm[train.index].fillna("").tolist()
        assert not set(groups[train.index]) & set(groups.drop(train.index))
    assert sorted(row for train, _ in reduced for row in dat.drop(train.index).index) == sorted(
        dat.index
    )
    narrow = gm.cross_validate(*data, methods=["com"], **shared)
    pd.testing.assert_series_equal(table.loc["com"], narrow.loc["com"])


@pytest.mark.parametrize("size", [1, 3])
def test_folds_are_stratified(size):
    strata = np.repeat([0, 1, 2], [150, 36, 15])
    assigned = assign_folds(strata, np.arange(201) // size, 5, np.random.default_rng(0))
    assert np.ptp(pd.crosstab(strata, assigned).to_numpy(), axis=1).max() <= size


def test_the_form_of_the_input_and_the_workers_do_not_matter(data):
    dat, zm, clust = data
    options = {"folds": 2, "methods": ["ign", "majority"], "rng": 5}
    expected = gm.cross_validate(*data, **options)
    numbered = [part.map({"a": 0, "b": 7}).to_numpy(float) for part in (zm, clust)]
    for table in (
        gm.cross_validate(dat.assign(z=zm, c=clust), "z", "c", **options),
        gm.cross_validate(dat, zm[::-1].astype("category"), clust.astype("category"), **options),
        gm.cross_validate(dat.to_numpy(), *numbered, **options),
        gm.cross_validate(*data, **options, n_jobs=2),
    ):
        pd.testing.assert_frame_equal(table, expected)


def test_without_clust_only_labelled_rows_are_scored(data):
    dat, zm, _ = data
    with pytest.warns(gm.DataWarning, match=mentions("clust", "optimistic")):
        table = gm.cross_validate(dat, zm, prior=1)
    assert table.index.tolist() == ["ign", "full", "labelled", "majority"]
    assert table.error["majority"] == pytest.approx(zm.value_counts(normalize=True).min())


def test_a_failed_fold_counts_as_errors(data):
    def perfect_but_once(train, labels):
        if "r0" not in train.index:
            raise ValueError("no luck")
        return SimpleNamespace(predict=lambda new: data[2][new.index])

    with pytest.warns(gm.ConvergenceWarning, match=mentions("'mine'", 1, 5, "no luck")):
        table = gm.cross_validate(*data, methods={"mine": perfect_but_once})
    assert table.loc["mine", ["error", "failed"]].tolist() == [0.2, 1]


def test_a_full_fit_needs_no_missing_label_here_and_unconverged_fits_are_counted(data):
    dat, _, clust = data
    table = gm.cross_validate(dat, clust)
    assert table.error.full == table.error.ign
    table = gm.cross_validate(*data, methods=["com", "full"], iter_max=0)
    assert table.unconverged.tolist() == [0, 5]


def test_a_class_that_a_fit_never_saw_is_missed(data):
    dat, zm, clust = data
    clust = clust.mask(zm.isna(), "c")
    table = gm.cross_validate(dat, zm, clust, methods=["labelled"]).iloc[0]
    assert table.error >= zm.isna().mean()
    assert table.loglik == -np.inf


def test_warnings_from_folds_come_once(data):
    def noisy(dat, zm):
        gm.initialvalue(dat, zm.fillna("?"))
        return gm.initialvalue(dat, zm)

    with pytest.warns(gm.DataWarning, match=mentions("'?'", "na_values")) as caught:
        gm.cross_validate(*data, methods={"noisy": noisy})
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"ncov": 3}, ["ncov", 3]),
        ({"fold": 3}, ["'fold'"]),
        ({"folds": 91}, ["folds", 91, 90]),
        ({"groups": [None, 1] * 45}, ["groups", 45]),
        ({"methods": ["ful"]}, ["methods", "'ful'"]),
        ({"methods": ["com"], "clust": None}, ["'com'", "clust"]),
        ({"methods": ["majority"], "prior": 1}, ["'prior'"]),
        ({"methods": {"f": lambda x, z: gm.gmmsslm(x, z, ncov=3)}}, ["ncov", 3]),
        ({"methods": {"f": lambda x, z: None}}, ["'f'", "NoneType"]),
        ({"methods": {"f": predicting(lambda new: [0] * len(new))}}, ["'f'", 0, "'a'", "'b'"]),
        ({"methods": {"f": predicting(lambda new: ["a"])}}, ["'f'", 1, 18]),
        ({"against": "mine"}, ["against", "'mine'"]),
        ({"reduce": lambda x, z: x}, ["reduce", "DataFrame"]),
        ({"reduce": lambda x, z: gm.datasets.pca(x, 5)}, ["n_components"]),
        ({"clust": [1, 2] * 45}, ["zm", "clust", "'a'"]),
    ],
)
def test_mistakes_raise(data, options, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.cross_validate(*data[:2], **{"clust": data[2], **options})
