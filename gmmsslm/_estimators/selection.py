"""Fitting every combination of some options, and ranking the fits."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.fit_checks import check_labels
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.table import FAMILIES, has_density
from gmmsslm._inference.comparison import criteria
from gmmsslm._inference.model_checks import sign_of_misfit
from gmmsslm._inputs.arguments import choice, listing, seed_of
from gmmsslm._inputs.options import TYPES, check_options
from gmmsslm._inputs.reading import read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._resampling.folds import independent_units, make_folds
from gmmsslm._resampling.scoring import mean_and_error, observed_data_scores
from gmmsslm._results.fitted import Wrapper, names_of
from gmmsslm._results.recipe import Recipe, arguments_of
from gmmsslm._results.report import Summary
from gmmsslm._types import Seed
from gmmsslm._warnings import ConvergenceWarning, FitError, collecting, warn

_CHOICES = ("covariance", "family", "transform", "mechanism")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(Wrapper):
    """The result of `select`. It answers as ``best`` does, but `assess` and `update` select again.

    Attributes
    ----------
    table
        A row per combination, best first, with ``message`` for those that failed.
    best
        The `Fit` of the first row.
    criterion
        The column of ``table`` that ranks it.
    path
        With ``features="forward"``, the column added at each step and its held-out score.
    """

    title: ClassVar[str] = "one of select"

    table: pd.DataFrame
    best: Fit
    criterion: str
    path: pd.DataFrame | None

    @property
    def inner(self) -> Fit:
        return self.best

    def _glance(self) -> dict[str, Any]:
        return self.best._glance()

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        report = self.best._summary(level, sandwich)
        choice = (
            f"Best of {len(self.table)} fits by {self.criterion}. Errors take that choice as given."
        )
        return replace(report, _above=[choice, *report._above])

    def _notes(self) -> list[str]:
        return self.best._notes()

    def _citation(self) -> list[str]:
        return self.best._citation()

    def keys(self) -> list[str]:
        """The names of the parts."""
        return ["table", "best", "criterion", "path"]

    def _tidy(self) -> pd.DataFrame:
        return self.table.copy()

    def __repr__(self) -> str:
        table = self.table.assign(message=self.table.message.str.slice(0, 30))
        return (
            f"Fits by {self.criterion}, best first\n{table.to_string(float_format='{:.5g}'.format)}"
        )


def select(
    dat: Any,
    zm: Any = None,
    *,
    covariance: Any = None,
    family: Any = "gaussian",
    transform: Any = None,
    mechanism: Any = None,
    criterion: str = "bic",
    features: str | None = None,
    type: str | None = None,
    rng: Seed = 0,
    **options: Any,
) -> Selection:
    """Fit every combination of covariance form, family, transform and mechanism.

    Parameters
    ----------
    dat, zm
        The features and their labels, as in `study`; or a study alone.
    covariance, family, transform, mechanism : a value of that option of `gmmsslm`, or a list
        By default the 14 forms, or the two that "logistic" has.
    criterion : {"bic", "aic", "cv"}
        Smaller is better. "cv" is the held-out Brier score of the labels and their absence, and is
        the only one that can set "logistic" beside a density.
    features : {"forward"}, optional
        First add columns one at a time, while that score improves by a standard error.
    type : {"full", "ign", "com"}, optional
        By default "full", or "com" if no label is missing.
    rng : seed or Generator
        Draws the folds.
    **options
        ``prior``, ``shrinkage``, ``starts``, ``iter_max`` and ``rel_tol``, for every fit; and the
        keywords of `study`.

    Returns
    -------
    Selection
        Fits that converged come first. `plot_selection` draws it.

    See Also
    --------
    autofit, compare, plot_selection

    Notes
    -----
    BIC and AIC say which model describes the data best, which need not be the one that classifies
    best. Columns are chosen under the forms "EEE" and "VVV", or else the first that is listed,
    and the first of each other option; and under a linear logistic rule, where that scores better.
    Standard errors of ``best`` take all choices as given.

    References
    ----------
    Celeux and Govaert (1995), Gaussian parsimonious clustering models, Pattern Recognition 28.

    Examples
    --------
    >>> rows = gm.rmix(500, [0.5, 0.5], [[0, 3], [0, 0]], np.eye(2), rng=0)
    >>> gm.select(rows.Y, rows.clust).best.covariance
    'EII'
    """
    about_rows, options = split_keywords(options)
    study = read_study(dat, zm, about_rows)
    check_options(options, "select")
    choice("criterion", criterion, ("bic", "aic", "cv"))
    if features is not None:
        choice("features, unless None,", features, ("forward",))
    forms = None if covariance is None else _listed(covariance)
    choices = forms, _listed(family), _listed(transform), _listed(mechanism)
    recipe = Best(*choices, criterion, features, type, seed_of(rng), options)
    recipe.check_parts(study)
    return recipe.fit(study)


@dataclass(frozen=True)
class Best(Recipe):
    covariance: list[str] | None
    family: list[str]
    transform: list[str | None]
    mechanism: list[str | None]
    criterion: str
    features: str | None
    type: str | None
    rng: int
    options: dict[str, Any]

    @property
    def name(self) -> str:
        return "select"

    def check_parts(self, study: Study) -> None:
        self._recipes(study)  # each of which checks them

    def call(self, study: Study, **changes: Any) -> Selection:
        arguments = arguments_of(self)
        return select(study, **(arguments.pop("options") | arguments | changes))

    def fit(self, study: Study) -> Selection:
        recipes = self._recipes(study)
        check_labels(study, recipes[0].type, has_start=False)
        specs = [recipe.spec(study) for recipe in recipes]
        if self.criterion != "cv" and any(spec.density_weight < 1 for spec in specs):
            raise ValueError("With density_weight < 1 there is no AIC or BIC. Use criterion='cv'.")
        if self.criterion != "cv" and len({has_density(spec) for spec in specs}) > 1:
            raise ValueError("A logistic likelihood leaves out the features. Use criterion='cv'.")

        needs_folds = self.criterion == "cv" or self.features
        folds: Any = make_folds(study, rng=self.rng) if needs_folds else None
        narrow, path = _forward(study, _scouts(recipes), folds) if self.features else (study, None)
        scored = folds if self.criterion == "cv" else None
        table, fits = ranked_fits(narrow, self._recipes(narrow), self.criterion, scored)
        return Selection(
            **names_of(narrow),
            recipe=self,
            study=study,
            table=table,
            best=fits[0],
            criterion=self.criterion,
            path=path,
        )

    def _recipes(self, study: Study) -> list[Likelihood]:
        type = self.type or (
            "full"
            if study.labels.missing.any()
            else "ign"
            if study.labels.unlabelled.any()
            else "com"
        )
        type = "ign" if study.labels.votes is not None else choice("type", type, TYPES)
        recipes, numeric = {}, study.features.p - len(study.features.levels)
        # With one numeric column there are only two forms, and with none there is one.
        distinct = list(FORMS) if numeric > 1 else ["EEE", "VVV"]
        distinct = distinct if numeric or "ncov" in self.options else ["EEE"]
        for family in self.family:
            forms = distinct if self.covariance is None else self.covariance
            if family in FAMILIES and not FAMILIES[family].has_density:
                forms = [form for form in forms if form in ("EEE", "VVV")] or forms
            if "ncov" in self.options and self.covariance is None:
                forms = [form for form in forms if ("V" in form) == (self.options["ncov"] == 2)]
            for values in product(forms, [family], self.transform, self.mechanism):
                chosen: Any = dict(zip(_CHOICES, values, strict=True))
                recipe = Likelihood(type, **chosen, **self.options)
                recipe.check_parts(study)
                recipes[recipe.spec(study)] = recipe
        if not recipes:
            raise ValueError(
                f"One of {listing(_CHOICES)} is an empty list, so there is nothing to fit."
            )
        return list(recipes.values())


def compare_mechanisms(dat: Any, zm: Any = None, **fit_options: Any) -> pd.DataFrame:
    """Fit every model of why labels are missing, and rank them by BIC.

    Parameters
    ----------
    dat, zm
        The features and their labels, as in `study`; or a study alone.
    **fit_options
        Other options of `gmmsslm`, such as ``ncov``, ``transform``, ``covariates`` or ``late``.

    Returns
    -------
    DataFrame
        Indexed by mechanism, best first, with ``loglik``, ``df``, ``aic``, ``bic``, ``delta_bic``,
        ``converged`` and, for a fit that failed, its ``message``. ``cv`` is the held-out Brier
        score of the labels and of which are missing, over five folds; smaller is better.
        ``caution`` is what the checks of `gmmsslm` find wrong with that model, if anything.

    See Also
    --------
    missingness_test, select

    Notes
    -----
    A mechanism can also win by making up for a wrong shape of the classes. Trust a choice that
    has no caution, does well held out, and makes sense for how the labels were given.

    References
    ----------
    Sportisse and others (2023), Are labels informative in semi-supervised learning?
    arXiv:2302.07540.

    Examples
    --------
    >>> rows = gm.rmix(600, [0.5, 0.5], [0, 3], [1, 1], rng=0)
    >>> hidden = np.random.default_rng(1).random(600) < np.where(rows.clust == 1, 0.8, 0.1)
    >>> gm.compare_mechanisms(rows.Y, np.where(hidden, np.nan, rows.clust)).index[0]
    'class'
    """
    about_rows, options = split_keywords(fit_options)
    study = read_study(dat, zm, about_rows)
    check_options(options, "compare_mechanisms")
    if "mechanism" in options or options.get("density_weight", 1) != 1:
        raise ValueError(
            "compare_mechanisms tries every mechanism, by likelihood: leave out mechanism and "
            "density_weight."
        )
    recipes = [Likelihood(mechanism=name, **options) for name in MECHANISMS]
    recipes[0].check_parts(study)
    check_labels(study, "full", has_start=False)
    table, fits = ranked_fits(study, recipes, "bic", make_folds(study))
    signs = ["" if fit is None else sign_of_misfit(fit) for fit in fits]
    table["caution"] = [sign.partition(". ")[0] for sign in signs]  # without the remedies
    table.insert(table.columns.get_loc("bic") + 1, "delta_bic", table.bic - table.bic[0])
    return table.set_index("mechanism").drop(columns=list(_CHOICES[:3]))


def _listed(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _held_out_scores(study: Study, recipe: Likelihood, folds: Array) -> Array:
    rough = replace(recipe, iter_max=min(recipe.iter_max, 60))
    return observed_data_scores(cross_fit([Method(rough, study)], folds)[0], study)[0]


def ranked_fits(
    study: Study, recipes: list[Likelihood], criterion: str, folds: Any
) -> tuple[pd.DataFrame, list[Any]]:
    """A line and a fit, or None, for each recipe, best first. Any folds score each."""
    lines, fits = [], {}
    for i, recipe in enumerate(recipes):
        spec = recipe.spec(study)
        line: dict[str, Any] = {name: getattr(spec, name) for name in _CHOICES}
        line |= dict.fromkeys(("loglik", "df", "aic", "bic", *["cv"] * (folds is not None)), np.nan)
        try:
            with collecting():  # the table reports it
                fits[i] = fit = recipe.fit(study)
        except FitError as error:
            lines.append(line | {"converged": False, "message": str(error)})
            continue
        if fit.density_weight == 1:
            line |= criteria(fit)
        if folds is not None:
            line["cv"] = np.average(_held_out_scores(study, recipe, folds), weights=study.counts)
        lines.append(
            line | {"converged": fit.has_converged, "message": fit.message * fit.convergence}
        )

    table = pd.DataFrame(lines)
    table = table.sort_values(["converged", criterion], ascending=[False, True], kind="stable")
    if (best := fits.get(table.index[0])) is None:
        raise FitError(f"No model could be fitted. The first cause: {table.message.iloc[0]}")
    if best.convergence:
        warn(f"No fit converged. Of the best: {best.message}.", ConvergenceWarning)
    return table.reset_index(drop=True), [fits.get(i) for i in table.index]


def _scouts(recipes: list[Likelihood]) -> list[Likelihood]:
    """The recipes under which columns are chosen."""
    first = recipes[0]
    alike = [x for x in recipes if (x.family, x.transform) == (first.family, first.transform)]
    forms = [x.covariance for x in alike if x.covariance in ("EEE", "VVV")]
    steady = replace(first, prior=first.prior or 1.0, starts=1)
    scouts = [replace(steady, covariance=form) for form in dict.fromkeys(forms)] or [steady]
    # A density counts twice what related factors share, which can hide what a column adds.
    linear = Likelihood(
        first.type,
        ncov=1,
        transform=first.transform,
        family="logistic",
        mechanism=first.mechanism,
        starts=1,
    )
    needs_density = first.mechanism and MECHANISMS[first.mechanism].needs_density
    return scouts if needs_density or first.family == linear.family else [*scouts, linear]


def _forward(study: Study, recipes: list[Likelihood], folds: Array) -> tuple[Study, pd.DataFrame]:
    def with_columns(columns: list[int]) -> Study:
        return study.without_columns([j for j in range(study.features.p) if j not in columns])

    def brier(columns: list[int]) -> Array:
        scores = (_held_out_scores(with_columns(columns), x, folds) for x in recipes)
        return min(scores, key=study.counts.dot)

    chosen: list[int] = []
    lines, current, units = [], np.full(study.n, np.nan), independent_units(study)
    names = range(study.features.p) if study.features.columns is None else study.features.columns
    while left := [j for j in range(study.features.p) if j not in chosen]:
        scores = {j: brier([*chosen, j]) for j in left}
        best = min(left, key=lambda j: scores[j] @ study.counts)
        change, error = mean_and_error(scores[best] - current, study.counts, units)
        helps = not chosen or change < -error
        score = np.average(scores[best], weights=study.counts)
        lines.append({"feature": names[best], "cv": score, "change_se": error, "chosen": helps})
        if not helps:
            break
        chosen.append(best)
        current = scores[best]
    return with_columns(chosen), pd.DataFrame(lines)
