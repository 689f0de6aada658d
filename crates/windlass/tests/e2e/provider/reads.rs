//! `.get`, and values that only a controller can give.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Stack, annotated, secret};
use crate::rig::Cluster;
use crate::rig::objects::{config_map, deployment, service};

#[test]
fn a_service_is_read_whole_then_imported_from_its_own_metadata() {
    let mut stack = Stack::of_example(&Cluster::shared(), "read-and-import");
    stack.namespace.create(annotated(service("web", "LoadBalancer"), "theirs", "kept"));
    let before = stack.namespace.wait_for("Service", "web", |it| it["status"]["loadBalancer"]["ingress"].is_array());
    stack.configure("service", &format!("{}/web", stack.namespace));
    assert!(stack.up_writes().is_empty());
    let read =
        json!({"uid": before["metadata"]["uid"], "clusterIP": before["spec"]["clusterIP"], "status": before["status"]});
    assert_eq!(stack.outputs(), read);

    stack.skip_type_checks();
    stack.configure("team", "payments").run("up --yes").success().says("1 to import");
    let after = stack.namespace.get("Service", "web");
    assert_eq!((&after["metadata"]["uid"], &after["spec"]), (&before["metadata"]["uid"], &before["spec"]));
    assert_eq!(after["metadata"]["annotations"], json!({"theirs": "kept", "example.com/team": "payments"}));
    stack.assert_quiet();
}

#[test]
fn a_read_and_an_import_cannot_share_a_name() {
    let stack = Stack::of_python(&Cluster::shared());
    stack.namespace.create(service("web", "ClusterIP"));
    let id = format!("{}/web", stack.namespace);
    stack.program(&format!(
        " live = core.Service.get('web', '{id}')\n core.Service('web', metadata=live.metadata, opts=Options(import_='{id}'))"
    ));
    stack.refused().says("Duplicate resource URN").says("even where one is read with `.get`");
}

#[test]
fn python_reads_any_kind_whole_and_imports_from_live_metadata() {
    let stack = Stack::of_python(&Cluster::shared());
    let namespace = &stack.namespace;
    namespace.create(config_map("dials", json!({"mode": "fast"})));
    namespace.create(secret("keys", json!({"key": "canary-17"})));
    namespace.create(deployment("mill", "sim/ok:1", 2));
    let mill = namespace.wait_for("Deployment", "mill", |it| it["status"]["readyReplicas"] == 2);
    let program = format!(
        "
        mill = k8s.apps.v1.Deployment.get('mill', '{namespace}/mill')
        pulumi.export('mill', [mill.metadata.uid, mill.spec.replicas, mill.status.ready_replicas])
        dials = core.ConfigMap.get('dials', '{namespace}/dials')
        pulumi.export('dials', dials.data)
        pulumi.export('keys', core.Secret.get('keys', '{namespace}/keys').data)
        pulumi.export('phase', core.Namespace.get('here', '{namespace}').status.phase)
        pulumi.export('verbs', k8s.rbac.v1.ClusterRole.get('role', 'system:discovery').rules[0].verbs)
        core.ConfigMap('adopted', metadata=dials.metadata, opts=Options(import_='{namespace}/dials'))"
    );
    let encoded = BASE64_STANDARD.encode("canary-17");
    stack.program(&program).up().never_says(&encoded);
    let expected = json!({"mill": [mill["metadata"]["uid"], 2, 2], "dials": {"mode": "fast"}, "keys": {"key": encoded},
                          "phase": "Active", "verbs": ["get"]});
    assert_eq!(stack.outputs(), expected);
    assert_eq!(namespace.get("ConfigMap", "dials")["data"], expected["dials"]);

    let missing = format!("{program}\n        core.Secret.get('gone', '{namespace}/gone')");
    stack.program(&missing).refused().says(&format!("'{namespace}/gone' does not exist"));
}

fn reads_a_token_and_keeps_it_secret(stack: &Stack) {
    let update = stack.run("up --yes --diff").success().says("token: [secret]");
    let outputs = stack.outputs();
    let token = outputs["token"].as_str().unwrap();
    assert_eq!(stack.namespace.get("Secret", outputs["secret"].as_str().unwrap())["data"]["token"], token);
    update.never_says(token);
    assert!(stack.workspace.stored_files().values().all(|content| !content.contains(token)));
}

#[test]
fn a_declared_token_is_read_and_stays_secret() {
    reads_a_token_and_keeps_it_secret(&Stack::of_example(&Cluster::shared(), "read-token-secret"));
}

#[test]
fn a_token_that_a_controller_made_on_1_21_is_read_and_stays_secret() {
    let stack = Stack::of_example(&Cluster::shared_1_21(), "read-token-secret");
    reads_a_token_and_keeps_it_secret(stack.configure("declareToken", "false"));
}

#[test]
fn an_awaited_annotation_reaches_its_consumer_in_one_run() {
    let stack = Stack::of_example(&Cluster::shared(), "wait-for-annotation");
    stack.run("up --yes --diff").success().says("group: [unknown]");
    let service = stack.namespace.list("Service").remove(0);
    let status = service["metadata"]["annotations"]["cloud.google.com/neg-status"].as_str().unwrap();
    let group = serde_json::from_str::<Value>(status).unwrap()["network_endpoint_groups"]["80"].take();
    assert!(group.is_string());
    assert_eq!(stack.namespace.get("ConfigMap", "backend")["data"]["group"], group);
    assert_eq!(stack.outputs()["group"], group);
    stack.assert_quiet();
}

#[test]
fn late_values_reach_their_consumer_and_a_second_stack_only_reads_them() {
    let stack = Stack::of_python(&Cluster::shared());
    let namespace = &stack.namespace;
    stack.program(
        r"
        wait = {'pulumi.com/waitFor': r'jsonpath={.metadata.annotations.demo\.test/pool}', 'sim/held': 'true'}
        gate = core.Service('gate', metadata={'name': 'gate', 'annotations': wait},
                            spec={'type': 'LoadBalancer', 'ports': [{'port': 80}]})
        data = {'pool': gate.metadata.annotations['demo.test/pool'], 'ip': gate.status.load_balancer.ingress[0].ip}
        core.ConfigMap('routes', metadata={'name': 'routes'}, data=data)",
    );
    let mut update = stack.spawn("up --yes");
    update.wait_until("the Service", |_| namespace.exists("Service", "gate"));
    crate::rig::consistently(std::time::Duration::from_secs(3), "the consumer waits", || {
        !namespace.exists("ConfigMap", "routes")
    });
    namespace.patch("Service", "gate/status", json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}));
    let gate = namespace.annotate("Service", "gate", "demo.test/pool", "pool-7");
    update.wait().success();
    assert_eq!(namespace.get("ConfigMap", "routes")["data"], json!({"pool": "pool-7", "ip": "192.0.2.7"}));
    stack.assert_quiet();

    let reader = Stack::of_python(&stack.cluster);
    reader.program(&format!(
        "
        gate = core.Service.get('gate', '{namespace}/gate')
        pool, ip = gate.metadata.annotations['demo.test/pool'], gate.status.load_balancer.ingress[0].ip
        pulumi.export('seen', [pool, gate.spec.type, ip])"
    ));
    reader.up();
    assert_eq!(reader.outputs()["seen"], json!(["pool-7", "LoadBalancer", "192.0.2.7"]));
    reader.run("destroy --yes").success();
    assert_eq!(namespace.get("Service", "gate"), gate);
}
