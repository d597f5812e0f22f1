#!/bin/sh
# Fits a line by gradient descent, and reports its loss after each epoch. Tune it with:
#   tuners run examples/train.toml run.db -n 20 --workers 2 -- examples/train.sh {rate} {momentum}
awk -v rate="$1" -v momentum="$2" 'BEGIN {
    n = 50
    for (i = 1; i <= n; i++) { x[i] = i / n; y[i] = 3 * x[i] - 1 + sin(7 * i) / 10 }
    for (epoch = 1; epoch <= 20; epoch++) {
        loss = slope_gradient = level_gradient = 0
        for (i = 1; i <= n; i++) {
            error = slope * x[i] + level - y[i]
            loss += error * error / n
            slope_gradient += 2 * error * x[i] / n
            level_gradient += 2 * error / n
        }
        slope += slope_speed = momentum * slope_speed - rate * slope_gradient
        level += level_speed = momentum * level_speed - rate * level_gradient
        printf "{\"step\": %d, \"loss\": %g}\n", epoch, loss
        fflush()
    }
}'
