"""Everything about a study that is decided before any result."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Self, get_args

from msgspec import Struct, convert

from tuners.checking import finite, mapping, only_keys, text, whole
from tuners.core.events import MOST_STEPS
from tuners.core.goals import Goals
from tuners.core.labels import period_days
from tuners.errors import TunerError
from tuners.space import Params, Space
from tuners.space.parameters import parameter_from_json, parameter_to_json

MOST_PRIOR_RESULTS = 10_000
MOST_BUCKETS = 1000


def _plain_mapping(given: object, what: str) -> dict[str, Any]:
    given = dict(mapping(given, what, "{'trial': 'bucket_id'}"))
    try:
        return dict(json.loads(json.dumps(given, allow_nan=False)))
    except (TypeError, ValueError):
        raise TunerError(f"{what} must map names to plain JSON, not {given!r}.") from None


def _shares(split: object, what: str) -> dict[str, float]:
    given = mapping(split, what, "{'control': 0.2, 'bucket': 0.05}")
    return {name: finite(share, f"{what}[{name!r}]", 1e-9) for name, share in given.items()}


def _bucket(given: object, what: str) -> str:
    name = text(given, f"A name in {what}").strip()
    if name.lower() in ("control", "bucket") or name.removeprefix("-").isdecimal():
        raise TunerError(
            f"{what} cannot have the name {name!r}: 'control', 'bucket' and numbers (the ids of "
            "trials) have their own meanings. Use a name such as 'b1'."
        )
    return name


def _buckets(given: object, what: str) -> tuple[str, ...]:
    if not isinstance(given, list | tuple) or len(given) > MOST_BUCKETS:
        raise TunerError(f"{what} must be a list of at most {MOST_BUCKETS} names, like ['b1'].")
    return tuple(_bucket(name, what) for name in given)


def _period(given: object, what: str) -> str:
    period_days(given)
    return str(given).strip()


def _chance(given: object, what: str) -> float:
    chance = finite(given, what)
    if not 0.5 <= chance < 1:
        raise TunerError(f"{what} must be at least 0.5 and below 1, such as 0.95, not {given}.")
    return chance


def _summaries(given: object, what: str) -> list[list[tuple[Params, dict[str, float]]]]:
    """Of each earlier study, its arms and their values; see `tuners.study.warm_start`."""
    return convert(given, list[list[tuple[Params, dict[str, float]]]])


class Definition(Struct, frozen=True, eq=False):
    """A field annotated with a check is a keyword of `update`, the TOML file and storage.

    `space.control` is the first control. `History.space` has the present one.
    """

    space: Space
    goals: Goals
    method: Annotated[dict[str, Any], _plain_mapping]  # name and settings; see `tuners.methods`
    seed: Annotated[int, partial(whole, low=0)]
    columns: Annotated[dict[str, Any], _plain_mapping] = {}  # the user's names for our columns
    split: Annotated[dict[str, float] | None, _shares] = None  # planned shares of traffic
    buckets: Annotated[tuple[str, ...], _buckets] = ()
    holdback: Annotated[str | None, _bucket] = None
    period: Annotated[str, _period] = "1d"
    proof_days: Annotated[float, partial(finite, low=0)] = 3.0
    confidence: Annotated[float, _chance] = 0.95
    safety: Annotated[float, _chance] = 0.9
    steps: Annotated[int | None, partial(whole, low=1, high=MOST_STEPS)] = None  # of one training
    warm_start: Annotated[list[list[tuple[Params, dict[str, float]]]], _summaries] = []
    prior: list[tuple[Params, dict[str, float]]] = []  # offline lifts in percent, by metric

    @classmethod
    def checked(cls, space: Space, goals: Goals, prior: Any = None, **given: Any) -> Self:
        """From a user's values. A keyword that is None takes its default."""
        only_keys(given, KEYWORDS, "keyword")
        for rail in goals.guardrails:
            if rail.relative and not space.control:
                raise TunerError(
                    f"The guardrail '{rail}' is a lift over control, but the study has no control. "
                    "Give one, or drop the % to bound the metric itself."
                )
        values = {key: KEYWORDS[key](x, key) for key, x in given.items() if x is not None}
        definition = cls(space, goals, prior=_prior(prior, space, goals), **values)
        names = definition.bucket_names
        if len({name.casefold() for name in names}) < len(names):
            raise TunerError(f"The buckets and holdback repeat a name: {', '.join(names)}.")
        if definition.holdback and not space.control:
            raise TunerError("A holdback stays on the first control, but the study has no control.")
        if definition.steps and not goals.sole:
            raise TunerError("steps needs one metric as the goal, since a curve is of one metric.")
        if definition.steps and (space.control or names):
            raise TunerError(
                "steps is for trainings, and a control or buckets for A/B tests. To compare with "
                "your present parameters, enqueue them."
            )
        if definition.split is not None:
            definition.check_split(definition.split)
        return definition

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        rest = dict(stored)
        parameters = {n: parameter_from_json(spec) for n, spec in rest.pop("parameters").items()}
        goals = Goals.parse(rest.pop("maximize"), guardrails=rest.pop("guardrails"))
        space = Space(parameters, rest.pop("control"), rest.pop("constraints", ()))
        return cls.checked(space, goals, **rest)

    def to_json(self) -> dict[str, Any]:
        return {
            "parameters": {n: parameter_to_json(p) for n, p in self.space.parameters.items()},
            "control": self.space.control,
            "constraints": list(self.space.constraints),
            **self.goals.to_json(),
            **{key: getattr(self, key) for key in KEYWORDS},
            "prior": self.prior,
        }

    @property
    def period_days(self) -> float:
        """The length of a round."""
        return period_days(self.period)

    @property
    def bucket_names(self) -> tuple[str, ...]:
        """The buckets, then the holdback."""
        return (*self.buckets, self.holdback) if self.holdback else self.buckets

    def check_split(self, split: object) -> dict[str, float]:
        """Shares for the control and every bucket. "bucket" stands for each that is not named."""
        shares, names = _shares(split, "split"), self.bucket_names
        named = self.buckets and shares.keys() >= set(names)
        if "control" not in shares or not ("bucket" in shares or named):
            raise TunerError(
                "split needs the share of traffic of 'control', and either of 'bucket' (for each "
                "one) or of every bucket by its name."
            )
        only_keys(shares, ["control", "bucket", *names], "bucket in split")
        return shares

    def refuse_guarded_parameters(self, stored: Self | None = None) -> None:
        """Refuse a guardrail on a parameter's name, unless the `stored` study already has it."""
        for name in self._guarded_parameters() - (
            stored._guarded_parameters() if stored else set()
        ):
            raise TunerError(
                f"{name!r} is a parameter, and a guardrail bounds a metric. Limit a parameter with "
                "its low and high, or with `constraints`; or give the metric another name."
            )

    def changes(self, given: Self) -> Iterator[tuple[str, Any, Any]]:
        """Each part where `given` departs from this, with both values. Order never counts."""
        ours, theirs = self._parts(), given._parts()
        for key in dict.fromkeys([*ours, *theirs]):
            if _statement(ours.get(key)) != _statement(theirs.get(key)):
                yield key, ours.get(key), theirs.get(key)

    def differences(self, given: Self, ignore: Iterable[str] = ()) -> Iterator[str]:
        """`changes` from this, the stored definition, in words."""
        for key, stored, asked in self.changes(given):
            if key not in ignore:
                yield f"{key}: stored {_statement(stored)[:300]}, given {_statement(asked)[:300]}"

    def _parts(self) -> dict[str, Any]:
        parts = self.to_json()
        parts |= {key: sorted(parts[key]) for key in ("guardrails", "constraints")}
        parameters = parts.pop("parameters")
        return parts | {f"parameter {name}": spec for name, spec in parameters.items()}

    def _guarded_parameters(self) -> set[str]:
        names = {*self.space.axes, *self.space.flat_names}
        return names & {rail.metric for rail in self.goals.guardrails}


