greeting: hello
password: unset
replicas: 1
image: shop.test/web:1
# Adds a Gadget, which is defined in crds/.
gadget: false
# The name of a ConfigMap whose `word` is looked up in the cluster.
lookup: ""
