"""Labels carried to held-out cells, beside logistic regression, and types that the reference lacks."""

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import normalize

import dcc
from benchmarks.groups.collections import labelled_sets
from benchmarks.harness.measuring import show_ratio

# A type is well parted if logistic regression finds it this well, and it has so many held-out cells.
LEAST_F1, FEWEST_CELLS = 0.95, 20


def splits():
    """A random half of the cells is held out, or the second largest batch."""
    for name, data in labelled_sets("cells"):
        is_held = np.random.default_rng(0).random(data.n_obs) < 0.5
        yield name, data[~is_held].copy(), data[is_held].copy()
    for name, data in labelled_sets("batches"):
        is_held = data.obs.batch == data.obs.batch.value_counts().sort_index().nlargest(2).index[1]
        yield name, data[~is_held].copy(), data[is_held].copy()


def transferred(reference, *new):
    has_batches = "batch" in reference.obs and reference.obs.batch.nunique() > 1
    model = dcc.NBCC().fit(reference, row_batches="batch" if has_batches else None)
    return [dcc.transfer(model, "label", cells) for cells in new]


def by_regression(reference, new):
    """On all genes, as logs of counts per 10,000."""
    old, held = (
        (1e4 * normalize(scipy.sparse.csr_matrix(cells.X, dtype=np.float32), "l1")).log1p()
        for cells in (reference, new)
    )
    return LogisticRegression(max_iter=300).fit(old, reference.obs.label.astype(str)).predict(held)


def run():
    accuracies, left_out = {}, {}
    for name, reference, new in splits():
        truth, (found,) = new.obs.label.astype(str).to_numpy(), transferred(reference, new)
        is_known, peer = np.isin(truth, reference.obs.label), by_regression(reference, new)
        lines = {"transfer": found.label == truth, "regression": peer == truth, "unknown": found.is_novel}
        accuracies[name] = {title: np.mean(line[is_known]) for title, line in lines.items()}
        for kind in np.unique(truth[is_known]) if reference.obs.label.nunique() > 2 else ():
            is_kind = truth == kind
            if is_kind.sum() >= FEWEST_CELLS and f1_score(is_kind[is_known], peer[is_known] == kind) >= LEAST_F1:
                among, alone = transferred(reference[reference.obs.label != kind].copy(), new, new[is_kind].copy())
                shares = among.is_novel[is_kind], among.is_novel[is_known & ~is_kind], alone.is_novel
                left_out[name, kind] = dict(
                    zip(("its cells", "others", "on their own"), map(np.mean, shares), strict=True)
                )
    tables = [pd.DataFrame(lines).T for lines in (accuracies, left_out)]
    print(*(table.round(2).to_string() for table in tables), sep="\n")
    means = pd.concat([table.mean() for table in tables])
    details = (
        f"{means.transfer:.3f} against {means.regression:.3f}; {means.unknown:.3f} are unknown, and count as wrong"
    )
    show_ratio("Accuracy behind logistic regression", means.regression - means.transfer, "<= 0.03", details)
    details = f"{means['on their own']:.2f} when no other type is placed with them"
    show_ratio("Unknown, of a type that was left out", means["its cells"], ">= 0.8", details)
    show_ratio("Unknown, of the other cells", means.others, "<= 0.05", "")


def other_data():
    """Texts and the views of the `views` collection, with a random half held out, and the second largest class."""
    sets = dict(labelled_sets("text")) | {
        f"{name}, {view}": data[:, data.var.view == view]
        for name, data in labelled_sets("views")
        for view in data.var.view.unique()
        if data.n_obs >= 100
    }
    lines = {}
    for name, data in sets.items():
        is_held, is_kind = (
            np.random.default_rng(0).random(data.n_obs) < 0.5,
            data.obs.label == data.obs.label.value_counts().index[1],
        )
        new, is_kind, is_other = data[is_held].copy(), is_kind[is_held], ~is_kind
        (whole,), (part,) = (transferred(data[rows].copy(), new) for rows in (~is_held, ~is_held & is_other))
        shares = whole.label.astype(str) == new.obs.label.astype(str), whole.is_novel, part.is_novel[is_kind]
        lines[name] = dict(
            zip(("accuracy", "unknown", "unknown of a class left out"), map(np.mean, shares), strict=True)
        )
    table = pd.DataFrame(lines)
    print(table.assign(mean=table.mean(axis=1)).T.round(2).to_string())
