"""The Sphinx extension that adds to the site what the Markdown pages cannot hold themselves."""

import re
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.addnodes import pending_xref

from manual_tools.reference import public_names
from manual_tools.vignettes import write_notebook

DOCS = Path(__file__).parents[1]
SCRIPTS = DOCS.parent / "vignettes"
# Code that links to the reference: a public name, perhaps with "gm." before it or arguments after.
NAME_OR_CALL = re.compile(r"(?:gm\.)?(?P<name>[\w.]+)(?:\(.*\))?", re.DOTALL)
# Text after which code names a function of R: "R's", and up to three names of a list.
INTRODUCES_R_NAME = re.compile(r"\bR's\s+(\w+,?\s+(and\s+)?){0,3}$")
LONGEST_SHORT_CELL = 40  # characters
TITLE = re.compile(r"^# .*\n", re.MULTILINE)


def write_generated_sources(app, config):
    """Write the list from which autosummary makes a page for each name, and the notebooks."""
    lines = ["Index of names", "==============", "", ".. currentmodule:: gmmsslm", ""]
    lines += [".. autosummary::", "   :toctree: .", "   :nosignatures:", ""]
    lines += [f"   {name}" for name in sorted(public_names(), key=str.lower)]
    (DOCS / "api").mkdir(exist_ok=True)
    (DOCS / "api" / "index.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")
    for script in SCRIPTS.glob("*.py"):
        write_notebook(script, DOCS / "vignettes")


def offer_downloads(app, page_name, source):
    """Put links to a vignette's notebook and script under its title."""
    folder, _, name = page_name.rpartition("/")
    if folder == "vignettes" and (SCRIPTS / f"{name}.py").exists():
        notebook = f"{{download}}`a Jupyter notebook <{name}.ipynb>`"
        script = f"{{download}}`a Python script <../../vignettes/{name}.py>`"
        offer = f"\nYou can download this vignette as {notebook} or as {script}.\n"
        source[0] = TITLE.sub(lambda title: title[0] + offer, source[0], count=1)


def link_public_names(app, doctree):
    """Turn each public name that a Markdown page sets as code into a link to its reference page."""
    if app.env.docname.startswith("api/"):
        return
    names = {name.rpartition(".")[2]: name for name in public_names()}
    names |= {name: name for name in public_names()}
    for code in list(doctree.findall(nodes.literal)):
        match = NAME_OR_CALL.fullmatch(code.astext())
        can_be_link = not isinstance(code.parent, nodes.title | nodes.reference | nodes.inline)
        if match and match["name"] in names and can_be_link and not _is_name_in_r(code):
            target = f"gmmsslm.{names[match['name']]}"
            link = pending_xref(
                "", code.deepcopy(), refdomain="py", reftype="obj", reftarget=target, refwarn=True
            )
            code.parent.replace(code, link)


def _is_name_in_r(code):
    """Whether the code is a call in R's style, or follows "R's" as in "R's `glm` and `confint`"."""
    if " = " in code.astext():
        return True
    earlier_nodes = code.parent[: code.parent.index(code)]
    return bool(INTRODUCES_R_NAME.search("".join(node.astext() for node in earlier_nodes)))


def mark_prose_cells(app, doctree):
    """Mark the long cells of tables, which the style sheet keeps readable on a phone."""
    for cell in doctree.findall(nodes.entry):
        if len(cell.astext()) > LONGEST_SHORT_CELL:
            cell["classes"].append("prose")


def write_mathml(translator, node):
    """Browsers draw MathML by themselves, so formulas need no script from the network."""
    is_block = isinstance(node, nodes.math_block)
    # Without this, the converter leaves no space between "log" and its argument.
    latex = re.sub(r"\\log(?![a-z])", r"\\operatorname{log}", node.astext())
    mathml = convert(latex, display="block" if is_block else "inline")
    # The converter takes these two signs for variables, and so leaves no space beside them.
    mathml = re.sub(r"<mi>(;|&#x000B1;)</mi>", r"<mo>\1</mo>", mathml)
    # It also spaces the bars of an absolute value as if they were operators.
    mathml = mathml.replace("<mo>&#x0007C;</mo>", "<mi>&#x0007C;</mi>")
    translator.body.append(f'<div class="formula">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("config-inited", write_generated_sources)
    app.connect("source-read", offer_downloads)
    app.connect("doctree-read", link_public_names)
    app.connect("doctree-read", mark_prose_cells)
    return {"parallel_read_safe": True}
