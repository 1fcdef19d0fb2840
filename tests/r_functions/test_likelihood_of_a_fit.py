"""On its training rows, a fit's log-likelihood is recovered with every part of its study."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from wording import mentions

import gmmsslm as gm

pytestmark = pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")

X, Z, Y, VOTES = two_classes(n=200)
ROW = np.arange(200)
UNSEEN = Z.isna() & (ROW % 3 == 0)
PARTS = {
    "unseen": UNSEEN,
    "weights": 1 + ROW % 3,
    "sampling_weights": 1.5 + ROW % 3,
    "late": Y[::4],
    "covariates": pd.DataFrame({"site": np.where(ROW % 5 < 2, "a", "b")}),
}


@pytest.mark.parametrize("names", [[name] for name in PARTS] + [["unseen", "late", "covariates"]])
def test_the_fits_own_value(names):
    study = gm.study(X, Z, **{name: PARTS[name] for name in names})
    fit = gm.gmmsslm(study, ncov=1)
    for rows in [(X, Z), (X.iloc[::-1, ::-1], Z), (study,)]:
        assert gm.loglk_full(*rows, paralist=fit) == pytest.approx(fit.loglik)
        terms = gm.loglk_ig(*rows, paralist=fit) + gm.loglk_miss(*rows, paralist=fit)
        assert terms == pytest.approx(fit.loglik)
    assert gm.loglk_full(X, Z, fit) == pytest.approx(fit.loglik)
    if "covariates" in names:
        with_site = X.join(PARTS["covariates"])
        assert gm.loglk_full(with_site, Z, fit) == pytest.approx(fit.loglik)


def test_unseen_rows_enter_only_the_ignorable_term(tmp_path):
    fit = gm.gmmsslm(X, Z, ncov=1, unseen=UNSEEN)
    plain = {"pi": fit.pi, "mu": fit.mu, "sigma": fit.sigma, "xi": fit.xi}
    of_seen_rows = gm.loglk_miss(X[~UNSEEN], Z[~UNSEEN], plain)
    assert gm.loglk_miss(X, Z, fit) == pytest.approx(of_seen_rows)
    assert gm.loglk_miss(X[~UNSEEN], Z[~UNSEEN], fit) == pytest.approx(of_seen_rows)
    assert gm.loglk_full(gm.study(X, Z), paralist=fit) == pytest.approx(gm.loglk_full(X, Z, plain))

    gm.write_fit(fit, tmp_path / "fit.json")
    without_rows = gm.read_fit(tmp_path / "fit.json")
    for labels, model in [(Z, without_rows), (Y, fit)]:
        with pytest.raises(ValueError, match=mentions("unseen", "study")):
            gm.loglk_full(X, labels, model)
    study = gm.study(X, Z, unseen=UNSEEN)
    assert gm.loglk_full(study, paralist=without_rows) == pytest.approx(fit.loglik)


def test_the_weights_of_other_kinds_of_result():
    weights = PARTS["weights"]
    rows = X.index.repeat(weights)
    for model in (
        gm.lda(X, Z, weights=weights),
        gm.select(X, Z, type="ign", covariance="EEE", features="forward", weights=weights),
    ):
        assert gm.loglk_ig(X, Z, model) == pytest.approx(gm.loglk_ig(X.loc[rows], Z[rows], model))


def test_votes_are_refused_by_name():
    fit = gm.gmmsslm(X, Z, votes=VOTES)
    with pytest.raises(ValueError, match=mentions("votes", "loglik")):
        gm.loglk_ig(X, Z, fit)
    plain = {"pi": fit.pi, "mu": fit.mu, "sigma": fit.sigma}
    assert gm.loglk_ig(gm.study(X, Z), paralist=fit) == pytest.approx(gm.loglk_ig(X, Z, plain))
