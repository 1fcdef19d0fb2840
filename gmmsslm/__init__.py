"""Semi-supervised classification with Gaussian mixtures and a model for the missing labels.

This is a Python port of the R package gmmsslm. It fits a classifier to a table in which only some
rows have a class label. Experts often leave the hard cases unlabelled, so the rows without a label
tend to lie near the boundary between the classes. The package can use that information: it models
the probability of a missing label as a function of how hard the row is to classify.

The main functions are these:

`study`
    Check the features and the labels, and record how the rows were sampled.
`gmmsslm`
    Fit one mixture model by maximum likelihood.
`autofit`
    Fit several models, and average them with weights that come from cross-validation.
`predict`
    Predict the classes of rows, or their probabilities.
`summary`, `confint`, `missingness_test`
    Report the estimates and their uncertainty, and test whether the labels are missing completely
    at random.
`assess`, `cross_validate`
    Estimate the accuracy of a classifier, and compare methods.
`plot_fit`, `plot_missingness`
    Draw the fitted classes, and the probability of a missing label.
`write_fit`, `read_fit`
    Save a fit as JSON, and load it again.

The functions of the R package, such as `rmix`, `rlabel` and `bayesclassifier`, keep their names.
Example data are in ``gmmsslm.datasets``, and a scikit-learn estimator is in ``gmmsslm.sklearn``.

Examples
--------
Simulate two classes, remove the labels of the hard rows, and fit the model:

>>> import numpy as np
>>> import gmmsslm as gm
>>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
>>> rows = gm.rmix(500, **truth, rng=1)
>>> is_missing = gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2)
>>> fit = gm.gmmsslm(rows.Y, np.where(is_missing, np.nan, rows.clust))
>>> gm.predict(fit, [-1, 3]).tolist()
[1, 2]

A new row at −1 is assigned to class 1, whose true mean is 0, and a row at 3 to class 2.
"""

from gmmsslm import datasets
from gmmsslm._assessment.assess import assess
from gmmsslm._assessment.assessment import Assessment
from gmmsslm._assessment.audit_planning import audit_size
from gmmsslm._assessment.choosing import choose_rows
from gmmsslm._assessment.cross_validation import cross_validate
from gmmsslm._assessment.learning_curves import learning_curve
from gmmsslm._assessment.missingness import missingness_table
from gmmsslm._assessment.sheets import audit_sheet
from gmmsslm._estimators.autofit.auto import autofit
from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.discriminants import lda, nmc
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.heavy_tails import TMixture, t_mixture
from gmmsslm._estimators.maximum_likelihood import gmmsslm
from gmmsslm._estimators.ranking import compare_mechanisms
from gmmsslm._estimators.selection import Selection, select
from gmmsslm._estimators.starting import initialvalue
from gmmsslm._inference.comparison import aic, bic, compare
from gmmsslm._inference.intervals import confint, vcov
from gmmsslm._inference.mechanism_tests import MissingnessTest, missingness_test
from gmmsslm._inference.raters import rater_table
from gmmsslm._inputs.reading import study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.votes import Votes, as_votes
from gmmsslm._plots.assessment import (
    plot_calibration,
    plot_decision_curve,
    plot_precision_recall,
    plot_roc,
)
from gmmsslm._plots.classes import plot_fit
from gmmsslm._plots.learning_curves import plot_learning_curve
from gmmsslm._plots.missingness import plot_missingness
from gmmsslm._plots.model_choice import plot_density_path, plot_scree, plot_selection
from gmmsslm._plots.raters import plot_raters
from gmmsslm._plots.simulations import plot_efficiency, plot_overlap, plot_power
from gmmsslm._r_functions.classify import (
    Discriminant,
    bayesclassifier,
    discriminant_beta,
    erate,
    errorrate,
    get_clusterprobs,
    get_entropy,
)
from gmmsslm._r_functions.draws import Draws, rlabel, rmix
from gmmsslm._r_functions.likelihoods import (
    loglk_full,
    loglk_ig,
    loglk_miss,
    mean_loglik,
    neg_objective_function,
)
from gmmsslm._r_functions.packing import cov2vec, list2par, par2list, pro2vec, vec2cov, vec2pro
from gmmsslm._r_functions.utilities import logsumexp, makelabelmatrix, normalise_logprob
from gmmsslm._reproductions.tables import table5, table6
from gmmsslm._results.paralist import paraextract
from gmmsslm._results.parameters import Parameters
from gmmsslm._results.report import Summary
from gmmsslm._simulation.asymptotic import (
    AsymptoticEfficiency,
    are,
    are_curves,
    missing_rate,
)
from gmmsslm._simulation.efficiency import Efficiency, simulate_efficiency
from gmmsslm._simulation.error_rates import true_error
from gmmsslm._simulation.grid import simulate_grid
from gmmsslm._simulation.planning import power, simulate
from gmmsslm._storage.files import read_fit, write_fit
from gmmsslm._verbs.bootstrap import Bootstrap, bootstrap_gmmsslm
from gmmsslm._verbs.broom import augment, coef, glance, summary, tidy
from gmmsslm._verbs.citing import Citation, citation
from gmmsslm._verbs.coordinates import discriminant_coordinates
from gmmsslm._verbs.dropping import drop1
from gmmsslm._verbs.latex import to_latex
from gmmsslm._verbs.missing_values import impute
from gmmsslm._verbs.prediction import ProbabilityIntervals, predict
from gmmsslm._verbs.updating import update
from gmmsslm._version import __version__ as __version__
from gmmsslm._warnings import (
    ConvergenceWarning,
    DataWarning,
    FitError,
    GmmsslmWarning,
    ModelWarning,
)

