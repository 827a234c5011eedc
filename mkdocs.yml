site_name: basisfit
theme: readthedocs
exclude_docs: refresh.py
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
validation:
  anchors: warn
nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Coming from another tool: migrating.md
  - How to:
      - Fit a curve: curve.md
      - Predict from a table: table.md
      - Predict classes: classes.md
      - Counts and amounts: counts.md
      - Centiles: centiles.md
      - Dose and response: dose-response.md
      - Forecast: forecast.md
      - Repeated measurements: panel.md
      - Replace a simulator: surrogate.md
      - Large data: large-data.md
  - Method and theory:
      - The method: method.md
      - One projection: projection.md
      - Theory: theory.md
      - Studies: studies.md
      - Benchmarks: benchmarks.md
  - Reference:
      - Python: api.md
      - Command line: command-line.md
      - Formulas and shapes: formulas.md
      - Intervals and checks: uncertainty.md
      - Summaries, plots and export: reports.md
      - Tables: tables.md
      - Files: files.md
      - Updates and pooling: updates.md
      - Model file: model-file.md
      - Architecture: architecture.md
