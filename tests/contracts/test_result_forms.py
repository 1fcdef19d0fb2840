"""Every kind of result is documented, completes its documented names, and prints readably."""

import inspect
import re
import subprocess
import sys
import warnings
from functools import cache
from html import escape

import numpy as np
import pandas as pd
import pytest
from designs import two_classes

import gmmsslm as gm
from gmmsslm._reproductions.tables import Reproduction

pytestmark = pytest.mark.filterwarnings("ignore::gmmsslm.GmmsslmWarning")

MARKUP = "<b>&"  # the name of one class, one feature and one rater
CLASSES = {0: MARKUP, 1: "plain"}
X, Z, Y, VOTES = two_classes(n=120)
DAT = X.rename(columns={"x": MARKUP})
ZM = Z.map(CLASSES)
CLUST = Y.map(CLASSES)
RATINGS = VOTES.apply(lambda votes: votes.map(CLASSES)).rename(columns={"p": MARKUP})
WITH_FACTOR = DAT.assign(grade=pd.cut(X.x + X.u, 3))
DESIGN = {"pi": pd.Series([0.5, 0.5], index=[MARKUP, "plain"]), "mu": [1, -1], "sigma": 1}
XI = [1, -0.5]

INTERNAL_NAMES = {"abilities", "derived", "recipe", "rule", "spec", "origin", "inner", "classify"}

# How to make one small result of each class, by the name of the class.
RESULTS = {
    "Assessment": lambda: gm.assess(result("Fit"), rng=0),
    "AsymptoticEfficiency": lambda: gm.are(**DESIGN, xi=XI),
    "AutoFit": lambda: gm.autofit(DAT, ZM, rng=0),
    "Bootstrap": lambda: gm.bootstrap_gmmsslm(result("Fit"), B=10),
    "Citation": lambda: gm.citation(result("Fit")),
    "Consensus": lambda: gm.datasets.consensus_labels(RATINGS),
    "Dataset": lambda: gm.datasets.Dataset(DAT, ZM, CLUST),
    "Discriminant": lambda: gm.discriminant_beta(paralist=result("Fit")),
    "Draws": lambda: gm.rmix(50, paralist=result("Fit"), rng=0),
    "Efficiency": lambda: gm.simulate_efficiency(**DESIGN, xi=XI, n=100, B=10),
    "Fit": lambda: gm.gmmsslm(DAT, ZM, ncov=1),
    "MissingnessTest": lambda: gm.missingness_test(result("Fit")),
    "PCA": lambda: gm.datasets.pca(DAT, 1),
    "Parameters": lambda: gm.paraextract(result("Fit")),
    "ProbabilityIntervals": lambda: gm.predict(result("Fit"), DAT.head(), "prob", interval=True),
    "Selection": lambda: gm.select(DAT, ZM, covariance=["EEE", "VVV"], type="ign"),
    "SparseLDA": lambda: gm.datasets.sparse_lda(DAT, CLUST, 1),
    "Study": lambda: gm.study(DAT, ZM),
    "Summary": lambda: gm.summary(result("Fit")),
    "TMixture": lambda: gm.t_mixture(DAT, ZM),
    "Votes": lambda: gm.as_votes(RATINGS),
    # Public functions return these, although the classes are not exported.
    "CrossValidation": lambda: gm.cross_validate(DAT, ZM, CLUST, methods=["ign"], details=True),
    "Reproduction": lambda: Reproduction(
        data=f"Rows of class {MARKUP}.", table=pd.DataFrame({"error": [0.1]}), notes=["A note."]
    ),
}
# Between them, these fits have every block of parameters that any family has.
OTHER_FITS = {
    "t": lambda: gm.gmmsslm(DAT, ZM, type="ign", family="t"),
    "skew_t": lambda: gm.gmmsslm(DAT, ZM, type="ign", family="skew_t"),
    "logistic": lambda: gm.gmmsslm(WITH_FACTOR, ZM, type="ign", family="logistic", ncov=2),
    "power": lambda: gm.gmmsslm(WITH_FACTOR, ZM, type="ign", transform="power"),
    "votes": lambda: gm.gmmsslm(DAT, votes=RATINGS),
}
MAKERS = RESULTS | OTHER_FITS
every_result = pytest.mark.parametrize("name", MAKERS)


