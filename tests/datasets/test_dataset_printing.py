"""The text and HTML forms of the results in gmmsslm.datasets."""

import numpy as np
import pandas as pd
import pytest

from gmmsslm.datasets import Consensus, Dataset, consensus_labels, pca, sparse_lda

MARKUP = "<i>"


@pytest.fixture(scope="module")
def results():
    """One result of each kind, from a large table whose names all contain markup."""
    values = np.random.default_rng(0).normal(size=(300, 100))
    dat = pd.DataFrame(values).add_prefix(MARKUP)
    labels = pd.Series([f"{MARKUP}a", f"{MARKUP}b", f"{MARKUP}c"] * 100)
    return {
        "Dataset": Dataset(dat, labels.where(dat.index < 30), labels),
        "Consensus": consensus_labels(pd.DataFrame({"ann": labels, "bob": labels})),
        "PCA": pca(dat, 50),
        "SparseLDA": sparse_lda(dat, labels, 40),
    }


@pytest.mark.parametrize("kind", ["Dataset", "Consensus", "PCA", "SparseLDA"])
def test_the_text_is_short_and_the_html_is_escaped(results, kind):
    lines = repr(results[kind]).splitlines()
    assert len(lines) < 30
    assert max(map(len, lines)) <= 80

    html = results[kind]._repr_html_()
    assert "<table" in html
    assert MARKUP not in html
    if kind != "PCA":  # Its summary shows no name from the data.
        assert "&lt;i&gt;" in html


def test_a_class_that_only_the_panel_chose_is_counted():
    consensus = Consensus(zm=pd.Series(["b", None]), clust=pd.Series(["a", "a"]))
    counts = [line.split() for line in repr(consensus).splitlines()[-2:]]
    assert counts == [["a", "2", "0"], ["b", "0", "1"]]
