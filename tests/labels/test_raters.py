"""Raters' tables, on votes whose classes are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from gmmsslm._labels.raters import fit_raters


def matrix(reported, g):
    """From (n, raters), with −1 for no vote."""
    return csr_array(1.0 * (reported[..., None] == np.arange(g)).reshape(len(reported), -1))


def panel(accuracies, n, g, seen=1.0):
    rng, shape = np.random.default_rng(0), (n, len(accuracies))
    truth = rng.integers(g, size=(n, 1))
    wrong = (truth + rng.integers(1, g, shape)) % g
    reported = np.where(rng.random(shape) < accuracies, truth, wrong)
    return np.where(rng.random(shape) < seen, reported, -1), np.eye(g)[truth[:, 0]].T


def test_a_bad_rater_is_not_pulled_towards_good_ones():
    reported, weights = panel([0.07, *[0.8] * 15], 300, 10)
    observed = (reported[:, 0] == weights.argmax(0)).mean()
    accuracy = fit_raters(matrix(reported, 10), weights).confusion[0].diagonal().mean()
    assert accuracy == pytest.approx(observed, abs=0.02)


def test_held_out_evidence_is_that_of_tables_fitted_without_the_row():
    reported, weights = panel([0.9, 0.7, 0.5, 0.8], 150, 3, seen=0.7)
    votes, weights = matrix(reported, 3), 0.85 * weights + 0.05
    raters, others = fit_raters(votes, weights, 4.0), 1 - np.eye(150)
    refits = [fit_raters(votes, weights * others[i], 4.0).evidence(votes)[:, i] for i in range(150)]
    # The habits stay as they are, which leaves a small part of the difference.
    left = np.abs(raters.held_out_evidence(votes, weights).T - refits).mean()
    assert left < 0.15 * np.abs(raters.evidence(votes).T - refits).mean()


def test_raters_of_one_class_share_the_matrix_of_one_rater_with_all_their_votes():
    reported, weights = panel([0.9, 0.7], 200, 2)
    split = np.where(reported[:, [1]] == [0, 1], [0, 1], -1)
    shared = fit_raters(matrix(np.column_stack([reported[:, 0], split]), 2), weights)
    assert_allclose(shared.confusion, fit_raters(matrix(reported, 2), weights).confusion[[0, 1, 1]])
