//! A cluster is known by what it is, not by the way to it. North is the 1.34 cluster and south the 1.21 one.

use serde_json::{Value, json};

use super::{
    APP, UP, assert_settled, declare, kill_at, namespace, python_project, recorded_ids, run, state, within,
    write_python,
};
use crate::rig::objects::config_map;
use crate::rig::{Cluster, Kubeconfig, Relay, Relayed, Tunnel, Webhook, Workspace, unique};

const ORCHARD: &str = "
kubeconfig = given['kubeconfig']
if given.get('late'):
    source = k8s.core.v1.ConfigMap('source', metadata={'namespace': 'default'})
    kubeconfig = source.metadata.uid.apply(lambda _: given['kubeconfig'])
provider = k8s.Provider('main', kubeconfig=kubeconfig, cluster_identifier=given.get('identifier'))
options = ResourceOptions(provider=provider)
ns = k8s.core.v1.Namespace('orchard', metadata={'name': given['ns']}, opts=options).metadata.name
k8s.core.v1.ConfigMap('fixed', metadata={'name': 'fixed', 'namespace': ns}, data={'a': 'b'}, opts=options)
if given.get('claim'):
    k8s.core.v1.PersistentVolumeClaim('crates', metadata={'name': 'crates', 'namespace': ns}, opts=options,
        spec={'access_modes': ['ReadWriteOnce'], 'resources': {'requests': {'storage': '1Gi'}}})
else:
    k8s.core.v1.ConfigMap('auto', metadata={'namespace': ns}, data={'a': 'b'}, opts=options)";

fn anything_on(resources: &str) -> Value {
    json!([{"apiGroups": ["*"], "resources": [resources], "verbs": ["*"]}])
}

/// The same namespace on both clusters.
fn twin_namespace(north: &Cluster, south: &Cluster) -> String {
    let name = north.namespace("twin").name;
    south.create(namespace(&name));
    name
}

#[test]
fn a_new_token_context_proxy_or_address_and_a_late_kubeconfig_change_nothing() {
    let cluster = Cluster::shared();
    let (ns, workspace) = (unique("orchard"), python_project(&cluster.with_rules(anything_on("configmaps"))));
    let connect = |kubeconfig: &Kubeconfig, late: bool| {
        let given = json!({"ns": ns, "kubeconfig": kubeconfig.to_string(), "late": late, "claim": true});
        write_python(&workspace, given, ORCHARD);
    };
    let uids = || [cluster.uid("Namespace", &ns), cluster.within(&ns).uid("PersistentVolumeClaim", "crates")];
    connect(cluster.kubeconfig(), false);
    run(&workspace, UP).success();

    let operator = cluster.with_rules(anything_on("*"));
    let (before, mark, token) = (uids(), cluster.mark(), operator.kubeconfig());
    let assert_same = |kubeconfig: &Kubeconfig, late| {
        connect(kubeconfig, late);
        let output = run(&workspace, "up --yes").success().never_says("replace").never_says("delete");
        let writes = operator.writes_since(mark);
        assert!(writes.is_empty(), "{writes:?}");
        assert_eq!(uids(), before);
        output
    };
    assert_same(token, false);
    assert_same(&Kubeconfig { context: "renamed".into(), ..token.clone() }, false);

    // The server's address refuses connections, so whatever went round the proxy would fail.
    let (tunnel, closed) = (Tunnel::new(token), Webhook::reserve());
    let proxied = token.with_cluster_field("proxy-url", tunnel.url());
    assert_same(&proxied.with_cluster_field("server", format!("https://127.0.0.1:{}", closed.port())), false);
    assert!(tunnel.connections() > 0);

    let relay = Relay::new(token);
    assert_same(relay.kubeconfig(), false);
    assert!(!relay.requests().is_empty());
    assert_same(token, true).says("the cluster is not known yet");
}

#[test]
fn another_cluster_behind_the_ambient_context_is_refused_with_or_without_the_right_to_identify_it() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let admins = (north.clone(), south.clone());
    let tenants = (north.with_rules(anything_on("configmaps")), south.with_rules(anything_on("configmaps")));
    for (deployer, stray) in
        [(&admins.0, &admins.1), (&admins.0, &tenants.1), (&tenants.0, &tenants.1), (&tenants.0, &admins.1)]
    {
        let (ns, workspace) = (twin_namespace(&north, &south), Workspace::new(deployer));
        south.within(&ns).create(config_map("dials", json!({"whose": "south"})));
        declare(&workspace, &[within(&ns, config_map("dials", json!({"whose": "north"})))]);
        run(&workspace, &format!("{UP} {APP}")).success();

        workspace.use_cluster(stray);
        let (before, mark) = (state(&workspace, "--app shop"), south.mark());
        for command in
            [&format!("up {APP}"), &format!("up --refresh {APP}"), "refresh --app shop", "destroy --app shop"]
        {
            for stages in ["--yes", "--skip-preview"] {
                let refusal = run(&workspace, &format!("{command} {stages}")).failure().says("--switch-cluster");
                refusal.says(north.kubeconfig().server()).says(south.kubeconfig().server());
            }
        }
        assert_eq!(state(&workspace, "--app shop")["resources"], before["resources"]);
        assert!(stray.writes_since(mark).is_empty());

        for rightful in [&admins.0, &tenants.0] {
            workspace.use_cluster(rightful);
            run(&workspace, &format!("{UP} {APP} --expect-no-changes")).success();
        }
    }
}

