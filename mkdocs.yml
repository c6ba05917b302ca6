site_name: dcc
use_directory_urls: false
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn
theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guide: [models.md, choosing.md, reading.md, glossary.md]
  - Tutorials:
      - tutorials/single-cells.md
      - tutorials/views.md
      - tutorials/subtypes.md
      - tutorials/ratings.md
      - tutorials/cube.md
      - tutorials/cluster.md
  - In detail: [inputs.md, preparing.md, batches.md, views.md, poneocc.md, poneocc-paper.md, bayesian.md, recommending.md, cubes.md, reports.md, clusters.md, files.md]
  - Reference: [reference.md, api.md, benchmarks.md, formats.md, architecture.md]
