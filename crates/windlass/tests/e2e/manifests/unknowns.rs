//! A chart whose values or cluster a preview does not know.

use super::render::{MARKER, rendered};
use crate::charts::{helm_4, use_tools, write_chart};
use crate::rig::{Cluster, Relay, Workspace};
use crate::sdk::Language;

const CHILDREN: [(&str, &str); 3] =
    [("Secret", "shop-login"), ("ConfigMap", "shop-settings"), ("Deployment", "shop-web")];
const GATE: &str = "
    const gate = new k8s.core.v1.Service('gate', {metadata: {name: 'gate', namespace}, spec: {ports: [{port: 80}]}});
    greeting = exports.address = gate.spec.clusterIP;";
/// The kubeconfig comes from something that does not exist yet, and is all that the program exports.
const NEW_CLUSTER: &str = "
    const cluster = new pulumi.dynamic.Resource({create: async () => ({id: '1'})}, 'cluster', {kubeconfig: undefined});
    provider = new k8s.Provider('later', {kubeconfig: cluster.kubeconfig});
    module.exports = cluster.kubeconfig;";

#[test]
fn what_is_unknown_is_neither_deleted_nor_text() {
    let cluster = Cluster::shared();
    let (shop, relay) = (cluster.namespace("unknowns"), Relay::new(&cluster));
    let mut workspace = Workspace::new(&relay);
    use_tools(&mut workspace, &helm_4());
    workspace.init_project(Language::JavaScript);
    write_chart(&workspace, "chart");
    let declare = |more: &str| {
        let program = format!(
            "const pulumi = require('@pulumi/pulumi'), k8s = require('@pulumi/kubernetes'), namespace = '{shop}';
             let greeting = 'hello', provider;
             {more}
             new k8s.helm.v4.Chart('shop', {{chart: './chart', namespace, skipCrds: true, values: {{greeting}}}}, {{provider}});"
        );
        workspace.write_program(Language::JavaScript, program);
    };
    // Split into characters, the marker would show as entries numbered up to 35.
    let run = |command: &str| workspace.run(command.split(' ')).success().never_says(MARKER).never_says(" 35:");
    let uids = || CHILDREN.map(|(kind, name)| shop.uid(kind, name));
    declare("");
    run("up --skip-preview");
    let deployed = uids();

    declare(GATE);
    let preview = run("preview --diff").says("address: [unknown]").says("some of its inputs are not known yet");
    preview.says("1 to create").never_says("to delete");
    run("up --skip-preview");
    assert_eq!(uids(), deployed);
    let address = &shop.get("Service", "gate")["spec"]["clusterIP"];
    assert_eq!(&shop.get("ConfigMap", "shop-settings")["data"]["greeting"], address);

    let seen = relay.requests().len();
    let objects = rendered(&workspace, &run("render"));
    assert_eq!(objects.iter().filter(|object| object["data"]["greeting"] == *address).count(), 1);
    assert_eq!(objects.len(), 4);
    declare(NEW_CLUSTER);
    run("stack init fresh");
    run("preview --diff").says("the cluster is not known yet").stdout_has("[unknown]").never_says("to delete");
    assert_eq!(relay.requests().len(), seen);
    assert!(workspace.stored_files().values().all(|content| !content.contains(MARKER)));
    assert!(relay.requests().iter().all(|request| !format!("{} {:?}", request.uri, request.body).contains(MARKER)));
}
