//! `renderYamlToDirectory`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::Stack;
use crate::rig::Cluster;

fn rendered(stack: &Stack) -> Vec<String> {
    let root = stack.workspace.path("out");
    let files = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.path().strip_prefix(&root).unwrap().display().to_string()).collect()
}

#[test]
fn objects_are_rendered_to_private_files_that_follow_the_program() {
    let stack = Stack::of_python(&Cluster::shared());
    let declare = |value: &str, patch: &str, always: &str| {
        stack.program(&format!(
            "
        out = Options(provider=k8s.Provider('out', render_yaml_to_directory='out', namespace='shop', always_render={always}))
        data = {{'on': 'yes', 'mode': '0644', 'when': '12:30', 'size': '1e3', 'text': 'a\\n---\\n', 'value': '{value}'}}
        core.ConfigMap('dials', metadata={{'name': 'dials'}}, data=data, opts=out)
        core.Secret('keys', string_data={{'key': '{value}'}}, opts=out)
        core.NamespacePatch('{patch}', metadata={{'name': 'shop', 'labels': {{'a': 'b'}}}},
                            opts=out.merge(Options(aliases=[pulumi.Alias(name='label')])))
        spec = {{'group': 'demo.test', 'scope': 'Cluster', 'names': {{'kind': 'Region', 'plural': 'regions'}}, 'versions': []}}
        k8s.apiextensions.v1.CustomResourceDefinition('crd', metadata={{'name': 'regions.demo.test'}}, spec=spec, opts=out)"
        ))
    };
    let mark = stack.cluster.mark();
    declare("1", "label", "None").preview();
    assert!(rendered(&stack).is_empty());
    stack.up().says("rendered in clear");
    stack.run("drift").exits_with(1).says("renders it to a file");
    let first = rendered(&stack);
    let expected = [
        "0-crd/apiextensions.k8s.io_v1-customresourcedefinition-default-regions.demo.test.yaml",
        "1-manifest/v1-configmap-shop-dials.yaml",
        "1-manifest/v1-namespace-default-shop-patch-label.yaml",
    ];
    assert!(first.len() == 4 && first[..3] == expected, "{first:?}");
    let dials = stack.workspace.path("out").join(expected[1]);
    assert_eq!(fs::metadata(&dials).unwrap().permissions().mode() & 0o777, 0o600);

    declare("2", "renamed", "None").up();
    let second = rendered(&stack);
    assert!(second.len() == 4 && second[3] != first[3], "{second:?}");
    let read_back = stack.cluster.kubectl(["label", "--local", "-o", "json", "a=b", "-f", dials.to_str().unwrap()]);
    let data = json!({"on": "yes", "mode": "0644", "when": "12:30", "size": "1e3", "text": "a\n---\n", "value": "2"});
    assert_eq!(read_back.success().json()["data"], data);

    fs::remove_file(&dials).unwrap();
    stack.up();
    assert!(!dials.exists());
    declare("2", "renamed", "True").up();
    assert!(dials.exists());
    stack.run("destroy --yes").success();
    assert!(rendered(&stack).is_empty());
    assert!(stack.cluster.requests_since(mark).is_empty());
}
