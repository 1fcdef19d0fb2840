"""The manual's site. Build it with: sphinx-build -W docs docs/_build"""

import os
import tempfile

import gmmsslm

project, release = "gmmsslm", gmmsslm.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "numpydoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
html_theme, html_title = "furo", "gmmsslm"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Some names differ only in case, which some file systems cannot tell apart.
autosummary_filename_map = {
    name: f"{name}-class"
    for name in ("gmmsslm.AutoFit", "gmmsslm.Summary", "gmmsslm.Citation", "gmmsslm.datasets.PCA")
}

os.environ["GMMSSLM_OUTPUT"] = tempfile.mkdtemp()
sphinx_gallery_conf = {
    "examples_dirs": "../vignettes",
    "gallery_dirs": "vignettes",
    "filename_pattern": r"(getting_started|inference|study)\.py",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
}
