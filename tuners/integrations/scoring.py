"""The loop of `SearchCV`: ask for candidates, score them over the folds, and tell the study."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesopt.arrays import Array
from tuners.core.history import Trial
from tuners.errors import unknown
from tuners.integrations.candidates import Candidate, joined, score_row
from tuners.integrations.families import Families
from tuners.progress import showing
from tuners.study import asking

if TYPE_CHECKING:
    from tuners.integrations.sklearn import SearchCV

CLEARLY = 2.0  # standard errors by which a candidate must trail the best to be stopped
FEWEST_PEERS, MOST_PEERS = 3, 50


class Race:
    """Compares a candidate with the best one on the same folds, so a hard fold stops nobody."""

    def __init__(self) -> None:
        self._leader: Array | None = None
        self._peers: deque[Array] = deque(maxlen=MOST_PEERS)

    def finish(self, scores: Sequence[float]) -> None:
        """Take in the scores of a candidate that ran every fold."""
        if np.isfinite(scores).all():
            self._peers.append(np.array(scores))
            if self._leader is None or np.mean(scores) > self._leader.mean():
                self._leader = self._peers[-1]

    def hopeless(self, scores: Sequence[float]) -> float | None:
        """The mean that the scores of the first folds point to, if it clearly trails the best.

        With gaps to the best that scatter by s from fold to fold, the mean of k of them misses the
        mean of all n by s sqrt(1/k - 1/n). The finished candidates give s.
        """
        if self._leader is None or len(self._peers) < FEWEST_PEERS:
            return None
        scatters = (np.array(self._peers) - self._leader).std(axis=1, ddof=1)
        if not scatters.any():  # equal scores so far say nothing of how gaps scatter
            return None
        gaps = np.array(scores) - self._leader[: len(scores)]
        scatter = max(np.median(scatters[scatters > 0]), gaps.std())
        error = scatter * math.sqrt(1 / len(gaps) - 1 / len(self._leader))
        return float(self._leader.mean() + gaps.mean()) if gaps.mean() < -CLEARLY * error else None


class Scoring:
    """One run of a `search`. `evaluate(grid, folds)` gives a fitted `GridSearchCV`."""

    def __init__(
        self,
        search: "SearchCV",
        families: Families,
        folds: list[Any],
        evaluate: Callable[[Any, Any], Any],
    ) -> None:
        self._search, self._study, self._families = search, search.study_, families
        self._folds, self._evaluate, self._race = folds, evaluate, Race()
        self.grid: Any = None  # the latest that could be fitted
        self.goal = "score"  # the scorer that is maximised

    def run(self, total: int, jobs: int) -> list[Candidate]:
        """The study's first `total` candidates, of which the missing ones are scored now."""
        study = self._study
        trials = [trial for trial in study.trials if trial.state != "abandoned"][:total]
        done = [self._candidate(trial) for trial in trials if trial.state != "pending"]
        interrupted = [trial for trial in trials if trial.state == "pending"]
        self._resume(done)
        # Folds run side by side unless they are raced, and more candidates fill the other jobs.
        at_once = jobs if self._search.stop_early else math.ceil(jobs / max(len(self._folds), 1))
        with showing(total, lambda: (len(done), sum(c.error is not None for c in done))):
            while len(done) < total:
                count = min(at_once, total - len(done), asking.untried(study.history, study.method))
                if not interrupted and count <= 0:
                    break
                batch = [*map(self._candidate, interrupted or study.ask(int(count)))]
                self._score(batch)
                done += batch
                interrupted = []
        return sorted(done, key=lambda candidate: candidate.trial)

    def _candidate(self, trial: Trial) -> Candidate:
        return Candidate.of(trial, self._families.settings(trial.params))

    def _resume(self, done: list[Candidate]) -> None:
        if scored := [candidate for candidate in done if candidate.scores]:
            # Only a fit gives the scorers, so the quickest candidate runs one fold again.
            quickest = min(scored, key=lambda c: (_has_gaps(c), c.scores["mean_fit_time"]))
            self._rows([quickest], self._folds[:1])
            for candidate in scored:
                self._race.finish(candidate.by_fold(self.goal, len(self._folds)))

    def _score(self, batch: list[Candidate]) -> None:
        stages = [[fold] for fold in self._folds] if self._search.stop_early else [self._folds]
        rows: dict[int, list[dict[str, float]]] = {candidate.trial: [] for candidate in batch}
        for stage, folds in enumerate(stages, 1):
            try:
                latest = self._rows(batch, folds)
            except _NoFit as failure:
                for candidate in batch:
                    candidate.error = failure.args[0]
                    self._study.fail(candidate.trial, str(failure).strip().rpartition("\n")[2])
                return
            for candidate, row in zip(batch, latest, strict=True):
                rows[candidate.trial].append(row)
                self._judge(candidate, rows[candidate.trial], stage == len(stages))
            if not (batch := [candidate for candidate in batch if not candidate.stopped]):
                return

    def _judge(self, candidate: Candidate, rows: list[dict[str, float]], last: bool) -> None:
        key, folds = f"mean_test_{self.goal}", len(self._folds)
        outlook = None if last else self._race.hopeless([row[key] for row in rows])
        if outlook is None and not last:
            return
        candidate.scores = joined(rows, folds) if self._search.stop_early else rows[0]
        self._study.annotate(candidate.trial, {"scores": candidate.scores})
        outcome = f"{self.goal} {candidate.scores[key]:.5g}"
        if outlook is None:
            # The folds never change, so their spread is no noise between candidates.
            self._study.tell(candidate.trial, candidate.scores[key])
            self._race.finish(candidate.by_fold(self.goal, folds))
        else:
            candidate.stopped, outcome = True, f"behind the best after fold {len(rows)} of {folds}"
            self._study.record_curve(candidate.trial, {len(rows): outlook}, outcome)
        if self._search.verbose:
            print(f"{outcome} for {candidate.params}")

    def _rows(self, batch: list[Candidate], folds: list[Any]) -> list[dict[str, float]]:
        grid = [{name: [x] for name, x in candidate.params.items()} for candidate in batch]
        try:
            self.grid = self._evaluate(grid, folds)
        except ValueError as error:  # what GridSearchCV raises when all its fits fail
            if self._search.error_score == "raise":
                raise
            raise _NoFit(error) from error
        results, refit = self.grid.cv_results_, self._search.refit
        scorers = [k.removeprefix("mean_test_") for k in results if k.startswith("mean_test_")]
        named = self.grid.multimetric_ and refit and not callable(refit)
        if named and refit not in scorers:
            raise unknown("scorer for refit:", refit, scorers)
        self.goal = str(refit) if named else scorers[0]
        return [score_row(results, index) for index in range(len(batch))]


class _NoFit(ValueError):
    """No candidate of a batch could be fitted."""


def _has_gaps(candidate: Candidate) -> bool:
    return any(map(math.isnan, candidate.scores.values()))
