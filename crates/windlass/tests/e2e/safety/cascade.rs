//! Deleting a Namespace or a CRD, or replacing a claim, needs consent for what it would take along.

use serde_json::{Value, json};

use super::{APP, UP, declare, namespace, python_project, run, within, write_python};
use crate::rig::objects::{claim, config_map, deployment, gadget, gadget_crd, service, workload};
use crate::rig::{Action, Cluster, Output, Relay, Workspace, unique};

const CLAIM: &str = "PersistentVolumeClaim";
const CRD: &str = "CustomResourceDefinition";

#[track_caller]
fn up(workspace: &Workspace, flags: &str) -> Output {
    run(workspace, &format!("up --yes {APP} {flags}"))
}

/// A set of manifests may not be empty.
fn anchor() -> Value {
    within(&"default", config_map(&unique("anchor"), json!({"a": "b"})))
}

fn kubectl_apply(cluster: &Cluster, objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    cluster.kubectl_with_input(["apply", "--validate=false", "-f", "-"], &list.to_string()).success();
}

fn owned_by(owner: &Value, mut object: Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner}") };
    let (api_version, kind, name, uid) = (&owner["apiVersion"], &owner["kind"], &metadata["name"], &metadata["uid"]);
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid}]);
    object
}

#[test]
fn foreign_objects_stop_the_delete_of_a_namespace_and_a_crd_until_the_cascade_is_allowed() {
    let cluster = Cluster::shared();
    let (meadow, elsewhere, group) = (unique("meadow"), cluster.namespace("elsewhere"), unique("demo") + ".test");
    let (workspace, anchor, bystander) = (Workspace::new(&cluster), anchor(), anchor());
    declare(&workspace, &[anchor.clone(), bystander, namespace(&meadow), gadget_crd(&group, &["v1"])]);
    up(&workspace, "").success();
    let [one, two] = ["one", "two"].map(|name| within(&elsewhere, gadget(&format!("{group}/v1"), name, json!({}))));
    kubectl_apply(&cluster, &[within(&meadow, claim("hay")), one, two]);

    declare(&workspace, &[anchor]);
    let mark = cluster.mark();
    let preview = run(&workspace, &format!("preview {APP}")).says("--allow-cascade").never_says("deprecated");
    let preview = preview.says(&format!("{CLAIM} {meadow}/hay")).never_says("kube-root-ca.crt");
    preview.says(&format!("Gadget {elsewhere}/one")).says(&format!("Gadget {elsewhere}/two"));
    for line in [&format!("up --yes {APP}"), &format!("{UP} {APP}"), "destroy --skip-preview --app shop"] {
        run(&workspace, line).failure().says("--allow-cascade");
    }
    let writes = cluster.writes_since(mark);
    assert!(writes.is_empty(), "{writes:?}");
    let targets = [("Namespace", meadow), (CRD, format!("gadgets.{group}"))];
    assert!(targets.iter().all(|(kind, name)| cluster.get(kind, name)["metadata"]["deletionTimestamp"].is_null()));

    up(&workspace, "--allow-cascade").success();
    assert!(!targets.iter().any(|(kind, name)| cluster.exists(kind, name)));
}

