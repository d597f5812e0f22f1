"""A column takes a role only where that is the one reading of the table."""

import pytest

from tuners import Float, Rate, Study, TunerError
from tuners.ab import tell_table


@pytest.mark.parametrize(
    ("text", "message", "columns", "reading"),
    [
        ("trial,users,clicks,avg\n0,900,50,2.5\n1,900,60,2", "different", {"mean": "avg"}, 2),
        (
            "trial,users,clicks,avg\n0,900,50,2.5\n1,900,60,2",
            "different",
            {"successes": "clicks"},
            Rate(60, 900),
        ),
        ("trial,n,clicks,sum\n0,100,5,250\n1,100,6,200", "different", {"sum": "sum"}, 2),
        ("trial,n,clicks,lift\n0,100,5,\n1,100,6,-20%", "different", {"lift": "lift"}, 0.8),
        ("trial,avg,average\n0,1,2\n1,3,4", "either 'average' or 'avg'", {"mean": "avg"}, 3),
        ("arm,variant,mean\n0,0,1\n1,2,3", "could be 'trial'", {"trial": "arm"}, 3),
        (
            "trial,n,clicks,conversions\n0,900,50,5\n1,900,60,4",
            "could be 'successes'",
            {"successes": "conversions"},
            Rate(4, 900),
        ),
        (
            "trial,n,clicks,watch_time_per_user\n0,900,50,5\n1,900,60,4",
            "could hold watch_time",
            {"watch_time": "watch_time_per_user"},
            4,
        ),
        (
            "trial,users,watch_time\n0,6000,1800.5\n1,1000,310.5",
            "may be a total",
            {"watch_time_sum": "watch_time"},
            0.3105,
        ),
        (
            "trial,users,watch_time\n0,1010,300\n1,1000,310",
            "may be a total",
            {"watch_time_mean": "watch_time"},
            310,
        ),
        (
            "trial,n,value\n0,600,30\n1,100,6",
            "may be a total",
            {"successes": "value"},
            Rate(6, 100),
        ),
    ],
)
def test_two_readings_are_refused_until_one_is_chosen(tell, text, message, columns, reading):
    with pytest.raises(TunerError, match=message):
        tell(text)
    assert tell(text, columns=columns)["results"][1] == {"watch_time": reading}


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("trial,n,clicks,mean\n0,900,50,0.056\n1,900,60,0.067", Rate(60, 900)),
        ("trial,n,clicks,lift\n0,900,50,\n1,900,60,20%", Rate(60, 900)),
        ("trial,n,clicks,conversions,mean,se\n0,900,50,1,2.5,1\n1,900,60,1,2,1", (2, 1)),
        ("id,arm,mean,value\n1,0,1,7\n2,1,3,8", 3),
        ("variation,variation_id,mean\nOld,0,1\nNew,1,3", 3),
        ("trial,users,watch_time\n0,6000,2.5\n1,1000,2.4", 2.4),
        ("trial,mean,se\n0,4.21%,0.02%\n1,4.3%,0.02%", (0.043, 0.0002)),
        ("trial,n,mean,se\n0,9000,4.21%,0.002\n1,9000,4.3%,0.002", (0.043, 0.002)),
    ],
)
def test_one_reading_needs_no_help(tell, text, reading):
    assert tell(text)["results"][1] == {"watch_time": reading}


def test_totals_of_buckets_that_were_planned_unequal(new_study):
    study = new_study(split={"control": 0.6, "bucket": 0.1})
    with pytest.raises(TunerError, match="may be a total"):
        tell_table(study, {"trial": [0, 1], "watch_time": [6000.5, 1100.5]})


@pytest.mark.parametrize(
    "text",
    [
        "trial,mean,se\n0,4.21%,0.02\n1,4.3%,0.02",
        "trial,n,mean,se\n0,900000,4.21%,0.02\n1,900000,4.3%,0.02",
        "trial,n,mean,sd\n0,900,4.21%,20\n1,900,4.3%,20",
        "trial,mean,se\n0,312,1%\n1,315,1%",
        "trial,mean\n0,4.21%\n1,4.3",
    ],
)
def test_percentages_beside_bare_figures(tell, text):
    with pytest.raises(TunerError, match="% sign"):
        tell(text)


