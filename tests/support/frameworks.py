"""A few steps of real training in each framework:  frameworks.py JOB...

Nothing here knows of tfevents_lite but the one call to install(), which the variable
WITHOUT_INSTALL leaves out. Logs go to ./logs.
"""

import json
import os
import sys
from pathlib import Path
from types import ModuleType

import tfevents_lite

if not os.environ.get("WITHOUT_INSTALL"):
    tfevents_lite.install()

import torch
from torch.utils.data import DataLoader, TensorDataset


def batches():
    inputs = torch.linspace(-1, 1, 32).reshape(16, 2)
    return DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), batch_size=4)


def transformers():
    from transformers import (
        BertConfig,
        BertForSequenceClassification,
        Trainer,
        TrainingArguments,
    )

    sizes = dict(hidden_size=8, intermediate_size=8, num_attention_heads=1)
    config = BertConfig(vocab_size=16, num_hidden_layers=1, **sizes)
    data = [{"input_ids": [i, i + 1], "labels": i % 2} for i in range(8)]
    arguments = TrainingArguments(
        "logs/transformers",
        max_steps=4,
        logging_steps=1,
        report_to="tensorboard",
        save_strategy="no",
        use_cpu=True,
    )
    Trainer(
        BertForSequenceClassification(config), arguments, train_dataset=data
    ).train()


def fit_with_lightning(**options):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self, rate):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(2, 1)
            self.example_input_array = torch.ones(1, 2)

        def forward(self, inputs):
            return self.layer(inputs)

        def training_step(self, batch, index):
            loss = (self(batch[0]) - batch[1]).square().mean()
            self.log("loss", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), self.hparams.rate)

    quiet = dict(enable_checkpointing=False, enable_progress_bar=False)
    trainer = lightning.Trainer(max_steps=4, log_every_n_steps=1, **quiet, **options)
    trainer.fit(Model(0.125), batches())


def lightning_default():
    fit_with_lightning(default_root_dir="logs/lightning_default")


def lightning_graph():
    from lightning.pytorch.loggers import TensorBoardLogger

    fit_with_lightning(logger=TensorBoardLogger("logs/lightning_graph", log_graph=True))


def lightning_ddp():
    from lightning.pytorch.strategies import DDPStrategy

    class ThroughFiles(DDPStrategy):
        """torch's TCP store would listen on every interface."""

        def setup_distributed(self):
            self.set_world_ranks()
            torch.distributed.init_process_group(
                "gloo",
                f"file://{Path.cwd()}/group",
                rank=self.global_rank,
                world_size=2,
            )

    options = dict(accelerator="cpu", devices=2, strategy=ThroughFiles())
    fit_with_lightning(default_root_dir="logs/lightning_ddp", **options)


def stable_baselines3():
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.logger import HParam, Video

    class Extras(BaseCallback):
        def _on_training_start(self):
            not_here = ("stdout", "log", "json", "csv")
            config = HParam({"rate": 0.125}, {"train/value_loss": 0.0})
            self.logger.record("hparams", config, not_here)
            self.logger.record("video", Video(torch.rand(1, 4, 3, 8, 8), 4), not_here)

        def _on_step(self):
            return True

    model = A2C("MlpPolicy", "CartPole-v1", tensorboard_log="logs/stable_baselines3")
    model.learn(25, Extras(), log_interval=1)


def accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator(log_with="tensorboard", project_dir="logs", cpu=True)
    accelerator.init_trackers("accelerate", {"rate": 0.125})
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.125)
    model, optimizer, data = accelerator.prepare(model, optimizer, batches())
    for step, (inputs, targets) in enumerate(data):
        loss = (model(inputs) - targets).square().mean()
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        accelerator.log({"loss": loss.item()}, step)
    accelerator.end_training()


def ignite():
    from ignite.engine import Events, create_supervised_trainer
    from ignite.handlers.tensorboard_logger import TensorboardLogger, WeightsHistHandler

    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.125)
    trainer = create_supervised_trainer(model, optimizer, torch.nn.MSELoss())
    with TensorboardLogger(log_dir="logs/ignite") as logger:
        logger.attach_output_handler(
            trainer,
            Events.ITERATION_COMPLETED,
            "train",
            output_transform=lambda loss: {"loss": loss},
        )
        logger.attach(trainer, WeightsHistHandler(model), Events.EPOCH_COMPLETED)
        trainer.run(batches())
        logger.writer.add_hparams({"rate": 0.125}, {"score": 1})


