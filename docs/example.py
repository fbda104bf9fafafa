"""Fit a small network to the Lennard-Jones potential in plain Python, and log the run.

    python3 -m docs.example [folder]
"""

import math
import random
import shlex
import sys

from tfevents_lite import Writer

CONFIG = {"hidden": 12, "rate": 0.02, "epochs": 200}


def potential(r):
    return 4 * (r**-12 - r**-6)


def sample(count):
    """Pairs of distance and energy."""
    return [(r, potential(r)) for r in (random.uniform(0.98, 2.5) for _ in range(count))]


def new_weights(hidden):
    return {
        "hidden/w": [random.gauss(0, 2) for _ in range(hidden)],
        "hidden/b": [random.gauss(0, 1) for _ in range(hidden)],
        "output/w": [random.gauss(0, 0.1) for _ in range(hidden)],
    }


def hidden_layer(weights, r):
    return [math.tanh(w * 3 * (r - 1.1) + b)
            for w, b in zip(weights["hidden/w"], weights["hidden/b"])]


def output_layer(weights, hidden):
    return sum(w * h for w, h in zip(weights["output/w"], hidden))


def predict(weights, r):
    return output_layer(weights, hidden_layer(weights, r))


def cost(weights, data):
    return sum((predict(weights, r) - energy) ** 2 for r, energy in data) / len(data)


def train_epoch(weights, data, rate):
    """One pass of stochastic gradient descent."""
    for r, energy in random.sample(data, len(data)):
        hidden = hidden_layer(weights, r)
        nudge = rate * (output_layer(weights, hidden) - energy)
        for i, h in enumerate(hidden):
            back = nudge * weights["output/w"][i] * (1 - h * h)
            weights["output/w"][i] -= nudge * h
            weights["hidden/w"][i] -= back * 3 * (r - 1.1)
            weights["hidden/b"][i] -= back


def main(folder="runs/lennard-jones"):
    random.seed(1)
    train, test = sample(200), sample(50)
    weights = new_weights(CONFIG["hidden"])
    with Writer(folder) as writer:
        writer.add_text("about", "Fitting **V(r) = 4 (r^-12 - r^-6)** with one hidden layer.")
        for step in range(CONFIG["epochs"]):
            costs = cost(weights, train), cost(weights, test)
            writer.add_scalar("cost/train", costs[0], step)
            writer.add_scalar("cost/test", costs[1], step)
            if step % 25 == 0:
                print("step {:4}  train {:.2e}  test {:.2e}".format(step, *costs))
            train_epoch(weights, train, CONFIG["rate"])
    print("To see the run:  tensorboard --logdir", shlex.quote(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
