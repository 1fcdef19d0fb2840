"""What R sends: whole numbers as floats, the integer NA as −2147483648, and the numeric NA."""

import numpy as np
import pandas as pd
import pytest
from wording import mentions

import gmmsslm as gm

NA = -2147483648
MODEL = {"pi": [0.5, 0.5], "mu": [[0, 2], [0, 1]], "sigma": np.eye(2)}
XI = [0.5, -0.5]


@pytest.fixture(scope="module")
def rows():
    """Features, labels with NaN, and the true classes."""
    drawn = gm.rmix(120, **MODEL, rng=0)
    is_missing = gm.rlabel(drawn.Y, **MODEL, xi=XI, rng=0) == 1
    return drawn.Y, np.where(is_missing, np.nan, drawn.clust), drawn.clust


@pytest.fixture(scope="module")
def fit(rows):
    return gm.gmmsslm(*rows[:2], type="ign", ncov=1)


def as_r_integers(values):
    return np.nan_to_num(values, nan=NA).astype(np.int32)


# Each call takes the type of its whole numbers, the features, the labels and a fit.
CALLS = {
    "rmix": lambda k, x, y, fit: gm.rmix(k(5), **MODEL, rng=k(1)).Y,
    "rlabel": lambda k, x, y, fit: gm.rlabel(x, **MODEL, xi=XI, rng=k(1)),
    "initialvalue": lambda k, x, y, fit: gm.initialvalue(x, y, g=k(2), ncov=k(1)).sigma,
    "gmmsslm": lambda k, x, y, fit: (
        gm.gmmsslm(x, y, type="ign", ncov=k(1), starts=k(2), iter_max=k(99), rng=k(1)).mu
    ),
    "par2list": lambda k, x, y, fit: gm.par2list([-1, 1, 0, 0, 3, -4], k(2), k(1), k(1)).mu,
    "get_entropy": lambda k, x, y, fit: gm.get_entropy(x, k(120), k(2), k(2), paralist=fit),
    "lda": lambda k, x, y, fit: gm.lda(x, y, iter_max=k(500)).mu,
    "confint": lambda k, x, y, fit: gm.confint(fit, k(1)),
    "confint of several": lambda k, x, y, fit: gm.confint(fit, parm=[k(0), k(2)]),
    "bootstrap": lambda k, x, y, fit: gm.tidy(gm.bootstrap_gmmsslm(fit, B=k(20), rng=k(1))),
    "cross_validate": lambda k, x, y, fit: gm.tidy(
        gm.cross_validate(x, y, methods="ign", folds=k(3), repeats=k(2), rng=k(1), n_jobs=k(1))
    ),
    "audit_sheet": lambda k, x, y, fit: gm.audit_sheet(fit, k(9), labelled=k(5), rng=k(1)),
    "audit_size": lambda k, x, y, fit: gm.audit_size(
        gm.assess(fit, folds=k(3)), sizes=[k(20)], rng=k(1)
    ),
    "choose_rows": lambda k, x, y, fit: gm.choose_rows(fit, k(5), rng=k(1)),
    "simulate": lambda k, x, y, fit: gm.simulate(fit, n=k(9), rng=k(1)),
    "true_error": lambda k, x, y, fit: gm.true_error(fit, fit, points=k(4096), rng=k(1)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CALLS)
def test_whole_floats_give_what_integers_do(name, rows, fit):
    with_floats = CALLS[name](float, *rows[:2], fit)
    with_integers = CALLS[name](int, *rows[:2], fit)
    assert repr(with_floats) == repr(with_integers)


def test_too_many_folds_are_reduced_when_given_as_a_float(rows):
    with pytest.warns(UserWarning, match=mentions("folds", 100)):
        gm.assess(rows[0], rows[2], method="LDA", folds=100.0)


@pytest.mark.parametrize("option", [{"ncov": 1.5}, {"rng": 1.5}, {"rng": np.nan}, {"rng": NA}])
def test_other_numbers_are_refused(option, rows):
    with pytest.raises(ValueError, match=mentions(*option)):
        gm.gmmsslm(*rows[:2], **option)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.Series, pd.DataFrame])
def test_integer_na_is_a_missing_label(form, rows, fit):
    labels = form(as_r_integers(rows[1]))
    from_r = gm.gmmsslm(rows[0], labels, type="ign", ncov=1)
    assert from_r.classes.tolist() == [1, 2]
    np.testing.assert_array_equal(from_r.mu, fit.mu)
    assert np.min(labels) == NA, "The caller's labels were changed."


@pytest.mark.parametrize(
    "form", [np.asarray, pd.DataFrame, lambda x: {"a": x[:, 0].tolist(), "b": x[:, 1].tolist()}]
)
def test_integer_na_is_a_missing_feature(form, rows):
    features = np.round(10 * rows[0])
    features[:4, 0] = np.nan
    study = gm.study(form(as_r_integers(features)), rows[1])
    np.testing.assert_array_equal(study.features.rows.T, features)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_numeric_na_is_a_missing_feature_and_draws_no_warning(rows):
    features = rows[0].copy()
    features[:4, 0] = np.nan
    expected = gm.gmmsslm(features, rows[1], type="ign", ncov=1)
    features.view(np.uint64)[:4, 0] = 0x7FF00000000007A2  # the bits of R's NA_real_
    from_r = gm.gmmsslm(features, rows[1], type="ign", ncov=1)
    np.testing.assert_array_equal(from_r.mu, expected.mu)


@pytest.mark.parametrize("keyword", ["groups", "weights", "covariates"])
def test_integer_na_is_refused_where_nan_is(keyword, rows):
    values = [NA, *(1 + np.arange(119) % 7).tolist()]
    with pytest.raises(ValueError, match=mentions(keyword, "missing")):
        gm.study(*rows[:2], **{keyword: values})


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_integer_na_is_no_vote(form):
    votes = gm.as_votes(form(np.array([[1, 1], [2, NA], [NA, 2]], dtype=np.int32)))
    assert votes.classes.tolist() == [1, 2]
    assert repr(votes) == repr(gm.as_votes(form([[1, 1], [2, np.nan], [np.nan, 2]])))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_integer_na_is_not_verified(rows, fit):
    verified = np.where(np.arange(120) % 2, np.nan, rows[2])
    from_r = gm.assess(fit, audit=as_r_integers(verified).tolist(), folds=3)
    pd.testing.assert_frame_equal(gm.tidy(from_r), gm.tidy(gm.assess(fit, audit=verified, folds=3)))
