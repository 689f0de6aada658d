name: shop
description: A small web shop on Kubernetes
runtime: nodejs
config:
  host:
    type: string
    description: The name under which the shop is served
    default: shop.example.com
  replicas:
    type: integer
    description: How many storefront pods to run
    default: 2
