"""The reader of version 2 of the file format, which docs/file-format.md describes.

Every value is checked as it is read, and an unknown key is refused. In the calls below,
``file.read(key, check, *arguments)`` returns ``check(value, *arguments)``, and adds the key to the
message of any error. That is why the checks call their value "it". The check ``real`` takes the
limits of an interval, and brackets that say which limits are included. By default neither is.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar, get_args

import numpy as np
import pandas as pd

from gmmsslm._assessment.saved_rule import SavedRule
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._core.rule import Block, Rule
from gmmsslm._core.scales import SCALES
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.autofit.recalibration import Recalibration
from gmmsslm._estimators.autofit.selection_bias import Guard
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
from gmmsslm._results.feature_summary import FeatureSummary, summary_terms
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import read_covariance, read_proportions, read_xi
from gmmsslm._results.parameters import Parameters, axis_labels, holds_covariances
from gmmsslm._results.recipe import Recipe
from gmmsslm._storage.derived import read_derived
from gmmsslm._storage.recipes import (
    decode_recipe,
    inferred_for_average,
    inferred_for_discriminant,
    inferred_for_fit,
)
from gmmsslm._storage.tables import (
    read_candidate_table,
    read_density_path,
    read_ranking,
    read_table,
)

FittedT = TypeVar("FittedT", bound=Fitted)

# The values of the key "status". A run that collapsed is never returned as a fit.
_STATUSES = {status.name.lower(): status for status in Status if status != Status.COLLAPSED}
# A sum of some rows' weights may exceed the sum of all weights by this relative rounding error.
_COUNT_TOLERANCE = 1e-12
# How far from 1 the sum of the weights of `autofit`'s members may be.
_WEIGHT_TOLERANCE = 1e-9


def read_version_2(stored: dict[str, Any]) -> Fitted:
    """Read a saved model. Each kind of result is known by a key that only it has."""
    if "classifier" in stored:
        return _read_rule(stored)
    return _read_classifier(stored)


def _read_classifier(stored: dict[str, Any]) -> Fitted:
    """Read a model that has no threshold or costs."""
    if "t_mixture" in stored:
        return _read_plain_parameters(stored)
    if "members" in stored:
        return _read_average(stored)
    if "best" in stored:
        return _read_selection(stored)
    return read_single_fit(stored)


def _open(stored: dict[str, Any]) -> Section:
    """Begin to read a saved model. `read_fit` has already checked the format and the version."""
    file = Section(stored)
    file.unread -= {"format", "version"}
    return file


def _finish(
    model: FittedT, file: Section, infer_recipe: Callable[[], Recipe | None] | None = None
) -> FittedT:
    """Read the keys that every kind of model may have, and refuse unknown keys.

    The recipe is inferred if the file has none.
    """
    summary = file.read("feature_summary", _read_feature_summary, model, absent=None)
    model.derived.feature_summary.value = summary
    recipe = None
    if "recipe" in file.stored:
        recipe = file.read("recipe", or_null, decode_recipe)
    elif infer_recipe is not None:
        recipe = infer_recipe()
    file.finish()
    return replace(model, recipe=recipe)


def _read_feature_summary(stored: dict[str, Any], model: Fitted) -> FeatureSummary:
    """Read the moments and the ranges of the training features."""
    section = Section(stored)
    n_terms = len(summary_terms(model.p, model.levels))
    n_numeric = model.p - len(model.levels)
    summary = FeatureSummary(
        means=section.read("means", shaped, n_terms),
        sds=section.read("sds", shaped, n_terms),
        lower=section.read("lower", shaped, n_numeric),
        upper=section.read("upper", shaped, n_numeric),
        sizes=section.read("sizes", shaped, n_numeric).astype(int),
    )
    section.finish()
    if (summary.sds < 0).any() or (summary.sizes < 0).any():
        raise ValueError("a standard deviation or a size is negative")
    if (summary.lower > summary.upper).any():
        raise ValueError("a lower limit exceeds its upper limit")
    return summary


def _inherited_fields(model: Fitted, base: type, **changes: Any) -> dict[str, Any]:
    """Return a model's values of the fields of ``base``, to build another kind of result from."""
    values = {field.name: getattr(model, field.name) for field in fields(base)}
    return values | changes


