"""Whatever the small edition accepts, TensorBoard reads as from the full edition."""

import inspect
import math
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from editions import full, small
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from judges import events, pixels
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData


def call(method, *args, **options):
    return st.tuples(st.just(method), st.tuples(*args), st.fixed_dictionaries(options))


# There are few names, so that calls meet in one tag or one run.
TAGS = st.sampled_from(["a", "a/b", "a/text_summary", "valueOf/x", "é 😀", ""])
KEYS = st.sampled_from(["a", "b/c", 3, None, "..", "../..", "/", "\0", "tfevents", "é"])
RUN_NAMES = st.sampled_from([None, "", ".", "./", "x", "x/y", "x-2", "..", "hparams-2"])
STEPS = st.none() | st.integers(-2, 4) | st.integers(-(2**62), 2**62)
STEPS |= st.sampled_from([2.5, np.int8(3), True])
TIMES = st.none() | st.floats(-1e9, 1e9) | st.integers(0, 9).map(np.float32)
PLAIN_NUMBERS = st.floats() | st.integers() | st.booleans() | st.just(-(10**400))
DTYPES = st.sampled_from(["?", "u1", "i1", "i8", "f2", "f4", ">f4", "f8"])
NUMBERS = PLAIN_NUMBERS | hnp.arrays(DTYPES, st.sampled_from([(), (1,), (1, 1)]))
SIMPLE = PLAIN_NUMBERS | st.none() | st.text(max_size=3) | st.just("caf\udce9")
SETTINGS = SIMPLE | st.lists(SIMPLE, max_size=2) | st.tuples(SIMPLE)
SETTINGS |= st.sampled_from([np.float32(0.1), np.str_("adam"), np.True_, Path("a/b")])
CONFIGS = st.sampled_from([{}, {"lr": 1}]) | st.dictionaries(KEYS, SETTINGS, max_size=3)


def arrays(shapes):
    """Of any dtype or as lists, and with values that matter to a picture."""
    shades = hnp.arrays(
        "f8", shapes, elements=st.integers(-9, 300).map(lambda n: n / 255)
    )
    either = hnp.arrays(DTYPES, shapes) | shades
    return either | either.map(np.ndarray.tolist) | either.map(list)


def image_call(axes):
    sizes = dict(
        C=st.sampled_from([1, 3, 4]),
        H=st.sampled_from([2, 1, 3, 0]),
        W=st.integers(1, 4),
    )
    images = arrays(st.tuples(*map(sizes.get, axes)))
    return call("add_image", TAGS, images, STEPS, TIMES, st.just(axes))


SAMPLES = arrays(hnp.array_shapes(min_side=0)) | st.lists(PLAIN_NUMBERS)
HPARAMS = call(
    "add_hparams",
    CONFIGS,
    st.none() | st.dictionaries(TAGS, NUMBERS, max_size=2),
    run_name=RUN_NAMES,
    global_step=STEPS,
)
SCALAR = call("add_scalar", TAGS, NUMBERS, STEPS, TIMES)
IMAGES = st.sampled_from(["CHW", "HWC", "HW"]).flatmap(image_call)
CHART = call("add_scalars", st.just("m"), st.just({"a": 1, "b": 2}), STEPS)
# A warning of the full edition names at most three problems.
METRICS = st.dictionaries(TAGS, st.none() | NUMBERS, max_size=2)
CALLS = st.one_of(
    SCALAR,
    call("add_metrics", METRICS, STEPS, TIMES),
    call("add_scalars", TAGS, st.dictionaries(KEYS, NUMBERS, max_size=3), STEPS, TIMES),
    call("add_text", TAGS, st.text() | st.just("\udce9"), STEPS, TIMES),
    call("add_histogram", TAGS, SAMPLES, STEPS, walltime=TIMES),
    IMAGES,
    HPARAMS,
    call("flush"),
    call("close"),
)


def shown(event):
    """An event, less what may differ unseen: the clock, rounding in sums, packing."""
    if event.wall_time > 1e9:
        event.ClearField("wall_time")
    decoded = []
    for value in event.summary.value:
        if value.HasField("image"):
            decoded.append(pixels(value.image.encoded_image_string).tolist())
            value.image.ClearField("encoded_image_string")
        if value.HasField("histo"):
            histo = value.histo
            histo.min, histo.max = histo.min + 0.0, histo.max + 0.0  # not -0.0
            histo.sum = histo.sum_squares = 0
        if value.metadata.plugin_data.plugin_name == "hparams":
            content = value.metadata.plugin_data.content
            decoded.append(HParamsPluginData.FromString(content))
            value.metadata.plugin_data.ClearField("content")
    return str(event), decoded  # as text, NaN equals NaN


