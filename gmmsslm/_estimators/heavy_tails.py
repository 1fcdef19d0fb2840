"""Student t and skew-t mixtures, whose entropies do not rest on Gaussian classes."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, moments
from gmmsslm._core.posterior import bayes_codes, log_entropy, posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.fit_checks import require_every_class, require_more_rows_than_features
from gmmsslm._families.shared.mixture import Mixture, from_moments
from gmmsslm._families.shared.whitening import whiten
from gmmsslm._families.skew_t import SkewT, log_joint_t
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._fitting.skew_t_search import Problem, best_run, responsibilities
from gmmsslm._inference.intervals import coef
from gmmsslm._inputs.arguments import choice, number
from gmmsslm._inputs.features import Features, refuse_cells
from gmmsslm._inputs.study import Study, naming_degenerate_columns, read_rows, read_training
from gmmsslm._record import Record
from gmmsslm._results.given import gaussian_parameters
from gmmsslm._results.parameters import Parameters, feature_names
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_STARTING_DF = 8.0
_SHARP_EDGE = (
    "A class with a sharp edge, as counts have at zero, makes its slant very large. Transform "
    "such features, or use skew=False."
)


@dataclass(frozen=True, eq=False, repr=False)
class TMixture(Record):
    """The result of `t_mixture`. It is no Gaussian mixture, so it is no ``paralist``.

    Attributes
    ----------
    pi, df
        (g,) class proportions and degrees of freedom.
    mu, alpha
        (p, g) locations and slants; the slants are zero without ``skew``.
    sigma
        (p, p, g) scale matrices, which are not the covariances.
    classes
        The class labels, in the order of the last axis.
    entropy
        Each training row's entropy, given its features but not its label.
    loglik
        The ignorable log-likelihood, without penalty or prior.
    convergence
        0 at a local maximum, else 1.
    """

    loglik: float
    convergence: int
    _mixture: SkewT
    _named: Parameters
    study: Study | None

    @property
    def classes(self) -> pd.Index:
        return self._named.classes

    @property
    def pi(self) -> Any:
        return self._named.pi

    @property
    def mu(self) -> Any:
        return self._named.mu

    @property
    def sigma(self) -> Array:
        return self._named.sigma

    @property
    def df(self) -> Any:
        df = self._mixture.df.copy()
        return df if self._named.features is None else pd.Series(df, self.classes, name="df")

    @property
    def alpha(self) -> Any:
        mixture, features = self._mixture, self._named.features
        spread = np.sqrt(mixture.scale.diagonal(0, 1, 2))
        alpha = (spread * (mixture.slant[:, None] @ mixture.root)[:, 0]).T
        return alpha if features is None else pd.DataFrame(alpha, features, self.classes)

    @property
    def entropy(self) -> Any:
        return self._output(self._training("entropy").features, "entropy")

    def predict(self, newdata: Any, type: str = "class") -> Any:
        """Each row's "class", its posterior probabilities ("prob") or its "entropy"."""
        choice("type", type, ("class", "prob", "entropy"))
        return self._output(read_rows(newdata, self._named, "newdata"), type)

    def _training(self, purpose: str) -> Study:
        if self.study is None:
            raise ValueError(
                f"{purpose} needs the training rows. Save them with write_fit(..., data=True)."
            )
        return self.study

    def _tidy(self) -> pd.DataFrame:
        estimates = coef(self._named).to_dict()
        estimates |= {f"df[{k}]": x for k, x in zip(self.classes, self._mixture.df, strict=True)}
        if self._mixture.slant.any():
            names = product(self.classes, feature_names(self._named))
            slants = zip(names, np.asarray(self.alpha).T.ravel(), strict=True)
            estimates |= {f"alpha[{feature}, {k}]": x for (k, feature), x in slants}
        return pd.DataFrame({"term": list(estimates), "estimate": list(estimates.values())})

    def _scores(self, features: Features) -> Array:
        if (blank := np.isnan(features.rows)).any():
            refuse_cells(features, blank, "newdata")
        return log_joint_t(self._mixture, features.rows)

    def _output(self, features: Features, type: str) -> Any:
        _, tau, log_tau = posterior(self._scores(features))
        if type == "class":
            return features.by_row(self.classes.take(bayes_codes(log_tau)), type)
        if type == "prob":
            return features.by_row(tau.T, columns=self.classes)
        return features.by_row(np.exp(log_entropy(log_tau)), type)

    def keys(self) -> list[str]:
        """The names of the parts."""
        return ["pi", "mu", "sigma", "df", "alpha", "classes", "entropy", "loglik", "convergence"]

    def __repr__(self) -> str:
        skew = bool(self._mixture.slant.any())
        parts = {"location": self.mu, "slant": self.alpha} if skew else {"location": self.mu}
        names = [f"{part} {name}" for part in parts for name in feature_names(self._named)]
        values = np.vstack([self.pi, self.df, *parts.values()])
        table = pd.DataFrame(values, ["proportion", "df", *names], self.classes.tolist())
        return (
            f"{'Skew-t' if skew else 'Student t'} mixture, log-likelihood {self.loglik:.3f}"
            f"{', NOT CONVERGED' * self.convergence}\n"
            f"{table.to_string(float_format='{:.4g}'.format, max_rows=22)}"
        )


