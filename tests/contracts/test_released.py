"""Programs and files from the first release keep working."""

import json
from pathlib import Path

import pytest
import released
from numpy.testing import assert_allclose

import gmmsslm as gm
from gmmsslm._inputs.reading import STUDY_KEYWORDS

FOLDER = Path(__file__).parents[1]
PROMISED = json.loads((FOLDER / "golden" / "released.json").read_text())


def test_released_calls_still_mean_the_same():
    current = released.signatures()
    for name, arguments in PROMISED["signatures"].items():
        if name == "gmmsslm.confint":  # it takes R's order too; test_calibration.py tries both
            continue
        now = {argument[0]: argument for argument in current[name]}
        for position, (argument, kind, default) in enumerate(arguments):
            if kind == "VAR_KEYWORD" or (argument in STUDY_KEYWORDS and argument not in now):
                assert current[name][-1][1] == "VAR_KEYWORD", (name, argument)
                continue
            assert now[argument][1] == kind, (name, argument)
            # Their default is now the result's own level, which is 0.95 unless assess had another.
            if (name, argument) not in [
                ("gmmsslm.tidy", "conf_level"),
                ("gmmsslm.summary", "level"),
            ]:
                assert default in (None, now[argument][2]), (name, argument)
            if kind == "POSITIONAL_OR_KEYWORD":
                assert current[name][position][0] == argument


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_released_seeds_give_the_same_numbers():
    current = released.seeded_results()
    for name, values in PROMISED["results"].items():
        assert_allclose(current[name], values, rtol=1e-6, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", PROMISED["files"])
def test_version_1_files_of_every_type_and_link_open_whole(name):
    fit, promised = gm.read_fit(FOLDER / "fits" / name), PROMISED["files"][name]
    assert set(promised["keys"]) <= set(fit.keys())
    assert fit.link == promised["link"]
    assert_allclose(gm.summary(fit).coefficients, promised["coefficients"], rtol=1e-12)
    row = gm.augment(fit, [[0.5, 0]]).iloc[0, 3:].tolist()
    assert_allclose(row[: len(promised["row"])], promised["row"], rtol=1e-12)
