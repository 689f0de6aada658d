
config:
  replicas:
    type: integer
    default: 1

variables:
  labels:
    app: web

resources:
  web:
    type: kubernetes:apps/v1:Deployment
    properties:
      spec:
        replicas: ${replicas}
        selector:
          matchLabels: ${labels}
        template:
          metadata:
            labels: ${labels}
          spec:
            containers:
              - name: web
                image: nginx:1.28

outputs:
  name: ${web.metadata.name}