# The result of `assess`


def _read_rule(stored: dict[str, Any]) -> SavedRule:
    """Read a classifier with its threshold or costs, and its positive class."""
    file = _open(stored)
    model = file.read("classifier", _read_classifier)
    name = file.read("name", str)
    positive = file.read("positive", or_null, _read_class, model.g)
    decision = file.read("threshold", or_null, _read_threshold, model.g)
    costs = file.read("costs", or_null, shaped, model.g, model.g)
    file.finish()
    if decision is None:
        decision = Decision(costs=costs)
    elif costs is not None:
        raise DamageError("one of the keys 'threshold' and 'costs' must be null")
    return SavedRule(
        **_inherited_fields(model, Fitted, recipe=None),
        model=model,
        _method_name=name,
        _decision=decision,
        _named_positive=None if positive is None else model.classes.tolist()[positive],
    )


def _read_class(stored: object, g: int) -> int:
    """Read the position of a class."""
    return one_of(count(stored), range(g))


def _read_threshold(stored: list[Any], g: int) -> Decision:
    """Read the position of a class, and the probability from which that class is predicted."""
    position, threshold = stored
    return Decision(positive=_read_class(position, g), threshold=real(threshold, 0, 1, "[]"))


# The result of `gmmsslm`


def read_single_fit(stored: dict[str, Any]) -> Fit:
    """Read a result of `gmmsslm`."""
    file = _open(stored)
    parameters = _read_parameters(file)
    fit_type = file.read("type", one_of, TYPES)
    is_full = fit_type == "full"
    has_mechanism = parameters.spec.mechanism is not None
    if is_full != has_mechanism:
        raise DamageError("the keys 'type' and 'spec' disagree about the mechanism")
    if is_full and parameters._xi is None:
        raise DamageError("the key 'xi' is null, but the fit is of type 'full'")

    n = file.read("n", real, 0)
    max_count = n * (1 + _COUNT_TOLERANCE)
    raters_and_panel = file.read("raters", or_null, _read_raters, parameters.g, absent=None)
    raters, panel = raters_and_panel or (None, None)
    study = file.read("data", or_null, _read_study, parameters, panel)
    fit = Fit(
        **_inherited_fields(parameters, Parameters, study=study),
        type=fit_type,
        loglik=file.read("loglik", real, -np.inf),
        iteration=file.read("iteration", count),
        starts=file.read("starts", count),
        collapsed=file.read("collapsed", count),
        n=n,
        n_unlabelled=file.read("n_unlabelled", real, 0, max_count, "[]"),
        n_blank=file.read("n_blank", real, 0, np.inf, "[)", absent=0),
        n_incomplete=file.read("n_incomplete", real, 0, np.inf, "[)", absent=0),
        n_late=file.read("n_late", real, 0, n, "[]", absent=0),
        n_unseen=file.read("n_unseen", real, 0, max_count, "[]", absent=0),
        n_units=file.read("n_units", or_null, count, absent=None),
        raters=raters,
        panel=panel,
        density_path=file.read("density_path", or_null, read_density_path),
        status=_STATUSES[file.read("status", one_of, _STATUSES)],
        objective_value=file.read("objective_value", real, -np.inf),
        control=file.read("control", lambda options: read_control(**options)),
    )
    fit = replace(fit, derived=file.read("derived", read_derived, fit))
    return _finish(fit, file, lambda: inferred_for_fit(fit))


def _read_raters(stored: dict[str, Any], g: int) -> tuple[Raters, Panel]:
    """Read the raters' confusion matrices (raters, g, g), and their names."""
    section = Section(stored)
    names = section.read("names", decode_unique_index)
    confusion = section.read("confusion", shaped, len(names), g, g)
    strength = section.read("strength", real, 0)
    if confusion.min() <= 0 or not np.allclose(confusion.sum(axis=2), 1):
        raise DamageError("the key 'confusion' does not hold probabilities")
    single_class_raters = section.read("only_answers", decode_name, absent=())
    saw_every_row = section.read("saw_every_row", one_of, (False, True), absent=False)
    sharing = section.read("sharing", _read_sharing, len(names), absent=())
    section.finish()
    return Raters(confusion, strength, sharing), Panel(names, single_class_raters, saw_every_row)


