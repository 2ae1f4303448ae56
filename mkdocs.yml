site_name: prudent
site_description: Decide under uncertainty, from a table.
strict: true
# Links then also work when the site is opened from a folder.
use_directory_urls: false
exclude_docs: tools/
hooks: [docs/tools/site_hooks.py]
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types are in the signatures, and a line may describe several parameters.
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - Your first decision: start.md
      - Examples: examples/index.md
  - Guides:
      - What to order: ordering.md
      - What will sell: forecasting.md
      - From a database: databases.md
      - What price to set: prices.md
      - A/B tests: experiments.md
      - A fraud desk: fraud-desk.md
      - A scorecard: scorecard.md
      - Who gets which offer: actions.md
      - Churn, claims and totals: outcomes.md
      - Several targets: targets.md
      - Text and pictures: text.md
      - Evaluating a model: evaluation.md
      - Explaining a decision: explaining.md
      - Detecting drift: drift.md
      - Serving decisions: serving.md
      - Fitting a curve: curves.md
      - Exploring a table: exploring.md
      - Large data: large-data.md
      - Polars, MLflow and cron: other-tools.md
  - Reference:
      - Commands: commands.md
      - Python: python.md
      - Costs: costs.md
      - Files and databases: files.md
      - Time series files: series-exports.md
      - Related tables: related-tables.md
      - Models: models.md
      - Linear models: linear-models.md
      - Distributions and probability: probability.md
      - Reports and figures: report.md
      - SQL export: sql.md
      - HTTP service: http.md
      - The model file: model-file.md
      - Python API:
          - Fitting: api/fitting.md
          - Deciding: api/deciding.md
          - Evaluating: api/evaluating.md
          - Tables and files: api/tables.md
          - Single models: api/models.md
          - Probability: api/probability.md
          - Exploring and reports: api/exploring.md
          - Results: api/results.md
  - Project:
      - The method: method.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Writing the manual: writing.md
      - Changelog: changelog.md
