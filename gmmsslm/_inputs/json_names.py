"""Class labels, column names and indexes as JSON values, for saved fits.

Text, finite numbers and truth values are stored as they are, and a tuple becomes a list. Every
other kind of name becomes an object whose key says what it is, such as ``{"date": "2020-01-31"}``.
"""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd


def encode_name(name: Any) -> Any:
    """Turn a class label, a column name or a value of an index into a JSON value."""
    if isinstance(name, np.number | np.bool_):
        name = name.item()
    if isinstance(name, tuple):
        return [encode_name(element) for element in name]
    if pd.isna(name):
        return None
    if isinstance(name, pd.Timestamp):
        encoded = {"timestamp": name.isoformat()}
        if "/" in str(name.tz):  # The ISO form has the offset, but not a zone such as Europe/Rome.
            encoded["zone"] = str(name.tz)
        return encoded
    if isinstance(name, date):
        return {"date": name.isoformat()}
    if isinstance(name, pd.Interval):
        return {"interval": [encode_name(name.left), encode_name(name.right), name.closed]}
    if isinstance(name, float) and np.isinf(name):
        # JSON has no infinity, but the outer intervals of pd.cut can have one.
        return {"float": str(name)}
    if isinstance(name, str | int | float):
        return name
    raise ValueError(
        f"The name {name!r} is a {type(name).__name__}, which the file cannot hold. "
        "Use text or numbers for classes, columns and the index, or pickle the fit."
    )


def decode_name(name: Any) -> Any:
    """Invert `encode_name`."""
    if isinstance(name, list):
        return tuple(decode_name(element) for element in name)
    if not isinstance(name, dict):
        return name
    if "float" in name:
        return float(name["float"])
    if "zone" in name:
        return pd.Timestamp(name["timestamp"]).tz_convert(name["zone"])
    if "interval" in name:
        interval_arguments = [decode_name(element) for element in name["interval"]]
        return pd.Interval(*interval_arguments)
    if "date" in name:
        return date.fromisoformat(name["date"])
    return pd.Timestamp(name["timestamp"])


def encode_index(index: pd.Index | None) -> dict[str, Any] | None:
    """Turn an index into a JSON object. Its key "ordered" is null unless it is categorical."""
    if index is None:
        return None
    return {
        "values": encode_name(tuple(index)),
        "names": encode_name(tuple(index.names)),
        "ordered": index.ordered if isinstance(index, pd.CategoricalIndex) else None,
    }


def decode_index(stored: Any) -> Any:
    """Invert `encode_index`."""
    if stored is None:
        return None
    values = list(decode_name(stored["values"]))
    names = decode_name(stored["names"])
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(values, names=names)
    index = pd.Index(values, name=names[0], tupleize_cols=False)
    if stored["ordered"] is None:
        return index
    categories = index.dropna().unique()
    return pd.CategoricalIndex(index, categories=categories, ordered=stored["ordered"])


def decode_unique_index(stored: object) -> pd.Index:
    """Decode an index in which no name may be repeated, such as the classes or the columns."""
    names = decode_index(stored)
    if not names.is_unique:
        raise ValueError("a name is repeated")
    return names