#[test]
fn destroying_a_whole_stack_needs_no_consent_for_what_came_of_it() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let (meadow, group, workspace) = (unique("meadow"), unique("demo") + ".test", Workspace::new(&cluster));
        let (api_version, mut database) = (format!("{group}/v1"), workload("StatefulSet", "db", "sim/ok"));
        database["spec"]["serviceName"] = "db".into();
        database["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
        let ours = gadget(&api_version, "ours", json!({}));
        let inside = [database, deployment("web", "sim/ok", 1), service("web", "ClusterIP"), claim("disk"), ours];
        let outside = [namespace(&meadow), gadget_crd(&group, &["v1"])];
        declare(&workspace, &[&inside.map(|object| within(&meadow, object))[..], &outside].concat());
        up(&workspace, "--skip-preview").success();

        // As operators would: an instance for each pod, and a Secret that nothing owns.
        let api = cluster.within(&meadow);
        let mut pod = api.list_labelled("Pod", "app=web").remove(0);
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        api.create(owned_by(&pod, gadget(&api_version, "derived", json!({}))));
        api.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "generated"}}));

        let destroyed = run(&workspace, "destroy --yes --app shop").success().never_says("--allow-cascade");
        let destroyed = destroyed.says(&format!("{meadow}/generated")).says(&format!("{meadow}/data-db-0"));
        let unmentioned = ["derived", "ServiceAccount", "default-token", "Endpoint", "ReplicaSet", "deprecated"];
        unmentioned.into_iter().fold(destroyed, Output::never_says);
        assert!(!cluster.exists("Namespace", &meadow));
    }
}

#[test]
fn a_chain_of_owners_is_followed_outside_what_is_deleted_and_other_deletes_list_nothing() {
    let cluster = Cluster::shared();
    let (ns, group, workspace) = (cluster.namespace("chain"), unique("demo") + ".test", Workspace::new(&cluster));
    let [root, spare] = ["root", "spare"].map(|name| within(&ns, config_map(name, json!({"a": "b"}))));
    let crd = gadget_crd(&group, &["v1"]);
    declare(&workspace, &[root.clone(), crd.clone(), spare]);
    up(&workspace, "--skip-preview").success();
    let link = ns.create(owned_by(&ns.get("ConfigMap", "root"), config_map("link", json!({}))));
    ns.create(owned_by(&link, gadget(&format!("{group}/v1"), "leaf", json!({}))));

    declare(&workspace, &[root.clone(), crd]);
    let mark = cluster.mark();
    up(&workspace, "").success().says("1 deleted");
    let requests = cluster.requests_since(mark);
    assert!(!requests.iter().any(|request| request.verb == "list" || request.uri == "/apis"), "{requests:?}");

    declare(&workspace, &[root]);
    up(&workspace, "").success().says(&format!("Gadget {ns}/leaf"));
}

#[test]
fn what_the_stack_still_declares_is_not_deleted_with_its_namespace_or_its_replaced_crd() {
    let cluster = Cluster::shared();
    let (meadow, group, workspace) = (unique("meadow"), unique("demo") + ".test", Workspace::new(&cluster));
    let (mut crd, kept) = (gadget_crd(&group, &["v1"]), within(&meadow, config_map("kept", json!({"a": "b"}))));
    declare(&workspace, &[namespace(&meadow), crd.clone(), kept.clone()]);
    up(&workspace, "--skip-preview").success();
    cluster.within(&meadow).create(gadget(&format!("{group}/v1"), "theirs", json!({})));

    let mark = cluster.mark();
    declare(&workspace, &[crd.clone(), kept.clone()]);
    up(&workspace, "--skip-preview").failure().says(&format!("ConfigMap {meadow}/kept")).says("--allow-cascade");
    crd["spec"]["scope"] = "Cluster".into();
    declare(&workspace, &[namespace(&meadow), crd, kept]);
    for flags in ["", "--skip-preview"] {
        up(&workspace, flags).failure().says(&format!("Gadget {meadow}/theirs")).says("--allow-cascade");
    }
    let writes = cluster.writes_since(mark);
    assert!(writes.is_empty(), "{writes:?}");
}

