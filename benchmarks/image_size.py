"""How much the size of the source images moves Table 6. Needs the skin lesions in GMMSSLM_DATA."""

import io
import tempfile
from pathlib import Path

import pandas as pd
from common import save
from PIL import Image

import gmmsslm as gm
from gmmsslm.datasets._files import data_folder, walk

WIDTHS = [600, 150, 100, 64, 44]


def write_copies(folder, width):
    """Resampled by Lanczos' filter, and saved as JPEG of quality 90."""
    images = gm.datasets.load_skin_lesion().dat.index
    for file in walk(data_folder(None, "skin_lesion")):
        if file.path.name.startswith("HAM10000_metadata"):
            (folder / file.path.name).write_bytes(file.read())
        elif file.path.stem in images:
            image = Image.open(io.BytesIO(file.read()))
            copy = image.resize((width, round(0.75 * width)), Image.Resampling.LANCZOS)
            copy.save(folder / file.path.name, quality=90)


def line(name, folder):
    table = gm.table6(folder).table
    pixels = gm.datasets.load_skin_lesion(folder).dat.columns
    return {
        "images": name,
        "same pixels, of 4": pixels.isin(gm.datasets.load_skin_lesion().dat.columns).sum(),
        **table.ours[["com", "ign", "full"]].map("{:.4f}".format),
        "failed or unconverged": (table.failed + table.unconverged).sum(),
    }


if __name__ == "__main__":
    lines = [line("as they are", None)]
    for width in WIDTHS:
        with tempfile.TemporaryDirectory() as folder:
            write_copies(Path(folder), width)
            lines.append(line(f"{width}×{round(0.75 * width)}", folder))
    save("skin_lesion_sizes", pd.DataFrame(lines))
