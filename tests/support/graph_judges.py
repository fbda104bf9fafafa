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


def ancestors(graph, name):
    """The names of the nodes that this one depends on. A dangling edge fails."""
    found, waiting = set(), [name]
    while waiting:
        for edge in graph[waiting.pop()].input:
            source, _, output = edge.partition(":")
            assert int(output or 0) < len(shapes(graph[source]))
            if source not in found:
                found.add(source)
                waiting.append(source)
    return found


def graph_and_stats(folder):
    """What add_graph has logged last with profile=True; the statistics by node."""
    *_, graph, stats = events(folder)
    assert stats.tagged_run_metadata.tag == "forward"
    nodes = {node.name: node for node in GraphDef.FromString(graph.graph_def).node}
    devices = last_stats(folder).dev_stats
    return nodes, {node.node_name: node for each in devices for node in each.node_stats}
