"""The reader of version 2: a `Spec` and named blocks. It refuses unknown keys."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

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
from gmmsslm._inputs.covariates import Covariate
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.json_names import decode_index, decode_name
from gmmsslm._inputs.json_section import DamageError, Section, count, one_of, or_null, real, shaped
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.options import TYPES, read_control
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.votes import VoteMatrix
from gmmsslm._labels.raters import Raters
from gmmsslm._labels.table import MECHANISMS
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
    model.derived["facts"] = {name: x for name, x in facts.items() if name not in ("p", "g")}
    model.derived["reach"] = file.read("reach", real, 0, np.inf, "[)", absent=0.0)
    model = replace(model, study=file.read("data", or_null, _read_data, model, None))
    if model.study is not None:
        model.derived.clear()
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
        | {"derived": {}, "study": file.read("data", or_null, _read_data, best, best.panel)},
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
    study = file.read("data", or_null, _read_data, named, named.panel)
    chances = file.read("label_prob", or_null, np.array, float)
    average = AutoFit(
        **_parts_of(named, Fitted) | {"derived": {"label_prob": chances}, "study": study},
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
        voters=names,
        density_path=file.read("density_path", or_null, pd.DataFrame),
        status=_ENDINGS[file.read("status", one_of, _ENDINGS)],
        objective_value=file.read("objective_value", real, -np.inf),
        control=file.read("control", lambda options: read_control(**options)),
    )
    fit.derived.update(file.read("derived", read_derived, fit))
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


def read_names(stored: Any) -> pd.Index:
    names = decode_index(stored)
    if not names.is_unique:
        raise ValueError("a name is repeated")
    return names


def _read_parameters(file: Section) -> Parameters:
    spec = file.read("spec", _read_spec)
    classes = file.read("classes", read_names)
    features = file.read("features", or_null, read_names)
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
        ignored=file.read("ignored", lambda places: tuple(map(count, places)), absent=()),
    )
    for block in blocks:
        section.read(block.name, _check_block, block, parameters)
    return replace(parameters, _xi=file.read("xi", read_xi, spec, classes))


def _read_levels(stored: Any, spec: Spec) -> dict[int, pd.Index]:
    levels = [read_names(names) for names in stored]
    if [len(names) for names in levels] != [count for count in spec.levels if count]:
        raise ValueError("the levels are not as many as the spec says")
    return dict(zip(np.flatnonzero(spec.levels).tolist(), levels, strict=True))


def _read_covariates(stored: Any, spec: Spec) -> tuple[Covariate, ...]:
    described = tuple(
        Covariate(decode_name(name), or_null(levels, read_names), real(centre, -np.inf))
        for name, levels, centre in stored
    )
    if tuple(term for covariate in described for term in covariate.terms) != spec.covariates:
        raise ValueError("the terms are not those of the spec")
    return described


def _read_raters(stored: Any, g: int) -> tuple[Raters, VoteMatrix]:
    section = Section(stored)
    names = section.read("names", read_names)
    raters = Raters(
        section.read("confusion", shaped, len(names), g, g), section.read("strength", real, 0)
    )
    if raters.confusion.min() <= 0 or not np.allclose(raters.confusion.sum(2), 1):
        raise DamageError("the key 'confusion' does not hold probabilities")
    only = section.read("only_answers", decode_name, absent=())
    section.finish()
    return raters, VoteMatrix(None, names, only)


def _read_votes(stored: Any, n: int, g: int, panel: VoteMatrix) -> VoteMatrix:
    rows, columns, counts = shaped(stored, 3, len(stored[0]))
    places = rows.astype(int), columns.astype(int)
    return panel._replace(matrix=coo_array((counts, places), (n, len(panel.raters) * g)).tocsr())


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


def _read_data(stored: Any, model: Any, raters: VoteMatrix | None) -> Study:
    """Its columns are the model's, unless it names its own."""
    section = Section(stored)
    n, terms = section.read("rows", len), len(model.spec.covariates)
    columns = section.read("columns", or_null, read_names, absent=model.features)
    ignored = section.read(
        "ignored", lambda places: tuple(map(count, places)), absent=model.ignored
    )
    levels = section.read(
        "levels", lambda pairs: {count(j): read_names(x) for j, x in pairs}, absent=model.levels
    )
    rows = section.read("rows", _read_rows, model.p + len(model.ignored) - len(ignored), levels)
    index = section.read("index", or_null, decode_index)
    if index is not None and len(index) != n:
        raise DamageError("the key 'index' does not have a value for each row")
    groups = section.read("groups", or_null, shaped, n, absent=None)
    study = Study(
        Features(np.ascontiguousarray(rows.T), columns, index, levels),
        Labels(section.read("codes", _read_codes, n, model.g), model.classes),
        weights=section.read("weights", or_null, _read_weights, n),
        late=section.read("late", or_null, lambda late: shaped(late, n) > 0, absent=None),
        checked=section.read("checked", or_null, _read_codes, n, model.g, absent=None),
        covariates=section.read("covariates", shaped, terms, n)
        if terms
        else section.read("covariates", absent=None),
        described=model.covariates,
        votes=section.read("votes", absent=None)
        if raters is None
        else section.read("votes", _read_votes, n, model.g, raters),
        groups=None if groups is None else pd.factorize(groups)[0],
        ignored=ignored,
        unseen=section.read("unseen", or_null, lambda x: shaped(x, n) > 0, absent=None),
        hidden_class=section.read("hidden_class", decode_name, absent=None),
        is_survey=section.read("is_survey", one_of, (False, True), absent=False),
        folds=section.read("folds", or_null, lambda x: shaped(x, 1, n).astype(int), absent=None),
        sources=section.read(
            "sources", lambda x: {k: decode_name(v) for k, v in x.items()}, absent={}
        ),
    )
    section.finish()
    return study


def _read_rows(stored: Any, p: int, factors: dict[int, pd.Index]) -> Array:
    rows = np.array(stored, dtype=float)  # null becomes NaN
    filled = shaped(np.where(np.isnan(rows), 0, rows), len(rows), p)
    for j, levels in factors.items():
        if not np.isin(filled[:, j], np.arange(len(levels))).all():
            raise ValueError(f"column {j} holds no position among its levels")
    return rows


def _read_codes(stored: Any, n: int, g: int) -> Array:
    codes = shaped(stored, n)
    if not np.isin(codes, np.arange(-1, g)).all():
        raise ValueError(f"each must be a whole number from -1 to {g - 1}")
    return codes.astype(np.int8)


def _read_weights(stored: Any, n: int) -> Array:
    weights = shaped(stored, n)
    if weights.min() < 0:
        raise ValueError("one is negative")
    return weights
