"""Tune a small network on handwritten digits, and stop the poor trainings early."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from tuners import Float, Int, Study

EPOCHS = 16
images, digits = load_digits(return_X_y=True)
x_train, x_valid, y_train, y_valid = train_test_split(images / 16, digits, random_state=0)


def train(params, trial):
    network = MLPClassifier(
        [params["units"]], learning_rate_init=params["rate"], alpha=params["decay"], random_state=0
    )
    for epoch in range(1, EPOCHS + 1):
        network.partial_fit(x_train, y_train, classes=range(10))
        if not trial.report(network.score(x_valid, y_valid), step=epoch):
            return


space = {
    "units": Int(8, 128, log=True),
    "rate": Float(1e-4, 1, log=True),
    "decay": Float(1e-6, 1, log=True),
}
study = Study(space, maximize="accuracy", steps=EPOCHS, seed=0)
study.optimize(train, 16)

epochs = sum(len(trial.curve) for trial in study.trials)
print(f"Trained {epochs} epochs in place of {len(study.trials) * EPOCHS}.")
print(study.best_trial.params, study.best_trial.readings)
