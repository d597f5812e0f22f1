"""Tune a simulated feed, look at what more likes would cost, and write the launch report."""

from tuners import Study, plots, report
from tuners.benchmarks.feed import Feed

feed = Feed(seed=3, weights=4)
study = Study(**feed.definition, seed=0)
for day in range(1, 6):
    trials = study.ask(8)
    study.tell_round(feed.run_day(day, trials), label=f"day-{day}")

print(study)
print(study.recommend())

for point in study.frontier("likes", count=5):
    weights = ", ".join(f"{name} {value:.2f}" for name, value in point.params.items())
    print(f"watch time {point.goal.mean:+.1f}%, likes {point.metric.mean:+.1f}%: {weights}")

plots.save(plots.plot_effects(study, "likes"), "effects.png")
report.write(study, "report.html", title="Feed weights: launch review")
print("Wrote effects.png and report.html.")