#[test]
fn an_interrupted_first_create_is_not_settled_by_asking_another_cluster() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let (ns, relay) = (twin_namespace(&north, &south), Relay::new(&north.with_rules(anything_on("configmaps"))));
    let (workspace, up) = (Workspace::new(&relay), format!("{UP} {APP}"));
    declare(&workspace, &[within(&ns, config_map("dials", json!({"a": "b"})))]);
    assert!(kill_at(&workspace, &relay, &up, 1, Relayed::is_write));

    workspace.use_cluster(&south.with_rules(anything_on("configmaps")));
    run(&workspace, &up).failure().says("--switch-cluster");
    assert!(!south.within(&ns).exists("ConfigMap", "dials"));
    workspace.use_cluster(&relay);
    run(&workspace, &up).success();
    assert_eq!(recorded_ids(&state(&workspace, "--app shop")), [format!("{ns}/dials")]);
}

#[test]
fn a_broken_explicit_kubeconfig_never_falls_back_to_the_ambient_cluster() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let (ns, workspace) = (unique("orchard"), python_project(&south));
    south.namespace("audited");
    let mark = south.mark();
    let connect = |kubeconfig: &str| write_python(&workspace, json!({"ns": ns, "kubeconfig": kubeconfig}), ORCHARD);
    // An empty stack has no identity to stop a fall-back.
    connect("");
    run(&workspace, UP).failure().says("kubeconfig");
    connect(&north.kubeconfig().to_string());
    run(&workspace, UP).success();

    let before = state(&workspace, "");
    for broken in ["clusters: [{name: half", ""] {
        connect(broken);
        run(&workspace, UP).failure().says("kubeconfig");
        assert_eq!(state(&workspace, "")["resources"], before["resources"]);
    }
    let requests = south.requests_since(mark);
    assert!(requests.is_empty(), "{requests:?}");
}

#[test]
fn a_switch_of_the_ambient_cluster_creates_everything_and_lists_what_it_abandons() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let (ns, workspace, relay) = (twin_namespace(&north, &south), Workspace::new(&north), Relay::new(&south));
    declare(&workspace, &["one", "two"].map(|name| within(&ns, config_map(name, json!({"a": "b"})))));
    let up = format!("{UP} {APP}");
    run(&workspace, &up).success();

    workspace.use_cluster(&relay);
    run(&workspace, &format!("preview {APP} --switch-cluster")).success().says("2 to replace").says("abandoned");
    assert!(kill_at(&workspace, &relay, &format!("{up} --switch-cluster"), 1, Relayed::is_write));
    let finished = run(&workspace, &up).success();
    for name in ["one", "two"] {
        let is_listed = |line: &str| line.contains("abandoned") && line.contains(&format!("{ns}/{name}"));
        assert!(finished.text().lines().any(is_listed), "{finished}");
        assert!(north.within(&ns).exists("ConfigMap", name) && south.within(&ns).exists("ConfigMap", name));
    }
    let after = state(&workspace, "--app shop");
    assert_settled(&after);
    assert_eq!(recorded_ids(&after).len(), 2);
    workspace.use_cluster(&north);
    run(&workspace, &up).failure().says("--switch-cluster");
}

#[test]
fn a_switch_empties_the_old_cluster_though_killed_and_a_new_identifier_allows_one() {
    let (north, south) = (Cluster::shared(), Cluster::shared_1_21());
    let (to_north, to_south) = (Relay::new(&north), Relay::new(&south));
    let (ns, workspace) = (unique("orchard"), Workspace::without_cluster());
    workspace.init_project(crate::sdk::Language::Python);
    let connect = |relay: &Relay, identifier: &str| {
        let given = json!({"ns": ns, "kubeconfig": relay.kubeconfig().to_string(), "identifier": identifier});
        write_python(&workspace, given, ORCHARD);
    };
    let assert_only_on = |new: &Cluster, old: &Cluster| {
        assert!(!old.exists("Namespace", &ns));
        let live = new.within(&ns).names("ConfigMap").into_iter().filter(|name| name != "kube-root-ca.crt");
        let expected: Vec<_> = [ns.clone()].into_iter().chain(live.map(|name| format!("{ns}/{name}"))).collect();
        let after = state(&workspace, "");
        assert_eq!((recorded_ids(&after), expected.len()), (expected.iter().map(String::as_str).collect(), 3));
        assert_settled(&after);
    };
    connect(&to_north, "first");
    run(&workspace, UP).success();

    connect(&to_south, "first");
    run(&workspace, UP).failure().says("--switch-cluster");
    assert!(kill_at(&workspace, &to_south, &format!("{UP} --switch-cluster"), 2, Relayed::is_write));
    assert!(kill_at(&workspace, &to_north, UP, 1, Relayed::is_write));
    run(&workspace, UP).success().never_says("abandoned");
    assert_only_on(&south, &north);

    connect(&to_south, "second");
    let mark = south.mark();
    run(&workspace, UP).success().never_says("replace");
    assert!(south.writes_since(mark).is_empty());
    connect(&to_north, "third");
    run(&workspace, UP).success().never_says("abandoned");
    assert_only_on(&north, &south);
}
