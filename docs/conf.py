"""The manual's site. Build it with: sphinx-build -W docs docs/_build"""

import os
import re
import tempfile
import textwrap
import warnings

from docutils import nodes
from latex2mathml.converter import convert
from sphinx_gallery.sorting import ExplicitOrder

import gmmsslm

suppress_warnings = ["config.cache"]
project, release = "gmmsslm", gmmsslm.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "numpydoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "py:obj"  # so that a name in a docstring is a link
html_theme, html_title = "furo", "gmmsslm"
html_show_copyright = False
html_math_renderer = "mathml"
html_static_path, html_css_files = ["_static"], ["manual.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Some names differ only in case, which some file systems cannot tell apart.
autosummary_filename_map = {
    name: f"{name}-class"
    for name in [
        "gmmsslm.datasets.PCA",
        *(f"gmmsslm.{x}" for x in ("AutoFit", "Summary", "Citation", "Study")),
    ]
}

os.environ["GMMSSLM_OUTPUT"] = tempfile.mkdtemp()
sphinx_gallery_conf = {
    "examples_dirs": "../vignettes",
    "gallery_dirs": "vignettes",
    "filename_pattern": r"(getting_started|inference|study|diagnostic_study)\.py",
    "within_subsection_order": ExplicitOrder(
        ["getting_started.py", "study.py", "diagnostic_study.py", "inference.py", "*"]
    ),
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
    "remove_config_comments": True,
}


def write_mathml(translator, node):
    """Browsers draw MathML by themselves, so formulas need no script from the network."""
    is_block = isinstance(node, nodes.math_block)
    mathml = convert(node.astext(), display="block" if is_block else "inline")
    translator.body.append(f'<div class="formula">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def link_to_rendered_vignettes(app, name, source):
    source[0] = re.sub(r"\]\(\.\./vignettes/(\w+)\.py\)", r"](vignettes/\1.rst)", source[0])


def short_warning(message, category, *_):
    """A vignette's warning, without the path of the machine that built the site."""
    return textwrap.fill(f"{category.__name__}: {message}", 80) + "\n"


def setup(app):
    warnings.formatwarning = short_warning
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("source-read", link_to_rendered_vignettes)