__all__ = [
    "Assessment",
    "AsymptoticEfficiency",
    "AutoFit",
    "Bootstrap",
    "Citation",
    "ConvergenceWarning",
    "DataWarning",
    "Discriminant",
    "Draws",
    "Efficiency",
    "Fit",
    "FitError",
    "GmmsslmWarning",
    "MissingnessTest",
    "ModelWarning",
    "Parameters",
    "ProbabilityIntervals",
    "Selection",
    "Study",
    "Summary",
    "TMixture",
    "Votes",
    "aic",
    "are",
    "are_curves",
    "as_votes",
    "assess",
    "audit_sheet",
    "audit_size",
    "augment",
    "autofit",
    "bayesclassifier",
    "bic",
    "bootstrap_gmmsslm",
    "choose_rows",
    "citation",
    "coef",
    "compare",
    "compare_mechanisms",
    "confint",
    "cov2vec",
    "cross_validate",
    "datasets",
    "discriminant_beta",
    "discriminant_coordinates",
    "drop1",
    "erate",
    "errorrate",
    "get_clusterprobs",
    "get_entropy",
    "glance",
    "gmmsslm",
    "impute",
    "initialvalue",
    "lda",
    "learning_curve",
    "list2par",
    "loglk_full",
    "loglk_ig",
    "loglk_miss",
    "logsumexp",
    "makelabelmatrix",
    "mean_loglik",
    "missing_rate",
    "missingness_table",
    "missingness_test",
    "neg_objective_function",
    "nmc",
    "normalise_logprob",
    "par2list",
    "paraextract",
    "plot_calibration",
    "plot_decision_curve",
    "plot_density_path",
    "plot_efficiency",
    "plot_fit",
    "plot_learning_curve",
    "plot_missingness",
    "plot_overlap",
    "plot_power",
    "plot_precision_recall",
    "plot_raters",
    "plot_roc",
    "plot_scree",
    "plot_selection",
    "power",
    "predict",
    "pro2vec",
    "rater_table",
    "read_fit",
    "rlabel",
    "rmix",
    "select",
    "simulate",
    "simulate_efficiency",
    "simulate_grid",
    "study",
    "summary",
    "t_mixture",
    "table5",
    "table6",
    "tidy",
    "to_latex",
    "true_error",
    "update",
    "vcov",
    "vec2cov",
    "vec2pro",
    "write_fit",
]
