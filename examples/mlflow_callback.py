"""Log every trial to MLflow, with its curve. It needs: pip install ".[mlflow]"

See the runs with: mlflow ui --backend-store-uri sqlite:///mlflow.db
"""

import mlflow
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split

from tuners import Float, Study

EPOCHS = 8
STATUSES = {"done": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
images, digits = load_digits(return_X_y=True)
x_train, x_valid, y_train, y_valid = train_test_split(images / 16, digits, random_state=0)


def train(params, trial):
    model = SGDClassifier(alpha=params["alpha"], random_state=0)
    for epoch in range(1, EPOCHS + 1):
        model.partial_fit(x_train, y_train, classes=range(10))
        if not trial.report(model.score(x_valid, y_valid), step=epoch):
            return


def log_to_mlflow(study, trial):
    run = mlflow.start_run(run_name=f"trial-{trial.id}")
    mlflow.log_params(trial.params)
    for step, value in trial.curve.items():
        mlflow.log_metric("curve", value, step=step)
    mlflow.log_metrics(trial.readings)
    mlflow.end_run(STATUSES[trial.state])
    trial.attrs["mlflow_run"] = run.info.run_id


mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("digits")
study = Study({"alpha": Float(1e-6, 1, log=True)}, maximize="accuracy", steps=EPOCHS, seed=0)
study.optimize(train, 8, callbacks=[log_to_mlflow])

print(mlflow.get_run(study.best_trial.attrs["mlflow_run"]).data)
