"""Every part, by section and name: the function that prints it."""

PARTS = {
    "groups.labelled": "groups.real:labelled",
    "groups.left-out": "groups.constants:left_out",
    "groups.many-types": "groups.real:many_types",
    "groups.cube": "groups.real:cube",
    "groups.planted": "groups.planted:planted",
    "groups.consensus": "groups.planted:consensus",
    "groups.calibration": "groups.calibration:calibration",
    **{f"batches.{name}": f"groups.batches:{name}" for name in ("labelled", "controls", "large")},
    **{f"views.{name}": f"groups.views:{name}" for name in ("labelled", "tables", "networks", "large")},
    **{
        f"speed.{name}": f"speed.{name}:run"
        for name in [
            "whole",
            "reads",
            "cells",
            "wide",
            "sparse",
            "nbcc",
            "poneocc",
            "ldcc",
            "scaling",
            "startup",
            "large",
            "tall",
            "projection",
            "plumbing",
            "conversion",
        ]
    },
    **{f"three-way.{name}": f"three_way:{name}" for name in ("spring", "planted", "large")},
    **{f"preparation.{name}": f"preparation:{name}" for name in ("agreement", "clusters", "large")},
    **{
        f"poneocc.{name}": f"poneocc.real:{name}"
        for name in ("cohorts", "batches", "stability", "gasch", "islet", "pbmc")
    },
    "poneocc.nulls": "poneocc.nulls:nulls",
    "poneocc.raised": "poneocc.planted:raised",
    "poneocc.overlapping": "poneocc.overlapping:run",
    "poneocc.large": "poneocc.large:run",
    "poneocc.synthetic": "poneocc.synthetic:run",
    **{f"poneocc.{name}": f"poneocc.search:{name}" for name in ("unibic", "profiles", "contributions")},
    "poneocc.table3": "poneocc.table3:run",
    "conclusions.transfer": "conclusions.transfer:run",
    "conclusions.other-data": "conclusions.transfer:other_data",
    **{f"conclusions.{name}": f"conclusions.replicates:{name}" for name in ("donors", "survival")},
    "conclusions.reads": "conclusions.reads:run",
    **{f"reading.{name}": f"reading:{name}" for name in ("pbmc", "ribosomal", "classic3", "chiaretti")},
    **{
        f"recommending.{name}": f"recommending:{name}" for name in ("lists", "newcomers", "warm", "programmes", "large")
    },
    **{f"shop.{name}": f"shop:{name}" for name in ("lists", "similar", "segments")},
    **{f"bayesian.{name}": f"bayesian.tables:{name}" for name in ("table1", "table2", "table3")},
    **{f"bayesian.{name}": f"bayesian.recovery:{name}" for name in ("boards", "nested")},
    **{f"memory.{name}": f"memory:{name}" for name in ("poneocc", "ratings", "predicted")},
    "same-results": "same_results:run",
}
