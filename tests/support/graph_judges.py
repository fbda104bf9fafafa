"""Read graphs and run metadata back with TensorBoard's classes."""

from judges import events
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef


def last_graph(folder):
    return {
        node.name: node
        for node in GraphDef.FromString(events(folder)[-1].graph_def).node
    }


def last_stats(folder):
    return RunMetadata.FromString(
        events(folder)[-1].tagged_run_metadata.run_metadata
    ).step_stats


def shapes(node):
    return [
        [dim.size for dim in shape.dim]
        for shape in node.attr["_output_shapes"].list.shape
    ]
