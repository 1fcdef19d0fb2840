"""Class labels, column names and indexes as JSON values."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd


def encode_name(name: Any) -> Any:
    name = name.item() if isinstance(name, np.number | np.bool_) else name
    if isinstance(name, tuple):
        return [encode_name(part) for part in name]
    if pd.isna(name):
        return None
    if isinstance(name, pd.Timestamp) and "/" in str(name.tz):  # an offset alone forgets the zone
        return {"timestamp": name.isoformat(), "zone": str(name.tz)}
    if isinstance(name, date):
        return {"timestamp" if isinstance(name, pd.Timestamp) else "date": name.isoformat()}
    if isinstance(name, pd.Interval):
        return {"interval": [encode_name(name.left), encode_name(name.right), name.closed]}
    if isinstance(name, float) and np.isinf(name):
        return {"float": str(name)}  # JSON has no infinity, and pd.cut's outer classes do
    if isinstance(name, str | int | float):
        return name
    raise ValueError(
        f"The name {name!r} is a {type(name).__name__}, which the file cannot hold. "
        "Use text or numbers for classes, columns and the index, or pickle the fit."
    )


def decode_name(name: Any) -> Any:
    if isinstance(name, list):
        return tuple(map(decode_name, name))
    if not isinstance(name, dict):
        return name
    if "float" in name:
        return float(name["float"])
    if "zone" in name:
        return pd.Timestamp(name["timestamp"]).tz_convert(name["zone"])
    if "interval" in name:
        return pd.Interval(*map(decode_name, name["interval"]))
    return date.fromisoformat(name["date"]) if "date" in name else pd.Timestamp(name["timestamp"])


def encode_index(index: pd.Index | None) -> Any:
    if index is None:
        return None
    ordered = index.ordered if isinstance(index, pd.CategoricalIndex) else None
    values, names = encode_name(tuple(index)), encode_name(tuple(index.names))
    return {"values": values, "names": names, "ordered": ordered}


def decode_unique_index(stored: Any) -> pd.Index:
    names = decode_index(stored)
    if not names.is_unique:
        raise ValueError("a name is repeated")
    return names


def decode_index(stored: Any) -> Any:
    if stored is None:
        return None
    values, names = list(decode_name(stored["values"])), decode_name(stored["names"])
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(values, names=names)
    index = pd.Index(values, name=names[0], tupleize_cols=False)
    if stored["ordered"] is None:
        return index
    return pd.CategoricalIndex(index, index.dropna().unique(), stored["ordered"])
