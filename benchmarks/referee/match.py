"""Play a tuner through whole A/B campaigns and score it against the recorded peers."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from worlds import Setting, World, solve

Player = Callable[[World], Any]
SCORES = ("regret", "traffic", "breach", "seconds")


def play(player: Player, world: World) -> dict[str, float]:
    """regret: of the recommendation. traffic: mean regret of every bucket served.
    breach: 1 if the recommendation breaks a guardrail by over half a standard error."""
    served, seconds = [], -time.perf_counter()
    tuner = player(world)
    for day in range(world.setting.days):
        arms = tuner.ask(world.setting.buckets)
        seconds += time.perf_counter()
        readings = world.run_day(day, arms)
        served += [world.regret(arm) for arm in arms]
        seconds -= time.perf_counter()
        tuner.tell(day, arms, *readings)
    best = tuner.recommend()
    seconds += time.perf_counter()
    breach = float(world.breaches(best).max() > 0.5)
    return dict(
        zip(SCORES, (world.regret(best), float(np.mean(served)), breach, seconds), strict=False)
    )


def record(path: Path, name: str, setting: Setting, seeds: range, players: dict) -> None:
    """Add the optimum of each world, and each peer's scores on it, to the file."""
    for seed in seeds:
        book = json.loads(path.read_text()) if path.exists() else {}
        entry = book.setdefault(name, {}).setdefault(str(seed), {})
        world = World(seed, setting)
        world.optimum = entry.get("optimum") or solve(world)
        entry["optimum"] = world.optimum
        for peer, player in players.items():
            if peer not in entry:
                entry[peer] = {k: round(v, 4) for k, v in play(player, world).items()}
        path.write_text(json.dumps(book) + "\n")


def judge(path: Path, name: str, setting: Setting, player: Player) -> dict[str, dict[str, float]]:
    """Mean scores of the player, as "ours", and of each recorded peer on the same worlds."""
    runs: dict[str, list[dict[str, float]]] = {}
    for seed, entry in json.loads(path.read_text())[name].items():
        entry["ours"] = play(player, World(int(seed), setting, entry.pop("optimum")))
        for who, scores in entry.items():
            runs.setdefault(who, []).append(scores)
    return {
        who: {key: float(np.mean([run[key] for run in rows])) for key in SCORES}
        for who, rows in runs.items()
    }