@pytest.mark.parametrize(
    ("goal", "other"),
    [("up+", "up-"), ("age<18", "age>18"), ("a/b", "a*b"), ("CTR", "ctr"), ("cost $", "cost €")],
)
@pytest.mark.parametrize("wide", [False, True])
def test_names_that_differ_in_a_sign_stay_apart(new_study, goal, other, wide):
    study = new_study(maximize={goal: 1, other: -1})
    table = {
        "trial": [0, 1] * 2,
        "metric": [goal] * 2 + [other] * 2,
        "mean": [1, 2, 3, 4],
        "se": 0.1,
    }
    if wide:
        table = {
            "trial": [0, 1],
            goal: [1, 2],
            other: [3, 4],
            f"{goal}_se": 0.1,
            f"{other}_se": 0.1,
        }
    assert tell_table(study, table).rounds[0].readings[1] == {goal: (2, 0.1), other: (4, 0.1)}


@pytest.mark.parametrize("name", ["votes-", "votes", "-votes"])
def test_a_sign_is_part_of_a_name(new_study, name):
    with pytest.raises(TunerError, match="but the study needs"):
        tell_table(new_study(maximize="votes+"), {"trial": [0, 1], "metric": name, "mean": [1, 2]})


def test_a_column_of_weights_is_no_result():
    study = Study({"std": Float(0, 3)}, maximize="y", control={"std": 1})
    study.add({"std": 2})
    told = tell_table(study, {"trial": [0, 1], "std": [1, 2], "n": 100, "mean": [5.0, 6.0]})
    assert told.rounds[0].readings[1] == {"y": 6}


def test_a_bare_error_belongs_to_the_bare_mean(new_study):
    table = {"trial": [0, 1], "mean": [5, 6], "se": 0.1, "likes": [0.3, 0.4]}
    told = tell_table(new_study(guardrails=["likes >= -1%"]), table, metric="watch_time")
    assert told.rounds[0].readings[1] == {"watch_time": (6, 0.1), "likes": 0.4}


@pytest.mark.parametrize(
    "again",
    [
        "1/24/2027",
        "24.01.2027 0:00",
        "Jan 24, 2027",
        20270124,
        46411,
        1800748800000,
        "2027-01-24T00:00Z",
    ],
)
def test_a_day_is_one_round_in_any_spelling(study, again):
    day = {"trial": [0, 1], "mean": [5, 6]}
    tell_table(study, day | {"date": "2027-01-24"})
    assert [p.label for p in tell_table(study, day | {"date": again}).known] == ["2027-01-24"]


def test_the_other_days_of_a_table_settle_day_and_month(tell):
    text = "date,trial,mean\n{0},0,1\n{0},1,2\n{1},0,3\n{1},1,4"
    with pytest.raises(TunerError, match="either way round"):
        tell(text.format("01/02/2027", "01/03/2027"))
    assert list(tell(text.format("01/02/2027", "31/01/2027"))) == ["31/01/2027", "2027-02-01"]


@pytest.mark.parametrize("column", ["variation", "bucket", "group"])
@pytest.mark.parametrize("labelled", [False, True])
def test_numbers_that_start_again_with_each_ask(study, column, labelled):
    day = {column: range(4), "mean": [5, 6, 7, 8]}
    tell_table(study, day, label="mon")
    study.ask(4, label="tue" if labelled else None)
    study.ask(4)
    with pytest.raises(TunerError, match="numbers its variations afresh"):
        tell_table(study, day | {"mean": [6, 7, 8, 9]}, label="tue")
    late = day | {"likes": [1, 2, 3, 4], "likes_se": 0.1}
    assert tell_table(study, late, label="mon").rounds


def test_a_held_trial_keeps_its_number(study):
    tell_table(study, {"arm": range(5), "mean": [5, 6, 7, 8, 9]}, label="mon")
    study.ask(4)
    assert tell_table(study, {"arm": [0, 3], "mean": [5, 7]}, label="tue").rounds


def test_totals_beside_rows_of_users(tell):
    text = "trial,metric,value\n0,users,600\n1,users,100\n0,watch_time,300\n1,watch_time,{}"
    with pytest.raises(TunerError, match="'300' may be a total"):
        tell(text.format(60))
    assert tell(text.format(310))["results"][1]["watch_time"] == 310