def _read_sharing(stored: list[Any], n_raters: int) -> tuple[int, ...]:
    """Read the positions of the raters who share one confusion matrix."""
    if not all(position in range(n_raters) for position in stored):
        raise ValueError(f"each entry must be a whole number from 0 to {n_raters - 1}")
    return tuple(int(position) for position in stored)


# The results of `lda`, `nmc` and `t_mixture`


def _read_plain_parameters(stored: dict[str, Any]) -> Parameters:
    """Read parameters that have no standard errors, such as the result of `lda` or `t_mixture`."""
    file = _open(stored)
    model = _read_parameters(file)
    glance_columns = file.read("facts", _read_glance_columns, absent={})
    largest_distance = file.read("reach", real, 0, np.inf, "[)", absent=0.0)
    study = file.read("data", or_null, _read_study, model, None)
    if study is None:
        derived = Derived(glance=Lazy(glance_columns), largest_distance=Lazy(largest_distance))
    else:
        derived = Derived()  # they will be computed from the rows
    model = replace(model, study=study, derived=derived)

    t_mixture = file.read("t_mixture", or_null, _read_t_mixture, model)
    if t_mixture is not None:
        return _finish(t_mixture, file)
    return _finish(model, file, lambda: inferred_for_discriminant(model))


def _read_glance_columns(stored: dict[str, Any]) -> dict[str, float]:
    """Read the numbers of `glance`, and keep those that need the training rows."""
    columns = dict(stored)
    numbers("it", list(columns.values()))
    return {name: value for name, value in columns.items() if name not in ("p", "g")}


def _read_t_mixture(stored: dict[str, Any], model: Parameters) -> TMixture:
    """Read what a result of `t_mixture` adds to its parameters."""
    section = Section(stored)
    if "root" in stored:
        model = _with_older_t_parameters(model, section)
    loglik = section.read("loglik", real, -np.inf)
    convergence = section.read("convergence", count)
    section.finish()
    return TMixture(**_inherited_fields(model, Parameters), loglik=loglik, convergence=convergence)


def _with_older_t_parameters(model: Parameters, section: Section) -> Parameters:
    """Add ν and α to a model from an older file, whose blocks are those of a Gaussian mixture.

    Such a file holds, for each class, the inverse factor R of the scale matrix Σ and the slant s on
    the scale that R whitens. The reported slant is α_j = √Σ_jj (s'R)_j.
    """
    g = model.g
    p = model.p
    blocks = {block.name: block.values for block in model.rule.blocks()}
    blocks["df"] = section.read("df", shaped, g)
    whitened_slants = section.read("slant", shaped, g, p)
    inverse_factors = section.read("root", shaped, g, p, p)
    slants = (whitened_slants[:, None] @ inverse_factors)[:, 0]  # (g, p)
    scales = np.sqrt(blocks["sigma"].diagonal(axis1=1, axis2=2))  # (g, p)
    blocks["alpha"] = scales * slants
    spec = Spec(family="skew_t" if slants.any() else "t")
    return replace(model, spec=spec, rule=rule_from(spec, blocks))


# The results of `select` and `autofit`


def _read_selection(stored: dict[str, Any]) -> Selection:
    """Read a result of `select`."""
    file = _open(stored)
    best = file.read("best", read_single_fit)
    study = file.read("data", or_null, _read_study, best, best.panel)
    criterion = file.read("criterion", one_of, ("bic", "aic", "cv"))
    selection = Selection(
        **_inherited_fields(best, Fitted, derived=Derived(), study=study),
        table=file.read("table", read_ranking, criterion),
        best=best,
        criterion=criterion,
        path=file.read("path", or_null, read_table, {}),
    )
    return _finish(selection, file)


