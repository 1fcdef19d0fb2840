"""Loaders for real data sets, and functions that derive consensus labels and reduce features."""

from gmmsslm.datasets._consensus import Consensus, consensus_labels
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._gastro import load_gastro
from gmmsslm.datasets._interneuron import load_interneuron, load_interneuron_votes
from gmmsslm.datasets._lung_nodules import load_lung_nodules
from gmmsslm.datasets._mammography import load_mammography
from gmmsslm.datasets._pca import PCA, pca
from gmmsslm.datasets._published_efficiencies import load_published_efficiencies
from gmmsslm.datasets._skin_lesion import load_skin_lesion
from gmmsslm.datasets._sparse_lda import SparseLDA, sparse_lda
from gmmsslm.datasets._uci import load_uci

__all__ = [
    "PCA",
    "Consensus",
    "Dataset",
    "SparseLDA",
    "consensus_labels",
    "load_gastro",
    "load_interneuron",
    "load_interneuron_votes",
    "load_lung_nodules",
    "load_mammography",
    "load_published_efficiencies",
    "load_skin_lesion",
    "load_uci",
    "pca",
    "sparse_lda",
]