@cache
def result(name):
    """Make a result once."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gm.GmmsslmWarning)
        return MAKERS[name]()


def documented_names(cls):
    """Return the names in the Attributes and Methods sections of a class and of its bases."""
    names = set()
    for base in cls.__mro__:
        # The pieces are the introduction, and then each section's title and its text in turn.
        pieces = re.split(r"(?m)^(.+)\n-{3,}$", inspect.cleandoc(base.__doc__ or ""))
        sections = dict(zip(pieces[1::2], pieces[2::2], strict=True))
        text = sections.get("Attributes", "") + sections.get("Methods", "")
        for entry in re.findall(r"(?m)^\w+(?:, \w+)*", text):
            names.update(entry.split(", "))
    return names


def test_every_public_result_class_has_an_example():
    for module in (gm, gm.datasets):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) and not issubclass(value, Exception):
                assert name in RESULTS, f"add an example of {name} to RESULTS"


@pytest.mark.parametrize("name", RESULTS)
def test_each_example_is_of_its_class(name):
    assert type(result(name)).__name__ == name


@every_result
def test_dir_lists_the_documented_names_that_the_result_has(name):
    instance = result(name)
    documented = documented_names(type(instance))
    expected = sorted(attribute for attribute in documented if hasattr(instance, attribute))
    assert expected
    assert dir(instance) == expected


@every_result
def test_every_key_is_documented(name):
    instance = result(name)
    keys = instance.keys() if hasattr(instance, "keys") else []
    assert set(keys) <= set(dir(instance))


@every_result
def test_dir_has_no_internal_names(name):
    names = dir(result(name))
    # An assessment's `rule` is the argument of `assess`, and not a fit's internal parameters.
    public = {"rule"} if name == "Assessment" else set()
    assert (INTERNAL_NAMES - public).isdisjoint(names)
    assert not any(attribute.startswith("_") for attribute in names)


def test_dir_lists_only_the_parameters_of_the_family():
    assert "df" in dir(result("t"))
    assert "df" not in dir(result("Fit"))
    assert "slope" in dir(result("logistic"))
    assert "mu" not in dir(result("logistic"))


def test_every_documented_parameter_exists_in_some_fit():
    listed = set()
    for name in OTHER_FITS:
        listed.update(dir(gm.paraextract(result(name))))
    assert listed == documented_names(gm.Parameters)


def test_dir_lists_the_keys_when_docstrings_are_removed():
    code = "import gmmsslm as gm; print(*dir(gm.rmix(5, [0.5, 0.5], [0, 1], 1)))"
    printed = subprocess.check_output([sys.executable, "-OO", "-c", code], text=True)
    assert printed.split() == sorted(result("Draws").keys())


@every_result
def test_the_text_form_is_readable(name):
    text = repr(result(name))
    assert text.strip()
    assert "array(" not in text
    assert not re.search(r"\b0x[0-9a-fA-F]{6,}", text)


@every_result
def test_the_html_form_escapes_names(name):
    instance = result(name)
    html = instance._repr_html_()
    assert html.startswith("<")
    assert MARKUP not in html
    if MARKUP in repr(instance):
        assert escape(MARKUP) in html


@pytest.mark.parametrize(("sigma", "sign"), [(1, "negative"), ([1, 1], "positive")])
def test_printed_parameters_say_which_sign_of_xi1_hides_the_hard_labels(sigma, sign):
    parameters = gm.paraextract(DESIGN | {"sigma": sigma, "xi": np.zeros(2)})
    assert f"{sign} xi1" in repr(parameters)
    assert f"{sign} xi1" in parameters._repr_html_()
    assert ("sigma=[1, 1]" in " ".join(repr(parameters).split())) == (sigma == 1)
