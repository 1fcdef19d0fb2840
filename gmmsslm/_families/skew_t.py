"""Densities of Student t and skew-t mixtures (Azzalini and Capitanio 2003), and their slopes.

With z = root·(y − μ), m = ν + p and the Student distribution function T, a class has the density
2 t_p(z; ν) T_m(slant·z √(m / (ν + z'z))) det(root). Without slant that is Student's t.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, stdtr

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.student import student_kernel


class SkewT(NamedTuple):
    """``pi`` and ``df`` (g,), ``mu`` and ``slant`` (g, p), lower triangular ``root`` (g, p, p)."""

    pi: Array
    mu: Array
    root: Array
    slant: Array
    df: Array

    @classmethod
    def from_gaussian(cls, mixture: Mixture, df: float) -> "SkewT":
        pi, mu, sigma = mixture
        root = np.tril(np.linalg.inv(np.linalg.cholesky(sigma)))
        return cls(pi, mu, root, np.zeros_like(mu), np.full(len(pi), df))

    @property
    def scale(self) -> Array:
        factor = np.linalg.inv(self.root)
        return factor @ transposed(factor)

    @property
    def log_det(self) -> Array:
        return np.log(self.root.diagonal(0, 1, 2)).sum(1)

    def standardised(self, rows: Array) -> Array:
        """z (g, p, n) for rows (p, n)."""
        return self.root @ (rows - self.mu[..., None])


def log_t_cdf(x: Array, df: Array) -> Array:
    """log T_df(x); where T underflows, from the leading term of Mills' ratio."""
    cdf = stdtr(df, x)
    if (far := cdf < 1e-300).any():
        tail = student_kernel(x**2, df, 1) + np.log((df + x**2) / (df * np.maximum(-x, 1)))
        return np.where(far, tail, np.log(np.maximum(cdf, 1e-300)))
    return np.log(cdf)


def _skewing(z: Array, squares: Array, slant: Array, df: Array) -> tuple[Array, Array, Array]:
    """The stretch √(m / (ν + z'z)), the argument x of T_m, and log T_m(x)."""
    stretch = np.sqrt((df + z.shape[1]) / (df + squares))
    x = (slant[:, None] @ z)[:, 0] * stretch
    return stretch, x, log_t_cdf(x, df + z.shape[1])


class Standard(NamedTuple):
    """The log density (g, n) of z, and its derivatives by z, by the slant (g, p, n) and by ν."""

    value: Array
    by_z: Array
    by_slant: Array
    by_df: Array


def standard_density(z: Array, slant: Array | None, df: Array) -> Standard:
    """For z (g, p, n); a slant of None spares the work of skewing."""
    p, df, squares = z.shape[1], df[:, None], (z**2).sum(1)
    value, weight = student_kernel(squares, df, p), (df + p) / (df + squares)
    by_df = digamma((df + p) / 2) - digamma(df / 2) - np.log1p(squares / df)
    by_df = (by_df + (weight * squares - p) / df) / 2
    if slant is None:
        return Standard(value, -weight[:, None] * z, np.zeros_like(z), by_df)
    stretch, x, log_cdf = _skewing(z, squares, slant, df)
    hazard = np.exp(student_kernel(x**2, df + p, 1) - log_cdf)
    pull = (hazard * stretch)[:, None]
    by_z = pull * slant[..., None] - (weight + hazard * x / (df + squares))[:, None] * z
    # T has no closed derivative by its degrees of freedom.
    step = 1e-6 * df
    by_df += (_skewing(z, squares, slant, df + step)[2] - log_cdf) / step
    return Standard(value + np.log(2) + log_cdf, by_z, pull * z, by_df)


def log_joint_t(mixture: SkewT, rows: Array) -> Array:
    """log π_k f_k(y) for rows (p, n): (g, n)."""
    slant = mixture.slant if mixture.slant.any() else None
    density = standard_density(mixture.standardised(rows), slant, mixture.df).value
    return (np.log(mixture.pi) + mixture.log_det)[:, None] + density
