"""Hyperparameter search on real problems. `python tuning.py PEER...` records peers.

A gap is the best loss seen less the best known; with two goals, the hypervolume still missing.
It is divided by random search's gap at the full budget, so that it scores 1 on each task.
"""

import json
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tasks import BOOSTER, EPOCHS, LINEAR, MLP, TREE, Params, Task, data_sets, task

BOOK = Path(__file__).with_name("tuning.jsonl")
SHARES = (0.25, 0.5, 1.0)  # of the budget, at which the gap is read
WORST = 3.0  # a gap counts as no more than this, so that one run cannot decide a mean


def suites() -> dict[str, list[Task]]:
    networks, trees = data_sets(MLP), data_sets(TREE)
    return {
        "plain": [task(MLP, each, "-val_accuracy", 50) for each in networks[:24]]
        + [task(TREE, each, "logloss", 50) for each in trees[:48:3]],
        "conditional": [task(BOOSTER, each, "logloss", 60) for each in data_sets(BOOSTER)[:96:3]],
        "stopping": [task(MLP, each, "-val_accuracy", 15, steps=EPOCHS) for each in networks],
        "pareto": [task(MLP, each, "-val_accuracy time", 60) for each in networks[-16:]]
        + [task(TREE, each, "logloss memory", 60) for each in trees[1:25:3]]
        + [task(LINEAR, each, "mmce nf", 30) for each in data_sets(LINEAR)],
    }


class Run:
    """Counts what a tuner spends, in trainings, and keeps what it saw."""

    def __init__(self, task: Task) -> None:
        self.task, self.spent, self.seen = task, 0.0, []
        self.seed = zlib.crc32(task.name.encode()) % 10_000 + task.seed
        self.goals = len(task.losses(task.at(np.full(len(task.space), 0.5)), None))

    @property
    def over(self) -> bool:
        return self.spent >= self.task.trainings - 1e-9

    def train(self, params: Params) -> tuple[float, ...]:
        if self.task.steps:
            return (min(loss for _, loss in self.watch(params)),)
        return self.note(1, self.task.losses(self.task.active(params), None))

    def watch(self, params: Params, start: int = 1) -> Iterator[tuple[int, float]]:
        """Step by step; only the steps taken are paid for, and the best of any step counts."""
        for step in range(start, self.task.steps + 1):
            losses = self.task.losses(self.task.active(params), step)
            yield step, self.note(1 / self.task.steps, losses)[0]

    def note(self, cost: float, losses: tuple[float, ...]) -> tuple[float, ...]:
        self.spent += cost
        self.seen.append((self.spent, *losses))
        return losses

    def values(self, corner: list[float]) -> list[float]:
        seen = np.array(self.seen)
        within = (seen[seen[:, 0] <= share * self.task.trainings + 1e-9, 1:] for share in SHARES)
        return [volume(losses, corner) for losses in within]


def volume(losses: np.ndarray, corner: list[float]) -> float:
    """What the losses dominate up to the corner: a length for one goal, an area for two."""
    losses = np.minimum(losses, corner)
    if len(corner) == 1:
        return float(corner[0] - losses.min())
    first, second = losses[np.argsort(losses[:, 0])].T
    return float(np.diff(first, append=corner[0]) @ (corner[1] - np.minimum.accumulate(second)))


def survey(task: Task) -> dict:
    """The corner (a median result), the best known volume, and random search's."""
    rng, dims = np.random.default_rng(0), len(task.space)

    def results(units: np.ndarray, step: int | None = None) -> np.ndarray:
        return np.array([task.losses(task.at(unit), step) for unit in units])

    units = rng.random((3000, dims))
    losses = results(units)
    corner = np.median(losses, axis=0).tolist()
    if task.steps:  # the best step need not be the last
        marks = np.unique(np.geomspace(1, task.steps, 7).round().astype(int)).tolist()
        whole, results = results, lambda units: np.min([whole(units, s) for s in marks], axis=0)
        losses = results(units)
    draws = (losses[rng.choice(len(losses), task.trainings)] for _ in range(500))
    blind = float(np.mean([volume(draw, corner) for draw in draws]))
    for reach in np.geomspace(0.3, 0.02, 14):
        order = np.argsort(losses[:, 0])
        front = np.diff(np.minimum.accumulate(losses[order, -1]), prepend=np.inf) < 0
        leaders = order[front] if len(corner) > 1 else order[:12]
        steps = reach * rng.normal(size=(300, dims)) * (rng.random((300, dims)) < 0.6)
        more = np.clip(units[rng.choice(leaders, 300)] + steps, 0, 1)
        units, losses = np.vstack([units, more]), np.vstack([losses, results(more)])
    return {"corner": corner, "best": volume(losses, corner), "blind": blind}


def read(book: Path) -> dict[tuple[str, str, int], dict[str, dict]]:
    entries: dict = {}
    for line in map(json.loads, book.read_text().splitlines() if book.exists() else []):
        key = line.pop("suite"), line.pop("task"), line.pop("seed")
        entries.setdefault(key, {})[line.pop("who")] = line
    return entries


def play(player: Callable[[Run], None], task: Task, scale: dict) -> dict:
    run, start = Run(task), time.process_time()
    player(run)
    gaps = (scale["best"] - np.array(run.values(scale["corner"]))) / (
        scale["best"] - scale["blind"]
    )
    return {"gaps": gaps.clip(0, WORST).round(4).tolist(), "seconds": time.process_time() - start}


def worthwhile(scale: dict) -> bool:
    """Random search leaves something to gain."""
    return scale["best"] - scale["blind"] > 0.002 * scale["best"] > 0


def record(book: Path, suites: dict[str, list[Task]], names: list[str]) -> None:
    from tuning_players import PEERS

    for who in names:
        for suite, tasks in suites.items():
            for each in tasks if who == "scale" or suite in PEERS[who][1] else []:
                entry = read(book).get((suite, each.name, each.seed), {})
                if who in entry or (who != "scale" and not worthwhile(entry["scale"])):
                    continue
                found = (
                    survey(each) if who == "scale" else play(PEERS[who][0], each, entry["scale"])
                )
                line = {"suite": suite, "task": each.name, "seed": each.seed, "who": who} | found
                with book.open("a") as file:
                    print(json.dumps(line), file=file)


def judge(book: Path, suite: str, tasks: list[Task], player: Callable) -> tuple[float, float]:
    """The player's mean gap over the best peer's: at the end, and at half the budget."""
    entries, pairs = read(book), {}
    for each in tasks:
        entry = entries[suite, each.name, each.seed]
        if worthwhile(scale := entry.pop("scale")):
            ours = play(player, each, scale)
            for who, theirs in (entry | {"ours": ours}).items():
                pairs.setdefault(who, []).append(
                    [*theirs["gaps"], theirs["seconds"], *ours["gaps"]]
                )
    table = {who: np.mean(rows, axis=0) for who, rows in pairs.items()}
    for who, row in table.items():
        print(
            f"{suite:12}{who:22}{len(pairs[who]):3} runs  gaps {row[:3].round(2)}  {row[3]:.1f} s"
        )
    del table["ours"]
    return max(r[6] / r[2] for r in table.values()), max(r[5] / r[1] for r in table.values())


if __name__ == "__main__":
    record(BOOK, suites(), sys.argv[1:])
