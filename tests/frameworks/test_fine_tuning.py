"""The manual's fine-tune with transformers and peft, killed and resumed."""

import re
import signal
import subprocess

import pytest
from environments import run
from judges import ROOT, served
from tbserve import serve

pytestmark = pytest.mark.slow

MAKE_MODEL = """
import random, tokenizers, transformers
words = [f"w{number}" for number in range(50)]
open("corpus.txt", "w").write(" ".join(random.Random(0).choices(words, k=4000)))
vocabulary = dict(zip(words, range(50)))
splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w0"))
splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
transformers.PreTrainedTokenizerFast(tokenizer_object=splitter).save_pretrained("model")
config = transformers.LlamaConfig(
    vocab_size=50, hidden_size=16, intermediate_size=32,
    num_hidden_layers=1, num_attention_heads=2,
)
transformers.LlamaForCausalLM(config).save_pretrained("model")
"""
KILL_AFTER_STEP_34 = """
import os, signal, tfevents_lite
add_metrics = tfevents_lite.Writer.add_metrics
def add_and_die(writer, metrics, step):
    add_metrics(writer, metrics, step)
    if step == 34:
        os.kill(os.getpid(), signal.SIGKILL)
tfevents_lite.Writer.add_metrics = add_and_die
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine-tuning")
    manual = (ROOT / "docs" / "fine-tuning.md").read_text(encoding="utf-8")
    (recipe,) = re.findall(r"^```python with=peft\n(.*?)^```", manual, re.M | re.S)
    inputs = "model", "corpus.txt"

    run(folder, "-c", MAKE_MODEL + recipe, *inputs, "logs/through")
    with pytest.raises(subprocess.CalledProcessError) as death:
        run(folder, "-c", KILL_AFTER_STEP_34 + recipe, *inputs, "logs/killed")
    assert death.value.returncode == -signal.SIGKILL
    run(folder, "-c", recipe, *inputs, "logs/killed")
    return folder / "logs"


@pytest.mark.parametrize("pattern", ["best/*.safetensors", "checkpoints/ckpt-*"])
def test_the_weights_are_the_same(logs, pattern):
    (through,) = (logs / "through").glob(pattern)
    (killed,) = (logs / "killed").glob(pattern)
    assert killed.read_bytes() == through.read_bytes()


def test_the_curves_are_the_same(logs, fast):
    with serve(logs, fast) as tb:
        assert sorted(tb.get_json("/data/runs")) == ["killed", "through"]
        for tag, count in ("loss", 60), ("rate", 60), ("cost/test", 6):
            curve = served(tb, "through", tag)
            assert len(set(curve)) == count and served(tb, "killed", tag) == curve
