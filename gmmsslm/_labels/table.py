"""The missingness mechanisms by name. Each one is fitted, saved and tested with every family."""

from gmmsslm._core.label_model import LabelModel
from gmmsslm._core.spec import Spec
from gmmsslm._labels.agreement import Agreement
from gmmsslm._labels.by_class import ByClass, ByClassAndEntropy
from gmmsslm._labels.logistic import Constant, Entropy, Margin
from gmmsslm._labels.mixed import Mixed

MECHANISMS: dict[str, type[LabelModel]] = {
    "entropy": Entropy,
    "margin": Margin,
    "constant": Constant,
    "class": ByClass,
    "class+entropy": ByClassAndEntropy,
    "mixed": Mixed,
    "agreement": Agreement,
}

# The mechanism under which labels are missing completely at random, given any covariates. It is
# the null model of every other mechanism.
MCAR_MECHANISM = "constant"
# The simplest mechanism under which a class can have no labels, as in positive–unlabelled learning.
POSITIVE_UNLABELLED_MECHANISM = "class"


def label_model(spec: Spec, g: int) -> LabelModel | None:
    """Return the label model for g classes, or None if the model ignores why labels are missing."""
    if spec.mechanism is None:
        return None
    return mechanism_of(spec, g)


def mechanism_of(spec: Spec, g: int) -> LabelModel:
    """Return the label model for g classes, for a model that is known to have a mechanism."""
    return MECHANISMS[str(spec.mechanism)](spec, g)
