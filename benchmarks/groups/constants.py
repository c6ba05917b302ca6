"""The level rule's constants, chosen on three collections and scored on the fourth."""

from itertools import product
from unittest.mock import patch

import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from benchmarks.groups.collections import FOLDERS, class_score, labelled_sets
from benchmarks.harness.settings import cases
from dcc.models.bayes.levels import choosing
from dcc.models.hierarchy import linkage, support

AFFINITIES, POWERS, GAPS = (0.06, 0.075, 0.09, 0.11, 0.14), (0.65, 0.75, 0.85), (3.5, 4.0, 5.0)


def scores_by_constants(data):
    """The fit is made once, since only its last step depends on them."""
    with patch.object(choosing, "supported_level", wraps=support.supported_level) as rule:
        # On one thread the rows are judged first. On more, the columns may be.
        finest = dcc.NBCC().fit(data.X, n_threads=1).finest_.row_labels_
    for affinity, power, gap in cases(product(AFFINITIES, POWERS, GAPS)):
        with patch.multiple(support, _USUAL_AFFINITY=affinity, GAP=gap), patch.object(linkage, "_SIZE_POWER", power):
            labels = support.supported_level(*rule.call_args_list[0].args).groups[finest]
        yield (affinity, power, gap), ari(data.obs.label, labels), class_score(data.obs.label, labels)


def left_out():
    lines = [(own, *line) for own in FOLDERS for _, data in labelled_sets(own) for line in scores_by_constants(data)]
    table = pd.DataFrame(lines, columns=["collection", "constants", "ARI", "classes"])
    means = table.groupby(["constants", "collection"]).mean()
    by_collection = means.ARI.unstack()
    for collection in FOLDERS:
        best = by_collection.drop(columns=collection).mean(axis=1).idxmax()
        found = means.xs(collection, level="collection").loc[[best]].iloc[0]
        print(f"Without {collection}: affinity, power and gap {best}; ARI {found.ARI:.3f}, classes {found.classes:.3f}")
    print(by_collection.assign(mean=by_collection.mean(axis=1)).nlargest(10, "mean").round(3).to_string())
