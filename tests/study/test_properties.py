"""What holds for any space, and for any text in place of a guardrail or a study file."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuners import Choice, Float, Int, Simplex, Study, TunerError
from tuners.core.goals import Guardrail
from tuners.core.study_file import KEYS, parse_study_file
from tuners.space import Space

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@st.composite
def ranges(draw):
    log = draw(st.booleans())
    low, width = draw(st.integers(1 if log else -1000, 1000)), draw(st.integers(0, 10**5))
    step = draw(st.sampled_from([None, 1, 3, 160]))
    if draw(st.booleans()):
        return Int(low, low + width, log, step or 1)
    unit = draw(st.sampled_from([1, 10, 10**9]))
    return Float(low / unit, (low + width) / unit, log, step and step / unit)


values = st.none() | st.booleans() | st.integers(0, 2) | st.text(max_size=1) | st.just((1, (2,)))
choices = st.lists(values, min_size=1, max_size=5, unique_by=repr).map(Choice)
simplices = st.builds(
    lambda count, least: Simplex(list("abcdef"[:count]), {"a": least}),
    st.integers(1, 6),
    st.floats(0, 1),
)
spaces = st.dictionaries(st.sampled_from("wxyz"), ranges() | choices | simplices, min_size=1)


@seeded
@given(spaces, st.booleans(), st.integers(0, 100))
def test_encode_decode_and_snap_agree(parameters, with_control, seed):
    space, rng = Space(parameters), np.random.default_rng(seed)
    if with_control:
        space = Space(parameters, space.decode(rng.random(space.dims)))
    points = rng.uniform(-0.2, 1.2, (8, space.dims))
    for point, snapped in zip(points.clip(0, 1), space.snap(points), strict=True):
        params = space.decode(point)
        assert space.allows(params)
        assert repr(space.check(json.loads(json.dumps(params)))) == repr(params)
        encoded = space.encode(params)
        # Shares are rounded to millionths of the whole, however little of it is free.
        coarse = [
            3e-6 / max(1e-6, 1 - p.low["a"]) for p in parameters.values() if type(p) is Simplex
        ]
        assert encoded == pytest.approx(snapped, abs=2 * max([1e-6, *coarse]))
        for name, value in space.decode(encoded).items():
            if space.axes[name].size < float("inf"):
                assert repr(value) == repr(params[name])


PIECES = [
    "likes",
    "a b",
    " ",
    ">=",
    "<=",
    "<",
    "=",
    "\u2265",
    "-",
    ".",
    "5",
    "1e999",
    "%",
    ",",
    "nan",
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("".join))
def test_any_guardrail_is_refused_or_survives_storage(source):
    for written in (source, f"likes >= {source}", f"{source} <= 5%"):
        try:
            rail = Guardrail.parse(written)
        except TunerError:
            continue
        assert Guardrail.parse(str(rail)) == rail


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("likes>=-0.5%", ("likes", 1, -0.5, True)),
        ("p99 latency (ms) \u2264 1.2e2", ("p99 latency (ms)", -1, 120, False)),
        ("likes \u2265 \u2212.5 %", ("likes", 1, -0.5, True)),
    ],
)
def test_guardrails_as_people_write_them(written, meaning):
    assert Guardrail.parse(written) == Guardrail(*meaning)


@pytest.mark.parametrize("written", ["likes => 1", "0 <= x <= 1", "x >= 0,5", "x <= 5ms", "x == 1"])
def test_an_ambiguous_guardrail_is_refused(written):
    with pytest.raises(TunerError, match="Cannot read the guardrail"):
        Guardrail.parse(written)


WORDS = ["low", "high", "log", "step", "type", "choices", "names", "control", "name", "size", "a"]
ATOMS = ["0", "1", "-1.5", "nan", "inf", "true", "2027-01-04", "07:00:00", '""', '"a"', '"int"']
toml = st.recursive(
    st.sampled_from([*ATOMS, '"cem"', '"a >= 1%"', "9" * 400]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4).map(
            lambda table: "{" + ", ".join(f"{key} = {v}" for key, v in table.items()) + "}"
        )
    ),
    max_leaves=5,
)


@seeded
@given(toml)
def test_any_value_anywhere_in_a_study_file_is_refused_or_makes_a_study(value):
    top, spec = {"maximize": '"a"'}, {"low": 0, "high": 1}
    edits = [(top | {key: value}, spec) for key in KEYS if key != "parameters"]
    edits += [(top, base | {key: value}) for key in WORDS[:8] for base in (spec, {})]
    for keys, fields in edits:
        inline = ", ".join(f"{key} = {each}" for key, each in fields.items())
        lines = [f"{key} = {each}" for key, each in keys.items()]
        with suppress(TunerError):
            study = Study(
                **parse_study_file("\n".join([*lines, f"parameters.w = {{{inline}}}"]))[0]
            )
            assert Study.from_events(study.events).history.definition.seed >= 0


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ('maximize = "a"\n[parameters]\nw = { low = 0, hihg = 1 }', "'w'.*Did you mean 'high'"),
        ('maximize = "a"\nguardrail = []', "Did you mean 'guardrails'"),
        ('[parameters]\nw = { low = 0, high = 1 }\nmaximize = "a"', "move it above"),
        ("maximize = a", "not valid TOML"),
    ],
)
def test_a_slip_in_a_study_file_is_named(source, named):
    with pytest.raises(TunerError, match=named):
        parse_study_file(source)
