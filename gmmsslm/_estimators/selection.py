"""`select`, which fits every combination of some options and keeps the best fit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, Literal

import pandas as pd

from gmmsslm._estimators.fit_checks import check_labels
from gmmsslm._estimators.forward_selection import select_features
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.ranking import VARIED_OPTIONS, rank_fits
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.table import FAMILIES, has_density
from gmmsslm._inputs.arguments import choice, listing, seed_of
from gmmsslm._inputs.options import TYPES, check_options
from gmmsslm._inputs.reading import Data, StudyOptions, read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._record import as_html, as_text
from gmmsslm._resampling.folds import make_folds
from gmmsslm._results.fitted import Wrapper, names_of
from gmmsslm._results.recipe import Recipe, arguments_of
from gmmsslm._results.report import Summary
from gmmsslm._types import (
    ControlOptions,
    CovarianceName,
    FamilyName,
    FitType,
    LabelColumn,
    MechanismName,
    Seed,
    TransformName,
    Unpack,
)

# The criteria, with their names in a printout.
_CRITERIA = {"bic": "BIC", "aic": "AIC", "cv": "the cross-validated Brier score (cv)"}
_MESSAGE_WIDTH = 30  # the printed table cuts each message to this many characters


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(Wrapper):
    """The result of `select`: a table of the models that were fitted, and the best fit.

    It can be used wherever a fit can, and predicts as ``best`` does. But `assess` and `update`
    repeat the whole selection, and do not just refit the best model.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each combination of options, with the best first. Fits that converged come before
        the others, for which ``message`` gives the reason.
    best : Fit
        The fit in the first row of ``table``.
    criterion : str
        The column by which ``table`` is sorted: "bic", "aic" or "cv".
    path : pandas.DataFrame or None
        With ``features="forward"``, a row for each step. It has the best next ``feature``, the
        held-out score ``cv`` with that feature, the standard error ``change_se`` of the change in
        that score, and whether the feature was ``chosen``.
    classes : pandas.Index
        The class labels.
    features : pandas.Index or None
        The names of the features that ``best`` uses, or None if the data had none.
    p : int
        The number of features that ``best`` uses.
    g : int
        The number of classes.
    """

    title: ClassVar[str] = "one of select"

    table: pd.DataFrame
    best: Fit
    criterion: str
    path: pd.DataFrame | None

    @property
    def inner(self) -> Fit:
        """The best fit, which makes the predictions."""
        return self.best

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        return ["table", "best", "criterion", "path"]

    @property
    def _criterion_name(self) -> str:
        """The criterion as a printout names it."""
        return _CRITERIA.get(self.criterion, self.criterion)

    def _heading(self) -> str:
        """Return the sentence above the printed table."""
        return f"The fits are ranked by {self._criterion_name}, best first."

    def __repr__(self) -> str:
        """Print the ranked table, with its messages shortened."""
        table = self.table.assign(message=self.table.message.str.slice(0, _MESSAGE_WIDTH))
        return as_text([self._heading()], table.to_string(float_format="{:.5g}".format), [])

    def _repr_html_(self) -> str:
        """Return the ranked table for Jupyter."""
        return as_html([self._heading()], self.table, [])

    def _tidy(self) -> pd.DataFrame:
        """Return the ranked table."""
        return self.table.copy()

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        """Return the summary of the best fit, with a note on how it was chosen."""
        report = self.best._summary(level, sandwich)
        note = (
            f"Best of {len(self.table)} fits by {self._criterion_name}. The standard errors "
            "do not allow for that choice."
        )
        return replace(report, _above=[note, *report._above])

    def _glance(self) -> dict[str, Any]:
        """Return the best fit's columns of `glance`."""
        return self.best._glance()

    def _notes(self) -> list[str]:
        """Return the best fit's notes."""
        return self.best._notes()

    def _citation(self) -> list[str]:
        """Return the works to cite for the best fit."""
        return self.best._citation()


class SelectOptions(StudyOptions, ControlOptions, total=False):
    """The keywords of `study`, and the options that `select` passes on to every fit."""

    ncov: Literal[1, 2] | None
    shrinkage: float
    prior: float | None
    density_weight: float | Literal["cv"]


