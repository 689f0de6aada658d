use super::*;

const READY_CRD: &str = "ready CustomResourceDefinition gadgets.example.com";

/// A Deployment with its own account, which has `verb` on everything in `group`.
fn operator(name: &str, group: &str, verb: &str) -> [Object; 3] {
    let rules = format!("rules: [{{apiGroups: ['{group}'], resources: ['*'], verbs: ['{verb}']}}]");
    [
        deployment(&format!("ops/{name}"), &format!("serviceAccountName: {name}")),
        object(&format!("rbac.authorization.k8s.io/v1 ClusterRole {name}"), &rules),
        binding(name, name, &format!("kind: ServiceAccount, namespace: ops, name: {name}")),
    ]
}

fn gadget() -> Object {
    plain("example.com/v1 Gadget ops/one")
}

#[test]
fn an_instance_comes_after_its_webhook_controller_crd_and_namespace() {
    let set = Ordered::new([
        gadget(),
        webhook("check", "example.com", "gadgets"),
        deployment("ops/keeper", ""),
        keeper_service(),
        gadget_crd(),
        plain("v1 Namespace ops"),
    ]);
    let check = "ValidatingWebhookConfiguration check";
    assert_eq!(set.needs("Gadget ops/one"), ["Deployment ops/keeper", "Namespace ops", check, READY_CRD]);
    assert_eq!(set.needs(check), ["Deployment ops/keeper", "Service ops/keeper"]);
    assert!(set.needs("CustomResourceDefinition gadgets.example.com").is_empty());
}

#[test]
fn the_right_to_change_a_kind_singles_out_its_controller() {
    let operators = [operator("keeper", "example.com", "patch"), operator("reader", "example.com", "watch")].concat();
    let with_crd = Ordered::new([&operators[..], &[gadget(), gadget_crd()]].concat());
    assert_eq!(with_crd.needs("Gadget ops/one"), ["Deployment ops/keeper", READY_CRD]);
    let without_crd = Ordered::new([&operators[..], &[gadget()]].concat());
    assert_eq!(without_crd.needs("Gadget ops/one"), ["Deployment ops/keeper"]);
}

#[test]
fn an_administrator_does_not_rule_out_other_controllers() {
    let set =
        Ordered::new([&operator("admin", "*", "*")[..], &[deployment("ops/b", ""), gadget(), gadget_crd()]].concat());
    assert_eq!(set.needs("Gadget ops/one"), ["Deployment ops/admin", "Deployment ops/b", READY_CRD]);
}

#[test]
fn an_application_is_not_taken_for_the_controller_of_a_kind_from_elsewhere() {
    assert!(Ordered::new([gadget(), deployment("ops/web", "")]).needs("Gadget ops/one").is_empty());
}

#[test]
fn a_guess_never_puts_an_instance_behind_a_wait_for_readiness() {
    // `db` may need the Secret that the Gadget's controller makes.
    let web = deployment_with("ops/web", "", &depends_on("apps/namespaces/ops/Deployment/db"));
    let set = Ordered::new([gadget(), gadget_crd(), web, deployment("ops/db", "")]);
    assert_eq!(set.needs("Gadget ops/one"), ["Deployment ops/db", READY_CRD]);
}

#[test]
fn a_webhook_for_pods_precedes_every_workload_but_its_own() {
    let set = Ordered::new([
        webhook("inject", "", "pods"),
        webhook("exec", "", "pods/exec"),
        keeper_service(),
        deployment("ops/keeper", ""),
        deployment("shop/web", ""),
    ]);
    assert_eq!(set.needs("Deployment shop/web"), ["ValidatingWebhookConfiguration inject"]);
    assert!(set.needs("Deployment ops/keeper").is_empty());
}

#[test]
fn a_webhook_for_everything_does_not_hold_back_what_its_server_may_need() {
    let set = Ordered::new([
        webhook("all", "*", "*"),
        keeper_service(),
        gadget_crd(),
        plain("v1 ConfigMap ops/settings"),
        plain("v1 ConfigMap shop/settings"),
    ]);
    assert_eq!(set.needs("ConfigMap shop/settings"), ["ValidatingWebhookConfiguration all"]);
    assert!(set.needs("ConfigMap ops/settings").is_empty());
    assert!(set.needs("CustomResourceDefinition gadgets.example.com").is_empty());
}

#[test]
fn a_webhooks_own_certificate_comes_before_it() {
    let set = Ordered::new([
        webhook("check", "cert-manager.io", "*"),
        keeper_service(),
        deployment("ops/keeper", "volumes: [{secret: {secretName: tls}}]"),
        object("cert-manager.io/v1 Certificate ops/serving", "spec: {secretName: tls, issuerRef: {name: own}}"),
        plain("cert-manager.io/v1 Issuer ops/own"),
    ]);
    assert_eq!(set.needs("Deployment ops/keeper"), ["Certificate ops/serving"]);
    assert_eq!(set.needs("Certificate ops/serving"), ["Issuer ops/own"]);
    assert!(set.needs("Issuer ops/own").is_empty());
}

#[test]
fn an_aggregated_api_sits_between_its_server_and_its_objects() {
    let spec = "spec: {group: example.com, service: {namespace: ops, name: keeper}}";
    let api = object("apiregistration.k8s.io/v1 APIService v1.example.com", spec);
    let set =
        Ordered::new([gadget(), api, keeper_service(), deployment("ops/keeper", ""), deployment("shop/keeper", "")]);
    assert_eq!(set.needs("APIService v1.example.com"), ["Deployment ops/keeper", "Service ops/keeper"]);
    assert_eq!(set.needs("Gadget ops/one"), ["APIService v1.example.com"]);
}

#[test]
fn instances_come_after_the_server_that_converts_them() {
    let crd = object(
        "apiextensions.k8s.io/v1 CustomResourceDefinition gadgets.example.com",
        "spec: {group: example.com, names: {kind: Gadget}, \
         conversion: {webhook: {clientConfig: {service: {namespace: ops, name: keeper}}}}}",
    );
    assert_eq!(
        Ordered::new([gadget(), crd, keeper_service()]).needs("Gadget ops/one"),
        ["Service ops/keeper", READY_CRD]
    );
}