def t_mixture(
    dat: Any,
    zm: Any,
    *,
    skew: bool = False,
    df: float | None = None,
    prior: float | None = None,
    na_values: Any = None,
) -> TMixture:
    """Fit a Student t or skew-t class to each label, ignoring why labels are missing.

    Its entropies show whether hard rows lose their labels, with less harm from outliers and
    skewness than a Gaussian fit's. Pass the result to `plot_missingness`.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : labels with gaps, or the name of a column of ``dat``
        Every class needs labelled rows.
    skew : bool
        Fit the skew-t of Azzalini and Capitanio (2003), also called the restricted skew-t:
        2 t_p(y; μ, Σ, ν) T_{ν+p}(α'ω⁻¹(y − μ) √((ν + p) / (ν + Q))), where ω² is the diagonal
        of Σ and Q the squared Mahalanobis distance. A mild penalty keeps α finite.
    df : float, optional
        The degrees of freedom ν of all classes. By default each class's is estimated, between
        1 and 200.
    prior : float, optional
        Pseudo-observations per class, each spread like the whole data. They keep the scale
        matrices proper when a class has few labels.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    TMixture

    References
    ----------
    Azzalini and Capitanio (2003), Distributions generated by perturbation of symmetry with emphasis
    on a multivariate skew t-distribution, Journal of the Royal Statistical Society B 65.

    Examples
    --------
    >>> y = np.random.default_rng(0).standard_t(3, 2000) + np.repeat([0, 5], 1000)
    >>> mixture = gm.t_mixture(y, np.repeat(["a", None, "b", None], 500))
    >>> (mixture.mu[0] + 0.5).astype(int).tolist(), mixture.df.round().tolist()
    ([0, 5], [3.0, 3.0])
    >>> mixture.predict([1.0, 4.0]).tolist()
    ['a', 'b']
    """
    choice("skew", bool(skew) if isinstance(skew, np.bool_) else skew, (False, True))
    start_df = _STARTING_DF if df is None else number("df", df, 0, 1e6, "(]")
    prior = 0.0 if prior is None else number("prior", prior, 0, ends="[)")
    data = read_training(dat, zm, na_values=na_values)
    require_more_rows_than_features(data)
    require_every_class(data, "Label rows of every class.")
    with naming_degenerate_columns(data):
        white, whitening = whiten(data.sample())
    problem = Problem(white.rows[0], data.labels.codes, skew, df is not None, prior)
    run = best_run([SkewT.from_gaussian(x, start_df) for x in _starts(white)], problem)
    if run is None:
        raise FitError(
            "Every start collapsed: a class's scale matrix became singular, as when a class has "
            f"too few labelled rows for {data.features.p} features, or many rows share a value. "
            f"Try {'a larger prior' if prior else 'prior=1'}, a fixed df or fewer features."
        )
    if not run.converged:
        remedy = _SHARP_EDGE if skew else "Try prior=1 or a fixed df."
        warn(f"The t mixture did not converge. {remedy}", ConvergenceWarning)
    found = run.mixture
    named = whitening.undo(Mixture(found.pi, found.mu, found.scale).select(None)).select(0)
    mixture = found._replace(mu=named.mu, root=found.root @ whitening.inverse[0])
    return TMixture(
        responsibilities(log_joint_t(mixture, data.features.rows), data.labels.codes)[0],
        int(not run.converged),
        mixture,
        gaussian_parameters(named, data.labels.classes, data.features.columns),
        data,
    )


def _starts(white: Sample) -> list[Mixture]:
    """Gaussian fits to the labelled rows and to all, kept proper by one pseudo-observation."""
    sums = moments(white.rows, white.labelled) + np.eye(white.rows.shape[1] + 1)
    ignorable = estimate(white, Spec(prior=1.0), Control(None, 100, 1e-6))
    return [from_moments(sums, False).select(0), ignorable.rule.select(0)]
