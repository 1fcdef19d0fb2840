"""Raters who saw only some rows, keyword rules that saw them all, and sparse panels."""

import json

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

X, _, Y, VOTES = two_classes()


def keyword_rules(reported, seed=0):
    """Each rule fires on 60% of the rows of its class, and on 5% of the others."""
    rates = np.where(Y.to_numpy()[:, None] == reported, 0.6, 0.05)
    fires = np.random.default_rng(seed).random(rates.shape) < rates
    return pd.DataFrame(np.where(fires, reported, np.nan)).add_prefix("rule")


def majority_error(votes, truth):
    """A tie counts as half an error."""
    margin = votes.eq(truth, axis=0).sum(axis=1) - votes.eq(1 - truth, axis=0).sum(axis=1)
    return (1 - np.sign(margin)).mean() / 2


def saved(fit, path):
    gm.write_fit(fit, path / "fit.json", data=True)
    return gm.read_fit(path / "fit.json")


@pytest.mark.parametrize(("size", "accuracy"), [(10, 0.95), (20, 0.8), (50, 0.9)])
def test_sorted_batches_with_their_own_raters_do_as_well_as_the_majority(size, accuracy):
    rng = np.random.default_rng(0)
    truth = pd.Series(np.sort(Y))
    rows = np.arange(400)
    votes = np.full((400, 3 * 400 // size), np.nan)
    for member in range(3):
        is_right = rng.random(400) < accuracy
        votes[rows, 3 * (rows // size) + member] = truth.where(is_right, 1 - truth)
    votes = pd.DataFrame(votes)
    fit = gm.gmmsslm(rng.normal(truth), votes=votes, ncov=1)
    assert (gm.predict(fit) != truth).mean() <= majority_error(votes, truth) + 0.015
    assert gm.rater_table(fit, by="rater").votes.eq(size).all()


def test_an_expert_who_confirms_one_class_is_ranked_best():
    votes = VOTES.assign(expert=Y[Y == 1][:60])
    best = gm.rater_table(gm.gmmsslm(X, votes=votes), by="rater").iloc[-1]
    assert (best.rater, best.votes) == ("expert", 60)


@pytest.mark.parametrize("reported", [[0, 1] * 3, [0, 1, 1, 1, 1, 1]])
def test_undeclared_rules_do_as_well_as_the_majority_and_keep_their_own_votes(reported, tmp_path):
    rules = keyword_rules(reported)
    fit = gm.gmmsslm(X, votes=rules, ncov=1)
    assert (gm.predict(fit) != Y).mean() <= majority_error(rules, Y)
    table = gm.rater_table(fit, by="rater").set_index("rater")
    assert_allclose(table.votes[rules.columns], rules.count())
    assert gm.rater_table(fit).lower.notna().all()
    assert gm.predict(saved(fit, tmp_path), type="prob").equals(gm.predict(fit, type="prob"))


def test_a_declaration_equals_writing_out_the_missing_votes(tmp_path):
    rules = keyword_rules([0, 1, 1, 1])
    written_out = rules.fillna(1 - rules.max())
    declared = gm.as_votes(rules, saw_every_row=rules.columns)
    fit = saved(gm.gmmsslm(X, votes=declared, ncov=1), tmp_path)
    expected = gm.gmmsslm(X, votes=written_out, ncov=1)
    assert fit.loglik == pytest.approx(expected.loglik)
    assert gm.update(fit, dat=X[:300]).loglik == pytest.approx(
        gm.update(expected, dat=X[:300]).loglik
    )
    errors = [gm.tidy(gm.assess(each, folds=2, rng=0)).estimate for each in (fit, expected)]
    assert_allclose(*errors)
    for n_votes in (0, 1):
        row = [rules.count(axis=1).eq(n_votes).idxmax()]
        for votes in (rules.loc[row], written_out.loc[row]):
            assert_allclose(
                gm.predict(fit, X.loc[row], "prob", votes=votes),
                gm.predict(expected, X.loc[row], "prob", votes=written_out.loc[row]),
            )


def test_rules_for_one_class_need_a_declaration():
    rules = keyword_rules([1] * 4)
    votes = rules.assign(person=VOTES.p)
    with pytest.warns(gm.DataWarning, match=mentions("'rule0'", "saw_every_row=[]")):
        gm.study(X, votes=votes)
    gm.study(X, votes=gm.as_votes(votes, saw_every_row=[]))
    for table in (votes, rules):
        declared = gm.as_votes(table, saw_every_row=rules.columns)
        fit = gm.gmmsslm(X, votes=declared, classes=[0, 1], ncov=1)
        assert (gm.predict(fit) != Y).mean() < 0.08


def test_a_declaration_that_cannot_be_used_is_named():
    with pytest.raises(ValueError, match=mentions("saw_every_row", "'z'")):
        gm.as_votes(VOTES, saw_every_row=["z"])
    with pytest.warns(gm.DataWarning, match=mentions("saw_every_row", "'p'")):
        gm.study(X, votes=gm.as_votes(VOTES.assign(p=VOTES.p[:99]), saw_every_row=["p", "q"]))
    rules = keyword_rules([0, 1] * 2)
    fit = gm.gmmsslm(X, votes=rules, ncov=1)
    with pytest.raises(ValueError, match=mentions("saw_every_row", "'rule0'")):
        gm.predict(fit, X, votes=gm.as_votes(rules, saw_every_row=["rule0"]))


def test_a_file_without_a_declaration_counts_missing_votes_only_beside_other_votes(tmp_path):
    rules = keyword_rules([0, 1, 1, 1])
    fit = gm.gmmsslm(X, votes=gm.as_votes(rules, saw_every_row=rules.columns), ncov=1)
    path = tmp_path / "fit.json"
    gm.write_fit(fit, path)
    document = json.loads(path.read_text())
    del document["raters"]["saw_every_row"], document["raters"]["sharing"], document["checksum"]
    path.write_text(json.dumps(document))
    expected = gm.predict(fit, X[:50], "prob", votes=rules[:50])
    expected[rules[:50].isna().all(axis=1)] = gm.predict(fit, X[:50], "prob")
    assert_allclose(gm.predict(gm.read_fit(path), X[:50], "prob", votes=rules[:50]), expected)


def test_a_saved_autofit_of_votes_gives_the_same_training_probabilities(tmp_path):
    dat = X.assign(flag=1.0 * (X.u + Y > 0.5))
    auto = gm.autofit(dat, votes=VOTES, candidates=["LDA", "QDA"], rng=0)
    assert len(auto.members) > 1
    assert gm.predict(saved(auto, tmp_path), type="prob").equals(gm.predict(auto, type="prob"))


def test_new_rows_with_the_training_votes_are_still_new():
    fit = gm.gmmsslm(X, votes=VOTES, ncov=1)
    together = gm.predict(fit, X + 1, "prob", votes=VOTES)
    assert_allclose(together[:10], gm.predict(fit, X[:10] + 1, "prob", votes=VOTES[:10]))


def test_raters_of_very_unequal_activity_all_get_intervals():
    rng = np.random.default_rng(0)
    truth = rng.integers(8, size=1000)
    dat = rng.normal(size=(1000, 2)) + 0.5 * rng.normal(size=(8, 2))[truth]
    activity = np.arange(1, 60) ** -1.3
    accuracy = rng.uniform(0.5, 0.95, 59)
    order = (rng.exponential(size=(1000, 59)) / activity).argsort(axis=1)
    row, place = np.nonzero(np.arange(3) < rng.integers(1, 4, (1000, 1)))
    rater = order[row, place]
    is_wrong = rng.random(len(row)) > accuracy[rater]
    vote = (truth[row] + is_wrong * rng.integers(1, 8, len(row))) % 8
    votes = gm.as_votes(pd.DataFrame({"row": row, "rater": rater, "vote": vote}), "long")
    table = gm.rater_table(gm.gmmsslm(dat, votes=votes, ncov=1))
    widths = table.upper - table.lower
    assert widths.notna().all()
    assert widths[table.votes > 30].median() < 0.35 < widths[table.votes < 3].median()
    assert pd.Series(accuracy[table.rater]).between(table.lower, table.upper).mean() > 0.9
