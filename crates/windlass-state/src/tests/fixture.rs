//! The files in `fixtures/v1` stand for the state that users have on disk. They must never be regenerated.

use serde_json::json;
use windlass_model::{Links, ObjectKey, ResourceOptions, STACK_TYPE, Stage, Timeouts, map_from_json};

use super::*;

const LINEAGE: &str = "5f0c1d7e9b3a4c62a8e4d1f07b6c2a93";

pub(super) fn home() -> Home {
    let home = Home::new();
    for file in descendants(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1")) {
        fs::copy(&file, home.path("").join(file.file_name().unwrap())).unwrap();
    }
    home
}

fn root() -> Resource {
    let mut root = Resource::new(urn(STACK_TYPE, "shop-dev"), Role::Component);
    root.outputs = map_from_json(json!({
        "numbers": [9_007_199_254_740_993_u64, -1, 0.1],
        "plain": {"$ref": null, "$secret": true, "text": "é\n"},
    }));
    root.outputs.insert("password".into(), secret("hunter2"));
    root
}

fn provider() -> Resource {
    let urn = urn("pulumi:providers:kubernetes", "default");
    Resource { id: Some("p-1".into()), ..Resource::new(urn, Role::Provider) }
}

fn service(name: &str, role: Role, stage: Stage) -> Resource {
    Resource {
        stage,
        id: Some(format!("shop/{name}")),
        links: Links { parent: Some(EntryId(1)), provider: Some(EntryId(2)), ..Links::default() },
        ..Resource::new(urn("kubernetes:core/v1:Service", name), role)
    }
}

fn with_every_field() -> Resource {
    let mut web = service("web", Role::Managed, Stage::Unready("no endpoints".into()));
    web.key = Some(ObjectKey {
        cluster: "cluster-1".into(),
        group: String::new(),
        kind: "Service".into(),
        namespace: Some("shop".into()),
        name: "web".into(),
    });
    web.uid = Some("uid-1".into());
    web.inputs.insert("spec".into(), object([("a", "open".into()), ("b", secret("inner"))]).into_secret());
    web.links.dependencies = [EntryId(4)].into();
    web.links.property_dependencies = [("spec".into(), [EntryId(4)].into())].into();
    web.links.deleted_with = Some(EntryId(4));
    web.links.replace_with = [EntryId(4)].into();
    web.options = ResourceOptions {
        protect: true,
        retain_on_delete: true,
        ignore_changes: vec!["spec.ports[0].name".parse().unwrap()],
        replace_on_changes: vec!["spec.ports[*]".parse().unwrap()],
        additional_secret_outputs: vec!["status".into()],
        timeouts: Timeouts {
            create: Some(Duration::from_millis(1500)),
            update: Some(Duration::from_secs(60)),
            delete: Some(Duration::from_secs(120)),
        },
        import_id: Some("shop/web".into()),
        hooks: [("AfterDelete".into(), vec!["notify".into()])].into(),
        replacement_trigger: [("value".into(), secret("hunter2"))].into(),
    };
    web.created = Some("2026-01-02T03:04:05Z".parse().unwrap());
    web.modified = Some("2026-01-02T03:04:06.5Z".parse().unwrap());
    web
}

fn expected() -> Snapshot {
    let resources = [
        root(),
        provider(),
        with_every_field(),
        service("dns", Role::External, Stage::Ready),
        Resource { superseded: true, ..service("api", Role::Managed, Stage::Deleting) },
        service("api", Role::Managed, Stage::Updating),
        service("cache", Role::Managed, Stage::Deleted),
        Resource { id: None, ..service("cache", Role::Managed, Stage::Creating) },
    ];
    let records = (1..).zip(resources).map(|(id, resource)| Record::Put(EntryId(id), resource.into()));
    applied(Snapshot::new(LINEAGE.into()), records)
}

#[tokio::test]
async fn state_of_format_version_1_opens() {
    let home = home();
    assert_eq!(home.read().unwrap(), expected());
    assert_eq!(home.open().await.0, expected());
    assert_eq!(home.read().unwrap(), expected());
}

#[test]
fn history_of_format_version_1_is_read() {
    let home = home();
    let history = home.backend.history(&home.name).unwrap();
    let endings = [Ending::Lost, Ending::Cancelled, Ending::Lost, Ending::Failed, Ending::Succeeded];
    assert_eq!(history.iter().map(|update| update.ending.unwrap()).collect::<Vec<_>>(), endings);
    let first = &history[4];
    assert_eq!((first.version, &*first.kind, &*first.message, first.changes["create"]), (1, "update", "first", 7));
    let config = home.backend.config_of(&home.name, first, Some(&KEYRING)).unwrap();
    assert_eq!(config, Map::from([("shop:password".into(), secret("hunter2")), ("shop:size".into(), "3".into())]));
    assert!(home.backend.export_version(&home.name, 4, Some(&KEYRING), |_| {}).unwrap().contains("hunter2"));
    assert!(matches!(home.backend.export_version(&home.name, 1, None, |_| {}), Err(Error::VersionExpired(1))));
}
