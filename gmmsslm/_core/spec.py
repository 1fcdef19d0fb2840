"""Which model: the one description that fits, files and studies pass around."""

from typing import NamedTuple


class Spec(NamedTuple):
    """A family of classes, a label model, and the options that change what is maximised."""

    family: str = "gaussian"
    covariance: str = "VVV"  # mclust's name: volume, shape and orientation
    mechanism: str | None = None  # None ignores why labels are missing
    prior: float = 0.0  # pseudo-rows per class
    density_weight: float = 1.0  # α
    shrinkage: float = 0.0  # of the covariances towards their diagonals
    transform: str | None = None
    levels: tuple[int, ...] = ()  # if there are factors: of each column, and 0 for a numeric one
    covariates: tuple[str, ...] = ()  # the further terms of the chance of a gap
    df: float | None = None  # if given, the degrees of freedom of all classes that have any

    @property
    def common(self) -> bool:
        """Whether all classes share one covariance."""
        return "V" not in self.covariance

    @property
    def diagonal(self) -> bool:
        """Whether the features are uncorrelated within a class."""
        return self.covariance.endswith("I")

    @property
    def spherical(self) -> bool:
        return self.covariance.endswith("II")

    def ignoring_mechanism(self) -> "Spec":
        return self._replace(mechanism=None, covariates=())
