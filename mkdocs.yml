site_name: scorecal
site_description: Calibrate credit-risk scorecards to one PD scale
site_dir: build/site
use_directory_urls: false
hooks: [.ci/mkdocs_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, scorecal]
# MkDocs leaves out a folder of this name unless told otherwise, and the manual links to files in it.
exclude_docs: "!/templates/"

theme:
  name: readthedocs
  # It would come from another host. Code is coloured when the site is built instead.
  highlightjs: false
  navigation_depth: 2
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            # Signatures wrap in the browser, which saves running a formatter on each.
            line_length: 2000
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^(readings|rule|segmented_rule)$"]
            docstring_section_style: list

nav:
  - Start:
      - Overview: README.md
      - Tutorial: tutorial.md
      - Notebook: notebook.md
      - terms.md
  - Common situations:
      - tasks/sampled-data.md
      - tasks/few-defaults.md
      - tasks/defaults-rose.md
      - tasks/red-segment.md
      - tasks/through-the-cycle.md
      - tasks/run-stopped.md
      - tasks/replacing-a-card.md
      - tasks/scheduling.md
  - Data:
      - config.md
      - files.md
      - extracts.md
      - checks.md
      - large-data.md
  - The cycle:
      - commands.md
      - monitoring.md
      - periodic.md
      - report.md
      - governance.md
      - deployment.md
  - Methods:
      - methods.md
      - The smooth curve: smooth.md
      - time.md
      - cards.md
      - grades.md
      - supervisors.md
      - figures.md
      - constants.md
      - bibliography.md
  - Python:
      - python.md
      - scikit-learn.md
      - reference.md
  - The project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
