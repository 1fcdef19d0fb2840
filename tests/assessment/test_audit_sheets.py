"""A verification study from plan to result: the sheet's journey, its refusals, and its designs."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._inputs.audit_tables import read_audit_table

N = 240


@pytest.fixture(scope="module")
def table():
    """Half of the rows are labelled. The sites have 160, 60 and 20 rows, and a patient has 4."""
    rng = np.random.default_rng(0)
    is_ill = rng.random(N) < 0.4
    table = pd.DataFrame({"x": rng.normal(2 * is_ill), "u": rng.normal(size=N)})
    table["truth"] = np.where(is_ill, "ill", "well")
    table["label"] = table.truth.where(np.arange(N) % 2 == 0)
    table["site"] = np.repeat(["a", "b", "c"], [160, 60, 20])
    table["patient"] = np.arange(N) // 4
    return table


def fitted(table, **options):
    return gm.gmmsslm(table[["x", "u"]], table.label, type="ign", **options)


@pytest.fixture(scope="module")
def fit(table):
    return fitted(table, na_values="unsure")


@pytest.fixture(scope="module")
def result(fit):
    return gm.assess(fit)


def filled(sheet, table):
    return sheet.assign(verified=table.truth.loc[sheet.row.tolist()].to_numpy())


@pytest.fixture(scope="module")
def done(fit, table):
    return filled(gm.audit_sheet(fit, 30, labelled=20), table)


@pytest.fixture(scope="module")
def audited(result, done):
    return gm.update(result, audit=done)


def through_csv(sheet, **options):
    text = sheet.to_csv(index=False, **options)
    return pd.read_csv(io.StringIO(text), sep=options.get("sep", ","))


def assert_late_rows_are_paired(fit, sheet, table, n_rows):
    labels = gm.update(fit, late=sheet).study.labels
    assert labels.verified.sum() == n_rows
    classes = labels.classes[labels.codes[labels.verified]]
    assert classes.tolist() == table.truth[labels.verified].tolist()


def weights_of(fit, sheet):
    _, design = read_audit_table(sheet, fit.study, "audit")
    return design.weights


# The sheet and its journey


def test_a_sheet_is_shuffled_and_shows_only_what_was_asked_for(fit, table):
    sheet = gm.audit_sheet(fit, 30, labelled=20, show=table[["site"]][::-1])
    assert list(sheet) == ["row", "check", "site", "verified"]
    assert sheet.verified.isna().all()
    assert sheet.site.tolist() == table.site[sheet.row].tolist()
    is_labelled = table.label[sheet.row].notna().to_numpy()
    assert (is_labelled.sum(), sheet.row.nunique()) == (20, 50)
    assert np.diff(is_labelled).sum() > 10
    assert sheet.check.str[5:11].is_unique  # no part of the code gives the stratum away


JOURNEYS = {
    "csv": through_csv,
    "semicolons": lambda sheet: through_csv(sheet, sep=";", decimal=","),
    "saved with its index": lambda sheet: pd.read_csv(io.StringIO(sheet.to_csv())),
    "sorted": lambda sheet: sheet.sort_values("verified", ignore_index=True),
    "added columns": lambda sheet: sheet.assign(note="seen", probability=0.9).iloc[:, ::-1],
    "indexed by row": lambda sheet: sheet.set_index("row"),
    "typed by hand": lambda sheet: sheet.assign(verified=sheet.verified.str.title() + " "),
    "as Excel saves it": lambda sheet: pd.read_csv(
        io.BytesIO(
            (
                sheet.rename(columns=str.title).to_csv(index=False, lineterminator="\r\n")
                + ",,\r\n"
            ).encode("utf-8-sig")
        )
    ),
}


@pytest.mark.parametrize("journey", JOURNEYS)
def test_the_journey_of_a_sheet_changes_nothing(journey, result, done, audited):
    returned = gm.update(result, audit=JOURNEYS[journey](done))
    pd.testing.assert_frame_equal(gm.tidy(returned), gm.tidy(audited))


def test_a_plain_series_is_a_simple_random_sample(result, done, audited):
    series = done.set_index("row").verified
    pd.testing.assert_frame_equal(gm.tidy(gm.update(result, audit=series)), gm.tidy(audited))


DAYS = pd.date_range("2020-01-01", periods=N)
KEYS = {
    "text": (pd.Index([f"Case {i}, left" for i in range(N)]), {}),
    "leading zeros": (pd.Index([f"{i:05}" for i in range(N)]), {}),
    "trailing zeros": (pd.Index([f"{i}.50" for i in range(N)]), {}),
    "floats to 15 digits": (pd.Index(np.sqrt(np.arange(N) + 0.5)), {"float_format": "%.15g"}),
    "decimal commas": (pd.Index(np.arange(N) / 8), {"sep": ";", "decimal": ","}),
    "dates": (DAYS, {}),
    "month first": (DAYS, {"date_format": "%m/%d/%Y"}),
    "day first": (DAYS, {"date_format": "%d.%m.%Y"}),
    "times": (pd.date_range("2020-01-01", periods=N, freq="7h", tz="Europe/Paris"), {}),
    "levels": (pd.MultiIndex.from_product([["a", "b"], DAYS[:60], [1, 2]]), {}),
}


@pytest.mark.parametrize("kind", KEYS)
def test_every_kind_of_key_survives_a_file(kind, table):
    index, options = KEYS[kind]
    table = table.set_axis(index)
    fit = fitted(table)
    sheet = filled(gm.audit_sheet(fit, 30, labelled=10), table)
    assert_late_rows_are_paired(fit, through_csv(sheet, **options), table, 40)


def test_the_rows_of_an_array_are_named_by_position(table):
    fit = gm.gmmsslm(table[["x", "u"]].to_numpy(), table.label.to_numpy(), type="ign")
    assert_late_rows_are_paired(fit, through_csv(filled(gm.audit_sheet(fit, 30), table)), table, 30)


def test_a_sheet_serves_a_reordered_table(table, done, audited):
    reordered = table.sample(frac=1, random_state=1)
    fit = gm.gmmsslm(reordered[["u", "x"]], reordered.label, type="ign")
    again = gm.assess(fit, audit=done)
    assert (again.error, again.high) == pytest.approx((audited.error, audited.high), abs=1e-3)


def test_a_sheet_serves_other_fits_to_a_table_with_factors(table, tmp_path):
    features = table[["x", "site"]].assign(flag=table.u > 0, sex=1 + (table.patient % 2))
    auto = gm.autofit(features.astype({"site": "category"}), table.label, candidates=["LDA"])
    sheet = filled(gm.audit_sheet(auto, 30, stratify="site"), table)
    gm.write_fit(auto, tmp_path / "fit.json", data=True)
    from_csv = gm.study(through_csv(features).astype({"site": "category"}), table.label, late=sheet)
    assert from_csv.labels.verified.sum() == 30
    assert_late_rows_are_paired(gm.read_fit(tmp_path / "fit.json"), sheet, table, 30)


def test_a_new_process_needs_only_the_table_and_the_sheet(table, done, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    done.to_csv(tmp_path / "audit.csv", index=False)
    program = (
        "import sys, pandas as pd, gmmsslm as gm\n"
        "table, done = map(pd.read_csv, sys.argv[1:])\n"
        "print(*gm.study(table[['x', 'u']], table.label, late=done).labels.verified.nonzero()[0])"
    )
    command = [sys.executable, "-c", program, tmp_path / "table.csv", tmp_path / "audit.csv"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert list(map(int, printed.split())) == sorted(done.row)


# Refusals


def test_a_sheet_of_another_table_is_refused(table, done):
    with pytest.raises(ValueError, match=mentions("table", done.row[0])):
        fitted(table.assign(x=table.x[::-1].to_numpy()), late=done)


def test_a_renumbered_table_or_sheet_is_refused(table, result, done):
    with pytest.raises(ValueError, match=mentions("renumbered")):
        fitted(table.sort_values("x", ignore_index=True), late=done)
    with pytest.raises(ValueError, match=mentions("renumbered")):
        gm.update(result, audit=done.assign(row=range(len(done))))
    with pytest.raises(ValueError, match=mentions("column 'row'")):
        gm.update(result, audit=done.drop(columns="row"))


def test_deleted_lines_are_named(result, done):
    with pytest.raises(ValueError, match=mentions("2 lines", done.row[3], done.row[4], "blank")):
        gm.update(result, audit=done.drop([3, 4]))


def test_a_changed_key_is_named(result, done):
    undrawn = max(set(range(N)) - set(done.row))
    for key in (undrawn, 9999):
        with pytest.raises(ValueError, match=mentions(key, "changed")):
            gm.update(result, audit=done.assign(row=done.row.mask(done.index == 2, key)))


def test_spoilt_keys_can_be_restored_from_the_original_sheet(fit, table, done):
    spoilt = done.assign(row=1.23e17).sort_values("verified")
    with pytest.raises(ValueError, match=mentions("merging on 'check'")):
        gm.update(fit, late=spoilt)
    restored = spoilt.drop(columns="row").merge(done[["row", "check"]], on="check")
    assert_late_rows_are_paired(fit, restored, table, 50)


def test_one_column_of_a_sorted_sheet_draws_a_warning(table, done):
    with pytest.warns(gm.GmmsslmWarning, match=mentions("whole sheet")):
        gm.study(table[["x", "u"]], table.label, late=done.sort_values("check").verified)


def test_swapped_keys_are_named(result, done):
    swapped = done.assign(row=done.row.to_numpy()[[1, 0, *range(2, len(done))]])
    with pytest.raises(ValueError, match=mentions(done.row[0], done.row[1])):
        gm.update(result, audit=swapped)


def test_a_duplicated_line_is_named(result, done):
    with pytest.raises(ValueError, match=mentions(done.row[7], "more than once")):
        gm.update(result, audit=pd.concat([done, done[7:8]]))


def test_a_sheet_that_is_empty_or_misread_is_refused(result, done):
    with pytest.raises(ValueError, match=mentions("audit", "verified")):
        gm.update(result, audit=done.assign(verified=None))
    with pytest.raises(ValueError, match=mentions("audit", "no lines")):
        gm.update(result, audit=done[:0])
    with pytest.raises(ValueError, match=mentions("audit", "sep")):
        gm.update(result, audit=pd.read_csv(io.StringIO(done.to_csv(sep=";"))))


def test_keys_that_a_file_would_confuse_are_refused(table):
    table = table.set_axis(["7", "007", *[f"k{i}" for i in range(2, N)]])
    with pytest.raises(ValueError, match=mentions("'007'", "reset_index")):
        gm.audit_sheet(fitted(table), 20)
    assert len(gm.audit_sheet(fitted(table.reset_index()), 20)) == 20


def test_verified_classes_that_were_copied_into_the_labels_draw_a_warning(table, done):
    labels = table.label.fillna(done.set_index("row").verified)
    with pytest.warns(gm.GmmsslmWarning, match=mentions("label", "late")):
        gm.study(table[["x", "u"]], labels, late=done)


# Rounds


def test_a_second_round_repeats_no_row(fit, table, done, audited, tmp_path):
    partly_done = done.assign(verified=done.verified.mask(done.index < 5))
    better = gm.update(fit, late=partly_done)
    gm.write_fit(better, tmp_path / "fit.json", data=True)
    restored = gm.read_fit(tmp_path / "fit.json")
    for source, after in ((fit, done), (audited, None), (better, None), (restored, None)):
        rest = gm.audit_sheet(source, 90, labelled=100, after=after)
        assert sorted([*done.row, *rest.row]) == list(range(N))

    second = filled(gm.audit_sheet(restored, 20), table)
    assert_late_rows_are_paired(restored, second, table, 45 + 20)
    third = gm.audit_sheet(gm.update(restored, late=second), 70, labelled=100)
    assert sorted([*done.row, *second.row, *third.row]) == list(range(N))


def test_two_rounds_stand_for_the_whole_table(fit, table, result, done):
    second = filled(gm.audit_sheet(fit, 20, stratify="predicted", after=done), table)
    both = through_csv(pd.concat([done, second]))
    weights = weights_of(fit, both)
    # Round 1 has 30 of the 50 unlabelled rows. In round 2's estimator they stand for themselves.
    first_unlabelled = done.row[done.row % 2 == 1]
    np.testing.assert_allclose(weights[first_unlabelled], 0.6 * 120 / 30 + 0.4 * 1)
    assert (weights[0::2].sum(), weights[1::2].sum()) == pytest.approx((120, 120))

    with pytest.raises(ValueError, match=mentions(second.row.iloc[-1], "1 line")):
        gm.update(result, audit=both[:-1])
    with pytest.warns(gm.GmmsslmWarning, match=mentions(50, "pd.concat")):
        gm.update(result, audit=second)


def test_a_late_sheet_fits_as_its_classes_do(fit, done):
    from_series = gm.update(fit, late=done.set_index("row").verified)
    np.testing.assert_allclose(gm.update(fit, late=done).mu, from_series.mu)


# Unresolved rows


def test_the_limits_allow_for_any_class_of_the_unresolved_rows(result, done):
    is_open = done.index < 4
    partial = gm.update(result, audit=done.assign(verified=done.verified.mask(is_open, " ")))
    assert (partial.n_audited, partial.n_unresolved) == (46, 4)
    assert says(partial, "4 rows", "unresolved")
    limits = gm.tidy(partial).set_index("term")
    for classes in ("ill", "well", done.verified.map({"ill": "well", "well": "ill"})):
        resolved = done.assign(verified=done.verified.mask(is_open, classes))
        other = gm.tidy(gm.update(result, audit=resolved)).set_index("term")
        # The two analyses have different imputations, so their limits differ a little by chance.
        tolerance = (0.05 * (other.high - other.low)).clip(lower=0.02)
        assert not limits.index[~(limits.low <= other.low + tolerance)].tolist()
        assert not limits.index[~(limits.high >= other.high - tolerance)].tolist()


def test_na_values_names_unresolved_rows(result, done):
    sheet = done.assign(verified=done.verified.mask(done.index < 3, "Unsure"))
    result = gm.update(result, audit=sheet)
    assert (result.n_unresolved, len(result.by_class)) == (3, 2)


# Designs


def test_one_size_is_divided_equally_between_the_strata(fit, table):
    sheet = gm.audit_sheet(fit, 40, stratify=table.site)
    assert table.site[sheet.row].value_counts().to_dict() == {"a": 15, "b": 15, "c": 10}
    sheet = gm.audit_sheet(fit, 40, stratify="predicted")
    assert gm.predict(fit, table.loc[sheet.row, ["x", "u"]]).value_counts().tolist() == [20, 20]


def test_strata_may_be_named_by_a_numeric_column(table):
    features = table[["x"]].assign(ward=table.patient % 3)
    fit = gm.lda(features, table.label, "supervised")
    sheet = gm.audit_sheet(fit, {0: 4, 1: 5, 2: 6}, stratify="ward", show=table.patient.to_numpy())
    assert (sheet[0] % 3).value_counts().to_dict() == {0: 4, 1: 5, 2: 6}


def test_a_stratum_is_weighted_by_its_sampling_fraction(fit, table, result):
    sizes = {"a": 8, "b": 15, "c": 10}
    sheet = filled(gm.audit_sheet(fit, sizes, stratify=table.site), table)
    expected = table.site[sheet.row].map({"a": 80 / 8, "b": 30 / 15, "c": 1})
    np.testing.assert_allclose(weights_of(fit, sheet)[sheet.row], expected)

    # The same sample, described as one that was drawn elsewhere.
    outside = table.loc[sheet.row].rename(columns={"truth": "verified", "site": "stratum"})
    outside["probability"] = 1 / expected
    for estimator in ("imputation", "aipw"):
        from_sheet = gm.update(result, audit=sheet, estimator=estimator)
        from_outside = gm.update(result, audit=outside, estimator=estimator)
        pd.testing.assert_frame_equal(gm.tidy(from_outside), gm.tidy(from_sheet))


@pytest.mark.parametrize(
    ("size", "names"),
    [
        ({"a": 10, "b": 10}, ["'c'", "size"]),
        ({"a": 10, "b": 10, "d": 10}, ["'d'", "stratify"]),
        ({"a": 10, "b": 10, "c": 11}, ["'c'", 10]),
        (121, ["size", 120]),
        (0, ["size", "labelled"]),
    ],
)
def test_impossible_sizes_are_refused(size, names, fit, table):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.audit_sheet(fit, size, stratify=table.site)


def test_groups_are_drawn_whole(fit, table):
    grouped = fitted(table, groups=table.patient)
    sheet = filled(gm.audit_sheet(grouped, 48, whole_groups=True), table)
    assert table.patient[sheet.row].value_counts().tolist() == [4] * 12
    np.testing.assert_allclose(weights_of(grouped, sheet)[sheet.row], 60 / 12)
    with pytest.raises(ValueError, match=mentions("whole_groups", "groups=")):
        gm.audit_sheet(fit, 48, whole_groups=True)
    with pytest.raises(ValueError, match=mentions("whole_groups", "stratify")):
        gm.audit_sheet(grouped, 48, whole_groups=True, stratify="predicted")


@pytest.fixture
def outside_sample(table):
    return pd.DataFrame({"verified": table.truth[::3], "probability": 1 / 3})


def test_an_outside_sample_must_name_its_rows(result, outside_sample):
    expected = gm.update(result, audit=outside_sample).error
    with pytest.raises(ValueError, match=mentions("column 'row'")):
        gm.update(result, audit=outside_sample.reset_index(names="id"))
    assert gm.update(result, audit=outside_sample.reset_index(names="row")).error == expected
    for_all_rows = outside_sample.reindex(range(N)).assign(stratum="all")
    assert gm.update(result, audit=for_all_rows).error == expected


def test_an_ambiguous_date_without_a_check_code_is_refused(table):
    table = table.set_axis(DAYS)
    rows = ["03.05.2020", "20.05.2020"]
    sample = pd.DataFrame({"row": rows, "verified": ["ill", "well"], "probability": 2 / N})
    with pytest.raises(ValueError, match=mentions("'03.05.2020'")):
        fitted(table, late=sample)


def test_wrong_probabilities_are_noticed(result, outside_sample):
    with pytest.raises(ValueError, match=mentions("probability", "at most 1")):
        gm.update(result, audit=outside_sample.assign(probability=3))
    for probability, n_rows in ((0.1, 800), (1, 80)):
        with pytest.warns(gm.GmmsslmWarning, match=mentions("probabilities", n_rows, N)):
            gm.update(result, audit=outside_sample.assign(probability=probability))


# Planning and citing


def test_a_plan_narrows_with_its_size_and_includes_labelled_rows(result):
    plan = gm.audit_size(result, [30, 200])
    assert (plan.unlabelled + plan.labelled).tolist() == plan.index.tolist() == [30, 200]
    assert (plan.labelled >= 10).all()
    widths = plan.drop(columns=["unlabelled", "labelled"])
    assert (widths.loc[200] < widths.loc[30]).all()


def test_a_plan_to_verify_every_row_gives_the_width_of_a_census(result, table):
    census = gm.update(result, audit=table.truth)
    planned = gm.audit_size(result, N).error[N]
    assert planned == pytest.approx(census.high - census.low, rel=0.25)


def test_planning_refuses_what_it_cannot_plan(fit, result):
    with pytest.raises(ValueError, match=mentions("assess(fit)")):
        gm.audit_size(fit)
    with pytest.raises(ValueError, match=mentions("sizes", N)):
        gm.audit_size(result, N + 1)


def test_the_first_line_says_when_no_label_was_verified(result, audited):
    assert says(str(result).splitlines()[0], "agreement", "labels")
    assert not says(audited, "agreement")


def test_the_citation_names_the_estimator(audited):
    imputation = gm.citation(audited)
    weighting = gm.citation(gm.update(audited, estimator="aipw"))
    assert says(imputation, "Harel", "Wilson", "DeLong") and not says(imputation, "Alonzo")
    assert says(weighting, "Alonzo", "Wilson", "DeLong") and not says(weighting, "Harel")
    assert says(weighting, "Robins", 1994) and not says(imputation, "Robins")


def test_drawing_planning_and_updating_refit_nothing(table, result):
    calls = set()
    sys.setprofile(lambda frame, event, _: calls.add(frame.f_code.co_name))
    try:
        gm.audit_size(result, 20)
        sheet = gm.audit_sheet(result, 20, stratify="predicted")
        gm.update(result, audit=filled(sheet, table))
    finally:
        sys.setprofile(None)
    assert "audit_sheet" in calls
    assert not calls & {"fit", "refit", "fit_batch", "fit_many", "cross_fit", "maximise"}


def test_a_small_audit_draws_a_caution_about_the_design_based_intervals(audited, table):
    assert says(gm.update(audited, estimator="aipw"), "too short")
    assert not says(audited, "too short")
    assert not says(gm.update(audited, estimator="aipw", audit=table.truth), "too short")
