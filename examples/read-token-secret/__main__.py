import pulumi
from pulumi_kubernetes.core.v1 import Secret, ServiceAccount

account = ServiceAccount("robot")

if pulumi.Config().get_bool("declareToken", True):
    annotations = {"kubernetes.io/service-account.name": account.metadata.name}
    token_id = Secret("declared", metadata={"annotations": annotations}, type="kubernetes.io/service-account-token").id
else:
    # Before Kubernetes 1.24 a controller makes the Secret, and the account is ready once it lists it.
    token_id = pulumi.Output.concat(account.metadata.namespace, "/", account.secrets[0].name)

token = Secret.get("token", token_id)
pulumi.export("secret", token.metadata.name)
pulumi.export("token", token.data["token"])
