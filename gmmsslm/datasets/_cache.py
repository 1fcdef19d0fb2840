"""Arrays that are slow to prepare, kept in the user's cache: a data folder may be read-only."""

import hashlib
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np

from gmmsslm._extras import require


def cached(name: str, inputs: Any, prepare: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
    """What `prepare` gives, remade when the `repr` of `inputs` or the release changes."""
    file = require("pooch", "datasets").os_cache("gmmsslm") / "prepared" / f"{name}.npz"
    key = hashlib.sha256(ascii((version("gmmsslm"), inputs)).encode()).hexdigest()
    # Damage has many error types, among them that of the zip format's own checksum.
    with suppress(Exception), np.load(file) as stored:
        if stored["key"] == key:
            return dict(stored)
    arrays = prepare()
    draft = file.with_name(f"{uuid.uuid4().hex}.npz")
    with suppress(OSError):  # without a cache, loading is only slower
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.savez(draft, key=key, **arrays)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    return arrays
