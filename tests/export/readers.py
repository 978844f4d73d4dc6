"""What TensorBoard and MLflow read of an export, and records to export."""

from pathlib import Path

from tests.report.records import BATCH, Record

START = 1740866400  # of every Record


class Board:
    """A folder, through the plugins that serve TensorBoard's pages."""

    def __init__(self, logdir):
        from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
        from tensorboard.plugins.base_plugin import TBContext

        self.logdir = str(Path(logdir).absolute())
        self.events = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={"scalars": 0})
        provider = data_provider.MultiplexerDataProvider(self.events, self.logdir)
        self.context = TBContext(data_provider=provider, logdir=self.logdir)
        self.events.AddRunsFromDirectory(self.logdir).Reload()
        self.runs = sorted(self.events.Runs())

    def points(self, run, tag):
        from tensorboard.util.tensor_util import make_ndarray

        events = self.events.Tensors(run, tag)
        return [
            (each.step, round(float(make_ndarray(each.tensor_proto)), 4), each.wall_time) for each in events
        ]

    def curve(self, run, tag):
        return [point[:2] for point in self.points(run, tag)]

    def html(self, run, tag, markdown=True):
        from tensorboard.context import RequestContext
        from tensorboard.plugins.text.text_plugin import TextPlugin

        texts = TextPlugin(self.context).text_impl(RequestContext(), run, tag, "", markdown)
        return {each["step"]: each["text"] for each in texts}

    def hparams(self):
        """The HParams table: each row's settings and metrics."""
        from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
        from werkzeug.test import Client

        app = HParamsPlugin(self.context).get_plugin_apps()["/session_groups"]
        rows = Client(app).post("/", json={"sliceSize": 100, "allowedStatuses": ["STATUS_UNKNOWN"]}).json
        return [
            row["hparams"] | {each["name"]["tag"]: round(each["value"], 4) for each in row["metricValues"]}
            for row in sorted(rows["sessionGroups"], key=lambda row: row["name"])
        ]


class Tracking:
    def __init__(self, uri="mlruns", experiment="taorun"):
        from mlflow import MlflowClient

        self.client = MlflowClient(uri if ":" in uri else Path(uri).absolute().as_uri())
        self.experiment = self.client.get_experiment_by_name(experiment).experiment_id

    @property
    def runs(self):
        return sorted(self.client.search_runs([self.experiment]), key=lambda run: run.info.run_name)

    def points(self, run, key):
        history = self.client.get_metric_history(run.info.run_id, key)
        return sorted((each.step, round(each.value, 4), each.timestamp / 1000) for each in history)

    def curve(self, run, key):
        return [point[:2] for point in self.points(run, key)]


def train(record, epochs, name="mAP"):
    """A minute for each epoch, which is given with its loss and its score."""
    for epoch, (loss, score) in epochs.items():
        record.now += 60
        record.write("epoch_ended", epoch=epoch, loss=loss)
        record.write("scored", name=name, value=score, epoch=epoch)
    return record


def resume(record, epoch, *changes, **fields):
    checkpoint = {"folder": "/results", "name": "saved", "epoch": epoch}
    state = {"footing": {"start": "resume", "checkpoint": checkpoint}}
    return record.start(*changes, resumed_from="/results/saved", state=state, **fields)


def retried_run():
    """It fails in epoch 4, and goes on from epoch 2 with half the batch."""
    record = train(Record(name="cars").start(), {1: (9, 0.1), 2: (8, 0.2), 3: (7, 0.3)}).fail(epoch=4)
    resume(record, 2, BATCH, spec="batch_size: 8\n")
    return train(record, {3: (6, 0.6), 4: (5, 0.5)}).finish()
