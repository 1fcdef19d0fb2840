"""The positive class: naming it, keeping it, and when it needs no name."""

import numpy as np
import pandas as pd
import pytest
from wording import mentions

import gmmsslm as gm

IS_ILL = np.arange(60) % 3 == 0
DAT = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60) + 2 * IS_ILL})
TEXT = pd.Series(np.where(IS_ILL, "cancer", "harmless"))


@pytest.mark.parametrize(
    "option",
    [{"threshold": 0.3}, {"threshold": "youden"}, {"sensitivity": 0.9}, {"prevalence": 0.1}],
    ids=str,
)
def test_text_classes_have_no_default(option):
    risks = pd.DataFrame({"cancer": DAT.x.rank() / 61})
    with pytest.raises(ValueError, match=mentions(*option, "positive")):
        gm.assess(DAT, TEXT, method=risks, **option)
    assert gm.assess(DAT, TEXT, method=risks, positive="cancer", **option).positive == "cancer"


def test_a_score_needs_a_positive_class_that_exists():
    with pytest.raises(ValueError, match=mentions("scores", "positive")):
        gm.assess(DAT, TEXT, method=DAT.x)
    with pytest.raises(ValueError, match=mentions("'ill'", "'cancer'", "'harmless'")):
        gm.assess(DAT, TEXT, method=DAT.x, positive="ill")


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (IS_ILL, True),
        (IS_ILL.astype(int), 1),
        (pd.Categorical(IS_ILL.astype(int), [1, 0]), 1),
        (pd.Categorical(TEXT, ["harmless", "cancer"], ordered=True), "cancer"),
    ],
)
def test_ordered_classes_have_a_natural_one(labels, positive):
    result = gm.assess(DAT, labels, method=DAT.x, threshold=1)
    assert result.positive == positive
    assert result.by_class.sensitivity.loc[positive] == pytest.approx((DAT.x[IS_ILL] >= 1).mean())


def test_that_of_a_study_survives_update_and_saving(tmp_path):
    fit = gm.gmmsslm(gm.study(DAT, TEXT, positive="cancer"), type="com")
    gm.write_fit(gm.update(fit, ncov=1), tmp_path / "fit.json", data=True)
    result = gm.assess(gm.read_fit(tmp_path / "fit.json"), threshold=0.2)
    assert result.positive == "cancer"
    expected = (result.probabilities.cancer[IS_ILL] >= 0.2).mean()
    assert result.by_class.sensitivity["cancer"] == pytest.approx(expected)

    terms = gm.tidy(gm.update(result, conf_level=0.9)).term.tolist()
    assert "sensitivity[cancer]" in terms
    assert "sensitivity[harmless]" not in terms

    other = gm.update(result, positive="harmless")
    expected = (result.probabilities.harmless[~IS_ILL] >= 0.2).mean()
    assert other.by_class.sensitivity["harmless"] == pytest.approx(expected)


def test_a_score_stays_with_its_class():
    result = gm.assess(DAT, TEXT, method=DAT.x, positive="cancer")
    with pytest.raises(ValueError, match=mentions("positive", "assess again")):
        gm.update(result, positive="harmless")
    with pytest.raises(ValueError, match=mentions("'x'", "positive class", "bare number")):
        gm.update(result, threshold={"harmless": 1})
    assert gm.update(result, threshold=1).threshold == 1
    again = gm.assess(DAT, TEXT, method=DAT.x, positive="harmless")
    assert again.auc == pytest.approx(1 - result.auc)
