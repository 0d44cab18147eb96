site_name: hsizoo
site_description: A model zoo that gives every pixel of a hyperspectral scene a class

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

extra_css: [style.css]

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
      - Fine-tune a model: fine-tuning.md
      - Judge accuracy: accuracy.md
      - Large scenes, GPUs, clusters: large-scenes.md
      - Share weights: sharing.md
      - Add a model or a block: extending.md
      - Compare models: benchmark.md
  - The zoo:
      - Models and weights: models.md
      - ScaleMix: scalemix.md
      - DBAIE: dbaie.md
      - Baselines: baselines.md
      - How fit trains: training.md
      - Data sets: datasets.md
  - Measurements:
      - Accuracy: results.md
      - Speed: speed.md
      - The paper's experiments: paper.md
  - Reference:
      - Python API: api.md
      - Model classes: api-models.md
      - Blocks: api-blocks.md
      - Commands: commands.md
      - Formats and limits: files.md
  - Contributors:
      - Layout and stored formats: contributing.md
      - Making a release: releasing.md
