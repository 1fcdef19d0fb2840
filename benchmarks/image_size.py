"""How much does the size of the source images change Table 6 of Lyu (2023)?

The skin lesion images are resized to each of several widths. `table6` then selects four pixels and
cross-validates the three fits again. The script needs the skin lesions in GMMSSLM_DATA.
"""

import io
import tempfile
from pathlib import Path

import pandas as pd
from common import save, size
from PIL import Image

import gmmsslm as gm
from gmmsslm.datasets._files import data_folder, walk

WIDTHS = size([600, 150, 100, 64, 44], quick=[44])
REPEATS = size(10, quick=1)  # of the cross-validation
FITS = {"com": "complete", "ign": "ignorable", "full": "full"}


def write_copies(folder, width):
    """Resize the images with the Lanczos filter, and save them as JPEG files of quality 90."""
    images = gm.datasets.load_skin_lesion().dat.index
    for file in walk(data_folder(None, "skin_lesion")):
        if file.path.name.startswith("HAM10000_metadata"):
            (folder / file.path.name).write_bytes(file.read())
        elif file.path.stem in images:
            image = Image.open(io.BytesIO(file.read()))
            copy = image.resize((width, round(0.75 * width)), Image.Resampling.LANCZOS)
            copy.save(folder / file.path.name, quality=90)


def line(name, folder):
    """Return the error rates for the images in a folder."""
    table = gm.table6(folder, repeats=REPEATS).table
    pixels = gm.datasets.load_skin_lesion(folder).dat.columns
    return {
        "image size (pixels)": name,
        "selected pixels unchanged (of 4)": pixels.isin(
            gm.datasets.load_skin_lesion().dat.columns
        ).sum(),
        **{f"{fit} fit: error (%)": f"{100 * table.ours[key]:.2f}" for key, fit in FITS.items()},
        "failed or unconverged fits": (table.failed + table.unconverged).sum(),
    }


if __name__ == "__main__":
    lines = [line("not resized", None)]
    for width in WIDTHS:
        with tempfile.TemporaryDirectory() as folder:
            write_copies(Path(folder), width)
            lines.append(line(f"{width}×{round(0.75 * width)}", folder))
    save("skin_lesion_sizes", pd.DataFrame(lines))
