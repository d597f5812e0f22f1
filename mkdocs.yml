site_name: bayesopt-tuners
use_directory_urls: false  # so that site/index.html works without a server
exclude_docs: |
  _*.md
  *.py
  __pycache__/
hooks: [docs/repository_links.py]

theme:
  name: material
  font: false  # the pages load nothing from other hosts
  features: [navigation.sections, content.code.copy]

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false }
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start here: index.md
  - Guides:
      - campaign.md
      - training.md
      - compare.md
      - explain.md
  - Look-up pages:
      - study.md
      - cli.md
      - verdicts.md
      - tables.md
      - fusion.md
      - report.md
      - methods.md
      - other-methods.md
      - integrations.md
      - storage.md
      - limits.md
      - benchmarks.md
      - architecture.md
  - API reference:
      - api/study.md
      - api/methods.md
      - api/tables.md
      - api/pictures.md
      - api/benchmarks.md
      - api/integrations.md
      - api/bayesopt.md
