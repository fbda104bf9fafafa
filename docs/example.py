"""Fit a small network to the Lennard-Jones potential in plain Python, and log the run.

    python3 -m docs.example [folder]

Run it again, or after a kill, and it resumes from its latest state.
"""

import math
import os
import random
import shlex
import subprocess
import sys
import time
import tracemalloc

import proto_wire
from tfevents_lite import Checkpoints, Node, Writer, load_weights, save_weights

CONFIG = {"network": {"hidden": 12, "activation": "tanh"}, "rate": 0.02, "epochs": 200}


def potential(r):
    return 4 * (r**-12 - r**-6)


def data_sets(path):
    """Training and test pairs of distance and energy: drawn once, then kept."""
    if not os.path.exists(path):
        pairs = [
            (r, potential(r)) for r in (random.uniform(0.98, 2.5) for _ in range(250))
        ]
        save_weights(path, {"train": pairs[:200], "test": pairs[200:]})
    stored = load_weights(path)
    return stored["train"].tolist(), stored["test"].tolist()


def new_weights(hidden):
    return {
        "hidden/w": [random.gauss(0, 2) for _ in range(hidden)],
        "hidden/b": [random.gauss(0, 1) for _ in range(hidden)],
        "output/w": [random.gauss(0, 0.1) for _ in range(hidden)],
    }


def hidden_layer(weights, r):
    return [
        math.tanh(w * 3 * (r - 1.1) + b)
        for w, b in zip(weights["hidden/w"], weights["hidden/b"])
    ]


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


def plot(weights, width=240, height=120):
    """Rows of RGB pixels: the potential as a wide grey band, and the fit in red."""
    image = [[(255, 255, 255)] * width for _ in range(height)]
    for x in range(width):
        r = 0.98 + 1.52 * x / width
        curves = (
            (potential(r), (200, 200, 200), 4),
            (predict(weights, r), (220, 0, 0), 1),
        )
        for energy, colour, reach in curves:
            y = round((0.7 - energy) / 1.9 * height)
            for row in image[max(y - reach, 0) : max(y + reach + 1, 0)]:
                row[x] = colour
    return image


def log_graph(writer, weights, data):
    """Log the network as a graph, with each layer's time and memory on `data`."""
    layers = [
        ("input/r", "Input", [], lambda pair: pair[0]),
        (
            "network/hidden",
            "Tanh",
            [len(weights["hidden/w"])],
            lambda r: hidden_layer(weights, r),
        ),
        ("network/output", "Linear", [], lambda hidden: output_layer(weights, hidden)),
    ]
    nodes = []
    stats = []
    batch = data
    for name, op, shape, layer in layers:
        tracemalloc.start()
        start = time.perf_counter()
        batch = [layer(row) for row in batch]
        micros = (time.perf_counter() - start) * 1e6
        live, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()

        inputs = [node.name for node in nodes[-1:]]
        nodes.append(Node(name, op, inputs, [[len(data), *shape]]))
        memory = dict(
            allocator_name="python", total_bytes=peak, peak_bytes=peak, live_bytes=live
        )
        stats.append(dict(node_name=name, all_end_rel_micros=micros, memory=[memory]))
    writer.add_graph(nodes)
    writer.add_run_metadata(stats, "forward pass")


def train(folder):
    random.seed(2)
    store = os.path.join(folder, "checkpoints")
    training_set, test_set = data_sets(os.path.join(store, "data.safetensors"))
    weights = new_weights(CONFIG["network"]["hidden"])

    with Writer(folder) as writer:
        checkpoints = Checkpoints(store, best=3, info=CONFIG["network"], writer=writer)
        resumed = checkpoints.resume()
        if resumed:
            start = resumed.step + 1
            weights = resumed.state["weights"]
            random.setstate(resumed.state["random"])
            print(f"Resuming at step {start}")
        else:
            start = 0
            writer.add_hparams(CONFIG)
            about = "Fitting **V(r) = 4 (r^-12 - r^-6)** with one hidden layer."
            writer.add_text("about", about)
            log_graph(writer, weights, training_set)

        for step in range(start, start + CONFIG["epochs"]):
            costs = cost(weights, training_set), cost(weights, test_set)
            checkpoints.update(step, weights, *costs)  # which logs them too
            if step % 25 == 0:
                print("step {:4}  train {:.2e}  test {:.2e}".format(step, *costs))
                errors = [predict(weights, r) - energy for r, energy in training_set]
                writer.add_histogram("errors", errors, step)
                writer.add_image("fit", plot(weights), step, dataformats="HWC")

            train_epoch(weights, training_set, CONFIG["rate"])
            if (step + 1) % 30 == 0:
                checkpoints.save(step, dict(weights=weights, random=random.getstate()))


def main(folder="runs/lennard-jones"):
    train(folder)
    report = os.path.abspath(os.path.join(folder, "report.html"))
    command = [sys.executable, proto_wire.__file__, "report", folder, "--log"]
    subprocess.run([*command, "-o", report], check=True, stdout=subprocess.DEVNULL)
    print(f"Open {report} in a browser,")
    print("or run:  tensorboard --logdir", shlex.quote(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
