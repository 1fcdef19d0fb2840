"""Valid tables of votes pass without a word, and mistaken ones do not."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from wording import mentions

import gmmsslm as gm
from gmmsslm.datasets import consensus_labels

X, _, Y, VOTES = two_classes()


def valid_panel(seed):
    """Draw features and votes, in varied sizes, orders and formats."""
    rng = np.random.default_rng(seed)
    n = rng.choice([12, 25, 60, 200, 600])
    g = rng.choice([2, 3, 5])
    n_raters = rng.choice([2, 3, 5, 12])
    prevalence = np.append(rng.choice([1, 1, 9]), np.ones(g - 1))
    prevalence[-1] *= rng.choice([1, 0.3])
    truth = rng.choice(g, n, p=prevalence / prevalence.sum())
    truth[:g] = np.arange(g)
    dat = rng.normal(size=(n, 2)) + np.outer(truth, [rng.uniform(1.5, 3), 0])
    orders = [np.arange(n), truth.argsort(), dat[:, 0].argsort(), np.lexsort([dat[:, 0], truth])]
    order = orders[rng.integers(4)]
    truth = truth[order]
    dat = pd.DataFrame(dat[order])

    is_wrong = rng.random((n, n_raters)) > rng.uniform(0.8, 0.97, n_raters)
    votes = (truth[:, None] + is_wrong * rng.integers(1, g, (n, n_raters))) % g
    layout = rng.choice(["complete", "sparse", "batches", "counts"])
    if layout == "batches":
        rater = (np.arange(n)[:, None] // 10) * n_raters + np.arange(n_raters)
        long = {"row": np.arange(n).repeat(n_raters), "rater": rater.ravel(), "vote": votes.ravel()}
        return dat, pd.DataFrame(long), "long"
    wide = pd.DataFrame(votes)
    if layout != "complete":
        wide = wide.mask(rng.random(votes.shape) < rng.choice([0, 0.3]))
    if layout == "counts":
        return dat, pd.DataFrame({k: wide.eq(k).sum(axis=1) for k in range(g)}), "counts"
    return dat, wide, None


@pytest.mark.filterwarnings("error")
def test_valid_panels_draw_no_warning():
    for seed in range(150):
        dat, table, layout = valid_panel(seed)
        assert gm.study(dat, votes=gm.as_votes(table, layout)).n == len(dat)


def test_unusual_counts_and_names_are_accepted():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame({"task": VOTES.sum(axis=1), "rest": 5 - VOTES.sum(axis=1)})
    leading = pd.DataFrame(rng.poisson([20, 2, 1], (400, 3)))
    for table in (counts, counts.assign(rare=1 * (rng.random(400) < 0.03)), leading):
        assert set(gm.as_votes(table, "counts").classes) == set(table.columns)
    assert len(gm.as_votes(VOTES.rename(columns={"p": "judge", "q": "coder"})).raters) == 5


@pytest.mark.parametrize("layout", [None, "wide"])
def test_a_total_among_raters_is_refused(layout):
    for votes in (VOTES, VOTES.mask(np.eye(400, 5, dtype=bool))):
        with pytest.raises(ValueError, match=mentions("'total'", "drop")):
            gm.as_votes(votes.assign(total=votes.sum(axis=1)), layout)


@pytest.mark.parametrize("line", [5, 120, 200, 300])
def test_a_deleted_line_draws_a_warning_unless_the_index_is_kept(line):
    with pytest.warns(gm.DataWarning, match=mentions("votes", "index", "deleted")):
        gm.study(X, votes=VOTES.drop(line).reset_index(drop=True))
    assert gm.study(X, votes=VOTES.drop(line)).labels.unlabelled.sum() == 1


def test_missing_codes_declared_later_give_the_same_votes():
    long = pd.DataFrame(
        {"row": [0, 0, 0, 1, 1, 2], "rater": list("aabacc"), "vote": list("x?yx??")}
    )
    with pytest.warns(gm.DataWarning):
        first = gm.as_votes(long, "long")
    later = gm.as_votes(first, na_values="?")
    assert later.table.equals(gm.as_votes(long, "long", na_values="?").table)
    assert (later.raters.tolist(), later.ties.tolist()) == (["a", "b"], [0])
    assert later.duplicates.empty


def test_the_consensus_of_read_votes_is_that_of_their_table():
    table = pd.DataFrame({"a": ["x", None, "?", "y"], "b": ["x", None, "y", "y"]}, list("dcba"))
    for votes in (table, gm.as_votes(table, na_values=[])):
        with pytest.warns(gm.DataWarning, match=mentions("'c'")):
            clust = consensus_labels(votes, na_values="?").clust
        assert list(clust.fillna("-").items()) == list(zip("dcba", "x-yy", strict=True))
