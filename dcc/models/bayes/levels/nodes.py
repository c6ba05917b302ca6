"""One label a node, for a network. Its rows and its columns are the same nodes, but the chain labels them apart."""

from dataclasses import replace

from dcc._utils.errors import InputError
from dcc._utils.validation import present
from dcc.engine.session import Engine
from dcc.matrix.names import AXES
from dcc.models.bayes.data.assignment import clustering_of
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.items import keep_labels
from dcc.models.bayes.posterior.clustering import Clustering, Hierarchy, Level, grid_regions
from dcc.models.labels import in_some_cluster
from dcc.results.partition import Assignment


def wanted_of_nodes(wanted: dict[str, int]) -> dict[str, int]:
    """Either axis's number of clusters is that of the nodes."""
    if len(set(wanted.values())) > 1:
        raise InputError("A network's rows and columns have the same clusters. Give only n_row_clusters.")
    return {"rows": max(wanted.values())} if wanted else {}


def with_one_label_a_node(engine: Engine, data: Data, clustering: Clustering) -> Clustering:
    """The columns take the rows' clusters, at every level."""
    finest, level = _on_both_axes(engine, data, clustering.rows), present(clustering.level)
    linkage = present(clustering.hierarchy).linkages["rows"]
    tied = Level(
        dict.fromkeys(AXES, level.groups["rows"]),
        dict.fromkeys(AXES, level.ranks["rows"]),
        grid_regions([len(level.ranks["rows"])] * 2),
        refined=level.refined and _on_both_axes(engine, data, level.refined.rows),
        refined_axes=AXES if level.refined else (),
        smooth_axes=tuple({"rows"}.intersection(level.smooth_axes)),
        blurred_axes=tuple({"rows"}.intersection(level.blurred_axes)),
    )
    return replace(
        finest, hierarchy=Hierarchy(dict.fromkeys(AXES, linkage), present(finest.point).blocks[0]), level=tied
    )


def _on_both_axes(engine: Engine, data: Data, nodes: Assignment) -> Clustering:
    labels, n_clusters = in_some_cluster(nodes.labels), nodes.n_clusters
    (rows,) = data.row_items(engine, labels, n_clusters).relabel(keep_labels, None, {"labels": labels}, n_clusters)
    return clustering_of(engine, data, nodes, nodes, rows.sums, grid_regions((n_clusters, n_clusters)))
