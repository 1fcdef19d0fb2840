from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results"


def quoted_numbers():
    return {}
