name: read-token-secret
description: Reads a ServiceAccount's token
runtime:
  name: python
  options:
    virtualenv: venv