def select(
    dat: Data,
    zm: LabelColumn | None = None,
    *,
    covariance: CovarianceName | Iterable[str] | None = None,
    family: FamilyName | Iterable[str] = "gaussian",
    transform: TransformName | Iterable[str | None] | None = None,
    mechanism: MechanismName | Iterable[str | None] | None = None,
    criterion: Literal["bic", "aic", "cv"] = "bic",
    features: Literal["forward"] | None = None,
    type: FitType | None = None,
    rng: Seed = 0,
    **options: Unpack[SelectOptions],
) -> Selection:
    """Fit several versions of the model, and rank them by BIC, AIC or cross-validation.

    Every combination of the given covariance forms, families, transforms and mechanisms is fitted.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, as in `study`. A study takes the place of ``dat`` and ``zm``.
    zm : array-like or str, optional
        The labels, or the name of the column of ``dat`` that holds them.
    covariance : str or list of str, optional
        The covariance forms to try, as in `gmmsslm`. The default is all 14 forms, or the two that
        the family "logistic" has. With one numeric feature, only "EEE" and "VVV" are tried.
    family : str or list of str, default "gaussian"
        The families to try, as in `gmmsslm`.
    transform : "power" or list, optional
        The transforms to try, such as ``[None, "power"]``. By default there is no transform.
    mechanism : str or list of str, optional
        The missingness mechanisms to try. By default each fit has the one that `gmmsslm` would use.
    criterion : {"bic", "aic", "cv"}, default "bic"
        The criterion that ranks the fits. Smaller is better. "cv" is the cross-validated Brier
        score for predicting each row's label, or that the label is missing, as
        `compare_mechanisms` defines it. It is the only criterion that can compare the family
        "logistic" with the others.
    features : {"forward"}, optional
        With "forward", the columns are chosen first. They are added one at a time, for as long as
        the "cv" score improves by more than one standard error. By default all columns are used.
    type : {"full", "ign", "com"}, optional
        The type of every fit, as in `gmmsslm`. The default is "full" if any label is missing, "ign"
        if the only unlabelled rows are ``unseen`` ones, and otherwise "com".
    rng : int, Generator or None, default 0
        The seed of the folds.
    **options
        Options of `gmmsslm` for every fit, such as ``prior``, ``shrinkage``, ``starts``,
        ``iter_max`` and ``rel_tol``; and the keywords of `study`.

    Returns
    -------
    Selection
        The ranked table, in which fits that converged come first, and the best fit.

    See Also
    --------
    autofit : Average several models by their held-out performance, instead of choosing one.
    compare : Compare fits that you have made yourself.
    plot_selection : Draw the criterion of each fit.

    Notes
    -----
    BIC and AIC say which model describes the data best, which need not be the one that classifies
    best. The standard errors of ``best`` do not allow for any of the choices.

    Forward selection does not try every model. It uses the first family, transform and mechanism,
    with the forms "EEE" and "VVV", or with the first form if neither of those is listed. It also
    tries a linear logistic model, and each set of columns gets the best of these scores.

    References
    ----------
    Celeux and Govaert (1995), Gaussian parsimonious clustering models, Pattern Recognition 28.

    Examples
    --------
    >>> rows = gm.rmix(500, [0.5, 0.5], [[0, 3], [0, 0]], np.eye(2), rng=0)
    >>> gm.select(rows.Y, rows.clust).best.covariance
    'EII'

    Both classes were drawn with the identity as their covariance. BIC finds that form: "EII" is one
    multiple of the identity matrix for all classes.
    """
    study_keywords, fit_options = split_keywords(options)
    study = read_study(dat, zm, study_keywords)
    check_options(fit_options, "select")
    choice("criterion", criterion, tuple(_CRITERIA))
    if features is not None:
        choice("features, unless None,", features, ("forward",))

    recipe = Best(
        covariance=None if covariance is None else _as_list(covariance),
        family=_as_list(family),
        transform=_as_list(transform),
        mechanism=_as_list(mechanism),
        criterion=criterion,
        features=features,
        type=type,
        rng=seed_of(rng),
        options=fit_options,
    )
    recipe.check_parts(study)
    return recipe.fit(study)


