"""Skew-t classes against SciPy, integration and known parameters; and fixed degrees of freedom."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from wording import mentions

from gmmsslm._core.rule import flatten
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.table import count_rule_parameters, rule_from
from gmmsslm._fitting.search import estimate

SKEW = Spec(family="skew_t")
TRUTH = {
    "pi": np.array([0.6, 0.4]),
    "mu": np.array([[0.0, 0.0], [4.0, 1.0]]),
    "sigma": np.array([[[1.0, 0.5], [0.5, 2.0]], [[2.0, -0.3], [-0.3, 0.5]]]),
    "df": np.array([4.0, 8.0]),
    "alpha": np.array([[3.0, -1.0], [0.0, 2.0]]),
}
RULE = rule_from(SKEW, TRUTH)


def half_labelled(n):
    rows, classes = RULE.draw((1, n), np.random.default_rng(0))
    return Sample.from_codes(rows, np.where(np.arange(n) % 2, classes, -1), 2)


def test_scores_follow_the_published_formula():
    rows = half_labelled(50).rows[0]
    for k, (pi, mu, sigma, df, alpha) in enumerate(zip(*TRUTH.values(), strict=True)):
        centred = rows.T - mu
        squares = (centred @ np.linalg.inv(sigma) * centred).sum(1)
        x = centred / np.sqrt(np.diag(sigma)) @ alpha * np.sqrt((df + 2) / (df + squares))
        density = 2 * stats.multivariate_t(None, sigma, df).pdf(centred) * stats.t.cdf(x, df + 2)
        assert_allclose(RULE.scores(rows)[k], np.log(pi * density))


def test_a_marginal_is_the_integral_over_the_other_column():
    def density(other):
        return np.exp(RULE.scores(np.array([[other], [0.7]]))[:, 0])

    marginal = RULE.marginal([1]).scores(np.array([[0.7]]))[:, 0]
    assert_allclose(np.exp(marginal), integrate.quad_vec(density, -np.inf, np.inf)[0], rtol=1e-6)


def test_its_own_draws_give_the_parameters_back():
    found = estimate(half_labelled(6000), SKEW)
    values = {block.name: block.values[0] for block in found.rule.blocks()}
    assert found.status[0] == 0
    for name, tolerance in {"pi": 0.02, "mu": 0.2, "sigma": 0.25, "alpha": 0.6}.items():
        assert_allclose(values[name], TRUTH[name], atol=tolerance)
    assert_allclose(1 / values["df"], 1 / TRUTH["df"], atol=0.04)


def test_units_do_not_matter():
    sample = half_labelled(300)
    moved = sample._replace(rows=np.array([[1e6, 0], [2e6, 1e4]]) @ sample.rows + 1e7)
    assert estimate(moved, SKEW).loglik == pytest.approx(
        estimate(sample, SKEW).loglik - 300 * np.log(1e10), abs=1e-4
    )


@pytest.mark.parametrize(("family", "free"), [("t", 11), ("skew_t", 15)])
def test_a_fixed_df_is_no_coefficient(family, free):
    spec = Spec(family=family, df=5.0)
    rule = estimate(half_labelled(200), spec).rule
    assert {block.name: block.values for block in rule.blocks()}["df"].tolist() == [[5, 5]]
    assert count_rule_parameters(spec, 2, 2) == free == flatten(rule, spec).shape[1] - 1


def test_a_fixed_df_gives_scipy_s_estimates():
    rows = half_labelled(400).rows[:, :1]
    sample = Sample.from_codes(rows, np.repeat([[0, 1]], 200, axis=1), 2)
    rule = estimate(sample, Spec(family="t", df=3.0)).rule.select(0)
    for k, part in enumerate(np.split(rows[0, 0], 2)):
        found = rule.mu[k, 0], np.sqrt(rule.sigma[k, 0, 0])
        assert_allclose(found, stats.t.fit(part, fix_df=3)[1:], rtol=1e-3)


def test_missing_values_are_refused():
    sample = half_labelled(50)
    sample.rows[0, 0, 3] = np.nan
    for attempt in (lambda: estimate(sample, SKEW), lambda: RULE.scores(sample.rows)):
        with pytest.raises(ValueError, match=mentions("skew-t", "missing values")):
            attempt()
