import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from tuners import TunerError
from tuners.fusion import auc, gauc, ndcg, pairwise
from tuners.fusion.measures import Auc
from tuners.fusion.ranking import Groups, Order


@pytest.fixture(params=[1, 8], ids=["ties", "no ties"])
def log(request):
    rng = np.random.default_rng(request.param)
    scores = rng.normal(size=300).round(request.param)
    grades = np.clip(scores + rng.normal(size=300), 0, None).round()
    return grades, scores, rng.choice([f"u{i}" for i in range(25)], size=300)


def each_user(*columns, users):
    return [[column[users == user] for column in columns] for user in np.unique(users)]


def test_auc_and_gauc_match_scikit_learn(log):
    grades, scores, users = log
    labels = grades > 0
    mixed = [(y, s) for y, s in each_user(labels, scores, users=users) if 0 < y.mean() < 1]
    expected = np.average([roc_auc_score(*u) for u in mixed], weights=[len(y) for y, _ in mixed])
    assert gauc(labels, scores, users) == pytest.approx(expected)
    assert pairwise(labels, scores, users) == pytest.approx(expected)
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


@pytest.mark.parametrize("k", [1, 5, 100])
def test_ndcg_matches_scikit_learn(log, k):
    grades, scores, users = log
    values = [
        ndcg_score([y], [s], k=k) for y, s in each_user(grades, scores, users=users) if y.any()
    ]
    assert ndcg(grades, scores, users, k) == pytest.approx(np.mean(values))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(-5, 12), st.integers(0, 4), st.integers(0, 2)), max_size=40))
def test_pairwise_counts_every_pair(rows):
    labels, scores, users = np.array([(0, 1, 0), (1, 1, 0), *rows]).T
    shares, sizes = [], []
    for y, s in each_user(labels, scores, users=users):
        above = y[:, None] > y
        if above.any():
            shares.append((np.sign(s[:, None] - s)[above].mean() + 1) / 2)
            sizes.append(len(y))
    assert pairwise(labels, scores, users) == pytest.approx(np.average(shares, weights=sizes))


def test_a_group_with_billions_of_pairs_does_not_overflow():
    labels = np.arange(200_000) % 2
    assert gauc(labels, -labels, np.zeros(200_000)) == 0
    assert pairwise(labels, labels) == auc(labels, labels) == 1


def test_infinite_scores_tie_with_each_other():
    assert auc([1, 0, 0], [np.inf, np.inf, -np.inf]) == 0.75


def test_influence_of_auc_is_the_effect_of_repeating_a_group(log):
    grades, scores, users = log
    groups = Groups.of(users)
    influence = Auc(grades > 0, groups).influence(Order(scores))
    for code in range(3):
        heavier = roc_auc_score(grades > 0, scores, sample_weight=1 + 1e-6 * (groups.codes == code))
        slope = (heavier - auc(grades > 0, scores)) / 1e-6
        assert influence[code] == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize(
    ("labels", "scores", "groups", "message"),
    [
        ([0, 1], [1, 2, 3], [1, 1], "shapes"),
        ([], [], [], "shapes"),
        ([0, 1], [1, np.nan], [1, 1], "NaN"),
        ([0, 1], [1, 2], [1, np.nan], "NaN"),
        ([0, 1], [1, 2], ["a", None], "one group for each row"),
        ([0, 7], [1, 2], [1, 1], "use pairwise"),
        ([0, 1], [1, 2], [1, 2], "No group has both labels"),
    ],
)
def test_refusals(labels, scores, groups, message):
    with pytest.raises(TunerError, match=message):
        gauc(labels, scores, groups)
