"""When to stop a trial early.

This is asynchronous successive halving (Li et al., "A System for Massively Parallel Hyperparameter
Tuning", 2020): at each checkpoint, a trial goes on if it is among the best that came so far. Three
exceptions give slow starters their chance.
"""

import math
from itertools import islice

from tuners.core.curves import Curve
from tuners.core.history import History
from tuners.core.readings import summarise
from tuners.models.results import best_row

CHECKPOINTS = (1 / 16, 1 / 8, 1 / 4, 1 / 2)  # as shares of a training
KEPT = 1 / 3  # of the trials that reach a checkpoint
MOST_AHEAD = 3  # a search closes in on the best, and then most trials would be in the best third
LATE = 1 / 4  # from here on a curve says much, and a step more for a loser is dear
FEWEST_PEERS, MOST_PEERS = 2, 300


def should_stop(history: History, trial_id: int, step: int, value: float) -> bool:
    """Whether a trial should end with this report, whose `value` is signed so that more is better.

    A checkpoint is judged at the first report on or after it, so any steps may be reported.
    """
    steps, curve = history.definition.steps or step, history.curves.get(trial_id) or Curve()
    previous = curve.steps[-1] if curve.steps else 0
    if not any(previous < share * steps <= step for share in CHECKPOINTS):
        return False
    if step < CHECKPOINTS[-1] * steps and _is_spared(trial_id):
        return False
    best = max(value, curve.bests[-1]) if curve.bests else value
    peers = _peers(history, trial_id, step)
    places = 1 if step >= LATE * steps else min(KEPT * len(peers), MOST_AHEAD)
    if len(peers) < FEWEST_PEERS or sum(peer > best for peer in peers) < places:
        return False
    row = best_row(history)
    leader = None if row is None else history.curves.get(history.observations[row].trial)
    if leader is None:
        return True
    # The leader may have been a slow starter itself, and then so may this trial be.
    gap = leader.at(step) - best
    return not (gap <= 0 or _is_catching_up(curve, leader, gap, step, steps))


def _is_spared(trial_id: int) -> bool:
    """Ever fewer trials run half-way whatever they show, in case early steps mislead."""
    return trial_id.bit_count() == 1


def _is_catching_up(curve: Curve, leader: Curve, gap: float, step: int, steps: int) -> bool:
    """Whether the gap closes in time, if each doubling of the steps narrows it as the last did."""
    if not curve.steps:
        return False
    earlier = min(max(step / 2, curve.steps[0]), curve.steps[-1])
    narrowed = leader.at(earlier) - curve.at(earlier) - gap
    return narrowed * math.log(steps / step) >= gap * math.log(step / earlier)


def _peers(history: History, trial_id: int, step: int) -> list[float]:
    """Where the latest other trials stood at this step, if they came so far."""
    values = (
        curve.at(step)
        for other, curve in reversed(history.curves.items())
        if other != trial_id and curve.steps and _counts(history, other, curve.steps[-1] >= step)
    )
    return [value for value in islice(values, MOST_PEERS) if not math.isnan(value)]


def _counts(history: History, trial_id: int, came_so_far: bool) -> bool:
    """A trial that cannot win must not stop one that can."""
    trial = history.trial(trial_id)
    if trial.state != "done":
        return came_so_far and trial.state in ("pending", "stopped")
    rails = (rail for rail in history.goals.guardrails if rail.metric in trial.readings)
    return all(rail.allows(summarise(trial.readings[rail.metric])[0]) for rail in rails)
