use super::*;

#[test]
fn pods_come_after_what_they_name_and_nothing_else() {
    let pod = "serviceAccountName: web, priorityClassName: high, runtimeClassName: safe, imagePullSecrets: [{name: pull}], \
         initContainers: [{envFrom: [{configMapRef: {name: env}}], env: [{valueFrom: {secretKeyRef: {name: key}}}]}], \
         volumes: [{persistentVolumeClaim: {claimName: data}}, {projected: {sources: [{configMap: {name: files}}]}}]";
    let needed = [
        "v1 ConfigMap shop/env",
        "v1 ConfigMap shop/files",
        "v1 LimitRange shop/limits",
        "v1 Namespace shop",
        "v1 PersistentVolumeClaim shop/data",
        "scheduling.k8s.io/v1 PriorityClass high",
        "v1 ResourceQuota shop/quota",
        "node.k8s.io/v1 RuntimeClass safe",
        "v1 Secret shop/key",
        "v1 Secret shop/pull",
        "v1 ServiceAccount shop/web",
    ]
    .map(plain);
    let others = ["v1 ConfigMap other/env", "v1 Secret shop/env", "v1 LimitRange other/limits"].map(plain);
    let set = Ordered::new([&[deployment("shop/web", pod)][..], &needed, &others].concat());
    assert_eq!(set.needs("Deployment shop/web"), needed.map(|object| object.to_string()));
}

#[test]
fn every_kind_of_pod_template_is_read() {
    let spec = "spec: {containers: [{envFrom: [{secretRef: {name: key}}]}]}";
    let set = Ordered::new([
        object("v1 Pod a", spec),
        object("batch/v1 Job a", &format!("spec: {{template: {{{spec}}}}}")),
        object("batch/v1 CronJob a", &format!("spec: {{jobTemplate: {{spec: {{template: {{{spec}}}}}}}}}")),
        object("argoproj.io/v1alpha1 Rollout a", &format!("spec: {{template: {{{spec}}}}}")),
        plain("v1 Secret key"),
    ]);
    for name in ["Pod a", "Job a", "CronJob a", "Rollout a"] {
        assert_eq!(set.needs(name), ["Secret key"]);
    }
}

#[test]
fn pods_keep_their_rights_until_they_are_gone() {
    let set = Ordered::new([
        deployment("ops/web", "serviceAccountName: web"),
        plain("v1 ServiceAccount ops/web"),
        plain("rbac.authorization.k8s.io/v1 ClusterRole reader"),
        binding("direct", "reader", "kind: ServiceAccount, namespace: ops, name: web"),
        binding("group", "reader", "kind: Group, name: 'system:serviceaccounts:ops'"),
        binding("user", "reader", "kind: User, name: 'system:serviceaccount:ops:web'"),
        binding("stranger", "reader", "kind: ServiceAccount, namespace: other, name: web"),
    ]);
    assert_eq!(
        set.needs("Deployment ops/web"),
        ["ClusterRoleBinding direct", "ClusterRoleBinding group", "ClusterRoleBinding user", "ServiceAccount ops/web"]
    );
    assert_eq!(set.needs("ClusterRoleBinding direct"), ["ClusterRole reader", "ServiceAccount ops/web"]);
}

#[test]
fn a_token_follows_its_account_even_if_the_account_lists_it() {
    let set = Ordered::new([
        object("v1 ServiceAccount robot", "secrets: [{name: token}]"),
        object("v1 Secret token", "metadata: {annotations: {kubernetes.io/service-account.name: robot}}"),
    ]);
    assert_eq!(set.needs("Secret token"), ["ServiceAccount robot"]);
}

#[test]
fn claims_ingresses_and_autoscalers_follow_what_they_name() {
    let rules = "[{http: {paths: [{backend: {service: {name: web}}}, {backend: {serviceName: old}}]}}]";
    let set = Ordered::new([
        object("v1 PersistentVolumeClaim data", "spec: {storageClassName: fast, volumeName: disk}"),
        object("networking.k8s.io/v1 Ingress door", &format!("spec: {{ingressClassName: edge, rules: {rules}}}")),
        object(
            "autoscaling/v2 HorizontalPodAutoscaler web",
            "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}",
        ),
        plain("storage.k8s.io/v1 StorageClass fast"),
        plain("v1 PersistentVolume disk"),
        plain("networking.k8s.io/v1 IngressClass edge"),
        plain("v1 Service web"),
        plain("v1 Service old"),
        deployment("web", ""),
    ]);
    assert_eq!(set.needs("PersistentVolumeClaim data"), ["PersistentVolume disk", "StorageClass fast"]);
    assert_eq!(set.needs("Ingress door"), ["IngressClass edge", "Service old", "Service web"]);
    assert_eq!(set.needs("HorizontalPodAutoscaler web"), ["Deployment web"]);
}

fn half_placed() -> [Object; 5] {
    [
        plain("v1 Namespace shop"),
        deployment("bare", "volumes: [{configMap: {name: placed}}]"),
        plain("v1 ConfigMap shop/placed"),
        deployment("shop/placed", "volumes: [{configMap: {name: bare}}]"),
        plain("v1 ConfigMap bare"),
    ]
}

#[test]
fn objects_with_no_namespace_meet_those_that_name_the_default() {
    for default_namespace in [Some("shop"), None] {
        let set = Ordered::in_namespace(half_placed(), default_namespace);
        assert_eq!(set.needs("Deployment bare"), ["ConfigMap shop/placed", "Namespace shop"]);
        assert_eq!(set.needs("Deployment shop/placed"), ["ConfigMap bare", "Namespace shop"]);
    }
    let elsewhere = Ordered::in_namespace(half_placed(), Some("other"));
    assert!(elsewhere.needs("Deployment bare").is_empty());
    assert_eq!(elsewhere.needs("Deployment shop/placed"), ["Namespace shop"]);
}

#[test]
fn a_binding_finds_its_account_when_the_default_namespace_is_unknown() {
    let set = Ordered::new([
        deployment("web", "serviceAccountName: web"),
        plain("v1 ServiceAccount web"),
        binding("web", "view", "kind: ServiceAccount, namespace: from-the-context, name: web"),
    ]);
    assert_eq!(set.needs("Deployment web"), ["ClusterRoleBinding web", "ServiceAccount web"]);
}
