use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn independent_objects_depend_on_their_namespace_alone() {
    let maps = (0..1000).map(|number| plain(&format!("v1 ConfigMap shop/map-{number}")));
    assert_eq!(Ordered::new(Vec::from_iter(maps.chain([plain("v1 Namespace shop")]))).edge_count(), 1000);
}

#[test]
fn many_instances_follow_many_workloads_by_few_edges() {
    let workloads = (0..100).map(|number| deployment(&format!("worker-{number}"), ""));
    let instances = (0..1000).map(|number| plain(&format!("example.com/v1 Gadget gadget-{number}")));
    let set = Ordered::new(Vec::from_iter(workloads.chain(instances).chain([gadget_crd()])));
    assert!(set.edge_count() < 2200, "{}", set.edge_count());
    assert!((100..1100).all(|instance| set.ancestors(instance).range(..100).count() == 100));
}

/// Objects that refer to each other in every direction.
fn tangle() -> Vec<Object> {
    let pod = "serviceAccountName: keeper, volumes: [{secret: {secretName: token}}, {secret: {secretName: sealed}}]";
    let mut objects = vec![
        plain("v1 Namespace ops"),
        gadget_crd(),
        keeper_service(),
        deployment("ops/keeper", pod),
        object("v1 ServiceAccount ops/keeper", "imagePullSecrets: [{name: token}]"),
        object("v1 Secret ops/token", "metadata: {annotations: {kubernetes.io/service-account.name: keeper}}"),
        plain("example.com/v1 SealedSecret ops/sealed"),
        binding("admin", "cluster-admin", "kind: Group, name: 'system:serviceaccounts'"),
    ];
    let rules = [("*", "*"), ("", "namespaces"), ("", "pods"), ("", "services"), ("example.com", "*")];
    objects.extend(rules.iter().enumerate().map(|(number, (group, name))| webhook(&format!("w{number}"), group, name)));
    for number in 0..12 {
        objects.push(deployment(&format!("ops/worker-{number}"), pod));
        objects.push(object(
            &format!("example.com/v1 Gadget ops/gadget-{number}"),
            &format!(
                "spec: {{scaleTargetRef: {{apiVersion: example.com/v1, kind: Gadget, name: gadget-{}}}}}",
                11 - number
            ),
        ));
    }
    objects
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn inferred_edges_make_no_cycle_and_wait_only_for_crds(
        objects in prop::sample::subsequence(tangle(), 20..=37).prop_shuffle(),
    ) {
        let set = Ordered::new(objects);
        for (index, edges) in set.edges.iter().enumerate() {
            prop_assert!(!set.ancestors(index).contains(&index));
            for edge in edges.iter().filter(|edge| edge.wait == Wait::Ready) {
                prop_assert_eq!(set.objects[edge.on].kind(), "CustomResourceDefinition");
            }
        }
    }
}
