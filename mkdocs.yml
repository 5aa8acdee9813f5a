site_name: bregman
site_description: "Online convex optimization, compiled: combine forecasts, learn from streams, and solve with a proven gap"
theme:
  name: readthedocs
markdown_extensions:
  - toc: {permalink: true}
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            heading_level: 3
            members: false
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - tutorial.md
  - recipes.md
  - Forecasts:
      - combining.md
      - forecast-tables.md
      - hubs.md
      - intervals.md
      - reports.md
      - daily-job.md
      - planning.md
  - Other jobs:
      - streams.md
      - serving.md
      - portfolios.md
      - solving.md
  - The engine:
      - rules.md
      - certificates.md
      - flows.md
      - own-geometry.md
      - gallery.md
  - Integrations:
      - sklearn.md
      - river.md
      - torch.md
      - spark.md
  - Reference:
      - moving.md
      - files.md
      - benchmarks.md
      - api.md
      - glossary.md
      - architecture.md
