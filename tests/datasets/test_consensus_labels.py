"""Votes to labels, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from wording import mentions

from gmmsslm import DataWarning
from gmmsslm.datasets import consensus_labels

VOTES = pd.DataFrame(
    [list("xxxxx"), list("xxyyy"), ["y", "y", "y", "y", None], ["z", " ", np.nan, "z", "x"]],
    index=list("pqrs"),
    columns=list("abcde"),
)


@pytest.mark.parametrize(
    ("options", "zm"),
    [
        ({}, "x---"),
        ({"min_votes": 4}, "x-y-"),
        ({"min_votes": 3}, "xyy-"),
        ({"panel": ["b", "a"]}, "xxy-"),
        ({"panel": ["e"]}, "xy-x"),
    ],
)
def test_agreement(options, zm):
    before = VOTES.copy()
    labels = consensus_labels(VOTES, **options)
    assert "".join(labels["zm"].fillna("-")) == zm
    assert labels.clust.to_dict() == dict(zip("pqrs", "xyyz", strict=True))
    assert VOTES.equals(before)


@pytest.mark.parametrize("dtype", ["float", "Int64", "category", "boolean"])
def test_types_of_label(dtype):
    votes = pd.DataFrame([[0, 0, 0], [1, 1, None], [0, 1, 1]]).astype(dtype)
    labels = consensus_labels(votes)
    assert labels.clust.to_list() == [0, 1, 1]
    assert labels.zm.dropna().to_dict() == {0: 0}


def test_ties_and_empty_rows_have_no_reference_class():
    with pytest.warns(DataWarning, match=mentions("0, 2", "clust")):
        labels = consensus_labels([["x", "y"], ["y", "y"], [None, None]])
    assert labels.clust.dropna().to_dict() == {1: "y"}


def test_a_code_for_missing_is_reported():
    with pytest.warns(DataWarning, match=mentions("'?'", "na_values")):
        consensus_labels(VOTES.replace("z", "?"))


@pytest.mark.parametrize(
    ("votes", "options", "names"),
    [
        (VOTES.replace("z", "X "), {}, ["'X '", "'x'"]),
        (VOTES, {"panel": ["a", "f"]}, ["panel", "'f'"]),
        (VOTES, {"panel": ["a", "a"]}, ["panel", "['a', 'a']"]),
        (VOTES, {"panel": "ab"}, ["panel", "'ab'"]),
        (VOTES, {"min_votes": 2}, ["min_votes", 2, 3]),
        (VOTES, {"min_votes": 6}, ["min_votes", 6, 5]),
        (VOTES, {"min_votes": 0.8}, ["min_votes", "0.8"]),
        (VOTES["a"], {}, ["votes", "DataFrame"]),
        (VOTES[:0], {}, ["votes", ("no", "empty")]),
    ],
)
def test_bad_input(votes, options, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        consensus_labels(votes, **options)
