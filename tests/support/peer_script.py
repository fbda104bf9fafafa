"""A script that both torch's writer and ours can run."""

import numpy as np
from matplotlib.figure import Figure


def script(torch, w):
    torch.manual_seed(0)
    for step in range(3):
        w.add_scalar("loss", torch.rand(()), step, 5.0)
        w.add_scalar("new", step / 3, step, 5.0, new_style=True)
        w.add_scalars("pair/x", {"a": step, "b/c": -step}, step, 5.0)
        w.add_text("words", f"**step** {step} é", step, 5.0)
        w.add_histogram("default", torch.randn(40, 50), step, walltime=5.0)
        w.add_histogram("auto", torch.randn(500), step, "auto", 5.0)
        w.add_histogram(
            "few", torch.randint(-9, 9, (500,)), step, walltime=5.0, max_bins=100
        )
        w.add_pr_curve("pr", torch.rand(99) > 0.5, torch.rand(99), step, walltime=5.0)
    w.add_histogram_raw("raw", 0, 3, 4, 6, 14, [1, 2, 3], [1, 2, 1], 0, 5.0)
    w.add_pr_curve_raw("pr_raw", *np.arange(18.0).reshape(6, 3), 0, 3, walltime=5.0)
    w.add_image("float", torch.rand(3, 9, 11) * 1.2 - 0.1, 0)
    w.add_image("double", np.arange(256).reshape(16, 16) / 255, 0, dataformats="HW")
    w.add_image(
        "alpha", torch.randint(256, (9, 11, 4), dtype=torch.uint8), 0, dataformats="HWC"
    )
    w.add_images("grid", torch.rand(11, 1, 4, 5), 0)
    figure = Figure(figsize=(2.3, 1.7))
    figure.subplots().plot([1, 3, 2])
    w.add_figure("figure", figure, 0)
    w.add_audio("float32", torch.rand(1, 4000) * 2 - 1, 0, 8000)
    w.add_audio("float64", np.sin(np.arange(4000.0)), 0)
    faces, colors = torch.tensor([[[0, 1, 2]]]), torch.randint(256, (1, 4, 3))
    w.add_mesh(
        "mesh",
        torch.rand(1, 4, 3),
        colors,
        faces,
        {"camera": {"cls": "PerspectiveCamera"}},
        0,
        5.0,
    )
    w.add_tensor("tensor", torch.rand(2, 3), 0)
    w.add_custom_scalars(
        {
            "c": {
                "m": ["Multiline", ["loss", "new"]],
                "e": ["Margin", ["loss", "new", "new"]],
            }
        }
    )
    labels = [[i, f"n{i}"] for i in range(5)]
    w.add_embedding(
        torch.randn(5, 3), labels, torch.rand(5, 3, 4, 4), 7, "a/b", ["i", "name"]
    )
    w.close()
