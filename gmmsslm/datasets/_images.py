"""Images to rows of pixels."""

import io
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm.datasets._files import File

SIDE = 32
_CHANNELS = {"L": ("grey",), "RGB": ("red", "green", "blue")}
_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}

# For each row of a data set, the pixels of every file that claims to show it.
Pictures = Mapping[Hashable, Mapping[Path, np.ndarray]]


def is_image(path: Path) -> bool:
    """Whether the name is that of a common raster format."""
    return path.suffix.casefold() in _SUFFIXES


def read_pictures(
    files: Iterable[File], rows_shown: Callable[[Path], Iterable[Hashable]], mode: str
) -> tuple[Pictures, str]:
    """Decode the files for which `rows_shown` names a row, in Pillow's `mode`; and their sizes."""
    pictures: dict[Hashable, dict[Path, np.ndarray]] = {}
    sizes = set()
    for file in files:
        for row in rows_shown(file.path):
            pictures.setdefault(row, {})[file.path], size = _thumbnail(file, mode)
            sizes.add(size)
    return pictures, listing(sorted(sizes), 3, lambda size: f"{size[0]}×{size[1]}")


def conflicts(pictures: Pictures) -> list[str]:
    """The rows that have different images. Copies of one image are no conflict."""
    return [
        f"{row} ({listing(files, 3, str)})"
        for row, files in pictures.items()
        if len({pixels.tobytes() for pixels in files.values()}) > 1
    ]


def stacked(pictures: Pictures, index: pd.Index) -> np.ndarray:
    """One row of pixels, from 0 to 255, per entry of `index`."""
    return np.stack([next(iter(pictures[row].values())) for row in index])


def pixel_table(pixels: np.ndarray, index: pd.Index, mode: str) -> pd.DataFrame:
    """Stacked pixels, from 0 (black) to 1, in columns such as ``r03_c17_red``."""
    columns = [
        f"r{row:02}_c{column:02}_{channel}"
        for row in range(SIDE)
        for column in range(SIDE)
        for channel in _CHANNELS[mode]
    ]
    return pd.DataFrame(pixels / 255, index=index, columns=columns)


def _thumbnail(file: File, mode: str) -> tuple[np.ndarray, tuple[int, int]]:
    pillow = require("PIL.Image", "datasets")
    content = file.read()
    try:
        with pillow.open(io.BytesIO(content)) as image:
            if "transparency" in image.info and image.tile and image.tile[0][3] == "RGB;16B":
                # Pillow keeps 8 bits of such pixels, but all 16 of the transparent colour.
                image.info["transparency"] = tuple(x >> 8 for x in image.info["transparency"])
            require("PIL.ImageOps", "datasets").exif_transpose(image, in_place=True)
            flat = _opaque_8_bit(pillow, image).convert(mode)
            return np.asarray(flat.resize((SIDE, SIDE), pillow.Resampling.BOX)).ravel(), image.size
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(
            f"{file.path} cannot be read as an image ({error}). Replace it with a sound copy."
        ) from error


def _opaque_8_bit(pillow: Any, image: Any) -> Any:
    """Pillow's own conversion would clip deep images, and show what transparency hides."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        deep = np.asarray(image)
        grey = np.where(deep == image.info.get("transparency"), 255, np.rint(deep / 257))
        return pillow.fromarray(grey.astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ValueError("its 32-bit values have no fixed white; save it with 8 bits")
    if "A" in image.getbands() or "transparency" in image.info:
        paper = pillow.new("RGBA", image.size, "white")
        return pillow.alpha_composite(paper, image.convert("RGBA"))
    return image
