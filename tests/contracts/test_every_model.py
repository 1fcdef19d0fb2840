"""Every registered family with every registered label model. A new one joins by its table entry."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit, logit, logsumexp
from wording import mentions

import gmmsslm as gm
from gmmsslm._core.arrays import with_intercept
from gmmsslm._core.family import ChunkScores
from gmmsslm._core.rule import Block, flatten, unflatten
from gmmsslm._families.gaussian.family import Gaussian
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.shared.rowwise import RowwiseFamily
from gmmsslm._families.shared.ties import Free
from gmmsslm._families.table import FAMILIES, make_family, rule_from
from gmmsslm._fitting.likelihoods import log_likelihoods
from gmmsslm._fitting.objective import Objective
from gmmsslm._inference.intervals import covariance_of
from gmmsslm._inputs.options import read_spec
from gmmsslm._inputs.tables import read_rows
from gmmsslm._labels.table import MECHANISMS, label_model
from gmmsslm._warnings import collecting

PAIRS = [
    {"family": family, "ncov": ncov, "mechanism": mechanism}
    for family in FAMILIES
    for ncov in (1, 2)
    for mechanism in (None, *MECHANISMS)
]
PAIRS += [{"family": "gaussian", "mechanism": x, "table": "covariates, late"} for x in MECHANISMS]
EXTRAS = [
    *({"covariance": form} for form in FORMS if form not in ("EEE", "VVV")),
    *({"shrinkage": 0.3, "covariance": form} for form in ("EEE", "VVV", "VEV")),
    *({"table": "blanks", "covariance": form} for form in ("VII", "VVI", "EEE", "VVV", "EVE")),
    {"transform": "power"},
    {"table": "factors"},
    {"table": "only factors"},
    {"table": "blanks and factors", "transform": "power", "shrinkage": 0.2},
]
OPTIONS = PAIRS + [
    {"family": family, "mechanism": "entropy", **extra}
    for family in FAMILIES
    for extra in EXTRAS
    if FAMILIES[family].has_density or not ("covariance" in extra or "shrinkage" in extra)
    if FAMILIES[family].allows_missing_values or "blanks" not in extra.get("table", "")
]


def rows_for(options, n, g):
    """Features of the kinds that the options name, their labels, and the fit's own options."""
    options = dict(options)
    kinds, rng = options.pop("table", ""), np.random.default_rng(5)
    dat, zm, clust = simulate(n, 3, g)
    if "factors" in kinds:
        grade = pd.cut(dat.y0 + rng.normal(size=n), [-np.inf, 0, 2, np.inf], labels=list("ABC"))
        dat.insert(1, "grade", grade.mask(rng.random(n) < 0.1))
        dat["flag"] = (dat.y2 + rng.normal(size=n) > -1).astype("category")
    if "only" in kinds:
        dat = dat.select_dtypes("category").assign(side=(dat.y0 > 1).astype("category"))
    if "blanks" in kinds:
        dat[["y1", "y2"]] = dat[["y1", "y2"]].mask(rng.random((n, 2)) < 0.25)
    if "covariates" in kinds:
        further = {"site": rng.choice(list("uvw"), n), "year": rng.integers(2010, 2020, n)}
        options["covariates"] = pd.DataFrame(further, dat.index)
        options["late"] = clust[zm.isna()][::3]
    return dat, zm, clust, options


def name(options):
    return "-".join(str(value) for value in options.values())


def type_of(options):
    return "full" if options["mechanism"] else "ign"


def objective_and_point(options, g, prior, alpha):
    dat, zm, _, options = rows_for(options, 60, g)
    alpha = 1 if options["family"] == "logistic" else alpha
    rng = np.random.default_rng(1)
    further = {name: options.pop(name, None) for name in ("covariates", "late")}
    data = gm.study(dat, zm, weights=rng.uniform(0.5, 2, 60), **further)
    sample = data.sample()
    spec = read_spec(type_of(options), g, prior=prior, density_weight=alpha, **options)
    spec = data.for_spec(spec)
    family = make_family(spec, sample)
    objective = Objective(family, label_model(spec, g))
    point = objective.with_xi(family.start(None, np.zeros(1, int)), np.zeros(1, int), None)[0]
    return objective, point + rng.normal(0, 0.02, len(point)), sample


def evaluate(objective, points):
    size = objective.family.size
    state = objective.family.unpack(points[:, :size], np.zeros(len(points), int))
    return objective.evaluate(state, points[:, size:])


