"""Everything about a study that is decided before any result."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from tuners.checking import finite, mapping, text, whole
from tuners.core.goals import Goals
from tuners.errors import TunerError
from tuners.space import Params, Space
from tuners.space.parameters import parameter_from_json, parameter_to_json

MOST_PRIOR_RESULTS = 10_000


@dataclass(frozen=True)
class Definition:
    space: Space
    goals: Goals
    method: dict[str, Any]  # its name and settings; see `tuners.methods`
    seed: int
    columns: dict[str, Any]  # the names that the user's tables give to our columns
    split: dict[str, float] | None  # planned traffic: the control's share and each bucket's
    prior: list[tuple[Params, dict[str, float]]]  # offline lifts in percent, by metric

    @classmethod
    def checked(
        cls, space: Space, goals: Goals, *, method: Any, seed: Any, **optional: Any
    ) -> Self:
        for rail in goals.guardrails:
            if rail.relative and not space.control:
                raise TunerError(
                    f"The guardrail '{rail}' is a lift over control, but the study has no control. "
                    "Give one, or drop the % to bound the metric itself."
                )
        return cls(
            space,
            goals,
            method,
            whole(seed, "seed", 0),
            _columns(optional.get("columns")),
            _split(optional.get("split")),
            _prior(optional.get("prior"), space, goals),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        rest = dict(stored)
        parameters = {n: parameter_from_json(spec) for n, spec in rest.pop("parameters").items()}
        goals = Goals.parse(rest.pop("maximize"), guardrails=rest.pop("guardrails"))
        return cls.checked(Space(parameters, rest.pop("control")), goals, **rest)

    def to_json(self) -> dict[str, Any]:
        return {
            "parameters": {n: parameter_to_json(p) for n, p in self.space.parameters.items()},
            "control": self.space.control,
            **self.goals.to_json(),
            "method": self.method,
            "seed": self.seed,
            "columns": self.columns,
            "split": self.split,
            "prior": self.prior,
        }

    def differences(self, given: Self, ignore: Iterable[str] = ()) -> Iterator[str]:
        """Where `given` departs from this, the stored definition. Order never counts."""
        ours, theirs = self._statements(), given._statements()
        for key in dict.fromkeys([*ours, *theirs]):
            if key not in ignore and ours.get(key) != theirs.get(key):
                stored, asked = (side.get(key, "nothing")[:300] for side in (ours, theirs))
                yield f"{key}: stored {stored}, given {asked}"

    def _statements(self) -> dict[str, str]:
        parts = self.to_json()
        parts["guardrails"] = sorted(parts["guardrails"])
        parts |= {f"parameter {name}": spec for name, spec in parts.pop("parameters").items()}
        return {k: json.dumps(v, sort_keys=True, ensure_ascii=False) for k, v in parts.items()}


def _columns(columns: object) -> dict[str, Any]:
    given = mapping({} if columns is None else columns, "columns", "{'trial': 'bucket_id'}")
    try:
        return dict(json.loads(json.dumps(dict(given), allow_nan=False)))
    except (TypeError, ValueError):
        raise TunerError(f"columns must map names to names, not {columns!r}.") from None


def _split(split: object) -> dict[str, float] | None:
    if split is None:
        return None
    given = mapping(split, "split", "{'control': 0.2, 'bucket': 0.05}")
    if set(given) != {"control", "bucket"}:
        raise TunerError(
            "split needs exactly 'control' and 'bucket': the share of traffic of each."
        )
    return {name: finite(share, f"split[{name!r}]", 1e-9) for name, share in given.items()}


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