def _as_list(values: Any) -> list[Any]:
    """Return one value, or a collection of values, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


@dataclass(frozen=True)
class Best(Recipe):
    """The recipe of `select`."""

    covariance: list[str] | None
    family: list[str]
    transform: list[str | None]
    mechanism: list[str | None]
    criterion: str
    features: str | None
    type: str | None
    rng: int
    options: dict[str, Any]  # for every fit

    @property
    def name(self) -> str:
        """The name of its public function."""
        return "select"

    def check_parts(self, study: Study) -> None:
        """Refuse a study that any of the combinations refuses."""
        self._recipes(study)

    def call(self, study: Study, **changes: Any) -> Selection:
        """Call `select` with some arguments changed."""
        arguments = arguments_of(self)
        fit_options = arguments.pop("options")
        return select(study, **(fit_options | arguments | changes))

    def fit(self, study: Study) -> Selection:
        """Choose the columns if that was asked for, and then fit and rank every combination."""
        recipes = self._recipes(study)
        check_labels(study, recipes[0].type, has_start=False)
        if self.criterion != "cv":
            _require_comparable_likelihoods(recipes, study)

        reduced_study = study
        path = None
        folds = None
        if self.features or self.criterion == "cv":
            folds = make_folds(study, rng=self.rng)
            if self.features:
                reduced_study, path = select_features(study, recipes, folds)

        # With fewer columns, fewer covariance forms may be distinct.
        recipes = self._recipes(reduced_study)
        scoring_folds = folds if self.criterion == "cv" else None
        ranking = rank_fits(reduced_study, recipes, self.criterion, scoring_folds)
        return Selection(
            **names_of(reduced_study),
            recipe=self,
            study=study,
            table=ranking.table,
            best=ranking.best,
            criterion=self.criterion,
            path=path,
        )

    def _recipes(self, study: Study) -> list[Likelihood]:
        """Return a checked recipe for each distinct combination of the options."""
        fit_type = self._type_for(study)
        recipes_by_spec = {}  # so that options which give the same model are fitted once
        for family in self.family:
            forms = self._covariance_forms(study, family)
            for form, transform, mechanism in product(forms, self.transform, self.mechanism):
                recipe = Likelihood(
                    fit_type,
                    covariance=form,
                    family=family,
                    transform=transform,
                    mechanism=mechanism,
                    **self.options,
                )
                recipe.check_parts(study)
                recipes_by_spec[recipe.spec(study)] = recipe
        if not recipes_by_spec:
            raise ValueError(
                f"One of {listing(VARIED_OPTIONS)} is an empty list, so there is nothing to fit."
            )
        return list(recipes_by_spec.values())

    def _type_for(self, study: Study) -> str:
        """Return the type of every fit."""
        labels = study.labels
        if labels.has_votes:
            return "ign"
        if self.type:
            return choice("type", self.type, TYPES)
        if labels.missing.any():
            return "full"
        return "ign" if labels.unlabelled.any() else "com"

    def _covariance_forms(self, study: Study, family: str) -> list[str]:
        """Return the covariance forms to try with this family."""
        n_numeric = study.features.p - len(study.features.levels)
        has_ncov = "ncov" in self.options
        if self.covariance is not None:
            forms = self.covariance
        elif n_numeric > 1:
            forms = list(FORMS)
        elif n_numeric == 1 or has_ncov:
            forms = ["EEE", "VVV"]  # a single variance is either equal or varying
        else:
            forms = ["EEE"]  # without numeric features, all forms are the same

        if family in FAMILIES and not FAMILIES[family].has_density:
            # If no form is left, the others stay, so that the recipe's error can name them.
            forms = [form for form in forms if form in ("EEE", "VVV")] or forms
        if has_ncov and self.covariance is None:
            should_vary = self.options["ncov"] == 2
            forms = [form for form in forms if ("V" in form) == should_vary]
        return forms


def _require_comparable_likelihoods(recipes: list[Likelihood], study: Study) -> None:
    """Refuse models that AIC and BIC cannot rank."""
    specs = [recipe.spec(study) for recipe in recipes]
    if any(spec.density_weight < 1 for spec in specs):
        raise ValueError("With density_weight < 1 there is no AIC or BIC. Use criterion='cv'.")
    if len({has_density(spec) for spec in specs}) > 1:
        raise ValueError(
            "A logistic likelihood leaves out the density of the features, so AIC and BIC cannot "
            "compare it with that of another family. Use criterion='cv'."
        )