def _read_average(stored: dict[str, Any]) -> AutoFit:
    """Read a result of `autofit`."""
    file = _open(stored)
    members = file.read("members", _read_members)
    weights = file.read("weights", shaped, len(members))
    if weights.min() <= 0 or abs(weights.sum() - 1) > _WEIGHT_TOLERANCE:
        raise DamageError("the key 'weights' does not hold positive numbers that sum to 1")
    first = members[0]
    for member in members:
        if member.p != first.p or member.classes.tolist() != first.classes.tolist():
            raise DamageError("the fits in the key 'members' differ in their classes or features")

    n = file.read("n", real, 0)
    # Some members treat a column with two values as a number and not as a factor. The average
    # takes its names from the member that has the most factors.
    template = max(members, key=lambda member: len(member.levels))
    fit_to_votes = template.abilities.raters
    panel = None if fit_to_votes is None else fit_to_votes.panel
    study = file.read("data", or_null, _read_study, template, panel)
    if study is not None and panel is not None:
        # The rows are saved once, but every member needs them to recognise its training votes.
        members = tuple(replace(member, study=member.study or study) for member in members)
    label_probabilities = file.read("label_prob", or_null, _read_label_probabilities, study)
    derived = Derived(label_probabilities=Lazy(label_probabilities))
    average = AutoFit(
        **_inherited_fields(template, Fitted, derived=derived, study=study),
        table=file.read("table", read_candidate_table),
        n=n,
        n_unlabelled=file.read("n_unlabelled", real, 0, n, "[]"),
        members=members,
        weights=weights,
        guard=file.read("guard", one_of, get_args(Guard), absent="none"),
        recalibration=file.read(
            "mending", _read_recalibration, template.p, template.g, absent=None
        ),
    )
    return _finish(average, file, lambda: inferred_for_average(average.table))


def _read_members(stored: list[Any]) -> tuple[Fitted, ...]:
    """Read the models that `autofit` averages."""
    if not stored:
        raise ValueError("there must be at least one fit")
    return tuple(_read_classifier(member) for member in stored)


def _read_label_probabilities(stored: list[float | None], study: Study | None) -> Array:
    """Read the held-out probability of each training row's label, (n,), where null is NaN."""
    probabilities = np.array(stored, dtype=float)
    if study is not None and probabilities.shape != (study.n,):
        raise ValueError("it must have a value for each row")
    return probabilities


def _read_recalibration(stored: dict[str, Any], p: int, g: int) -> Recalibration:
    """Read the coefficients that recalibrate the probabilities of `autofit`."""
    section = Section(stored)
    centres = section.read("centres", shaped, p)
    scales = section.read("scales", shaped, p)
    powers = section.read("powers", shaped, 2)
    slopes = section.read("slopes", shaped, 2, g, 1 + p)
    section.finish()
    return Recalibration(centres, scales, powers, slopes)


# What every single model has


def _read_parameters(file: Section) -> Parameters:
    """Read a model's specification, its names, its rule and ξ, and check that they agree."""
    spec = file.read("spec", _read_spec)
    classes = file.read("classes", decode_unique_index)
    features = file.read("features", or_null, decode_unique_index)

    # Plain Gaussian classes have their blocks at the top level, and an empty key "blocks".
    block_section = file.read("blocks", Section)
    block_names = list(block_section.stored)
    if not block_names:
        block_section = file
        block_names = [key for key in file.stored if key in ("pi", "mu", "sigma")]
    arrays = {name: block_section.read(name, _read_numbers) for name in block_names}
    levels = file.read("levels", _read_levels, spec, absent={})

    rule = _build_rule(arrays, spec, len(classes))
    has_wrong_features = features is not None and len(features) != rule.p
    if len(classes) != len(rule.pi) or has_wrong_features:
        raise DamageError(
            "its names do not match its parameters, in the key 'classes' or 'features'"
        )
    parameters = Parameters(
        spec=spec,
        rule=rule,
        _xi=None,
        classes=classes,
        features=features,
        levels=levels,
        covariates=file.read("covariates", _read_covariates, spec, absent=()),
        ignored=file.read("ignored", positions, absent=()),
    )
    for block in rule.blocks():
        block_section.read(block.name, _check_block, block, parameters)
    return replace(parameters, _xi=file.read("xi", read_xi, spec, classes))


