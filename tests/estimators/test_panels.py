"""What a fit says of its raters, and votes on new rows."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from wording import mentions, says, sentences_with

import gmmsslm as gm

X, _, Y, VOTES = two_classes()
RNG = np.random.default_rng(3)
VOTES["t"] = Y.where(RNG.random(400) < 0.55, 1 - Y)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(X[:300], votes=VOTES[:300], ncov=1)


def test_a_line_for_each_rater_and_the_worst_in_the_summary(base_fit):
    table = gm.rater_table(base_fit, by="rater").set_index("rater")
    assert table.index[0] == "t"
    assert_allclose(table.accuracy[list(VOTES)], VOTES[:300].eq(Y[:300], axis=0).mean(), atol=0.03)
    assert sentences_with(gm.summary(base_fit), "agree*", "t")


def test_krippendorffs_alpha_of_his_own_example(tmp_path):
    """Krippendorff (2011), Computing Krippendorff's alpha-reliability, example C: 0.743."""
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    votes = pd.DataFrame([list(row) for row in rows]).T.replace(".", None)
    fit = gm.gmmsslm(np.arange(12.0) ** 0.5, votes=votes, ncov=1, prior=1)
    gm.write_fit(fit, tmp_path / "fit.json")
    assert says(gm.summary(gm.read_fit(tmp_path / "fit.json")), "alpha", 0.743)


def test_a_new_rows_votes_multiply_its_odds(base_fit):
    accuracy = gm.rater_table(base_fit).set_index(["rater", "class"]).accuracy
    votes = pd.DataFrame({"q": [1, None], "p": [0, None]}, [300, 301])
    alone, both = (gm.predict(base_fit, X[300:302], "prob", votes=x) for x in (None, votes))
    ratio = accuracy["q", 1] / (1 - accuracy["q", 0]) * (1 - accuracy["p", 1]) / accuracy["p", 0]
    assert_allclose((both[1] / both[0]) / (alone[1] / alone[0]), [ratio, 1])


@pytest.mark.parametrize("function", [gm.gmmsslm, gm.autofit, lambda d: gm.select(d, ncov=1)])
def test_votes_on_new_rows_help_every_result_and_survive_saving(function, tmp_path):
    gm.write_fit(function(gm.study(X[:300], votes=VOTES[:300])), tmp_path / "fit.json")
    fit = gm.read_fit(tmp_path / "fit.json")
    errors = [(gm.predict(fit, X[300:], votes=x) != Y[300:]).mean() for x in (VOTES[300:], None)]
    assert errors[0] < 0.06 < 0.1 < errors[1]
    with pytest.raises(ValueError, match=mentions("rater*", "'z'")):
        gm.predict(fit, X[300:], votes=VOTES[300:].assign(z=1))


def test_a_large_panel_is_drawn_as_a_map():
    votes = pd.DataFrame({j: Y.where(RNG.random(400) < 0.6 + j / 350, 1 - Y) for j in range(95)})
    ax = gm.plot_raters(gm.gmmsslm(X, votes=votes, ncov=1), ax=Figure().subplots())
    drawn = ax.collections[0].get_array().reshape(2, 95).mean(0)
    assert drawn[0] > 0.85 > 0.65 > drawn[-1]
