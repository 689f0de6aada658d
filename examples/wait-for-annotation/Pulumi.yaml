name: wait-for-annotation
description: Passes a controller's annotation to another resource
runtime:
  name: python
  options:
    virtualenv: venv
