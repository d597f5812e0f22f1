"""Scores on the field campaigns. Run this file to record today's practice with each peer."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import campaigns
from field import Outcome, Platform, campaign, means
from field_teams import Practice
from worlds import World

BOOK = Path(__file__).with_name("field.json")
RECORDED = 16  # worlds of each kind on which the peers are recorded


def feeds(each: int | None = None, book: Path = campaigns.EXTRA_BOOK, kinds=campaigns.CAMPAIGNS):
    for name, entries in json.loads(book.read_text()).items():
        for seed, entry in list(entries.items())[:each]:
            yield World(int(seed), kinds[name][0], entry["optimum"])


def play(team: Callable, worlds: Iterator[World], platform: Callable = Platform) -> dict:
    platforms = (platform(world) for world in worlds)
    return {str(each.world.seed): campaign(team(each), each) for each in platforms}


def show(who: str, outcomes: dict) -> Outcome:
    mean = means(list(outcomes.values()))
    print(
        f"{who:12}{len(outcomes):4}", *(f"{k} {v:.2f}" for k, v in mean._asdict().items()), sep="  "
    )
    return mean


def over_best_peer(book: Path, ours: dict) -> tuple[float, float]:
    """Regret and cost, over the best product's among the peers, on the worlds that it played."""
    ratios = []
    for who, theirs in json.loads(book.read_text()).items():
        peer, same = show(who, theirs), means([ours[seed] for seed in theirs])
        if who != "expert":
            ratios.append((same.regret / peer.regret, same.cost / peer.cost))
    return tuple(map(max, zip(*ratios, strict=False)))


def record(book: Path, worlds: Callable, names: list[str], platform: Callable = Platform) -> None:
    from peers import PEERS

    for who in names:
        outcomes = play(partial(Practice, peer=PEERS[who]), worlds(), platform)
        recorded = json.loads(book.read_text()) if book.exists() else {}
        recorded[who] = {seed: [round(v, 4) for v in each] for seed, each in outcomes.items()}
        book.write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    import sys

    record(BOOK, partial(feeds, RECORDED), sys.argv[1:])
