name: api-version-move
description: Moves a protected Ingress to a new API version
runtime:
  name: python
  options:
    virtualenv: venv
