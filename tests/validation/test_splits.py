import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prudent.errors import PrudentError
from prudent.validation import make_folds, split_rows

small_codes = st.lists(st.integers(0, 7), min_size=2, max_size=60).map(np.array)


@given(small_codes, st.integers(2, 8))
def test_folds_test_each_row_once_and_spread_each_class(labels, count):
    folds = make_folds(len(labels), count, labels=labels)
    assert len(folds) == min(count, len(labels))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(labels)))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(len(labels)))
    per_class = np.array([np.bincount(labels[test], minlength=8) for _, test in folds])
    assert np.ptp(per_class, axis=0).max() <= 1
    assert np.ptp(per_class.sum(axis=1)) <= 1


@given(small_codes.filter(np.ptp), st.integers(2, 8))
def test_groups_are_never_parted(groups, count):
    labels = np.arange(len(groups)) % 2
    for train, test in make_folds(len(groups), count, groups=groups, labels=labels):
        assert min(len(train), len(test)) > 0
        assert not set(groups[train]) & set(groups[test])


@given(small_codes.filter(np.ptp), st.integers(2, 8))
def test_time_folds_train_on_exactly_the_past(time, count):
    folds = make_folds(len(time), count, time=time)
    assert 1 <= len(folds) <= count
    for train, test in folds:
        assert list(train) == list(np.flatnonzero(time < time[test].min()))
        assert len(train) > 0
    assert time[folds[-1][1]].max() == time.max()


def test_a_rare_class_is_spread_over_grouped_folds():
    groups = np.repeat(np.arange(50), 4)
    labels = np.isin(np.arange(200), [0, 40, 80, 120, 160])
    assert [labels[test].sum() for _, test in make_folds(200, labels=labels, groups=groups)] == [
        1
    ] * 5


def test_the_seed_alone_fixes_the_shuffle():
    first, again, other = (make_folds(50, seed=seed)[0][1].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("convert", [list, pd.to_datetime])
def test_dates_are_ordered_as_dates(convert):
    folds = make_folds(3, time=convert(["2024-10-01", "2023-12-31", "2024-09-01"]))
    assert [(list(train), list(test)) for train, test in folds] == [([1], [2]), ([1, 2], [0])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["a", "a", "a"]}, "at least 2 groups"),
        ({"groups": [1, 2]}, "one value for each of the 3 rows"),
        ({"time": [1, np.nan, 3]}, "first in row 2"),
        ({"time": ["9/1/2020", "10/1/2020", "11/1/2020"]}, "order is unclear"),
        ({"time": [1, 2, 3], "groups": [1, 2, 3]}, "not by both"),
        ({"folds": 1}, "at least 2 folds"),
    ],
)
def test_impossible_folds_are_refused(options, message):
    with pytest.raises(PrudentError, match=message):
        make_folds(3, **options)


def test_three_way_split_keeps_shares_and_classes():
    labels = np.repeat(["a", "b"], [90, 10])
    split = split_rows(100, validation=0.2, test=0.1, labels=labels)
    assert sorted(np.concatenate(split)) == list(range(100))
    assert [len(part) for part in split] == [70, 20, 10]
    assert [(labels[part] == "b").sum() for part in split] == [7, 2, 1]


def test_three_way_split_follows_time_and_groups():
    time = np.arange(100)[::-1] // 2
    train, validation, test = split_rows(100, time=time)
    assert time[train].max() < time[validation].min() <= time[validation].max() < time[test].min()
    train, validation, test = split_rows(100, validation=0, groups=time)
    assert (len(validation), len(test)) == (0, 20)
    assert not set(time[train]) & set(time[test])


def test_a_split_that_leaves_a_set_empty_is_refused():
    with pytest.raises(PrudentError, match="No row falls in the test set"):
        split_rows(2)
    with pytest.raises(PrudentError, match="leave some to train on"):
        split_rows(100, validation=20)
