"""Where the public copies of the interneurons' files are, and how to download the reconstructions.

Every address names a fixed commit, so that the files cannot change.
"""

import hashlib
import os
import shutil
from pathlib import Path

from gmmsslm._extras import require
from gmmsslm.datasets._csv import read_table
from gmmsslm.datasets._downloads import GITHUB, Source, fetch
from gmmsslm.datasets._files import File

# The paper's images can be downloaded from here only by hand.
IMAGES_URL = "https://figshare.com/s/8a761698160a675bb080"

_TABLES = f"{GITHUB}/Enrique-Val/ProbExplainer/72c8aa1d3129fd362b419f41247780f45ed88fda/data"
VOTES = Source(
    name="annotations.csv",
    size="1.3 MB",
    url=f"{_TABLES}/annotations.csv",
    checksum="sha256:034e7ef4708441f2befe9229af34cf359fe45c48494c0f6b17c57d50dbf738a0",
)
METADATA = Source(
    name="metadata.csv",
    size="53 kB",
    url=f"{_TABLES}/metadata.csv",
    checksum="sha256:6f963e516c2c4adea41816ceb489607a310d32b6f4ed4bb0f6e95ba3fef1b71e",
)
# This is a folder of files, which `fetch_reconstructions` downloads. Its url is only shown in
# messages. Its checksum is the SHA-256 of all the files, joined in the order of the neurons' names.
RECONSTRUCTIONS = Source(
    name="reconstructions",
    size="105 SWC files of NeuroMorpho.Org, 18 MB",
    url=(
        "https://github.com/Nevermore520/NeuronTools, and one from\n"
        "    https://github.com/NetanelOfer/Axonal_tree_classification"
    ),
    checksum="120883cea122178351c4a674e85bc2d018994a1aa75e93b0d6a83913bc06e3da",
)

# The online folder with the reconstructions of the neurons whose archive is "Markram".
_MARKRAM = (
    f"{GITHUB}/Nevermore520/NeuronTools/5f4394e73e2077a762a3f7f1f76bc338e997b100/"
    "Experiments/data/data_1268/neuron_nmo_inter/markram/CNG%20version"
)
# The online folder of each further neuron, by its neuromorpho.name.
_OTHERS = {
    "2001-11-09-B-L23-dendax": (
        f"{GITHUB}/NetanelOfer/Axonal_tree_classification/"
        "1385a949c1264027f62f0cc489cf7510479e2285/chandelier"
    )
}


def fetch_reconstructions(metadata: File, folder: Path) -> None:
    """Download the public SWC files into the subfolder ``reconstructions`` of `folder`.

    The files are collected in a hidden folder, which is renamed only when all have arrived and
    their checksum is right. An interrupted download is therefore never loaded as the data set.
    """
    destination = folder / RECONSTRUCTIONS.name
    is_empty_folder = destination.is_dir() and not any(destination.iterdir())
    if os.path.lexists(destination) and not is_empty_folder:
        raise FileExistsError(
            f"{destination} has no SWC files, and a download never overwrites it. Move it away, "
            "and repeat the call."
        )

    cells = read_table(metadata, ["neuromorpho.name", "archive"]).cells
    markram_names = cells.loc[cells["archive"] == "Markram", "neuromorpho.name"]
    online_folders = dict.fromkeys(markram_names, _MARKRAM) | _OTHERS

    hidden_folder = folder / f".{RECONSTRUCTIONS.name}"
    checksum = hashlib.sha256()
    tqdm = require("tqdm", "datasets").tqdm
    for name in tqdm(sorted(online_folders), desc="reconstructions", unit="file"):
        # Taking only the last part keeps a name with a slash from leading out of the folder.
        filename = Path(f"{name}.CNG.swc").name
        url = f"{online_folders[name]}/{filename}"
        fetch(Source(filename, size="", url=url, checksum=None), hidden_folder, progress=False)
        checksum.update((hidden_folder / filename).read_bytes())

    if checksum.hexdigest() != RECONSTRUCTIONS.checksum:
        shutil.rmtree(hidden_folder)
        raise ValueError(
            "The downloaded reconstructions have the wrong checksum, and were deleted. Repeat the "
            f"call. If you have edited {metadata.path}, which names them, move it away first."
        )
    hidden_folder.rename(destination)
