"""Public copies of the interneurons' files, pinned to commits."""

import hashlib
import shutil
from pathlib import Path

from gmmsslm._extras import require
from gmmsslm.datasets._csv import read_table
from gmmsslm.datasets._downloads import GITHUB, Source, fetch
from gmmsslm.datasets._files import File

_TABLES = f"{GITHUB}/Enrique-Val/ProbExplainer/72c8aa1d3129fd362b419f41247780f45ed88fda/data"
VOTES = Source(
    "annotations.csv",
    "1.3 MB",
    f"{_TABLES}/annotations.csv",
    "sha256:034e7ef4708441f2befe9229af34cf359fe45c48494c0f6b17c57d50dbf738a0",
)
METADATA = Source(
    "metadata.csv",
    "53 kB",
    f"{_TABLES}/metadata.csv",
    "sha256:6f963e516c2c4adea41816ceb489607a310d32b6f4ed4bb0f6e95ba3fef1b71e",
)
RECONSTRUCTIONS = Source(
    "reconstructions",
    "105 SWC files of NeuroMorpho.Org, 18 MB",
    "https://github.com/Nevermore520/NeuronTools, and one from\n"
    "    https://github.com/NetanelOfer/Axonal_tree_classification",
    # Of all the files, joined in the order of their neurons' names.
    "120883cea122178351c4a674e85bc2d018994a1aa75e93b0d6a83913bc06e3da",
)
_MARKRAM = (
    f"{GITHUB}/Nevermore520/NeuronTools/5f4394e73e2077a762a3f7f1f76bc338e997b100/"
    "Experiments/data/data_1268/neuron_nmo_inter/markram/CNG%20version"
)
_OTHERS = {
    "2001-11-09-B-L23-dendax": f"{GITHUB}/NetanelOfer/Axonal_tree_classification/"
    "1385a949c1264027f62f0cc489cf7510479e2285/chandelier"
}


def fetch_reconstructions(metadata: File, folder: Path) -> None:
    """The files gather in a hidden folder, so that a part of them is never loaded as the whole."""
    cells = read_table(metadata, ["neuromorpho.name", "archive"]).cells
    names = cells["neuromorpho.name"][cells["archive"] == "Markram"]
    places = dict.fromkeys(names, _MARKRAM) | _OTHERS
    draft, digest = folder / f".{RECONSTRUCTIONS.name}", hashlib.sha256()
    for name in require("tqdm", "datasets").tqdm(sorted(places), "reconstructions", unit="file"):
        file = Path(f"{name}.CNG.swc").name
        fetch(Source(file, "", f"{places[name]}/{file}", None), draft, progress=False)
        digest.update((draft / file).read_bytes())
    if digest.hexdigest() != RECONSTRUCTIONS.checksum:
        shutil.rmtree(draft)
        raise ValueError(
            "The downloaded reconstructions have the wrong checksum, and were deleted. Repeat the "
            f"call; if you have edited {metadata.path}, which names them, move it away first."
        )
    draft.rename(folder / RECONSTRUCTIONS.name)
