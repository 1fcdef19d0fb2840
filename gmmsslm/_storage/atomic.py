"""Writing a file atomically, so that an interruption never leaves half a file."""

import os
import shutil
import uuid
from pathlib import Path


def write_text(path: Path, text: str) -> None:
    """Write a file so that a reader sees either its old contents or all of the new ones.

    The text goes to a temporary file in the same folder, which then replaces the target. A
    symbolic link is followed, and an existing file keeps its permissions.
    """
    path = path.resolve()
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "w", encoding="utf-8") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