def keras():
    """On the backend that KERAS_BACKEND names."""
    import keras

    keras.utils.set_random_seed(0)
    inputs, targets = (tensor.numpy() for tensor in batches().dataset.tensors)
    folder = f"logs/keras_{keras.backend.backend()}"
    more = dict(histogram_freq=1, write_images=True, update_freq="batch")
    for name, options in [("default", {}), ("more", more)]:
        layers = [keras.Input((2,)), keras.layers.Dense(3), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.compile("sgd", "mse")
        model.fit(
            inputs,
            targets,
            batch_size=8,
            epochs=4,
            shuffle=False,
            validation_data=(inputs, targets),
            callbacks=[keras.callbacks.TensorBoard(f"{folder}/{name}", **options)],
            verbose=0,
        )


def monai():
    from monai.engines import SupervisedTrainer
    from monai.handlers import TensorBoardStatsHandler, from_engine
    from monai.visualize import plot_2d_or_3d_image
    from torch.utils.tensorboard import SummaryWriter

    model = torch.nn.Linear(2, 1)
    handler = TensorBoardStatsHandler(
        log_dir="logs/monai", output_transform=from_engine(["loss"], first=True)
    )
    SupervisedTrainer(
        device="cpu",
        max_epochs=1,
        train_data_loader=batches(),
        network=model,
        optimizer=torch.optim.SGD(model.parameters(), 0.125),
        loss_function=torch.nn.MSELoss(),
        train_handlers=[handler],
    ).run()

    volume = torch.linspace(0, 1, 5).reshape(1, 1, 5, 1, 1).repeat(1, 3, 1, 6, 7)
    with SummaryWriter("logs/monai") as writer:
        plot_2d_or_3d_image(volume, 3, writer, tag="grey")
        plot_2d_or_3d_image(volume, 3, writer, tag="colour", max_channels=3)


def skorch():
    from skorch import NeuralNetRegressor
    from skorch.callbacks import Callback, TensorBoard
    from torch.utils.tensorboard import SummaryWriter

    class NotScalars(Callback):
        def on_epoch_end(self, net, **_):
            net.history.record("a_list", [1.0, 2.0])
            net.history.record("a_dict", {"a": 1.0})

    callbacks = [NotScalars(), TensorBoard(SummaryWriter("logs/skorch"))]
    options = dict(max_epochs=4, train_split=None, callbacks=callbacks, verbose=0)
    NeuralNetRegressor(torch.nn.Linear(2, 1), **options).fit(*batches().dataset.tensors)


def skrl():
    from skrl.utils.tensorboard import SummaryWriter

    writer = SummaryWriter("logs/skrl")
    for step in range(4):
        writer.add_scalar(tag="Reward / Total", value=step + 0.5, timestep=step * 10)
    writer.flush()
    writer.close()


def tianshou():
    from tianshou.utils import TensorboardLogger
    from torch.utils.tensorboard import SummaryWriter

    def new_logger():
        return TensorboardLogger(SummaryWriter("logs/tianshou"), 1, save_interval=1)

    logger = new_logger()
    restored = {"fresh": logger.restore_data()}
    for epoch in range(1, 5):
        logger.log_training_data({"reward": epoch / 2}, epoch * 100)
        logger.save_data(epoch, epoch * 100, epoch * 10, lambda *_: "unsaved")
    logger.finalize()

    restored["resumed"] = new_logger().restore_data()
    data = TensorboardLogger.restore_logged_data("logs/tianshou")
    restored["rewards"] = data["training"]["reward"].tolist()
    Path("restored.json").write_text(json.dumps(restored))


def composer():
    # It imports two packages that its logger does not use. One is a client of a cloud.
    # The other, torchvision, imports beside a CPU torch only if these two are declared.
    sys.modules["mcli"] = ModuleType("mcli")
    for name in "nms", "qnms":
        torch.library.define(f"torchvision::{name}", "(Tensor boxes) -> Tensor")

    from composer import Trainer
    from composer.loggers import LoggerDestination, TensorboardLogger
    from composer.models import ComposerModel

    class Model(ComposerModel):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def forward(self, batch):
            self.logger.log_metrics({"a_list": [1.0, 2.0], "a_dict": {"a": 1.0}})
            return self.layer(batch[0])

        def loss(self, outputs, batch):
            return (outputs - batch[1]).square().mean()

    class Uploads(LoggerDestination):
        def upload_file(self, state, remote_file_name, file_path, *, overwrite):
            copy = Path("uploads", remote_file_name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(Path(file_path).read_bytes())

    model = Model()
    trainer = Trainer(
        model=model,
        train_dataloader=batches(),
        optimizers=torch.optim.SGD(model.parameters(), 0.125),
        max_duration="4ba",
        run_name="composer",
        loggers=[TensorboardLogger("logs", flush_interval=2), Uploads()],
        progress_bar=False,
    )
    trainer.fit()
    trainer.close()


if __name__ == "__main__":
    for job in sys.argv[1:]:
        globals()[job]()
