site_name: napari-sparse-sr
site_description: Enlarge scientific images with learned dictionaries
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
nav:
  - Start here: index.md
  - Tasks:
      - Enlarge an image: enlarge.md
      - Remove noise: denoise.md
      - Undo the blur: deblur.md
      - Make z isotropic: isotropic.md
      - Sharpen with a guide: guide.md
      - Measure in the result: measuring.md
      - Train and check a model: training.md
      - Large files, batches and clusters: batches.md
  - Reference:
      - The napari panel: panel.md
      - Python: api.md
      - The command line: commands.md
      - What always holds: promises.md
      - File formats and limits: formats.md
      - Glossary: glossary.md
  - Background:
      - Methods: methods.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Data credits: credits.md
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Signatures and docstrings are completed from the options when the package is imported.
            force_inspection: true
            heading_level: 3
            members: false
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
