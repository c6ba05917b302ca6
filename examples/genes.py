"""From an expression table to a report with enriched gene sets.

python genes.py                          on generated data
python genes.py expression.tsv sets.gmt  on your own, with genes in rows
"""

import sys

import dcc

if paths := sys.argv[1:]:
    expression, gene_sets = paths[0], paths[1] if paths[1:] else None
else:
    planted = dcc.datasets.make_planted((1500, 80), n_coclusters=3, cocluster_shape=(90, 24), noise=0.1, mirrored=0.3)
    expression = planted.matrix.to_pandas().rename(index="gene{}".format, columns="sample{}".format)
    gene_sets = {f"pathway {n}": expression.index[truth.rows[:60]] for n, truth in enumerate(planted.coclusters)}

model = dcc.PONEOCC().fit(expression)
print(model.summary())
if gene_sets:
    print(dcc.enrich(model, gene_sets).groupby("cocluster").head(1).to_string(index=False))
dcc.report(model, "genes.html", X=expression, gene_sets=gene_sets, overwrite=True)
print("Wrote genes.html")
