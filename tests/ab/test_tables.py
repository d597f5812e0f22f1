"""However a table is laid out or saved, it gives the clean file's result or a clear message."""

import contextlib
import gzip
import io
import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tuners import Rate, TunerError
from tuners.ab import tell_table
from tuners.cli import app
from tuners.tables import in_time_order, read_table

CLEAN = """round,trial,metric,mean,se
day-1,control,watch_time,1312.4,3.9
day-1,control,like_rate,0.0421,0.00021
day-1,1,watch_time,1321.7,3.8
day-1,1,like_rate,0.04,0.00022
"""
READINGS = {
    0: {"watch_time": (1312.4, 3.9), "like_rate": (0.0421, 0.00021)},
    1: {"watch_time": (1321.7, 3.8), "like_rate": (0.04, 0.00022)},
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("13", "1.3"),
    "thousands spaces": EUROPEAN.replace("13", "1\N{NO-BREAK SPACE}3"),
    "thousands commas": CLEAN.replace("1312.4", '"1,312.4"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Feed test, week 1,,,\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "case": CLEAN.replace("watch_time", "Watch Time").replace("mean,se", "MEAN,Std Error"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "percent": CLEAN.replace("0.04,", "4%,").replace("0.0421", "4.21 %"),
    "trial names": CLEAN.replace("control", "Control").replace(",1,", ",Trial 1,"),
    "repeated row": CLEAN + CLEAN.splitlines()[-1],
    "wide": "day,arm,w,watch_time,watch_time_se,like_rate_mean,like_rate_se\n"
    "day-1,0,1,1312.4,3.9,0.0421,0.00021\nday-1,1.0,2,1321.7,3.8,0.04,0.00022",
    "control beside": "round,variant,metric,mean_c,se_c,mean_t,se_t\n"
    "day-1,1,watch_time,1312.4,3.9,1321.7,3.8\nday-1,1,like_rate,0.0421,0.00021,0.04,0.00022",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_as_people_save_it(tell, study, text):
    assert tell(text) == {"day-1": READINGS}
    events = study.events
    assert tell(text) == tell(CLEAN) == {}
    assert study.events == events


def test_other_formats(tell, new_study):
    frame = pd.read_csv(io.StringIO(CLEAN))
    assert tell(gzip.compress(CLEAN.encode()), "a.csv.gz") == {"day-1": READINGS}
    assert tell(frame.to_parquet(), "a.parquet") == {}
    for source in (frame, frame.set_index(["round", "trial"]), frame.to_dict("list")):
        assert tell_table(new_study(), source).rounds[0].readings == READINGS


def test_a_workbook_with_a_cover_sheet_dates_and_percent_cells(tell, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    day = pd.Timestamp("2027-01-04").to_pydatetime()
    for row in (["Results"], [], ["Date", "Trial", "Lift"], [day, 1, 0.012]):
        sheet.append(row)
    sheet["C4"].number_format = "0.0%"
    book.save(tmp_path / "book.xlsx")
    content = (tmp_path / "book.xlsx").read_bytes()
    assert tell(content, "a.xlsx") == {
        "2027-01-04": {0: {"watch_time": 1}, 1: {"watch_time": 1.012}}
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("3.8", "about 4"), "line 6, column 'se': 'about 4'"),
        (CLEAN.replace("\n", "\n \n").replace("3.8", "-3.8"), "line 7, .* cannot be negative"),
        (CLEAN.replace(",1,like", ",9,like"), "line 5, column 'trial': '9' is neither"),
        (CLEAN.replace("1321.7", ""), "line 4, column 'mean'"),
        (CLEAN.replace("1321.7", "1321,7"), "line 4: .* has 6 fields"),
        (CLEAN.replace("3.8", '"3,8"'), "line 4, .* does not use '.'"),
        (CLEAN + "day-1,1,like_rate,0.05,0.1", "line 6 gives other figures .* than line 5"),
        (CLEAN.replace("control", "2"), "no control reading"),
        (CLEAN.replace("watch_time", "seconds"), "--column watch_time=NAME"),
        (CLEAN.replace("trial", "cell"), "--column trial=NAME"),
        (CLEAN.replace(",se", ",sd"), "need a column 'count'"),
        (CLEAN.replace(",se", ",MEAN"), "twice"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("trial;successes;trials\ncontrol;12;1.234", "could be 1.234 or 1234"),
        ("trial,successes,trials\ncontrol,7,5", "more than the 5 trials"),
        ("trial,lift\n1,0.7", "could be 0.7% or 70%"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "no rows"),
        ("x" * 200_000, "over 100,000 characters"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_refusal_says_where_and_records_nothing(tell, study, text, message):
    with pytest.raises(TunerError, match=message):
        tell(text)
    assert not study.history.observations


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(tell, name):
    with pytest.raises(TunerError, match="Cannot read"):
        tell(CLEAN, name)


def test_too_many_rows(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    with pytest.raises(TunerError, match="over 3 rows"):
        read_table(tmp_path / "a.csv", ["trial"], max_rows=3)


def test_a_correction_needs_replace(tell):
    tell(CLEAN)
    with pytest.raises(TunerError, match="--replace"):
        tell(CLEAN.replace("1321.7", "1320"))
    corrected = tell(CLEAN.replace("1321.7", "1320"), replace=True)
    assert corrected["day-1"][1]["watch_time"] == (1320, 3.8)


def test_the_mapping_is_kept_but_not_for_trial_names(tell, study):
    text = "cell,kpi,y,noise\nA,secs,10,1\nB,secs,11,1\n"
    names = {"trial": "cell", "metric": "kpi", "mean": "y", "se": "noise"}
    names |= {"watch_time": "secs", "control": "A"}
    assert tell(text, "monday.csv", columns=names | {3: "B"})["monday"][3] == {
        "watch_time": (11, 1)
    }
    assert study.columns == names
    assert tell(text.replace("B", "2"), "tuesday.csv")["tuesday"].keys() == {0, 2}
    with pytest.raises(TunerError, match="maps our names to the table's"):
        tell(text, columns={"cell": "trial"})


def test_a_table_without_rounds_is_neither_counted_twice_nor_overwritten(tell):
    text = "trial,successes,trials\ncontrol,30,1000\n1,35,1000\n2,0,0"
    first = {0: {"watch_time": Rate(30, 1000)}, 1: {"watch_time": Rate(35, 1000)}}
    assert tell(text) == {"results": first}
    assert tell(text, "copy.csv") == {}
    with pytest.raises(TunerError, match="--label"):
        tell(text.replace("35", "36"))
    assert list(tell(text.replace("35", "36"), label="day-2")) == ["day-2"]


def test_results_without_a_control_or_round_are_told_one_by_one(new_study):
    study = new_study(control=None)
    table = {"trial": [1, 2], "watch_time": [0.3, 0.2], "se": 0.01}
    assert tell_table(study, table).rounds and tell_table(study, table).known
    assert not study.history.rounds
    with pytest.raises(TunerError, match="--replace"):
        tell_table(study, table | {"trial": [3, 1]})
    assert [t.readings.get("watch_time") for t in study.trials[:3]] == [
        (0.3, 0.01),
        (0.2, 0.01),
        None,
    ]


def test_segments_are_chosen_not_mixed(tell):
    text = "country,trial,mean\nUS,control,1\nUS,1,2\nFR,control,3\nFR,1,4"
    with pytest.raises(TunerError, match="--where country=US"):
        tell(text)
    assert tell(text, where={"country": "fr"})["results"][1] == {"watch_time": 4}


def test_what_a_table_leaves_out_is_pointed_out(new_study):
    study = new_study(guardrails=["likes >= -1%"])
    table = {"trial": range(5), "watch_time": [5, 6, 7, 8, 9], "noise": 1}
    gap, bare = tell_table(study, table).findings
    assert "no reading of likes" in gap.message
    assert "If one of noise holds it" in bare.message
    study.ask(4)
    again = tell_table(study, table | {"watch_time": [6, 7, 8, 9, 9]})
    assert "numbers its variations afresh" in again.findings[-1].message


@pytest.mark.parametrize(
    ("labels", "ordered"),
    [
        ("day-10 day-9", "day-9 day-10"),
        ("10 9.5", "9.5 10"),
        ("01/02/2027 31/01/2027", "31/01/2027 01/02/2027"),
        ("2/1/2027 1/31/2027", "1/31/2027 2/1/2027"),
        ("01/02/2027 02/01/2027", None),
        ("31/01/2027_am 01/02/2027_am", None),
        ("2027-W01 2026-W52", "2026-W52 2027-W01"),
        ("pilot launch", None),
    ],
)
def test_order_of_rounds(labels, ordered):
    assert in_time_order(labels.split()) == (ordered and ordered.split())


def test_the_command(new_study, tmp_path):
    new_study(path=tmp_path / "feed.db", guardrails=["like_rate >= -0.5%"])
    (tmp_path / "day.csv").write_text(CLEAN.replace("trial", "cell"))
    command = ["tell", str(tmp_path / "feed.db"), str(tmp_path / "day.csv")]
    first = CliRunner().invoke(app, [*command, "--column", "trial=cell"]).stdout
    assert "1321.7 +/- 3.8 (+0.71%)" in first
    assert "Stop trial 1 today" in first

    script = "import sys, tuners.cli; tuners.cli.app(standalone_mode=False)"
    script += "; assert 'pandas' not in sys.modules"
    again = subprocess.check_output([sys.executable, "-c", script, *command, "--json"])
    assert json.loads(again)["known"] == ["day-1"]


FORMS = [
    "mean,se",
    "mean,variance,count",
    "successes,trials",
    "sum,sum_squares,users",
    "lift,lift_low,lift_high,users",
    "users,sum,sum_squares,covariate_sum,covariate_sum_squares,main_covariate_sum_product",
    "users,sum,sum_squares,denominator_sum,denominator_sum_squares,main_denominator_sum_product",
]
FIGURES = st.sampled_from(["0", "1", "2", "40", "900", "-3", "", "5%", "1e99", "1e-320"])
FUZZ = settings(
    derandomize=True,
    max_examples=200,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@st.composite
def tables(draw):
    form = draw(st.sampled_from(FORMS))
    starts = draw(st.lists(st.sampled_from(["a,0", "a,1", "b,0", "b,1", "b,2"]), unique=True))
    rows = [[start, *(draw(FIGURES) for _ in form.split(","))] for start in starts]
    return "\n".join([f"round,trial,{form}", *map(",".join, rows)])


@FUZZ
@given(tables(), st.sampled_from([None, "no", "latest", "subtract"]))
def test_any_figures_are_recorded_or_refused_whole(new_study, tmp_path, text, cumulative):
    study = new_study(guardrails=["watch_time >= -1%"], columns={"lift_unit": "fraction"})
    (tmp_path / "a.csv").write_text(text)
    try:
        tell_table(study, tmp_path / "a.csv", cumulative=cumulative)
    except TunerError:
        assert not study.history.observations
    else:
        assert not tell_table(study, tmp_path / "a.csv").rounds


@FUZZ
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 30), st.binary(max_size=4) | st.text(',;"\n\r%e-')
)
def test_a_damaged_file_raises_only_tuner_error(tell, start, cut, junk):
    junk = junk if isinstance(junk, bytes) else junk.encode()
    with contextlib.suppress(TunerError):
        told = tell(CLEAN[:start].encode() + junk + CLEAN[start + cut :].encode(), replace=True)
        assert all(set(buckets) <= set(range(5)) for buckets in told.values())


def test_variations_numbered_afresh_are_not_taken_for_earlier_trials(study):
    first = {"variation": range(5), "watch_time": [5, 6, 7, 8, 9]}
    second = first | {"watch_time": [6, 7, 8, 9, 9]}
    tell_table(study, first)
    study.ask(4)
    assert not tell_table(study, first).rounds
    with pytest.raises(TunerError, match="--column 5=1 --column 6=2 --column 7=3 --column 8=4"):
        tell_table(study, second)
    (told,) = tell_table(study, second, columns={5: 1, 6: 2, 7: 3, 8: 4}).rounds
    assert list(told.readings) == [0, 5, 6, 7, 8]