def assert_exact_derivatives(objective, point):
    (here,) = evaluate(objective, point[None])
    steps = 1e-5 * np.eye(len(point))
    above, below = evaluate(objective, here.point + steps), evaluate(objective, here.point - steps)
    slopes = [(a.value - b.value) / 2e-5 for a, b in zip(above, below, strict=True)]
    bends = [(a.gradient - b.gradient) / 2e-5 for a, b in zip(above, below, strict=True)]
    information = here.curvature.hessian
    if isinstance(objective.family, Gaussian):
        # `unpack` rescales the classes' masses, which takes one direction out of the Hessian.
        rescaling = np.zeros(len(point))
        rescaling[objective.family.layout.intercepts] = 1
        image = information @ rescaling
        information = information - np.outer(image, image) / (rescaling @ image)
    assert_allclose(here.gradient, slopes, rtol=1e-5, atol=1e-5)
    assert_allclose(-information, bends, rtol=1e-4, atol=1e-4)
    assert np.linalg.eigvalsh(here.curvature.damping_matrix)[0] > 0


@pytest.mark.parametrize(("g", "prior", "alpha"), [(2, 0, 1), (3, 2, 0.3)])
@pytest.mark.parametrize("options", OPTIONS, ids=name)
def test_derivatives_match_finite_differences(options, g, prior, alpha):
    objective, point, sample = objective_and_point(options, g, prior, alpha)
    assert_exact_derivatives(objective, point)
    family, labels = objective.family, objective.labels
    if not (family.is_penalised or (labels and labels.is_penalised)):
        rule = family.rule(family.unpack(point[None, : family.size], np.zeros(1, int)))
        xi = labels.bounded(point[None, family.size :]) if labels else None
        loglik = log_likelihoods(rule, family.spec, xi, sample).total
        value = evaluate(objective, point[None])[0].value - family.n * family.log_jacobian
        assert value == pytest.approx(loglik, abs=1e-8)


def assert_delta_method_limits(fit, dat):
    """Compare `predict`'s limits with logit τ ± 1.96 √(J V J'), for a numerical Jacobian J."""
    limits = gm.predict(fit, dat, "prob", interval=True)
    rows = read_rows(dat, fit).rows
    estimates = flatten(fit.rule, fit.spec)
    size = len(estimates)
    covariance = covariance_of(fit, None)[:size, :size]
    steps = 1e-5 * np.sqrt(np.diag(covariance))

    def log_odds_at(coefficients):
        blocks, _ = unflatten(coefficients, fit.rule, fit.spec)
        scores = rule_from(fit.spec, blocks).scores(rows[None])  # (g, coefficients, n)
        others = [logsumexp(np.delete(scores, k, axis=0), axis=0) for k in range(fit.g)]
        return scores - others

    differences = log_odds_at(estimates + np.diag(steps)) - log_odds_at(estimates - np.diag(steps))
    jacobian = differences / (2 * steps[:, None])
    half_width = 1.96 * np.sqrt(np.einsum("kin,ij,kjn->nk", jacobian, covariance, jacobian))
    centre = logit(gm.predict(fit, dat, "prob"))
    assert_allclose(limits.lower, expit(centre - half_width), atol=1e-3, equal_nan=False)
    assert_allclose(limits.upper, expit(centre + half_width), atol=1e-3, equal_nan=False)


def is_worth_fitting(options):
    """Skew-t fits are slow, and share their covariance forms and label models with Student's."""
    is_plain = options["mechanism"] == "entropy" and not {"covariance", "ncov"} & set(options)
    return options["family"] != "skew_t" or is_plain or options["mechanism"] is None


@pytest.mark.parametrize("options", list(filter(is_worth_fitting, OPTIONS)), ids=name)
@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")  # one set of rows serves all
def test_it_predicts_summarises_saves_and_reads_back(options, tmp_path, quick_calibration):
    dat, zm, clust, options = rows_for(options, 400, 3)
    if options["family"] == "logistic" and options["mechanism"] == "class+entropy":
        with pytest.raises(
            gm.FitError, match=mentions("mechanism='class+entropy'", "family='logistic'")
        ):
            gm.gmmsslm(dat, zm, **options)
        return
    fit = gm.gmmsslm(dat, zm, type=type_of(options), **options)
    further = {name: options.pop(name, None) for name in ("covariates", "late")}
    assert fit.convergence == 0
    assert (gm.predict(fit, dat) != clust).mean() < 0.5  # the commonest class has 0.58
    table = gm.summary(fit).coefficients
    assert (table.std_error > 0).all()
    assert table.index.equals(gm.coef(fit).index)
    assert np.isfinite([*table.std_error, gm.aic(fit)]).all()
    assert_delta_method_limits(fit, dat[:5])
    for parametric in (False, True):
        with collecting():  # a wrong mechanism may fail on one of so few
            replicates = gm.bootstrap_gmmsslm(fit, B=4, parametric=parametric).replicates
        assert replicates.columns.equals(table.index)
        assert len(replicates.dropna().drop_duplicates()) >= 2
    gm.write_fit(fit, tmp_path / "fit.json", data=True)
    copy = gm.read_fit(tmp_path / "fit.json")
    assert repr(gm.summary(copy)) == repr(gm.summary(fit))
    pd.testing.assert_frame_equal(gm.augment(copy), gm.augment(fit), check_dtype=False)
    again = gm.gmmsslm(dat, zm, paralist=copy, type=fit.type, shrinkage=fit.shrinkage, **further)
    assert (again.loglik, again.iteration) == (
        pytest.approx(fit.loglik, abs=1e-4),
        pytest.approx(2, abs=2),
    )
    assert len(gm.missingness_table(copy)) == 400
    assert gm.gmmsslm(dat, clust, type="com", **options | {"mechanism": None}).convergence == 0
    if "side" not in dat:
        assert gm.plot_fit(fit, ax=Figure().subplots()).get_xlabel() == "LD1"


