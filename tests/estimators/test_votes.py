"""Fits to raters' votes, against the likelihood written out and cases with a known result."""

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, ndtri
from wording import mentions

import gmmsslm as gm

DAT, _, CLUST = simulate(200, 1)


def panel(accuracies, clust, seen=1.0, seed=1):
    rng, shape = np.random.default_rng(seed), (len(clust), len(accuracies))
    truth = np.asarray(clust)[:, None]
    votes = np.where(rng.random(shape) < accuracies, truth, 3 - truth)
    return pd.DataFrame(votes, clust.index).mask(rng.random(shape) > seen)


WIDE = panel([0.9, 0.8, 0.65], CLUST, 0.7)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, votes=WIDE)


def slow_joint(pi, mu, variance, confusion):
    joint = (
        pi * np.exp(-((DAT.to_numpy() - mu) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    )
    for (row, rater), vote in np.ndenumerate(WIDE):
        if not np.isnan(vote):
            joint[row] *= confusion[rater, :, int(vote) - 1]
    return joint


def test_likelihood_classes_and_errors_against_the_model_written_out(base_fit):
    confusion, strength, _ = base_fit.raters
    joint = slow_joint(
        base_fit.pi.to_numpy(), base_fit.mu.to_numpy(), base_fit.sigma.ravel(), confusion
    )
    assert base_fit.loglik == pytest.approx(np.log(joint.sum(1)).sum())
    # Leaving a row's own votes out of the raters' tables changes its posterior only a little.
    ours, plain = gm.predict(base_fit, type="prob").to_numpy(), joint / joint.sum(1, keepdims=True)
    assert 1e-4 < np.abs(ours - plain).mean() < 0.005
    assert base_fit.n_unlabelled == WIDE.isna().all(axis=1).sum() > 0

    def penalised(x):
        right = expit(x[5:]).reshape(3, 2)
        probabilities = np.stack([right * [1, -1] + [0, 1], right * [-1, 1] + [1, 0]], axis=-1)
        joint = slow_joint(np.array([1 - x[0], x[0]]), x[1:3], x[3:5], probabilities)
        # To second order, shrinkage ties each rater's logits to their free pooled value. The
        # two habits of a rater take back two thirds of that tie.
        moves, binding = (x - centre)[5:].reshape(3, 2), strength * confusion.prod(2) / 3
        pooled = (binding * moves).sum(0) ** 2 / (binding.sum(0) * (1 + 1.5 / strength))
        return np.log(joint.sum(1)).sum() - ((binding * moves**2).sum() - pooled.sum()) / 2

    table = gm.rater_table(base_fit)
    centre, steps = np.append(gm.coef(base_fit)[1:], logit(table.accuracy)), 1e-4 * np.eye(11)
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    hessian = [
        [sum(s * penalised(centre + i * a + j * b) for i, j, s in corners) / 4e-8 for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(-np.array(hessian))))
    assert_allclose(np.sqrt(np.diag(gm.vcov(base_fit)))[1:], errors[:5], rtol=2e-3)
    assert_allclose(
        (logit(table.upper) - logit(table.accuracy)) / ndtri(0.975), errors[5:], rtol=2e-3
    )


def test_the_sandwich_is_how_the_estimates_follow_each_rows_weight(base_fit):
    def moved(row):
        weights = 1 + 0.5 * (np.arange(200) == row)
        return 2 * (
            gm.coef(gm.gmmsslm(DAT, votes=WIDE, weights=weights, paralist=base_fit))
            - gm.coef(base_fit)
        )

    influence = np.array([moved(row) for row in range(200)])
    assert_allclose(np.diag(gm.vcov(base_fit, sandwich=True)), 200 * influence.var(0), rtol=0.15)


def test_good_raters_outweigh_a_stubborn_majority():
    truth = pd.Series(list("xy") * 10)
    votes = pd.DataFrame({j: truth if j < 3 else "x" for j in range(7)}).assign(one=truth[:1])
    noise = np.random.default_rng(0).normal(size=20)
    assert_array_equal(gm.predict(gm.gmmsslm(noise, votes=votes)), truth)


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("g", [2, 3])
def test_raters_who_report_one_class_do_as_well_as_their_majority(g, is_declared):
    rng, reported = np.random.default_rng(0), np.arange(3 * g) // 3
    truth = rng.integers(g, size=400)
    fires = rng.random((400, 3 * g)) < np.where(truth[:, None] == reported, 0.6, 0.05)
    votes = pd.DataFrame(np.where(fires, reported, np.nan))
    votes = gm.as_votes(votes, saw_every_row=votes.columns if is_declared else None)
    fit = gm.gmmsslm(rng.normal(size=400) + truth, votes=votes)
    tallies = fires.reshape(400, g, 3).sum(2)
    has_majority = (tallies == tallies.max(1, keepdims=True)).sum(1) == 1
    ours, theirs = ((x != truth)[has_majority].mean() for x in (gm.predict(fit), tallies.argmax(1)))
    assert ours <= theirs + (0.005 if is_declared else 0.015) < 0.05


def test_intervals_cover_for_many_unequal_raters_with_few_votes():
    dat, _, clust = simulate(500, 1)
    accuracies = np.random.default_rng(0).uniform(0.5, 0.95, 40)
    table = gm.rater_table(gm.gmmsslm(dat, votes=panel(accuracies, clust, seen=0.08)))
    assert pd.Series(accuracies.repeat(2)).between(table.lower, table.upper).mean() > 0.9


def test_two_thousand_raters_leave_the_posteriors_finite():
    fit = gm.gmmsslm(DAT[:20], votes=panel(np.full(2000, 0.7), CLUST[:20]))
    assert np.isfinite(gm.predict(fit, type="prob")).all().all()
    assert_array_equal(gm.predict(fit), CLUST[:20])
    assert gm.rater_table(fit).accuracy.between(0.65, 0.75).all()


def test_the_three_formats_agree_in_any_order(base_fit):
    long = WIDE.rename_axis("id").reset_index().melt("id").dropna().sample(frac=1, random_state=0)
    votes = gm.as_votes(long, "long", row="id", rater="variable", vote="value")
    again = gm.gmmsslm(DAT[::-1], votes=votes)
    assert_same_model(again, base_fit, 1e-5)
    assert gm.compare(again, base_fit).delta_aic.max() < 1e-3
    counts = pd.crosstab(long.id, long.value)
    assert gm.as_votes(counts, "counts").ties.equals(votes.ties)
    assert votes.ties.tolist() == counts.index[counts[1] == counts[2]].tolist()
    pooled = gm.gmmsslm(DAT, votes=gm.as_votes(counts, "counts"))
    assert gm.rater_table(pooled).rater.tolist() == ["all"] * 2


@pytest.mark.parametrize("reported", ["xxx", "xy", "yx"])
def test_a_raters_repeats_are_reported_and_count_once(reported):
    long = pd.DataFrame({"row": 0, "rater": "a", "vote": list(reported)})
    with pytest.warns(gm.DataWarning, match=mentions(0, "'a'")):
        votes = gm.as_votes(long, "long")
    assert votes.table["count"].tolist() == ([1] if reported == "xxx" else [0.5, 0.5])


def test_certain_labels_stay_and_votes_must_find_their_rows():
    certain = (3 - CLUST)[:1].reindex(DAT.index)
    assert gm.predict(gm.gmmsslm(DAT, certain, votes=WIDE)).iloc[0] == certain.iloc[0]
    with pytest.raises(ValueError, match=mentions("votes", "index", "dat")):
        gm.gmmsslm(DAT, votes=WIDE.set_axis(-WIDE.index))
    with pytest.raises(ValueError, match=mentions("zm", "votes", "'a'", "'b'")):
        gm.gmmsslm(DAT, CLUST.map({1: "a", 2: "b"}), votes=WIDE)


@pytest.mark.parametrize(
    "options",
    [{"family": "t"}, {"family": "logistic"}, {"transform": "power", "density_weight": 0.3}],
)
def test_a_fit_to_votes_is_bootstrapped_and_saved(options, tmp_path):
    fit = gm.gmmsslm(DAT, votes=WIDE, **options)
    for data in (False, True):
        gm.write_fit(fit, tmp_path / "fit.json", data=data)
        copy = gm.read_fit(tmp_path / "fit.json")
        pd.testing.assert_frame_equal(gm.rater_table(copy), gm.rater_table(fit))
        assert repr(gm.summary(copy)) == repr(gm.summary(fit))
    assert_array_equal(gm.predict(copy), gm.predict(fit))
    for parametric in (False, True):
        assert gm.bootstrap_gmmsslm(copy, B=3, parametric=parametric).failed == 0


def test_an_incomplete_panel_needs_the_rule_over_votes_cast():
    seen = (np.arange(6)[:, None] - np.arange(6)) % 6 < 3
    votes = pd.DataFrame(np.where(seen, np.array(list("xyxyxy"))[:, None], None))
    with pytest.warns(gm.DataWarning, match=mentions("rule='cast'")):
        assert gm.datasets.consensus_labels(votes).zm.count() == 0
    for given in (votes, gm.as_votes(votes)):
        assert gm.datasets.consensus_labels(given, rule="cast").zm.tolist() == list("xyxyxy")


@pytest.mark.parametrize("columns", [["task", "worker", "label"], [0, 1, 2]])
def test_a_long_table_is_not_taken_for_three_raters(columns):
    long = pd.DataFrame(
        [(task, worker, task % 2) for task in range(4) for worker in range(3)], columns=columns
    )
    with pytest.warns(gm.DataWarning, match=mentions("format='long'", "format='wide'")):
        gm.as_votes(long)
    row, rater, vote = columns
    assert len(gm.as_votes(long, "long", row=row, rater=rater, vote=vote).classes) == 2
    assert gm.as_votes(long, "wide").raters.tolist() == sorted(columns)


def four_raters(n=200):
    dat, _, clust = simulate(n)
    rng = np.random.default_rng(0)
    return dat, pd.DataFrame({x: clust.where(rng.random(n) < 0.8, 3 - clust) for x in "ABCD"})


def test_counts_are_not_taken_for_raters():
    _, votes = four_raters()
    counts = pd.DataFrame({k: (votes == k).sum(axis=1) for k in (1, 2)})
    with pytest.warns(gm.DataWarning, match=mentions("format='counts'", "format='wide'")):
        gm.as_votes(counts)
    assert len(gm.as_votes(counts, "wide").raters) == 2
    assert gm.as_votes(votes - 1).classes.tolist() == [0, 1]


def test_na_values_reach_votes_that_were_read_before():
    dat, votes = four_raters()
    votes = votes.astype(str).mask(np.eye(200, 4, dtype=bool), "?")
    with pytest.warns(gm.DataWarning):
        read = gm.as_votes(votes)
    fits = [gm.gmmsslm(dat, votes=x, na_values="?") for x in (votes, read)]
    assert fits[1].loglik == pytest.approx(fits[0].loglik)


def test_copies_within_a_group_do_not_narrow_the_raters_intervals():
    dat, votes = four_raters(600)
    rows = np.arange(600).repeat(5)
    copies = {"dat": dat.to_numpy()[rows], "votes": votes.to_numpy()[rows]}
    fits = gm.gmmsslm(dat, votes=votes), gm.gmmsslm(**copies, groups=rows), gm.gmmsslm(**copies)
    once, grouped, naive = (gm.rater_table(fit).eval("upper - lower").mean() for fit in fits)
    assert 0.9 < grouped / once < 1.3
    assert grouped / naive == pytest.approx(np.sqrt(5), rel=0.2)
