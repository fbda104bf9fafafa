"""Time graphs, profiles and add_parameters; and, given a GPU, logging from it.

    .venv/bin/python tests/bench/models_and_devices.py [word of a row ...]

It needs torch and transformers. Set DEVICE=cpu to try the GPU's rows at a small size.
"""

import inspect
import os
import sys
import tempfile
from functools import partial

import measuring
import numpy as np
import torch
import transformers
from measuring import DEFINE_PEAK, ROOT, in_turns, python, show, table
from tensorboard.compat.proto.config_pb2 import RunMetadata
from torch.utils.tensorboard import SummaryWriter as TorchWriter

sys.path.insert(0, str(ROOT))
import proto_wire
from tfevents_lite import Writer

SCRATCH = tempfile.TemporaryDirectory()
DEVICE = os.environ.get("DEVICE") or ("cuda" if torch.cuda.is_available() else None)
IS_TRIAL = DEVICE == "cpu"


def new(kind):
    return kind(tempfile.mkdtemp(dir=SCRATCH.name))


def seconds(work, *args):
    """Wall time, until the device has finished too."""

    def and_wait():
        work(*args)
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return measuring.seconds(and_wait)


def closed_after(kind, log, *args):
    with new(kind) as writer:
        log(writer, *args)


def race(ours, theirs, *args, rounds=5):
    times = in_turns(
        partial(seconds, closed_after, Writer, ours, *args),
        partial(seconds, closed_after, TorchWriter, theirs, *args),
        rounds=rounds,
    )
    return (
        f"{show(times[0])} against torch's {show(times[1])}: {times[1] / times[0]:.1f}×"
    )


# ---- Graphs and profiles ----


def llama():
    """A model and its input. A new process runs this function's source too."""
    config = transformers.LlamaConfig(
        vocab_size=8000,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
    )
    return transformers.LlamaForCausalLM(config).eval(), torch.randint(8000, (4, 512))


MEMORY = """
import sys, tfevents_lite, torch, transformers
model, tokens = llama()
writer = tfevents_lite.Writer(sys.argv[1])
writer.add_graph(model, tokens[:1, :2], profile=True)  # which loads all the code
with open("/proc/self/clear_refs", "w") as peak:
    peak.write("5")
before = peak_bytes()
with torch.no_grad():
    {}
print(peak_bytes() - before)
"""


def layer_times():
    model, tokens = llama()

    def ours():
        with new(Writer) as writer:
            writer.add_graph(model, tokens, profile=True)
        *_, event = proto_wire.read_events(writer.log_dir)
        data = event["tagged_run_metadata"]["run_metadata"]
        (device,) = RunMetadata.FromString(data).step_stats.dev_stats
        times = {n.node_name: n.all_end_rel_micros / 1e6 for n in device.node_stats}
        return sum(times.values()), sum(t for n, t in times.items() if "/linear." in n)

    def profiler():
        with torch.no_grad(), torch.profiler.profile() as profile:
            model(tokens)
        rows = {row.key: row for row in profile.key_averages()}
        total = sum(row.self_cpu_time_total for row in rows.values())
        return total / 1e6, rows["aten::linear"].cpu_time_total / 1e6

    def plain():
        with torch.no_grad():
            return seconds(model, tokens), 0

    rounds = [[each() for each in (ours, profiler, plain)] for _ in range(6)][1:]
    (total, linear), (their_total, their_linear), (forward, _) = np.median(rounds, 0)
    return (
        f"all nodes {show(total)}, a plain forward pass {show(forward)}, "
        f"`torch.profiler` {show(their_total)}; "
        f"linear layers {show(linear)} against its {show(their_linear)}"
    )


def graph_memory():
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"  # so glibc gives freed tensors back
    setup = DEFINE_PEAK + inspect.getsource(llama)
    calls = [
        "model(tokens)",
        "writer.add_graph(model, tokens)",
        "writer.add_graph(model, tokens, profile=True)",
    ]
    plain, graph, profile = [
        python(setup + MEMORY.format(call), ROOT, SCRATCH.name, bare=False)[0]
        for call in calls
    ]
    return (
        f"{graph / plain:.2f} times the {plain / 1e6:.0f} MB of a forward pass; "
        f"{profile / plain:.2f} with `profile=True`"
    )


def graph_on_meta():
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig())
        tokens = torch.zeros(1, 2048, dtype=torch.int64)
    (took,) = in_turns(partial(seconds, new(Writer).add_graph, model, tokens), rounds=3)
    return f"{show(took)} for {model.num_parameters() / 1e9:.1f} billion parameters"


# ---- add_parameters on the CPU ----


def norms_at_once(writer, model, steps=20):
    for step in range(steps):
        writer.add_parameters(model, step)


def norms_one_by_one(writer, model, steps=20):
    for step in range(steps):
        for name, weight in model.named_parameters():
            writer.add_scalar(f"weight_norm/{name}", weight.detach().norm(), step)
            writer.add_scalar(f"grad_norm/{name}", weight.grad.norm(), step)


