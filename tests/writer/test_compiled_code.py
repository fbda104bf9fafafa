"""Logging from inside torch.compile."""

import pytest
from judges import events
from peer_script import script

from tfevents_lite import Checkpoints, Writer, load_state


@pytest.mark.slow
def test_every_method_writes_the_same_inside_a_compiled_function(torch, tmp_path):
    def everything(writer, checkpoints):
        script(torch, writer)
        for step in range(12):
            x = torch.rand(2, 3) / 2
            writer.add_metrics({"sum": x.sum()}, step)
            writer.add_scalar("max", x.max(), step)
            writer.add_scalar_series("series", x.flatten())
            writer.add_parameters({"x": x}, step, histograms=True)
            checkpoints.update(step, {"x": x}, x.sum(), x.max())
            checkpoints.save(step, x)

    def written(folder, function):
        checkpoints = Checkpoints(folder / "saved", best=2)
        function(Writer(folder), checkpoints)
        found = [(event.step, event.summary) for event in events(folder)]
        return found, {path.name: content(path) for path in folder.glob("saved/*")}

    def content(path):
        is_state = path.name.startswith("state")  # which holds the time of its save
        return load_state(path).tolist() if is_state else path.read_bytes()

    eager = written(tmp_path / "eager", everything)
    compiled = written(
        tmp_path / "compiled", torch.compile(everything, backend="eager")
    )
    assert len(eager[0]) > 100 and compiled == eager
