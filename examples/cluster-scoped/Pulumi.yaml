name: cluster-scoped
description: Cluster-scoped objects under a provider with a default namespace
runtime:
  name: python
  options:
    virtualenv: venv