def _read_spec(stored: dict[str, Any]) -> Spec:
    """Read the specification of a model."""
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


def _read_numbers(stored: object) -> Array:
    """Read an array of any shape."""
    return numbers("it", stored)


def _build_rule(arrays: dict[str, Array], spec: Spec, g: int) -> Rule:
    """Build a rule from its stored blocks, which have the classes on their last axis."""
    if spec.levels and all(spec.levels):
        arrays = _with_empty_numeric_blocks(arrays, spec, g)
    try:
        blocks = {name: _classes_first(name, values, spec) for name, values in arrays.items()}
        rule = rule_from(spec, blocks)
        expected_names = [block.name for block in rule.blocks()]
        _ = rule.p  # this fails if a block has too few axes
    except (LookupError, ValueError) as error:
        raise DamageError(f"its blocks of parameters do not form a model ({error})") from None
    if set(arrays) != set(expected_names):
        raise DamageError(f"the key 'blocks' must hold {listing(expected_names)}")
    return rule


def _with_empty_numeric_blocks(arrays: dict[str, Array], spec: Spec, g: int) -> dict[str, Array]:
    """Restore the shapes of the blocks that are empty because every feature is a factor.

    JSON writes an array whose first axis has length zero as ``[]``, which loses the other axes.
    """
    shapes = {
        "mu": (0, g),
        "sigma": (0, 0) if spec.common else (0, 0, g),
        "alpha": (0, g),
        "slope": (0, g),
        "quadratic": (0, 0, g),
        "spread": (0, 0),
    }
    empty_blocks = {name: np.empty(shape) for name, shape in shapes.items() if name in arrays}
    return arrays | empty_blocks


def _classes_first(name: str, values: Array, spec: Spec) -> Array:
    """Invert `classes_last`.

    A block without classes is a vector or a symmetric matrix, so moving its axes does no harm.
    """
    if name == "sigma" and spec.common:
        return values[None]
    return np.ascontiguousarray(np.moveaxis(values, -1, 0))


def _check_block(stored: object, block: Block, parameters: Parameters) -> None:
    """Check the shape of a decoded block and the range of its values. ``stored`` is not used."""
    shape = [1 if axis == "common" else len(axis_labels(parameters, axis)) for axis in block.axes]
    shaped(block.values, *shape)
    if block.name == "pi":
        read_proportions("it", block.values)
    elif holds_covariances(block):
        if block.values.size:
            for matrix in block.values:
                read_covariance("it", matrix)
    else:
        with np.errstate(all="ignore"):
            unconstrained = SCALES[block.scale].to_free(block.values)
        if not np.isfinite(unconstrained).all():
            raise ValueError("a value is out of range")


def _read_levels(stored: list[Any], spec: Spec) -> dict[int, pd.Index]:
    """Read the levels of each factor, and return them by the position of its column."""
    levels = [decode_unique_index(names) for names in stored]
    expected_counts = [n_levels for n_levels in spec.levels if n_levels]
    if [len(names) for names in levels] != expected_counts:
        raise ValueError("the numbers of levels differ from those in the key 'spec'")
    factor_positions = np.flatnonzero(spec.levels).tolist()
    return dict(zip(factor_positions, levels, strict=True))


def _read_covariates(stored: list[Any], spec: Spec) -> tuple[Covariate, ...]:
    """Read the name, the levels and the centre of each covariate of the mechanism."""
    covariates = []
    terms: list[str] = []
    for stored_name, stored_levels, stored_centre in stored:
        name = decode_name(stored_name)
        levels = or_null(stored_levels, decode_unique_index)
        centre = real(stored_centre, -np.inf)
        covariate = Covariate(name, levels, centre)
        covariates.append(covariate)
        terms += covariate.terms
    if tuple(terms) != spec.covariates:
        raise ValueError("the terms differ from those in the key 'spec'")
    return tuple(covariates)


def _read_study(stored: dict[str, Any], model: Parameters, panel: Panel | None) -> Study:
    """Read the training rows. Their columns are the model's, unless the file names others."""
    section = Section(stored)
    source = Source.from_stored(section, model.ignored)
    # The study may have columns that the model leaves out, as after a forward selection.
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
