"""Race methods over problems and seeds, on all cores.

comparison = compare(["ei", "cem", MyMethod()], ["branin", "ackley-10", "feed"], seeds=10)
for row in comparison.summary():
    print(row.problem, row.method, row.final.median)
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pickle import PicklingError
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from bayesopt.arrays import Array
from tuners.benchmarks.functions import FUNCTIONS, Function, function
from tuners.benchmarks.playing import FEED_BUCKETS, Match, Run
from tuners.benchmarks.rivals import Rival, is_sampler
from tuners.checking import whole
from tuners.core.history import MOST_TRIALS
from tuners.errors import TunerError, unknown
from tuners.methods import METHODS, Method, describe, resolve
from tuners.progress import showing
from tuners.study.asking import MOST_AT_ONCE

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_METHODS = ("auto", "thompson", "cem", "ga", "pso", "random")
DEFAULT_PROBLEMS = ("branin", "hartmann6", "feed")
MOST_RUNS = 100_000


class Median(NamedTuple):
    """A median over the seeds, and its 90% interval. Under five seeds it is just their range."""

    median: float
    low: float
    high: float


class Summary(NamedTuple):
    """How one method did on one problem, as medians over the seeds with their 90% intervals.

    Attributes:
        problem: The problem's name.
        method: The method's label.
        final: The regret at the end.
        cumulative: The regrets of all the trials, added up.
        seconds: The processor time in ask and tell.
    """

    problem: str
    method: str
    final: Median
    cumulative: Median
    seconds: Median


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare`.

    Attributes:
        runs: One for each problem, method and seed.
    """

    runs: list[Run]

    @property
    def groups(self) -> dict[str, dict[str, list[Run]]]:
        """The runs by problem, then by method."""
        groups: dict[str, dict[str, list[Run]]] = {}
        for run in self.runs:
            groups.setdefault(run.problem, {}).setdefault(run.method, []).append(run)
        return groups

    def summary(self) -> list[Summary]:
        """By problem, with the least final regret first."""
        return [
            row
            for by_method in self.groups.values()
            for row in sorted(map(_summarise, by_method.values()), key=lambda row: row.final)
        ]

    def records(self) -> list[dict[str, Any]]:
        """One for each run."""
        return [
            {
                "problem": run.problem,
                "method": run.method,
                "seed": run.seed,
                "trials": int(run.trials[-1]),
                "final_regret": float(run.regret[-1]),
                "cumulative_regret": run.cumulative,
                "seconds": run.seconds,
            }
            for run in self.runs
        ]

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with a row for each run."""
        import pandas as pd

        return pd.DataFrame(self.records())


def compare(
    methods: Iterable[Any] | Mapping[str, Any] = DEFAULT_METHODS,
    problems: Iterable[str | Function] = DEFAULT_PROBLEMS,
    *,
    seeds: int | Iterable[int] = 5,
    trials: int = 48,
    batch: int | None = None,
    shift: bool = True,
    workers: int | None = None,
) -> Comparison:
    """Run each method on each problem with each seed.

    Args:
        methods: What `Study(method=)` takes, or classes of Optuna samplers, or a dict of those by
            label.
        problems: Each is "feed", a `Function` or its name.
        seeds: The seeds, or how many of them.
        trials: The length of each run.
        batch: How many trials are asked at once: by default one, and eight a day on the feed.
        shift: Whether each seed moves a function's optimum.
        workers: How many processes share the runs. By default there is one for each core.
    """
    entrants, arenas = _entrants(methods), _arenas(problems)
    if None in arenas and any(isinstance(each, Rival) for each in entrants.values()):
        raise TunerError(
            "An Optuna sampler knows no control or rounds, so it cannot run on the feed. Name "
            "the problems, such as branin and hartmann6 (-p branin -p hartmann6)."
        )
    trials = whole(trials, "trials", 1, MOST_TRIALS)
    batch = None if batch is None else whole(batch, "batch", 1, MOST_AT_ONCE)
    if isinstance(seeds, Iterable):
        seeds = list(dict.fromkeys(whole(seed, "A seed", 0) for seed in seeds))
    else:
        seeds = range(whole(seeds, "seeds", 1, MOST_RUNS))
    if not 0 < len(entrants) * len(arenas) * len(seeds) <= MOST_RUNS:
        raise TunerError(f"Give a method, a problem and a seed, and at most {MOST_RUNS:,} runs.")
    matches = [
        Match(arena, label, method, seed, trials, batch or (1 if arena else FEED_BUCKETS), shift)
        for arena in arenas
        for seed in seeds
        for label, method in entrants.items()
    ]
    workers = None if workers is None else whole(workers, "workers", 1, MOST_AT_ONCE)
    runs: dict[int, Run] = {}
    with showing(trials * len(matches), lambda: (trials * len(runs), 0)):
        runs.update(_play_all(matches, workers))
    floors = {
        arena.name: min(run.least for run in runs.values() if run.problem == arena.name)
        for arena in arenas
        if arena and arena.argmin is None
    }
    played = (runs[index] for index in range(len(matches)))
    return Comparison([run.above(floors.get(run.problem, 0.0)) for run in played])


def median_with_interval(values: Array) -> Array:
    """Rows median, low, high over the first axis. The ends are order statistics, which need no
    assumption about the distribution: regret has a heavy tail."""
    count, ordered = len(values), np.sort(values, axis=0)
    outer = max(0, int((bdtr(np.arange(count), count, 0.5) <= 0.05).sum()) - 1)
    return np.array([np.median(values, axis=0), ordered[outer], ordered[-1 - outer]])


def _summarise(runs: Sequence[Run]) -> Summary:
    figures = np.array([(run.regret[-1], run.cumulative, run.seconds) for run in runs])
    medians = (Median(*column) for column in median_with_interval(figures).T.tolist())
    return Summary(runs[0].problem, runs[0].method, *medians)


def _play_all(matches: Sequence[Match], workers: int | None) -> Iterator[tuple[int, Run]]:
    import loky  # not at the top, since every plot and report imports this package

    from tuners.parallel.pools import THREAD_LIMITS

    workers = min(workers or loky.cpu_count(), len(matches))
    if workers == 1:
        yield from enumerate(map(_play, matches))
        return
    executor = loky.ProcessPoolExecutor(workers, env=dict.fromkeys(THREAD_LIMITS, "1"))
    try:
        futures = {executor.submit(_play, match): index for index, match in enumerate(matches)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except PicklingError as error:
        raise TunerError(
            "A method or problem cannot be sent to another process; pass workers=1 (--workers 1)."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _play(match: Match) -> Run:
    try:
        return match.play()
    except TunerError as error:
        raise TunerError(f"{match.label} on {match.name}: {error}") from error


def _entrants(methods: Any) -> dict[str, Method | Rival]:
    if isinstance(methods, Mapping):
        return {str(label): _entrant(method) for label, method in methods.items()}
    resolved = [_entrant(method) for method in _listed(methods)]
    return dict(
        zip(_distinct([_label(each) for each in resolved], "method"), resolved, strict=True)
    )


def _entrant(method: Any) -> Method | Rival:
    if not is_sampler(method):
        return resolve(method)
    if not callable(method):
        kind = type(method).__name__
        raise TunerError(
            f"Each run needs a fresh sampler: give the class {kind}, or partial({kind}, ...)."
        )
    return Rival(method)


def _label(method: Method | Rival) -> str:
    """The name, and the settings that are not its defaults."""
    if isinstance(method, Rival):
        return method.name
    name = describe(method)["name"]
    if name not in METHODS or type(method) is not METHODS[name]:
        return str(name)
    changed = describe(method).items() - describe(METHODS[name]()).items()
    return " ".join([name, *(f"{key}={value}" for key, value in sorted(changed))])


def _arenas(problems: Any) -> list[Function | None]:
    arenas = [each if isinstance(each, Function) else _named(each) for each in _listed(problems)]
    _distinct([arena.name if arena else "feed" for arena in arenas], "problem")
    return arenas


def _named(problem: object) -> Function | None:
    name = str(problem).strip().lower()
    if name != "feed" and name.split("-")[0] not in FUNCTIONS:
        raise unknown("problem", problem, ["feed", *FUNCTIONS])
    return None if name == "feed" else function(name)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _distinct(names: list[str], kind: str) -> list[str]:
    for name in names:
        if names.count(name) > 1:
            raise TunerError(f"Two {kind}s are called {name!r}; drop one, or name them apart.")
    return names
