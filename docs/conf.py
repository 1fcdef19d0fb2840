"""The manual's site. Build it with: sphinx-build -W docs docs/_build"""

import sys
from pathlib import Path

import gmmsslm

sys.path.insert(0, str(Path(__file__).parent))

project = "gmmsslm"
release = gmmsslm.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "numpydoc", "manual_tools.site"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "py:obj"  # so that a name in a docstring is a link

html_theme = "furo"
html_title = f"gmmsslm {release}"
html_show_copyright = False
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["manual.css"]

myst_enable_extensions = ["dollarmath", "substitution"]
myst_substitutions = {"version": release}
myst_heading_anchors = 3

smartquotes = False  # it would also curl the quotes in signatures, and the primes in formulas
autodoc_typehints = "none"
toc_object_entries = False
numpydoc_show_class_members = False
# Some names differ only in case, which some file systems cannot tell apart.
autosummary_filename_map = {
    f"gmmsslm.{name}": f"gmmsslm.{name}-class"
    for name in ["datasets.PCA", "AutoFit", "Summary", "Citation", "Study"]
}
