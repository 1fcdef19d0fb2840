"""The label models by name. An entry here is fitted, saved and tested with every family."""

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


AT_RANDOM = "constant"  # the null model of every other
ONE_SIDED = "class"  # the simplest under which a class can have no label


def label_model(spec: Spec, g: int) -> LabelModel | None:
    """None if the fit ignores why labels are missing."""
    return None if spec.mechanism is None else MECHANISMS[spec.mechanism](spec, g)


def mechanism_of(spec: Spec, g: int) -> LabelModel:
    """The label model of a spec that is known to have a mechanism."""
    return MECHANISMS[str(spec.mechanism)](spec, g)
