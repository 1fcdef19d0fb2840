"""The specification of a model, which fits, saved files and simulations all use."""

from typing import NamedTuple


class Spec(NamedTuple):
    """A family of class distributions, a missingness mechanism, and the objective's options."""

    # The name of the family of class distributions.
    family: str = "gaussian"
    # The covariance form, by its name in mclust. The letters stand for volume, shape and
    # orientation. Each is E (equal in all classes), V (varying) or I (the identity).
    covariance: str = "VVV"
    # The name of the missingness mechanism, or None to ignore why labels are missing.
    mechanism: str | None = None
    # The number of labelled pseudo-rows that are added to each class.
    prior: float = 0.0
    # α, the weight of the features' marginal log density in the objective.
    density_weight: float = 1.0
    # The strength with which the covariances are shrunk towards their diagonals.
    shrinkage: float = 0.0
    # The name of the transformation of the features, if there is one.
    transform: str | None = None
    # The number of levels of each column, with 0 for a numeric one. It is empty without factors.
    levels: tuple[int, ...] = ()
    # The names of the covariates in the missingness mechanism.
    covariates: tuple[str, ...] = ()
    # The fixed degrees of freedom of all t or skew-t classes, or None to estimate them.
    df: float | None = None

    @property
    def common(self) -> bool:
        """Whether all classes have the same covariance."""
        return "V" not in self.covariance

    @property
    def diagonal(self) -> bool:
        """Whether the features are uncorrelated within a class."""
        return self.covariance.endswith("I")

    @property
    def spherical(self) -> bool:
        """Whether each covariance is a multiple of the identity matrix."""
        return self.covariance.endswith("II")

    def ignoring_mechanism(self) -> "Spec":
        """Return the same model without its missingness mechanism and that one's covariates."""
        return self._replace(mechanism=None, covariates=())
