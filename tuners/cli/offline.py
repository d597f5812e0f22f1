"""`tuners offline`."""

import json
import math
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuners.cli.shared import AsJson, print_json, print_table, say
from tuners.cli.tell import pairs
from tuners.errors import TunerError, unknown
from tuners.files import check_outputs, write_text

if TYPE_CHECKING:
    from tuners.fusion import Formula, Offline
    from tuners.space.parameters import Float

Texts = list[str] | None


def offline(
    log: Annotated[Path, typer.Argument(help="Predictions and labels: CSV, .csv.gz or Parquet.")],
    weight: Annotated[
        list[str],
        typer.Option(
            "--weight",
            "-w",
            metavar="NAME=VALUE",
            help="A weight in production, such as p_like=10. Repeat for each.",
        ),
    ],
    maximize: Annotated[
        list[str],
        typer.Option(
            metavar="METRIC[=WEIGHT]",
            help="auc:, gauc:, ndcg@K: or pairwise: and a label's column, such as gauc:like.",
        ),
    ],
    formula: Annotated[
        str,
        typer.Option(
            help="weighted_sum, click_gated, power_product, shifted_product, rank_fusion, or "
            "arithmetic such as 'p_click * (1 + w * p_like) ^ a'."
        ),
    ] = "weighted_sum",
    guardrail: Annotated[Texts, typer.Option(help="Such as 'gauc:like >= -0.5%'.")] = None,
    report: Annotated[Texts, typer.Option(help="Another metric to measure.")] = None,
    ranges: Annotated[
        Texts, typer.Option("--range", metavar="NAME=LOW:HIGH", help="Such as w_like=0:50.")
    ] = None,
    group: Annotated[str, typer.Option(help="The column of users; '' for none.")] = "user_id",
    day: Annotated[
        str | None, typer.Option(help="The column of days, to hold out the last and not users.")
    ] = None,
    holdout: Annotated[float, typer.Option(help="The share held out.")] = 0.3,
    method: Annotated[str, typer.Option(help="How to search.")] = "auto",
    trials: Annotated[int, typer.Option("--trials", "-n", help="Sets of weights to try.")] = 100,
    seed: int = 0,
    prior: Annotated[
        Path | None, typer.Option(help="Write the trials' lifts here, for `tuners init --prior`.")
    ] = None,
    toml: Annotated[
        Path | None, typer.Option(help="Write the online study's definition here.")
    ] = None,
    online: Annotated[
        Texts,
        typer.Option(metavar="METRIC=NAME", help="The online name: gauc:like=like_rate."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tune a formula's weights on a scored log, and test them on held-out users or days."""
    from tuners.core.goals import Goals
    from tuners.fusion.offline import online_names, tune_offline

    goal = _numbers([each if "=" in each else f"{each}=1" for each in maximize], "--maximize")
    names = pairs(online or [], "--online")
    # Checked before the search, whose result would otherwise be lost.
    goals = Goals.parse(goal, None, guardrail)
    mapped = online_names([*goals.metrics, *(report or [])], names)
    if toml and not mapped.keys() & goals.weights.keys():
        raise TunerError(f"--toml needs the online goal: add --online {goals.metrics[0]}=NAME.")
    if toml and toml.exists():
        raise TunerError(f"{toml} is already there, and may have been edited. Name a new file.")
    check_outputs(prior, toml, source=log)
    result = tune_offline(
        log,
        _formula(formula, _numbers(weight, "--weight")),
        maximize=goal,
        guardrails=guardrail or (),
        report=report or (),
        group=group or None,
        day=day,
        holdout=holdout,
        space={name: _range(text) for name, text in pairs(ranges or [], "--range").items()},
        method=method,
        n_trials=trials,
        seed=seed,
    )
    if prior:
        entries = [{"params": params, "lifts": lifts} for params, lifts in result.prior(names)]
        write_text(prior, json.dumps(entries, indent=2) + "\n")
    if toml:
        write_text(toml, result.study_file(names))
    if as_json:
        print_json(result.to_json())
        return
    _print_result(result)
    if prior or toml:
        seeded = ["--prior", str(prior)] if prior else []
        say(f"\nNext: tuners init {shlex.join([str(toml or 'study.toml'), 'feed.db', *seeded])}")


def _numbers(options: list[str], flag: str) -> dict[str, float]:
    texts = pairs(options, flag)
    try:
        return {name: float(value) for name, value in texts.items()}
    except ValueError as problem:
        raise TunerError(f"{flag} takes NAME=NUMBER: {problem}") from None


def _range(text: str) -> "Float":
    from tuners.space.parameters import Float

    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise TunerError(
            f"--range takes NAME=LOW:HIGH, such as w_like=0:50, not {text!r}."
        ) from None
    return Float(low, high, log=0 < 10 * low < high)


def _formula(text: str, weights: dict[str, float]) -> "Formula":
    from tuners.fusion.formulas import BUILT_IN, expression
    from tuners.tables import key

    if key(text) in BUILT_IN:
        return BUILT_IN[key(text)](weights)
    if re.fullmatch(r"\w+", text):
        raise unknown("formula", text, BUILT_IN)
    return expression(text, weights)


def _print_result(result: "Offline") -> None:
    from tuners.advice.wording import estimate

    formula, ranges = result.formula, result.study.history.space.parameters
    say(f"Score: {formula.text}\nTuned on {result.parts[0]}.\nHeld out {result.parts[1]}.\n")
    rows = []
    for name, value in result.params.items():
        ends = {getattr(ranges[name], end) for end in ("low", "high")}
        at_end = any(math.isclose(value, end, rel_tol=0.01) for end in ends)
        note = "fixed" if len(ends) == 1 else "at the end of its range" if at_end else ""
        rows.append([name, formula.control[name], value, note])
    print_table(["weight", "production", "tuned", ""], rows)
    say()
    rows = []
    for metric, change in result.held_out.items():
        rails = [rail for rail in result.goals.guardrails if rail.metric == metric]
        roles = ["goal"] * (metric in result.goals.weights)
        roles += [
            f"{str(r).removeprefix(metric).strip()}: {result.guardrails[str(r)]}" for r in rails
        ]
        lift = estimate((change.mean, change.low, change.high), percent=True)
        rows.append(
            [metric, f"{change.before:.4f}", f"{change.after:.4f}", *lift, ", ".join(roles)]
        )
    print_table(["held out", "before", "after", "lift", "90% interval", "role"], rows)
    say(f"\n{result.conclusion}")
