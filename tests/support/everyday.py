"""Log all that the small edition can into the current folder. Python 3.6 syntax.

The numbers are exact in binary, so that no interpreter's libm or sum() can change them.
"""

from tfevents_lite import Writer

wave = [(i * 37 % 101 - 50) / 64 for i in range(600)]
picture = [[wave[row + c : row + c + 20] for row in range(16)] for c in range(3)]

with Writer("run", purge_step=0) as writer:
    for rate in 0.5, 0.25:
        writer.add_hparams({"rate": rate, "on": True, "sizes": [1, 2]}, {"score": 1})
    writer.add_hparams({}, run_name="..")
    writer.add_text("about", "caf\xe9")
    for value in 0.0, 0.1, -1e300, 10**400:
        writer.add_scalar("scalar", value)
        writer.add_metrics({"a": value, "\xe9": 1})
        writer.add_scalars("chart", {"\xfc": value, "b/c": 2})
    writer.add_histogram("histogram", wave)
    writer.add_image("image", picture)