def gpt2(device, **sizes):
    """A GPT-2, with its 148 tensors and their gradients."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).to(device)
    model(torch.zeros(1, 4, dtype=torch.int64, device=device)).logits.sum().backward()
    return model


TINY = dict(n_embd=16, n_head=2, vocab_size=64, n_positions=64)


def small_parameters():
    model = gpt2("cpu", **TINY)
    ours, loop, theirs = in_turns(
        partial(seconds, closed_after, Writer, norms_at_once, model),
        partial(seconds, closed_after, Writer, norms_one_by_one, model),
        partial(seconds, closed_after, TorchWriter, norms_one_by_one, model),
    )
    return (
        f"{show(ours / 20)} a step: {theirs / ours:.1f}× a loop of torch's "
        f"`add_scalar`, {loop / ours:.1f}× a loop of ours"
    )


PARAMETERS_MEMORY = """
import sys, tfevents_lite, torch, warnings
warnings.simplefilter("ignore")
weights = [torch.randn(2048, 4096).to(torch.{0}) for _ in range(6)]
model = torch.nn.ParameterList(torch.nn.Parameter(each, False) for each in weights)
writer = tfevents_lite.Writer(sys.argv[1])
writer.add_parameters([weights[0][:99]], histograms=True)  # which loads all the code
with open("/proc/self/clear_refs", "w") as peak:
    peak.write("5")
before = peak_bytes()
writer.add_parameters(model, histograms=True)
print((peak_bytes() - before) / weights[0].nbytes)
"""


def parameters_memory():
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    shares = []
    for dtype in "float32", "bfloat16", "float8_e4m3fn", "int8":
        script = DEFINE_PEAK + PARAMETERS_MEMORY.format(dtype)
        (share,) = python(script, ROOT, SCRATCH.name, bare=False)
        shares.append(f"{share:.2f} in {dtype}")
    return "of one tensor's size: " + ", ".join(shares)


# ---- On a GPU ----


def large_histogram():
    values = torch.randn(10**5 if IS_TRIAL else 10**8, device=DEVICE) * 0.02

    def log(writer):
        writer.add_histogram("h", values, 0)

    return race(log, log, rounds=3)


def all_histograms():
    def theirs(writer, model):
        for name, weight in model.named_parameters():
            writer.add_histogram(f"weights/{name}", weight, 0)
            writer.add_histogram(f"gradients/{name}", weight.grad, 0)

    def ours(writer, model):
        writer.add_parameters(model, 0, histograms=True)

    return race(ours, theirs, gpt2(DEVICE, **TINY if IS_TRIAL else {}), rounds=3)


def histograms_memory():
    model = gpt2("cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    closed_after(Writer, lambda writer: writer.add_parameters(model, histograms=True))
    extra = torch.cuda.max_memory_allocated() - before
    largest = max(weight.nbytes for weight in model.parameters())
    return f"{extra / 1e6:.0f} MB; the largest tensor has {largest / 1e6:.0f} MB"


def training_step():
    model = gpt2(DEVICE, **TINY if IS_TRIAL else {})
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    tokens = torch.randint(64, (1, 8) if IS_TRIAL else (16, 1024), device=DEVICE)
    ours, theirs = new(Writer), new(TorchWriter)

    def ten_scalars(loss, step):
        for number in range(10):
            theirs.add_scalar(str(number), loss, step)

    ways = {
        "10 metrics": lambda loss, step: ours.add_metrics(
            dict.fromkeys(range(10), loss), step
        ),
        "in torch's writer": ten_scalars,
        "all norms": lambda loss, step: ours.add_parameters(model, step),
        "those in torch's writer": lambda loss, step: norms_one_by_one(
            theirs, model, 1
        ),
    }

    def train(log):
        for step in range(10):
            with torch.autocast(DEVICE, torch.bfloat16, enabled=not IS_TRIAL):
                loss = model(tokens, labels=tokens).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            log(loss.detach(), step)

    logs = [lambda loss, step: None, *ways.values()]
    bare, *times = in_turns(*[partial(seconds, train, log) for log in logs], rounds=5)
    costs = [f"{name} {took / bare - 1:+.1%}" for name, took in zip(ways, times)]
    return f"{show(bare / 10)} without logging; " + ", ".join(costs)


ROWS = {
    "Profile of a Llama of 4 layers, 2,048 tokens: time": layer_times,
    "Its graph: peak memory above the weights": graph_memory,
    "Graph of Llama 7B on the `meta` device": graph_on_meta,
    "`add_parameters`, 148 small tensors and their gradients": small_parameters,
    "`add_parameters`, histograms of 6 large tensors: extra memory": parameters_memory,
}
GPU_ROWS = {
    "GPU: histogram of 100 million values": large_histogram,
    "GPU: histograms of GPT-2's weights and gradients": all_histograms,
    "GPU: a step of GPT-2, batch 16 × 1,024": training_step,
}
if DEVICE == "cuda":
    GPU_ROWS["GPU: extra memory for GPT-2's histograms"] = histograms_memory

if __name__ == "__main__":
    args = measuring.arguments(__doc__)
    transformers.logging.set_verbosity_error()
    with SCRATCH:
        rows = {**ROWS, **GPU_ROWS} if DEVICE else ROWS
        table(["Measure", "Result"], rows, lambda row: [row()], args.words)