#[test]
fn a_retained_object_needs_consent_and_a_second_providers_objects_do_not() {
    const PROGRAM: &str = "
ns = k8s.core.v1.Namespace('meadow', metadata={'name': given['ns']})
provider = k8s.Provider('inside', namespace=ns.metadata.name)
options = ResourceOptions(provider=provider, retain_on_delete=given['retain'])
k8s.core.v1.ConfigMap('notes', metadata={'name': 'notes'}, data={'a': 'b'}, opts=options)";
    let cluster = Cluster::shared();
    let (meadow, workspace) = (unique("meadow"), python_project(&cluster));
    write_python(&workspace, json!({"ns": meadow, "retain": true}), PROGRAM);
    run(&workspace, UP).success();
    run(&workspace, "destroy --yes").failure().says(&format!("ConfigMap {meadow}/notes")).says("--allow-cascade");
    write_python(&workspace, json!({"ns": meadow, "retain": false}), PROGRAM);
    run(&workspace, UP).success();
    run(&workspace, "destroy --yes").success().never_says("warning");
}

#[test]
fn replacing_a_claim_needs_consent_only_if_it_is_bound() {
    let cluster = Cluster::shared();
    let (ns, mut workspace) = (cluster.namespace("claims"), Workspace::new(&cluster));
    let with_modes = |bound: &str, pending: &str| {
        let [mut first, mut second] = ["bound", "pending"].map(|name| within(&ns, claim(name)));
        (first["spec"]["accessModes"], second["spec"]["accessModes"]) = (json!([bound]), json!([pending]));
        second["metadata"]["annotations"] = json!({"sim/held": "true", "pulumi.com/skipAwait": "true"});
        [first, second]
    };
    declare(&workspace, &with_modes("ReadWriteOnce", "ReadWriteOnce"));
    up(&workspace, "--skip-preview").success();
    let before = ns.wait_for(CLAIM, "bound", |claim| claim["status"]["phase"] == "Bound");
    declare(&workspace, &with_modes("ReadWriteOnce", "ReadWriteMany"));
    up(&workspace, "").success().says("1 replaced");

    declare(&workspace, &with_modes("ReadWriteMany", "ReadWriteMany"));
    for flags in ["", "--skip-preview"] {
        up(&workspace, flags).failure().says(before["spec"]["volumeName"].as_str().unwrap()).says("--allow-cascade");
    }
    assert_eq!(ns.get(CLAIM, "bound")["metadata"], before["metadata"]);
    workspace.set_env("WINDLASS_ALLOW_CASCADE", "true");
    up(&workspace, "").success().says("1 replaced");
    assert_ne!(ns.uid(CLAIM, "bound"), before["metadata"]["uid"]);
}

#[test]
fn what_may_not_be_listed_is_a_warning_and_lists_fetch_only_metadata() {
    let cluster = Cluster::shared();
    let rules = json!([{"apiGroups": [""], "resources": ["namespaces", "persistentvolumeclaims"], "verbs": ["*"]}]);
    let relay = Relay::new(&cluster.with_rules(rules));
    let (meadow, workspace) = (unique("meadow"), Workspace::new(&relay));
    declare(&workspace, &[namespace(&meadow)]);
    up(&workspace, "--skip-preview").success();

    relay.intercept(|request| match request.path().rsplit('/').next() {
        Some("persistentvolumeclaims") => Action::error(400, "BadRequest", "not today"),
        _ => Action::Pass,
    });
    run(&workspace, "destroy --yes --app shop").failure().says("not today").says("--allow-cascade");

    // What the aggregator answers for an APIService whose Service is gone.
    let broken = Action::Fake { status: 503, headers: Vec::new(), body: "service unavailable\n".into() };
    relay.intercept(move |request| if request.path() == "/apis/batch/v1" { broken.clone() } else { Action::Pass });
    run(&workspace, "destroy --skip-preview --app shop").success().says("could not be listed: batch/v1, ConfigMap");
    let mut lists = relay.requests();
    lists.retain(|request| request.path().contains(&format!("/namespaces/{meadow}/")));
    assert!(lists.len() > 20 && !lists.iter().any(|request| request.path().ends_with("/events")));
    assert!(lists.iter().all(|list| list.headers["accept"].to_str().unwrap().contains("PartialObjectMetadataList")));
}
