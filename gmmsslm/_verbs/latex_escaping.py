"""Escape text so that pdflatex, with its default font, prints it as it was written."""

import re
import unicodedata

# A backslash before one of these characters makes it print.
_SPECIAL_CHARACTERS = "&%$#_{}"
# pdflatex stops at the following characters, or prints other ones in their place.
_TEXT_COMMANDS = {
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
}
_MATHS_SYMBOLS = {
    "−": "-",
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∞": r"\infty",
    "√": r"\surd",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "′": r"\prime",
    "∼": r"\sim",
    "∑": r"\sum",
    "ς": r"\varsigma",
}

# LaTeX's default font encoding lacks these characters, but the encoding T1 has them.
_T1_COMMANDS = {
    '"': r"\textquotedbl",
    "„": r"\quotedblbase",
    "‚": r"\quotesinglbase",
    "«": r"\guillemotleft",
    "»": r"\guillemotright",
    "‹": r"\guilsinglleft",
    "›": r"\guilsinglright",
    "Ð": r"\DH",
    "ð": r"\dh",
    "Đ": r"\DJ",
    "đ": r"\dj",
    "Þ": r"\TH",
    "þ": r"\th",
    "Ŋ": r"\NG",
    "ŋ": r"\ng",
    "Ą": r"\k{A}",
    "ą": r"\k{a}",
    "Ę": r"\k{E}",
    "ę": r"\k{e}",
    "Į": r"\k{I}",
    "į": r"\k{i}",
    "Ų": r"\k{U}",
    "ų": r"\k{u}",
}
# Without packages, pdflatex prints most of Unicode's first three blocks, and some punctuation.
_NEEDS_UNICODE_ENGINE = re.compile(r"[^\x00-\u017fȘșȚț–—‘’“”†‡•…‰€™]|[ĦħĸĿŀŉŦŧſ]")

# The user's own LaTeX in a caption. Braces may be nested up to `_MAX_DEPTH` deep.
_MAX_DEPTH = 8
_IN_BRACES = r"(?:\\.|[^\\{}]|\{" * _MAX_DEPTH + r"(?:\\.|[^\\{}])*" + r"\})*" * _MAX_DEPTH
_USERS_LATEX = re.compile(
    rf"""(
        \$ (?:\\.|[^\\$])+ \$ | \\\( .*? \\\)  # mathematics
        | ~? \\[A-Za-z]+ \*? (?: \[[^]]*\] | \{{ {_IN_BRACES} \}} )*  # a command and its arguments
        | \\['`^"~=.] \{{ [^{{}}]* \}}  # an accent
        | \\.  # a command of one symbol
        | \{{ (?=\\) {_IN_BRACES} \}}  # a group that begins with a command
    )""",
    re.VERBOSE,
)

_GREEK_LETTERS = "αβγδεζηθικλμνξοπρστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ"
# Text with an accented Greek letter is Greek prose, and its letters are not mathematical symbols.
_ACCENTED_GREEK = re.compile("[ΆΈ-ΐΪ-ΰϊ-ώ\u1f00-\u1fff]")
# The other Greek capitals look like Latin ones, and LaTeX has no commands for them. Each looks like
# the first letter of its name, except for three.
_CAPITALS_WITH_COMMANDS = "ΓΔΘΛΞΠΣΥΦΨΩ"
_LATIN_LOOKALIKES = {"eta": "H", "rho": "P", "chi": "X"}


def escape_text(text: str) -> str:
    """Escape plain text, such as the name of a class."""
    # After the end of a table's row, LaTeX would read a leading [ or * as an option.
    return re.sub(r"^( *)([\[*])", r"\1{\2}", _escape_plain(_on_one_line(text)))


def escape_caption(caption: str) -> str:
    """Escape a caption, but keep the user's own LaTeX: mathematics, and commands with arguments."""
    pieces = _USERS_LATEX.split(_on_one_line(caption))  # plain text and LaTeX, in turn
    pieces[::2] = [_escape_plain(text) for text in pieces[::2]]
    pieces[1::2] = [_escape_inside_latex(code) for code in pieces[1::2]]
    return "".join(pieces)


def engine_comment(code: str) -> str:
    """Return a comment that names the engine that the code needs, unless pdflatex will do."""
    characters = "".join(dict.fromkeys(_NEEDS_UNICODE_ENGINE.findall(code)))
    if not characters:
        return ""
    return (
        "% Compile this table with XeLaTeX or LuaLaTeX, and choose a font with the package\n"
        f"% fontspec that has these characters: {characters}\n"
    )


def _on_one_line(text: str) -> str:
    """Replace line breaks and other control characters by spaces, and join accents to letters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", text))


def _escape_plain(text: str) -> str:
    """Escape text in which no character is meant as LaTeX."""
    is_greek_prose = _ACCENTED_GREEK.search(text) is not None
    pieces = []
    for character in text:
        if character in _TEXT_COMMANDS:
            pieces.append(f"\\{_TEXT_COMMANDS[character]}{{}}")
        elif character in _SPECIAL_CHARACTERS:
            pieces.append("\\" + character)
        elif is_greek_prose and character in _GREEK_LETTERS + "ς":
            pieces.append(character)
        else:
            pieces.append(_translate_symbol(character))
    # LaTeX would join two hyphens into a dash.
    return re.sub("-(?=-)", "-{}", "".join(pieces))


def _escape_inside_latex(code: str) -> str:
    """Escape only the characters that the user's LaTeX in a caption cannot mean as code."""
    code = re.sub(r"(?<!\\)([%&#])", r"\\\1", code)
    if not code.startswith(("$", r"\(")):
        code = re.sub(r"(?<!\\)[<>]", lambda sign: _in_maths(sign[0]), code)
    return "".join(
        character if character.isascii() else _translate_symbol(character) for character in code
    )


def _translate_symbol(character: str) -> str:
    """Return LaTeX for a symbol, Greek letter, subscript or superscript, and keep all else."""
    if character in _MATHS_SYMBOLS:
        return _in_maths(_MATHS_SYMBOLS[character])
    if character in _T1_COMMANDS:
        return rf"{{\fontencoding{{T1}}\selectfont{_T1_COMMANDS[character]}}}"

    if character in _GREEK_LETTERS:
        name = unicodedata.name(character).split()[-1].lower()
        name = name.replace("lamda", "lambda")  # Unicode spells it without the b
        if character.islower():
            return "o" if name == "omicron" else _in_maths("\\" + name)
        if character in _CAPITALS_WITH_COMMANDS:
            return _in_maths("\\" + name.title())
        return _LATIN_LOOKALIKES.get(name, name[0].upper())

    decomposition = unicodedata.decomposition(character)
    if decomposition.startswith(("<sub>", "<super>")):
        operator = "_" if decomposition.startswith("<sub>") else "^"
        base = unicodedata.normalize("NFKC", character).replace("−", "-")
        if base.isascii():
            return _in_maths(f"{operator}{{{base}}}")
    return character


def _in_maths(code: str) -> str:
    """Wrap code so that it is set as mathematics, whether or not it is already inside $…$."""
    return f"\\ensuremath{{{code}}}"
