site_name: basisfit
theme: readthedocs
markdown_extensions: [tables, fenced_code]
validation:
  anchors: warn
nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Choosing an estimator: choosing.md
  - Counts, classes and distributions: families.md
  - The method: method.md
  - Uncertainty and calculus: uncertainty.md
  - Contrasts, inversions and effects: questions.md
  - Sensitivity: sensitivity.md
  - Summaries, plots and export: reports.md
  - Time, maps and groups: dependence.md
  - Tables: tables.md
  - Files: files.md
  - Large data: large-data.md
  - Updates and pooling: updates.md
  - Command line: command-line.md
  - API reference: api.md
  - Model file: model-file.md
  - Theory: theory.md
  - Studies: studies.md
  - Benchmarks: benchmarks.md
  - Coming from mgcv or pyGAM: migrating.md
  - Architecture: architecture.md