KEYWORDS: dict[str, Callable[[Any, str], Any]] = {
    key: get_args(kind)[1]
    for key, kind in Definition.__annotations__.items()
    if hasattr(kind, "__metadata__")
}


def _statement(value: Any) -> str:
    return "nothing" if value is None else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _prior(prior: Any, space: Space, goals: Goals) -> list[tuple[Params, dict[str, float]]]:
    if not prior:
        return []
    if not space.control:
        raise TunerError("prior holds lifts over a control, but the study has none. Use add().")
    if not isinstance(prior, list | tuple) or len(prior) > MOST_PRIOR_RESULTS:
        raise TunerError(f"prior must be a list of at most {MOST_PRIOR_RESULTS} (params, lifts).")
    checked = []
    for index, entry in enumerate(prior):
        what = f"prior[{index}]"
        pair = (entry.get("params"), entry.get("lifts")) if isinstance(entry, Mapping) else entry
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise TunerError(f"{what} must be (params, lifts), not {entry!r}.")
        lifts = mapping(pair[1], f"The lifts of {what}", "{'watch_time': 1.2}")
        lifts = {
            text(m, f"A metric of {what}"): finite(x, f"{what}[{m!r}]") for m, x in lifts.items()
        }
        checked.append((space.check(pair[0], what), lifts))
    if not any(metric in lifts for _, lifts in checked for metric in goals.metrics):
        raise TunerError(
            f"prior has lifts for {', '.join(checked[0][1])}, none of which the study uses. "
            f"Name them after the online metrics: {', '.join(goals.metrics)}."
        )
    return checked
