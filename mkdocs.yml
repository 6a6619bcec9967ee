# pip install -r packaging/requirements-docs.txt && mkdocs serve
site_name: Towline
site_description: Dense linear algebra on the GPU, or on the CPU where there is none
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder
exclude_docs: /hooks/
watch: [bindings/python/towline, capi/include]

nav:
  - Start:
      - index.md
      - installing.md
      - limits.md
  - Guides:
      - solving.md
      - factors.md
      - operations.md
      - stacks.md
      - compressed.md
      - large.md
      - mpi.md
      - filling.md
      - formulas.md
      - operators.md
      - kernels.md
      - accel.md
      - lapack.md
      - devices.md
      - memory.md
      - migrating.md
  - Languages:
      - python.md
      - fortran.md
      - c.md
      - cpp.md
      - csharp.md
  - Reference:
      - reference/python.md
      - reference/c.md
      - accuracy.md
      - performance.md
  - Inside:
      - architecture.md
      - development.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own, so that nothing is fetched
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks:
  - docs/hooks/c_reference.py
  - docs/hooks/sources.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # Read from the source, so that the site needs no build of the library.
          paths: [bindings/python]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            inherited_members: true
            show_if_no_docstring: true
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_overloads: false
            show_source: false