def outcome(edition, program, purge_step=None):
    """Return the events of each folder, and the first call to warn of each tag."""
    warned = {}
    with tempfile.TemporaryDirectory() as folder:
        with edition.Writer(folder, purge_step=purge_step) as writer:
            for number, (method, args, options) in enumerate(program):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always", UserWarning)
                    getattr(writer, method)(*args, **options)
                for each in caught:
                    for tag in re.findall(r"tag '(.*?)': ", str(each.message)):
                        warned.setdefault(tag, number)
        runs = {path.parent for path in Path(folder).rglob("*.tfevents.*")}
        logs = {run.relative_to(folder): list(map(shown, events(run))) for run in runs}
    return logs, warned


@pytest.mark.parametrize(
    "examples", [60, pytest.param(500, marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize(
    "calls",
    [CALLS, HPARAMS | SCALAR | CHART | call("close")],
    ids=["all", "runs"],
)
def test_any_program_gives_the_same_runs_and_warns_alike(calls, examples):
    @settings(max_examples=examples)
    @given(st.lists(calls, min_size=1, max_size=10), st.none() | st.integers(0, 3))
    def check(program, purge_step):
        assert outcome(small, program, purge_step) == outcome(full, program, purge_step)

    check()


@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_a_histograms_sums_are_right(numbers):
    with tempfile.TemporaryDirectory() as folder, small.Writer(folder) as writer:
        writer.add_histogram("h", numbers)
        histo = events(folder)[0].summary.value[0].histo
    assert histo.sum == pytest.approx(math.fsum(numbers), abs=1e-6)
    assert histo.sum_squares == pytest.approx(np.square(numbers).sum())


def test_values_on_the_edges_of_buckets_and_past_them():
    edges = list(full._DEFAULT_EDGES)
    samples = [edges, edges[:1], edges[-1:], [-1e30], [1e30], [-1e30, 0, 1e30]]
    program = [("add_histogram", ("h", sample), {}) for sample in samples]
    assert outcome(small, program) == outcome(full, program)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_every_shade_and_its_neighbours_round_alike(dtype):
    shades = (np.arange(-2, 258) / 255).astype(dtype)
    rows = [np.nextafter(shades, -9), shades, np.nextafter(shades, 9), shades * 0.999]
    program = [("add_image", ("i", np.array(rows)), {"dataformats": "HW"})]
    assert outcome(small, program) == outcome(full, program)


def test_torchs_tensors(torch):
    weights = torch.nn.Parameter(torch.linspace(-0.1, 1.1, 60).reshape(3, 4, 5))
    tensors = [weights, weights.bfloat16(), weights > 0.5, (weights * 200).int()]
    program = [("add_hparams", ({"lr": torch.tensor(0.5)}, {"m": weights.max()}), {})]
    for step, tensor in enumerate(tensors):
        program += [
            ("add_scalar", ("s", tensor[2, 1, :1], torch.tensor(step)), {}),
            ("add_histogram", ("h", tensor), {}),
            ("add_image", ("i", tensor), {}),
            ("add_image", ("j", tensor.permute(1, 2, 0)), {"dataformats": "HWC"}),
        ]
    assert outcome(small, program) == outcome(full, program)


def test_a_sweep_with_a_writer_for_each_trial_gives_the_same_runs(tmp_path):
    def sweep(edition, folder):
        for rate in 1, 2, 3:
            with edition.Writer(folder) as writer:
                writer.add_hparams({"rate": rate}, {"score": rate / 4})
        runs = [folder, *sorted(filter(Path.is_dir, folder.iterdir()))]
        return [(run.relative_to(folder), [*map(shown, events(run))]) for run in runs]

    found = sweep(small, tmp_path / "small")
    assert len(found) == 3 and found == sweep(full, tmp_path / "full")


def test_names_version_and_signatures_are_the_full_editions():
    def parameters(method):
        found = inspect.signature(method).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert small.__version__ == full.__version__
    assert set(small.__all__) < set(full.__all__)
    assert small.SummaryWriter is small.Writer
    methods = ["__init__", *(name for name in vars(small.Writer) if name[0] != "_")]
    assert len(methods) == 11
    for name in methods:
        ours = parameters(getattr(small.Writer, name))
        assert ours == parameters(getattr(full.Writer, name))[: len(ours)], name
