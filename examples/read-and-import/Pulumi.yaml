name: read-and-import
description: Reads a Service that someone else made, then adopts it
runtime: nodejs
