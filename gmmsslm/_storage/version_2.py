"""The reader of version 2: a `Spec` and named blocks. It refuses unknown keys."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Block
from gmmsslm._core.scales import SCALES
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.autofit.recalibration import Recalibration
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._estimators.selection import Selection
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.table import FAMILIES, rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._inputs.arguments import listing, numbers
from gmmsslm._inputs.covariates import Covariate, Covariates
from gmmsslm._inputs.design import Design
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.json_names import decode_name, decode_unique_index
from gmmsslm._inputs.json_section import (
    DamageError,
    Section,
    count,
    one_of,
    or_null,
    positions,
    real,
    shaped,
)
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.options import TYPES, read_control
from gmmsslm._inputs.study import Source, Study
from gmmsslm._inputs.vote_matrix import Panel
from gmmsslm._labels.raters import Raters
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import read_covariance, read_proportions, read_xi
from gmmsslm._results.parameters import Parameters, axis_labels
from gmmsslm._storage.derived import read_derived
from gmmsslm._storage.recipes import (
    decode_recipe,
    inferred_for_average,
    inferred_for_discriminant,
    inferred_for_fit,
)

_ENDINGS = {status.name.lower(): status for status in Status if status != Status.COLLAPSED}


def read_version_2(stored: dict[str, Any]) -> Fitted:
    readers = {"t_mixture": _read_other, "members": _read_average, "best": _read_selection}
    return next((read for key, read in readers.items() if key in stored), read_single_fit)(stored)


def _opened(stored: Any) -> Section:
    file = Section(stored)
    file.unread -= {"format", "version"}
    return file


def _with_recipe(model: Any, file: Section, infer: Callable[[], Any]) -> Any:
    recipe = file.read("recipe", or_null, decode_recipe) if "recipe" in file.stored else infer()
    file.finish()
    return replace(model, recipe=recipe)


def _parts_of(model: Any, kind: type) -> Any:
    return {x.name: getattr(model, x.name) for x in fields(kind)}


def _read_other(stored: dict[str, Any]) -> Parameters:
    file = _opened(stored)
    model = _read_parameters(file)
    facts = file.read("facts", _read_facts, absent={})
    derived = Derived(
        glance=Lazy({name: x for name, x in facts.items() if name not in ("p", "g")}),
        largest_distance=Lazy(file.read("reach", real, 0, np.inf, "[)", absent=0.0)),
    )
    study = file.read("data", or_null, _read_data, model, None)
    model = replace(model, study=study, derived=derived if study is None else Derived())
    if mixture := file.read("t_mixture", or_null, _read_t_mixture, model):
        return _with_recipe(mixture, file, lambda: None)
    return _with_recipe(model, file, lambda: inferred_for_discriminant(model))


def _read_facts(stored: Any) -> dict[str, Any]:
    facts = dict(stored)
    numbers("it", list(facts.values()))
    return facts


def _read_t_mixture(stored: Any, model: Parameters) -> TMixture:
    section, g, p = Section(stored), model.g, model.p
    if "root" in stored:  # its blocks are then only those of a Gaussian mixture
        values = {block.name: block.values for block in model.rule.blocks()}
        values["df"] = section.read("df", shaped, g)
        slants = section.read("slant", shaped, g, p)[:, None] @ section.read(
            "root", shaped, g, p, p
        )
        values["alpha"] = np.sqrt(values["sigma"].diagonal(0, 1, 2)) * slants[:, 0]
        spec = Spec("skew_t" if slants.any() else "t")
        model = replace(model, spec=spec, rule=rule_from(spec, values))
    loglik, convergence = section.read("loglik", real, -np.inf), section.read("convergence", count)
    section.finish()
    return TMixture(**_parts_of(model, Parameters), loglik=loglik, convergence=convergence)


def _read_selection(stored: dict[str, Any]) -> Selection:
    file = _opened(stored)
    best = file.read("best", read_single_fit)
    selection = Selection(
        **_parts_of(best, Fitted)
        | {"derived": Derived(), "study": file.read("data", or_null, _read_data, best, best.panel)},
        table=file.read("table", pd.DataFrame),
        best=best,
        criterion=file.read("criterion", one_of, ("bic", "aic", "cv")),
        path=file.read("path", or_null, pd.DataFrame),
    )
    return _with_recipe(selection, file, lambda: None)


def _read_average(stored: dict[str, Any]) -> AutoFit:
    file = _opened(stored)
    members = file.read("members", lambda fits: [read_version_2(fit) for fit in fits])
    weights = file.read("weights", shaped, len(members))
    if not members or weights.min() <= 0 or abs(weights.sum() - 1) > 1e-9:
        raise DamageError("the key 'weights' does not hold positive shares that sum to 1")
    if any(
        x.p != members[0].p or x.classes.tolist() != members[0].classes.tolist() for x in members
    ):
        raise DamageError("the fits in the key 'members' differ in their classes or features")
    n = file.read("n", real, 0)
    named = max(members, key=lambda member: len(member.levels))
    raters = named.abilities.raters
    study = file.read("data", or_null, _read_data, named, raters and raters.panel)
    chances = file.read("label_prob", or_null, np.array, float)
    average = AutoFit(
        **_parts_of(named, Fitted)
        | {"derived": Derived(label_probabilities=Lazy(chances)), "study": study},
        table=file.read("table", _read_candidates),
        n=n,
        n_unlabelled=file.read("n_unlabelled", real, 0, n, "[]"),
        members=tuple(members),
        weights=weights,
        recalibration=file.read("mending", _read_mending, named.p, named.g, absent=None),
    )
    return _with_recipe(average, file, lambda: inferred_for_average(average.table))


def _read_candidates(columns: Any) -> pd.DataFrame:
    table = pd.DataFrame(columns).set_index("candidate")
    return table.assign(**{name: np.nan for name in ("gap_z", "behind_z") if name not in table})


def _read_mending(stored: Any, p: int, g: int) -> Recalibration:
    section, shapes = Section(stored), [(p,), (p,), (2,), (2, g, 1 + p)]
    parts = zip(Recalibration._fields, shapes, strict=True)
    return Recalibration(*(section.read(name, shaped, *shape) for name, shape in parts))


def read_single_fit(stored: dict[str, Any]) -> Fit:
    file = _opened(stored)
    parameters = _read_parameters(file)
    type = file.read("type", one_of, TYPES)
    if (type == "full") != (parameters.spec.mechanism is not None):
        raise DamageError("the keys 'type' and 'spec' disagree about the mechanism")
    if type == "full" and parameters._xi is None:
        raise DamageError("the key 'xi' is null, but the fit is of type 'full'")
    n = file.read("n", real, 0)
    raters, names = file.read("raters", or_null, _read_raters, parameters.g, absent=None) or (
        None,
        None,
    )
    fit = Fit(
        **_parts_of(parameters, Parameters)
        | {"study": file.read("data", or_null, _read_data, parameters, names)},
        type=type,
        loglik=file.read("loglik", real, -np.inf),
        **{name: file.read(name, count) for name in ("iteration", "starts", "collapsed")},
        n=n,
        n_unlabelled=file.read("n_unlabelled", real, 0, n * (1 + 1e-12), "[]"),
        n_blank=file.read("n_blank", real, 0, np.inf, "[)", absent=0),
        n_late=file.read("n_late", real, 0, n, "[]", absent=0),
        n_unseen=file.read("n_unseen", real, 0, n * (1 + 1e-12), "[]", absent=0),
        n_units=file.read("n_units", or_null, count, absent=None),
        raters=raters,
        panel=names,
        density_path=file.read("density_path", or_null, pd.DataFrame),
        status=_ENDINGS[file.read("status", one_of, _ENDINGS)],
        objective_value=file.read("objective_value", real, -np.inf),
        control=file.read("control", lambda options: read_control(**options)),
    )
    fit = replace(fit, derived=file.read("derived", read_derived, fit))
    return _with_recipe(fit, file, lambda: inferred_for_fit(fit))


def _read_spec(stored: Any) -> Spec:
    section = Section(stored)
    spec = Spec(
        family=section.read("family", one_of, FAMILIES),
        covariance=section.read("covariance", one_of, FORMS),
        shrinkage=section.read("shrinkage", real, 0, 1, "[]", absent=0.0),
        transform=section.read("transform", or_null, one_of, ["power"], absent=None),
        levels=section.read("levels", lambda counts: tuple(map(count, counts)), absent=()),
        covariates=section.read("covariates", lambda names: tuple(map(str, names)), absent=()),
        mechanism=section.read("mechanism", or_null, one_of, MECHANISMS),
        prior=section.read("prior", real, 0, np.inf, "[)"),
        density_weight=section.read("density_weight", real, 0, 1, "[]"),
        df=section.read("df", or_null, real, 0, absent=None),
    )
    section.finish()
    return spec


def _read_parameters(file: Section) -> Parameters:
    spec = file.read("spec", _read_spec)
    classes = file.read("classes", decode_unique_index)
    features = file.read("features", or_null, decode_unique_index)
    section = file.read("blocks", Section)
    section = section if section.stored else file
    keys = [key for key in section.stored if section is not file or key in ("pi", "mu", "sigma")]
    stored = {key: section.read(key, lambda value: numbers("it", value)) for key in keys}
    levels = file.read("levels", _read_levels, spec, absent={})
    if spec.levels and all(spec.levels):  # JSON loses the shape of an empty block
        shapes = {
            "mu": (0, len(classes)),
            "slope": (0, len(classes)),
            "alpha": (0, len(classes)),
            "spread": (0, 0),
            "quadratic": (0, 0, len(classes)),
        }
        shapes["sigma"] = (0, 0) if spec.common else shapes["quadratic"]
        stored |= {key: np.empty(shape) for key, shape in shapes.items() if key in stored}
    try:
        rule = rule_from(spec, {name: _classes_first(name, x, spec) for name, x in stored.items()})
        blocks, p = rule.blocks(), rule.p
    except (LookupError, ValueError) as error:
        raise DamageError(f"its blocks do not make a rule ({error})") from None
    if set(stored) != {block.name for block in blocks}:
        raise DamageError(f"the key 'blocks' must hold {listing(block.name for block in blocks)}")
    if len(classes) != len(rule.pi) or (features is not None and len(features) != p):
        raise DamageError(
            "its names do not match its parameters, in the key 'classes' or 'features'"
        )
    parameters = Parameters(
        spec,
        rule,
        None,
        classes=classes,
        features=features,
        levels=levels,
        covariates=file.read("covariates", _read_covariates, spec, absent=()),
        ignored=file.read("ignored", positions, absent=()),
    )
    for block in blocks:
        section.read(block.name, _check_block, block, parameters)
    return replace(parameters, _xi=file.read("xi", read_xi, spec, classes))


def _read_levels(stored: Any, spec: Spec) -> dict[int, pd.Index]:
    levels = [decode_unique_index(names) for names in stored]
    if [len(names) for names in levels] != [count for count in spec.levels if count]:
        raise ValueError("the levels are not as many as the spec says")
    return dict(zip(np.flatnonzero(spec.levels).tolist(), levels, strict=True))


def _read_covariates(stored: Any, spec: Spec) -> tuple[Covariate, ...]:
    described = tuple(
        Covariate(decode_name(name), or_null(levels, decode_unique_index), real(centre, -np.inf))
        for name, levels, centre in stored
    )
    if tuple(term for covariate in described for term in covariate.terms) != spec.covariates:
        raise ValueError("the terms are not those of the spec")
    return described


def _read_raters(stored: Any, g: int) -> tuple[Raters, Panel]:
    section = Section(stored)
    names = section.read("names", decode_unique_index)
    raters = Raters(
        section.read("confusion", shaped, len(names), g, g), section.read("strength", real, 0)
    )
    if raters.confusion.min() <= 0 or not np.allclose(raters.confusion.sum(2), 1):
        raise DamageError("the key 'confusion' does not hold probabilities")
    only = section.read("only_answers", decode_name, absent=())
    section.finish()
    return raters, Panel(names, only)


def _classes_first(name: str, values: Array, spec: Spec) -> Array:
    """The inverse of `classes_last`. A block without classes is a vector."""
    if name == "sigma" and spec.common:
        return values[None]
    return np.ascontiguousarray(np.moveaxis(values, -1, 0))


def _check_block(stored: Any, block: Block, parameters: Parameters) -> None:
    sizes = [1 if axis == "common" else len(axis_labels(parameters, axis)) for axis in block.axes]
    shaped(block.values, *sizes)
    if block.name == "pi":
        read_proportions("it", block.values)
    elif block.is_matrix and block.scale == "log":
        for matrix in block.values if block.values.size else ():
            read_covariance("it", matrix)
    elif not np.isfinite(_free_values(block)).all():
        raise ValueError("a value is out of range")


def _free_values(block: Block) -> Array:
    with np.errstate(all="ignore"):
        return SCALES[block.scale].to_free(block.values)


def _read_data(stored: Any, model: Any, panel: Panel | None) -> Study:
    """Read the training rows. Their columns are the model's, unless the file names others."""
    section = Section(stored)
    source = Source.from_stored(section, model.ignored)
    p = model.p + len(model.ignored) - len(source.ignored)
    features = Features.from_stored(section, p, model.features, model.levels)
    study = Study(
        features=features,
        labels=ObservedLabels.from_stored(section, features.n, model.classes, panel),
        design=Design.from_stored(section, features.n),
        covariates=Covariates.from_stored(section, features.n, model.covariates),
        source=source,
    )
    section.finish()
    return study
