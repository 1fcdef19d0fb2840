"""Checks that a message or a printout names the right things, however its sentences are worded."""

import re

# The usual ways to report that a test found nothing.
NO_DIFFERENCE = ("no clear", "not clear*", "no significant", "not significant*", "no evidence")


def mentions(*names):
    """Return a pattern for ``match=`` that needs every name, in any order, as a whole word.

    A name is text or a number. A tuple lists alternatives, of which one is enough. A final ``*``
    allows any ending, so that "converg*" matches "converge" and "convergence".

    Line breaks count as spaces, and single quotes as double ones. Case is ignored, except in a
    name that contains quotes, because that is a value from the data.
    """
    conditions = [f"(?=.*{_pattern(name)})" for name in names]
    return r"(?s)\A" + "".join(conditions)


def says(printout, *names):
    """Return whether a text, or a result when it is printed, mentions every name."""
    return re.search(mentions(*names), str(printout)) is not None


def sentences_with(printout, *names):
    """Return the sentences of a printout that mention every name, each on one line."""
    one_line = " ".join(str(printout).split())
    sentences = re.split(r"(?<=\.) ", one_line)
    return [sentence for sentence in sentences if says(sentence, *names)]


def _pattern(name):
    """Return the regular expression for one name, or for a tuple of alternatives."""
    if isinstance(name, tuple):
        alternatives = "|".join(_pattern(alternative) for alternative in name)
        return f"(?:{alternatives})"

    name = str(name)
    pattern = re.escape(name.removesuffix("*"))
    pattern = pattern.replace(r"\ ", r"\s+")
    pattern, n_quotes = re.subn("['\"]", "['\"]", pattern)

    # A number must not be a piece of a longer one, as 1 is of 0.1 and of 1,000.
    if name[0].isdigit():
        pattern = r"(?<!\d[.,])" + pattern
    if name[-1].isdigit():
        pattern += r"(?![.,]\d)"
    if name[0].isalnum():
        pattern = r"\b" + pattern
    if name[-1].isalnum():
        pattern += r"\b"
    return pattern if n_quotes else f"(?i:{pattern})"
