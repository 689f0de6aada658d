name: maps
description: One ConfigMap for each object in objects.json
runtime:
  name: python
  options:
    virtualenv: venv
