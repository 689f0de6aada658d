# An instance of a cluster-scoped custom kind, ahead of the definition that says so.
apiVersion: example.com/v1
kind: Region
metadata:
  name: north
  namespace: orchard
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: regions.example.com
spec:
  group: example.com
  scope: Cluster
  names: { kind: Region, plural: regions }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object }
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.metrics.example.com
spec:
  group: metrics.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: { namespace: orchard, name: metrics }
---
# The only namespaced object. It goes to the provider's namespace.
apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  ports: [{ port: 443 }]
