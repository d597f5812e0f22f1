"""Find the smallest network for each accuracy on the digits that scikit-learn ships."""

import warnings

from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from tuners import Float, Int, Study, plots

warnings.simplefilter("ignore", ConvergenceWarning)  # ten epochs keep the example quick
images, digits = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(images / 16, digits, random_state=0)


def train(params):
    network = MLPClassifier(
        [params["width"]] * params["layers"],
        learning_rate_init=params["rate"],
        max_iter=10,
        random_state=0,
    ).fit(X_train, y_train)
    weights = sum(layer.size for layer in network.coefs_ + network.intercepts_)
    return {"accuracy": network.score(X_test, y_test), "weights": weights}


study = Study(
    {"width": Int(2, 128, log=True), "layers": Int(1, 2), "rate": Float(1e-3, 0.3, log=True)},
    maximize="accuracy",
    minimize="weights",
    seed=0,
)
study.optimize(train, n_trials=24)

for trial in study.pareto_trials:
    print(f"{trial.readings['accuracy']:.1%} with {trial.readings['weights']:6,.0f} weights")
print(study.recommend())
plots.save(plots.plot_pareto(study), "pareto.png")
