name: unknown-values
description: Previews a stack whose cluster is not known yet
runtime: nodejs
