import pulumi
from pulumi_kubernetes.networking import v1, v1beta1

options = pulumi.ResourceOptions(protect=True)

if pulumi.Config().get_bool("moved"):
    backend: v1.IngressBackendArgsDict = {"service": {"name": "web", "port": {"number": 80}}}
    metadata = v1.Ingress("web", spec={"default_backend": backend}, opts=options).metadata
else:
    old_backend: v1beta1.IngressBackendArgsDict = {"service_name": "web", "service_port": 80}
    metadata = v1beta1.Ingress("web", spec={"backend": old_backend}, opts=options).metadata

pulumi.export("name", metadata.name)
pulumi.export("uid", metadata.uid)