class Squashed(NamedTuple):
    """The least that a rule must say: a_k = 5 tanh(u_k)·(1, y)."""

    pi: np.ndarray
    height: np.ndarray  # (..., g)
    tilt: np.ndarray  # (..., g, p)

    has_density = False

    @property
    def p(self):
        return self.tilt.shape[-1]

    def scores(self, rows):
        scores = np.tanh(self.height)[..., None] + np.tanh(self.tilt) @ rows
        return 5 * np.moveaxis(scores, -2, 0)

    def draw(self, shape, rng):
        raise ValueError("It has no density.")

    def select(self, index):
        return Squashed(*(part[index] for part in self))

    def blocks(self):
        return [
            Block("pi", self.pi, ("class",), "logit", estimated=False),
            Block("height", self.height, ("class",)),
            Block("tilt", self.tilt, ("class", "feature")),
        ]


class Squashing(RowwiseFamily):
    """The least that a family must say, and a ridge that pins the classes' common level."""

    has_density = False

    @classmethod
    def make_ties(cls, spec, p, g):
        return [Free(g, p + 1)]

    @classmethod
    def rule_from(cls, spec, values):
        return Squashed(values["pi"], values["height"], values["tilt"])

    def standardise(self, sample, like):
        self.log_jacobian = np.zeros(1)
        return sample

    def start(self, shares, samples):
        count = len(samples) * (1 if shares is None else shares.shape[1])
        return np.tile(np.linspace(-0.1, 0.1, self.size), (count, 1))

    def pack(self, rule):
        return np.concatenate([rule.height[..., None], rule.tilt], -1).reshape(-1, self.size)

    def rule(self, state):
        own = state.classes.coordinates
        return Squashed(np.full(own.shape[:2], 1 / self.g), own[..., 0], own[..., 1:])

    def scores(self, state, rows):
        terms, weights = (
            5 * with_intercept(rows)[:, None],
            np.tanh(state.classes.coordinates)[..., None],
        )
        return ChunkScores((weights * terms).sum(2).swapaxes(0, 1), (1 - weights**2) * terms)

    def log_prior(self, state):
        own = state.classes.coordinates
        hessian = -np.broadcast_to(np.eye(self.width), (*own.shape, self.width))
        return -(own**2).sum((1, 2)) / 2, -own, hessian


def test_a_family_with_only_the_protocols_methods_works_throughout(monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, "squashed", Squashing)
    options = {"family": "squashed", "mechanism": "entropy"}
    assert_exact_derivatives(*objective_and_point(options, 3, 1, 1)[:2])

    dat, zm, clust = simulate(300, 3, ncov=1)
    fit = gm.gmmsslm(dat, zm, **options)
    assert fit.convergence == 0
    assert (gm.predict(fit, dat) == gm.predict(gm.lda(dat, clust), dat)).mean() > 0.9
    assert gm.summary(fit).coefficients.std_error["tilt[y0, 2]"] > 0
    assert gm.augment(fit)._label_prob.mean() > 0.8
    assert gm.discriminant_coordinates(fit).shape == (300, 1)
    for features in (None, ["y0", "y1"]):
        ax = gm.plot_fit(fit, features=features, ax=Figure().subplots())
        assert len(ax.collections[0].get_offsets()) == zm.isna().sum()
    gm.write_fit(fit, tmp_path / "fit.json")
    assert_allclose(gm.coef(gm.read_fit(tmp_path / "fit.json")), gm.coef(fit))
    with pytest.raises(ValueError, match=mentions("impute", "density")):
        gm.impute(fit)
