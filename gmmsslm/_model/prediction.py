"""``predict``: classes, probabilities and entropies from any fitted model."""

from dataclasses import dataclass
from typing import Any

from scipy.special import expit

from gmmsslm._fitting.information import posterior_log_odds
from gmmsslm._inputs.arguments import choice
from gmmsslm._inputs.data import read_rows
from gmmsslm._model.classify import classes, entropies, probabilities
from gmmsslm._model.fit import require_fit, training_data
from gmmsslm._model.given import read_parameters
from gmmsslm._model.heavy_tails import TMixture
from gmmsslm._model.inference import covariance_of, normal_quantile
from gmmsslm._model.parameters import Parameters
from gmmsslm._record import Record

_OUTPUTS = {"class": classes, "prob": probabilities, "entropy": entropies}


@dataclass(frozen=True, eq=False)
class ProbabilityIntervals(Record):
    """Posterior probabilities and the ends of their intervals, each n×g."""

    prob: Any
    lower: Any
    upper: Any


def predict(
    object: Any,
    newdata: Any = None,
    type: str = "class",
    *,
    interval: bool = False,
    level: float = 0.95,
    sandwich: bool | None = None,
) -> Any:
    """Classify rows with a fit, or with any parameters.

    Parameters
    ----------
    object : Fit, Parameters, dict or t mixture
    newdata : DataFrame or array, optional
        Columns are matched by name. By default, the unlabelled training rows, as in R.
    type : {"class", "prob", "entropy"}
    interval : bool
        With ``type="prob"``, return ``prob``, ``lower`` and ``upper``: delta-method intervals,
        formed on the log-odds scale. ``level`` and ``sandwich`` are as in `confint`.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 5, 9, 8], ["a", "a", None, "b", "b", None], type="ign")
    >>> gm.predict(fit).tolist(), gm.predict(fit, [6.5]).tolist()
    (['a', 'b'], ['b'])
    """
    output = _OUTPUTS[choice("type", type, tuple(_OUTPUTS))]
    if isinstance(object, TMixture) and not interval:
        if newdata is None:
            newdata = object._data.features.take(object._data.labels.codes < 0).table()
        return object.predict(newdata, type)
    parameters = read_parameters(paralist=object)
    if newdata is not None:
        features = read_rows(newdata, parameters, "newdata")
    elif isinstance(object, Parameters):
        data = training_data(object, "predict without newdata")
        features = data.features.take(data.labels.codes < 0)
    else:
        raise ValueError("These parameters hold no training rows. Give newdata.")
    if not interval:
        return output(parameters, features)
    if type != "prob":
        raise ValueError("Intervals are for posterior probabilities. Add type='prob'.")
    quantile = normal_quantile(level)
    covariance = covariance_of(require_fit(object, "For intervals, object"), sandwich)
    log_odds, error = posterior_log_odds(
        parameters._rule, parameters._spec, covariance, features.rows
    )
    ends = (expit(log_odds + side * quantile * error).T for side in (0, -1, 1))
    return ProbabilityIntervals(*(features.by_row(x, columns=parameters.classes) for x in ends))
