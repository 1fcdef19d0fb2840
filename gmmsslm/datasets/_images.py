"""Reducing images to 32×32 pixels, and arranging them as the rows of a table.

A `mode` is Pillow's name for the colour channels: "L" for grey, or "RGB".
"""

from __future__ import annotations

import io
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm.datasets._files import File

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

# The width and the height of a reduced image, in pixels.
SIDE = 32
# The value of a white pixel with 8 bits. Black is 0.
WHITE = 255
# Dividing by this turns the 16-bit white, 65535, into the 8-bit white.
_RATIO_OF_16_TO_8_BITS = 257
_CHANNELS = {"L": ("grey",), "RGB": ("red", "green", "blue")}
_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}

Mode: TypeAlias = Literal["L", "RGB"]
# For each row of a data set, the pixels of every file that was matched to that row.
Pictures: TypeAlias = Mapping[Hashable, Mapping[Path, Array]]


def is_image(path: Path) -> bool:
    """Say whether the file's suffix is that of a common raster format."""
    return path.suffix.casefold() in _SUFFIXES


def read_pictures(
    files: Iterable[File], rows_shown: Callable[[Path], Iterable[Hashable]], mode: Mode
) -> tuple[Pictures, str]:
    """Decode and reduce those `files` that show a row of the data set.

    `rows_shown` gives the rows that a file shows, from its path. A file that shows none is not
    read. The second result lists the original sizes of the images, such as "600×450".
    """
    pictures: dict[Hashable, dict[Path, Array]] = {}
    sizes = set()
    for file in files:
        for row in rows_shown(file.path):
            pixels, size = _read_reduced_image(file, mode)
            pictures.setdefault(row, {})[file.path] = pixels
            sizes.add(size)
    size_names = [f"{width}×{height}" for width, height in sorted(sizes)]
    return pictures, listing(size_names, 3, str)


def describe_conflicts(pictures: Pictures) -> list[str]:
    """Name each row whose files show different images, together with those files.

    Files that have the same pixels after reduction are not in conflict.
    """
    descriptions = []
    for row, pixels_of_file in pictures.items():
        distinct_images = {pixels.tobytes() for pixels in pixels_of_file.values()}
        if len(distinct_images) > 1:
            descriptions.append(f"{row} ({listing(pixels_of_file, 3, str)})")
    return descriptions


def stack_pixels(pictures: Pictures, index: pd.Index) -> Array:
    """Make a matrix of pixels, from 0 to 255, from the first file of each row in `index`."""
    first_images = [next(iter(pictures[row].values())) for row in index]
    return np.stack(first_images)


def pixel_table(pixels: Array, index: pd.Index, mode: Mode) -> pd.DataFrame:
    """Turn a matrix from `stack_pixels` into a table of values from 0 (black) to 1.

    The column ``r03_c17_red`` is the red channel in row 3 from the top and column 17 from the left,
    both counted from 0.
    """
    positions = product(range(SIDE), range(SIDE), _CHANNELS[mode])
    names = [f"r{row:02}_c{column:02}_{channel}" for row, column, channel in positions]
    return pd.DataFrame(pixels / WHITE, index=index, columns=names)


def _read_reduced_image(file: File, mode: Mode) -> tuple[Array, tuple[int, int]]:
    """Read an image as a viewer would show it, and reduce it to 32×32 pixels by averaging.

    The result is the vector of pixels, row by row from the top, and the original (width, height).
    """
    pillow = require("PIL.Image", "datasets")
    image_operations = require("PIL.ImageOps", "datasets")
    content = file.read()
    try:
        with pillow.open(io.BytesIO(content)) as image:
            _correct_transparent_colour(image)
            image_operations.exif_transpose(image, in_place=True)  # Apply a recorded rotation.
            converted = _as_opaque_8_bit(image).convert(mode)
            reduced = converted.resize((SIDE, SIDE), pillow.Resampling.BOX)
            return np.asarray(reduced).ravel(), image.size
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(
            f"{file.path} cannot be read as an image ({error}). Replace it with a valid copy."
        ) from error


def _correct_transparent_colour(image: ImageFile) -> None:
    """Reduce the transparent colour of a 16-bit RGB image to 8 bits, in place.

    Pillow keeps only the upper 8 bits of such pixels but all 16 bits of the transparent colour, so
    the two would not match. Call this before the pixels are loaded, which empties ``image.tile``.
    """
    if "transparency" not in image.info or not image.tile:
        return
    stored_format = image.tile[0][3]
    if stored_format == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])


def _as_opaque_8_bit(image: Image) -> Image:
    """Scale a 16-bit grey image to 8 bits, and make transparent pixels white.

    Pillow's own conversion would clip 16-bit values, and would show the colours that lie under
    transparent pixels.
    """
    pillow = require("PIL.Image", "datasets")
    # Pillow may open a 16-bit grey PNG or PGM file in its 32-bit mode "I".
    is_widened = image.mode == "I" and image.format in ("PNG", "PPM")
    if image.mode.startswith("I;16") or is_widened:
        values = np.asarray(image)
        is_transparent = values == image.info.get("transparency")
        grey = np.where(is_transparent, WHITE, np.rint(values / _RATIO_OF_16_TO_8_BITS))
        return pillow.fromarray(grey.astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ValueError("its 32-bit values have no fixed value for white; save it with 8 bits")
    if "A" in image.getbands() or "transparency" in image.info:
        background = pillow.new("RGBA", image.size, "white")
        return pillow.alpha_composite(background, image.convert("RGBA"))
    return image
