site_name: hsizoo
site_description: A model zoo that gives every pixel of a hyperspectral scene a class

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  anchors: warn
  omitted_files: warn

nav:
  - Quick start: index.md
  - Guides:
      - Classify your own scene: own-scene.md
      - Training and accuracy: training.md
      - Data sets: datasets.md
      - Models and blocks: models.md
      - Compare models: benchmark.md
  - Models:
      - ScaleMix: scalemix.md
      - DBAIE: dbaie.md
      - Baselines: baselines.md
  - Measurements:
      - Results: results.md
      - The paper's experiments: paper.md
  - Reference:
      - Python API: api.md
      - Commands: commands.md
      - Formats and limits: files.md
      - Layout and stored formats: contributing.md
