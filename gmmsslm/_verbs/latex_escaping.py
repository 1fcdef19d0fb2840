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
}

_GREEK_NAME = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?(\w+)")
# The other Greek capitals look like Latin ones, and LaTeX has no commands for them. Each looks like
# the first letter of its name, except for three.
_CAPITALS_WITH_COMMANDS = "ΓΔΘΛΞΠΣΥΦΨΩ"
_LATIN_LOOKALIKES = {"eta": "H", "rho": "P", "chi": "X"}


def escape_text(text: str) -> str:
    """Escape plain text, such as the name of a class."""
    pieces = []
    for character in text:
        if character in _TEXT_COMMANDS:
            pieces.append(f"\\{_TEXT_COMMANDS[character]}{{}}")
        elif character in _SPECIAL_CHARACTERS:
            pieces.append("\\" + character)
        else:
            pieces.append(_translate_symbol(character))
    # After the end of a table's row, LaTeX would read a leading [ or * as an option.
    return re.sub(r"^([\[*])", r"{\1}", "".join(pieces))


def escape_caption(caption: str) -> str:
    """Escape a caption, but keep the user's own LaTeX: mathematics, and commands with arguments."""
    caption = re.sub(r"(?<!\\)([%&#])", r"\\\1", caption)
    # The pieces alternate between plain text and the user's LaTeX.
    pieces = re.split(r"(\$[^$]*\$|\\\w+\{[^{}]*\})", caption)
    pieces[::2] = [re.sub(r"(?<!\\)([_$])", r"\\\1", text) for text in pieces[::2]]
    return "".join(_translate_symbol(character) for character in "".join(pieces))


def _translate_symbol(character: str) -> str:
    """Return LaTeX for a symbol, Greek letter, subscript or superscript, and keep all else."""
    if character in _MATHS_SYMBOLS:
        return _in_maths(_MATHS_SYMBOLS[character])

    greek = _GREEK_NAME.fullmatch(unicodedata.name(character, ""))
    if greek:
        name = greek[2].lower().replace("lamda", "lambda")  # Unicode spells it without the b
        if greek[1] == "SMALL":
            return "o" if name == "omicron" else _in_maths("\\" + name)
        if character in _CAPITALS_WITH_COMMANDS:
            return _in_maths("\\" + name.title())
        return _LATIN_LOOKALIKES.get(name, name[0].upper())

    decomposition = unicodedata.decomposition(character)
    if decomposition.startswith(("<sub>", "<super>")):
        operator = "_" if decomposition.startswith("<sub>") else "^"
        base = unicodedata.normalize("NFKC", character).replace("−", "-")
        return _in_maths(f"{operator}{{{base}}}")
    return character


def _in_maths(code: str) -> str:
    """Wrap code so that it is set as mathematics, whether or not it is already inside $…$."""
    return f"\\ensuremath{{{code}}}"
