"""Write a method of your own, a hill climber, and race it against the built-in populations."""

from dataclasses import dataclass

from tuners.benchmarks import compare
from tuners.methods.ranking import rank


@dataclass(frozen=True)
class Climber:
    step: float = 0.05

    def propose(self, history, count, rng, memo):
        """Points of the unit cube near the best so far. The memo spares reading old results."""
        rows = [*memo.get("best", []), *range(memo.get("read", 0), len(history.observations))]
        ranking = rank(history, rows)
        centre = history.points(ranking.trials[:1]) if ranking.rows else 0.5
        points = centre + self.step * rng.normal(size=(count, history.space.dims))
        return points.clip(0, 1), {"best": ranking.rows[:1], "read": len(history.observations)}


if __name__ == "__main__":
    comparison = compare([Climber(), "cem", "ga", "pso"], ["hartmann3", "levy-4"], trials=400)
    for row in comparison.summary():
        print(
            "{:10} {:8} regret {:.2g} [{:.2g}, {:.2g}]".format(row.problem, row.method, *row.final)
        )
