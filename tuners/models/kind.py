"""What kind of study it is: decided here, once, from its definition and its standing readings."""

from enum import Enum, auto

from tuners.core.history import History


class Kind(Enum):
    CAMPAIGN = auto()  # buckets beside a control, round after round
    COMPARISON = auto()  # a control, but results that belong to no time
    BANDIT = auto()  # no control, and a list of noisy arms
    SEARCH = auto()  # no control: hyperparameters, or a test function


def kind(history: History) -> Kind:
    if history.space.control:
        return Kind.CAMPAIGN if history.rounds_read() else Kind.COMPARISON
    if history.goals.separate:
        return Kind.SEARCH
    unread = not history.observations
    return Kind.BANDIT if has_listed_arms(history) and (history.noisy or unread) else Kind.SEARCH


def has_listed_arms(history: History) -> bool:
    """Whether every point of the space is an arm: by request, or because it is a lone Choice."""
    space = history.space
    varying = sum(axis.size > 1 for axis in space.axes.values())
    lone_choice = varying <= 1 and not space.ordered.any()
    return lone_choice or history.definition.method["name"] == "bandit"
