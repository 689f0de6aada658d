//! The provider's settings, but for those about ownership and rendering.

use serde_json::json;

use super::{Stack, verbs, with};
use crate::rig::objects::gadget;
use crate::rig::{Action, Cluster, Relay};

#[test]
fn context_cluster_and_namespace_choose_where_objects_go() {
    let cluster = Cluster::shared();
    let (stack, relay, other) = (Stack::of_python(&cluster), Relay::new(&cluster), cluster.namespace("other"));
    let direct = cluster.kubeconfig();
    let context =
        |name, namespace| json!({"name": name, "context": {"cluster": "direct", "user": "u", "namespace": namespace}});
    let kubeconfig = json!({
        "current-context": "first", "users": [{"name": "u", "user": direct.user}],
        "contexts": [context("first", &stack.namespace), context("second", &other)],
        "clusters": [{"name": "direct", "cluster": direct.cluster}, {"name": "relayed", "cluster": relay.kubeconfig().cluster}],
    });
    stack.workspace.write_file("two.json", kubeconfig.to_string());
    stack.program(&format!(
        "
        def put(name, **settings):
            provider = k8s.Provider(name, **{{'kubeconfig': 'two.json', **settings}})
            core.ServiceAccount(name, metadata={{'name': name}}, opts=Options(provider=provider))
        put('inline', kubeconfig=open('two.json').read())
        put('context', context='second')
        put('cluster', cluster='relayed')
        put('namespace', namespace='{other}')"
    ));
    stack.up();
    assert_eq!(stack.namespace.names("ServiceAccount"), ["cluster", "default", "inline"]);
    assert_eq!(other.names("ServiceAccount"), ["context", "default", "namespace"]);
    let relayed: Vec<_> = relay.requests().into_iter().filter(|request| request.is_write()).collect();
    assert!(matches!(&relayed[..], [write] if write.path().ends_with("/cluster")));
    let token = direct.user["token"].as_str().unwrap();
    assert!(stack.workspace.stored_files().values().all(|content| !content.contains(token)));
}

#[test]
fn mutable_settings_edit_generated_configuration_in_place() {
    let stack = Stack::of_python(&Cluster::shared());
    let declare = |value: &str| {
        stack.program(&format!(
            " core.ConfigMap('dials', data={{'a': '{value}'}})\n core.Secret('keys', string_data={{'a': '{value}'}})"
        ))
    };
    declare("1").up();
    assert_eq!(declare("2").plan(), ["replace dials", "replace keys"]);
    assert_eq!(stack.configure("kubernetes:enableConfigMapMutable", "true").plan(), ["replace keys", "update dials"]);
    assert_eq!(verbs(&stack.configure("kubernetes:enableSecretMutable", "true").up_writes()), ["patch"; 2]);
}

#[test]
fn an_unreachable_cluster_is_an_error_unless_a_setting_skips_or_forgets_its_objects() {
    let cluster = Cluster::shared();
    let mut stack = Stack::of_manifests(&cluster);
    let dials = |value| [crate::rig::objects::config_map("dials", json!({"a": value}))];
    stack.declare(&dials("1")).up();
    // This webhook never listens, so its port refuses connections.
    let closed = crate::rig::Webhook::reserve();
    let server = format!("https://127.0.0.1:{}", closed.port());
    stack.workspace.use_cluster(&cluster.kubeconfig().with_cluster_field("server", server));
    stack.declare(&dials("2")).try_up().failure().says("cannot reach the cluster");

    stack.workspace.set_env("PULUMI_K8S_SKIP_UPDATE_UNREACHABLE", "true");
    stack.up().says("going on without it").never_says("updated");
    stack.run("destroy --skip-preview").failure().says("cannot reach the cluster");
    stack.workspace.set_env("PULUMI_K8S_DELETE_UNREACHABLE", "true");
    stack.run("destroy --skip-preview").success().says("deleted");
    assert_eq!(stack.namespace.get("ConfigMap", "dials")["data"]["a"], "1");
}

#[test]
fn client_settings_limit_the_time_and_the_rate_of_requests() {
    let cluster = Cluster::shared();
    let (mut stack, relay) = (Stack::of_manifests(&cluster), Relay::new(&cluster));
    stack.workspace.use_cluster(&relay);
    let objects: Vec<_> = ["a", "b", "c", "d"].map(|name| crate::rig::objects::config_map(name, json!({}))).into();
    stack.workspace.set_env("PULUMI_K8S_CLIENT_QPS", "2").set_env("PULUMI_K8S_CLIENT_BURST", "1");
    let limited = stack.declare(&objects).preview();
    let spacing = std::time::Duration::from_millis(500);
    assert!(limited.elapsed >= spacing * (relay.requests().len() as u32 - 1), "{limited}");

    // With no timeout, the request that is never answered would hold the run until the default one.
    stack.workspace.remove_env("PULUMI_K8S_CLIENT_QPS").set_env("PULUMI_K8S_CLIENT_TIMEOUT", "10");
    relay.intercept_once(|request| request.is_dry_run(), Action::WithholdReply);
    assert!(stack.preview().elapsed < std::time::Duration::from_secs(100));
}

#[test]
fn await_all_heeds_the_conditions_of_any_kind() {
    let mut stack = Stack::of_manifests(&Cluster::shared());
    let api_version = format!("{}/v1", stack.install_gadgets(&["v1"], |_| {}));
    let relay = |size| [with(gadget(&api_version, "relay", json!({})), "spec.size", size)];
    stack.declare(&relay(1)).up();
    let status = |ready| json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}});
    let kind = format!("{api_version}/Gadget");
    stack.namespace.patch(&kind, "relay/status", status("False"));
    stack.declare(&relay(2)).up();

    stack.workspace.set_env("PULUMI_K8S_AWAIT_ALL", "true");
    let hasty = relay(3).map(|object| super::annotated(object, "pulumi.com/timeoutSeconds", "1"));
    stack.declare(&hasty).try_up().failure().says("Ready");
    stack.namespace.patch(&kind, "relay/status", status("True"));
    stack.up();
}

#[test]
fn mistaken_settings_are_named_and_strict_mode_forbids_the_default_provider() {
    let stack = Stack::of_python(&Cluster::shared());
    stack.program(" core.ConfigMap('dials')");
    stack.configure("kubernetes:namspace", "a").configure("kubernetes:suppressHelmHookWarnings", "true");
    stack.preview().says("no setting `namspace`").never_says("suppressHelmHookWarnings");
    stack.configure("kubernetes:strictMode", "true").refused().says("forbids the default Kubernetes provider");
    stack.configure("kubernetes:strictMode", "maybe").refused().says("`strictMode` must be true or false");
}

#[test]
fn a_new_cluster_identifier_allows_a_move_to_another_cluster() {
    let (here, there) = (Cluster::shared(), Cluster::shared_1_21());
    let stack = Stack::of_python(&here);
    there.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": stack.namespace}}));
    stack.program(" core.ConfigMap('dials', metadata={'name': 'dials'})");
    stack.configure("kubernetes:clusterIdentifier", "here").up();
    stack.workspace.use_cluster(&there);
    stack.try_up().failure().says("is another one");
    stack.configure("kubernetes:clusterIdentifier", "there").up();
    assert!(there.within(&stack.namespace.name).exists("ConfigMap", "dials"));
}
