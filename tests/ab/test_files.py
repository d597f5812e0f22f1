"""Every row of a file is read or named, in each format."""

import gzip
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tuners import TunerError
from tuners.ab import tell_table
from tuners.fusion import read_log
from tuners.tables import read_table

HEADER = ["round", "trial", "mean", "se", "note"]
ROWS = [
    [f"d{d}", str(t), f"{9 + d + t * d / 7:.2f}", "0.1", "ok"] for d in (1, 2) for t in range(3)
]
READINGS = {
    f"d{d}": {t: {"watch_time": (round(9 + d + t * d / 7, 2), 0.1)} for t in range(3)}
    for d in (1, 2)
}


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def noted(notes):
    return [HEADER, *([*row[:-1], notes.get(place, "ok")] for place, row in enumerate(ROWS))]


def workbook(sheets, number_format=None):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["B2"].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("notes", [{1: '"new'}, {1: '"new', 2: 'old"'}, {1: '"a', 4: '"b'}])
def test_an_open_quote_is_named(tell, separator, notes):
    with pytest.raises(TunerError, match="line 3: a quote"):
        tell(text(noted(notes), separator))


def test_an_open_quote_in_a_column_that_a_large_log_does_not_use(tmp_path):
    lines = ["user_id,p,title", *(f"{row},0.5,some title" for row in range(150_000))]
    lines[900] = '7,0.5,"Best of'
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(TunerError, match="line 901: a quote"):
        read_log(tmp_path / "log.csv", ["p"])


def test_a_cell_may_span_lines_and_later_lines_keep_their_numbers(tell):
    rows = noted({0: '"first, and\nsecond"', 2: '5" screen'})
    with pytest.raises(TunerError, match="line 8, column 'se'"):
        tell(text([*rows[:-1], ["d2", "2", "1", "?", "ok"]]))
    assert tell(text(rows)) == READINGS


def test_files_joined_end_to_end(tell):
    days = ["\ufeff" + text([HEADER, *rows]) for rows in (ROWS[:3], ROWS[3:])]
    assert tell("".join(days)) == READINGS


@pytest.mark.parametrize("first", [[["day", "arm", "avg"]], [["round", "trial", "mean"]], []])
def test_rows_above_a_fuller_header_are_not_passed_over(tell, first):
    width = len(first[0]) if first else 5
    rows = [*first, *(row[:width] for row in ROWS[:3]), HEADER, *ROWS[3:]]
    with pytest.raises(TunerError, match="data from line 1 on"):
        tell(text(rows))
    with pytest.raises(TunerError, match="data from row 1 on"):
        tell(workbook({"days": rows}), "days.xlsx")


def test_titles_with_figures_are_no_data(tell):
    assert tell("Metric,watch_time\nDays,2\n\n" + text([HEADER, *ROWS])) == READINGS


def test_other_sheets_are_refused_or_named(study, tell, tmp_path):
    with pytest.raises(TunerError, match="'tue' and 'mon'"):
        tell(workbook({"mon": [HEADER[:3], ROWS[0][:3]], "tue": [HEADER, *ROWS]}), "a.xlsx")
    (tmp_path / "b.xlsx").write_bytes(workbook({"all": [HEADER, *ROWS], "costs": [["rent", 4]]}))
    (finding,) = tell_table(study, tmp_path / "b.xlsx").findings
    assert "left out the sheet 'costs'" in finding.message


@pytest.mark.parametrize(
    ("shown", "value"),
    [("0.0%", 2.5), ('0.0"%"', 0.025), (r"0.0\%", 0.025), ('0.0" % "', 0.025), ("0.0_%", 2.5)],
)
def test_a_cell_is_read_as_it_is_shown(tmp_path, shown, value):
    (tmp_path / "a.xlsx").write_bytes(workbook({"a": [["trial", "lift"], [1, 2.5]]}, shown))
    assert read_table(tmp_path / "a.xlsx", ["lift"], max_rows=9).numbers("lift") == [value]


def test_json(tell):
    records = [
        {"round": day, "trial": int(t) or "control", "watch_time": {"mean": float(x), "se": 0.1}}
        for day, t, x, *_ in ROWS
    ]
    lines = "\n\n".join(map(json.dumps, records))
    assert tell(lines, "a.jsonl") == READINGS
    assert tell(gzip.compress(lines.encode()), "a.ndjson.gz") == {}
    assert tell(json.dumps(records, indent=2), "a.json") == {}
    with pytest.raises(TunerError, match="line 11 is not JSON"):
        tell(lines[:-1], "a.jsonl")
    with pytest.raises(TunerError, match="line 12 is not an object"):
        tell(lines + "\n[1]", "a.jsonl")


def as_texts(kind):
    def save(frame, path):
        commas = frame.assign(mean=frame["mean"].str.replace(".", ","), se="0,1")
        pa.parquet.write_table(pa.table({c: pa.array(list(commas[c]), kind) for c in HEADER}), path)

    return save


def as_parts(frame, path):
    for day, rows in frame.groupby("round"):
        (path / f"round={day}").mkdir(parents=True)
        rows = rows[["mean", "se"]].set_axis(pd.RangeIndex(3, name="trial"))
        rows.to_parquet(path / f"round={day}" / "part-0.parquet")
    (path / "_SUCCESS").touch()


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.set_index(["round", "trial"]).to_parquet(path),
        lambda frame, path: frame.astype("category").to_parquet(path),
        lambda frame, path: frame.to_parquet(path, partition_cols=["round", "trial"]),
        as_texts(pa.large_string()),
        as_parts,
    ],
)
def test_parquet(study, tmp_path, save):
    save(pd.DataFrame(ROWS, columns=HEADER), tmp_path / "days.parquet")
    told = tell_table(study, tmp_path / "days.parquet")
    assert {period.label: period.readings for period in told.rounds} == READINGS


def test_a_folder_of_other_files_is_refused(study, tmp_path):
    with pytest.raises(TunerError, match="no rows"):
        tell_table(study, tmp_path)
    (tmp_path / "day.csv").write_text(text([HEADER, *ROWS]))
    with pytest.raises(TunerError, match=r"Cannot read.*[Pp]arquet"):
        tell_table(study, tmp_path)


def test_an_open_quote_above_ragged_rows(tell):
    with pytest.raises(TunerError, match="line 2: a quote"):
        tell(text([*noted({0: '"new'})[:2], ROWS[1][:3]]))


def test_a_second_header_in_another_order(tell):
    with pytest.raises(TunerError, match=r"line 5.*second header"):
        tell(text([HEADER, *ROWS[:3], ["round", "trial", "se", "mean", "note"], *ROWS[3:]]))
