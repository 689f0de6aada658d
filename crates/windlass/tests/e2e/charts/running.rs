use std::path::Path;

use serde_json::{Value, json};
use windlass_charts::{
    ChartSource, Content, Helm, HelmSettings, Manifests, PostRenderer, Render, Repository, SetForm, Tools, Values,
};
use windlass_kube::ConnectionSettings;

use super::{ChartRepository, helm_3, helm_4, use_tools, write_chart};
use crate::rig::{ClientAuthority, Cluster, Tls, Workspace};

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn open(workspace: &mut Workspace, program: &Path) -> Helm {
    use_tools(workspace, program);
    let tools = Tools::new(workspace.project(), |_| {});
    let settings = HelmSettings { repository_cache: Some(workspace.home().join("cache")), ..HelmSettings::default() };
    block_on(tools.use_helm(program)).unwrap();
    block_on(tools.helm(settings)).unwrap()
}

fn body<'a>(manifests: &'a Manifests, name: &str) -> &'a Value {
    manifests.objects.iter().find(|object| object.name() == name).unwrap().body()
}

#[test]
fn both_helms_render_the_same_objects_from_a_cluster_that_they_only_read() {
    let cluster = Cluster::shared();
    let shop = cluster.namespace("shop");
    for name in ["seed", "r-settings"] {
        shop.create(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"word": "live"}}),
        );
    }
    let mark = cluster.mark();
    let mut workspace = Workspace::new(&cluster);
    write_chart(&workspace, "-my, chart");
    workspace.write_file("values.yaml", "\u{feff}greeting: from a file\r\nreplicas: 2\r\npassword: lost");
    let rendered = [helm_4(), helm_3()].map(|program| {
        let helm = open(&mut workspace, &program);
        block_on(async {
            let settings =
                ConnectionSettings { kubeconfig: Some(cluster.kubeconfig().to_string()), ..Default::default() };
            let request = Render {
                release: "r".into(),
                namespace: Some(shop.to_string()),
                values: vec![
                    Values::Yaml(Content::Path("values.yaml".into())),
                    Values::Json(json!({"password": "a\u{85}😀", "lookup": "seed", "gadget": true})),
                    Values::Set(SetForm::Typed, "replicas=3".into()),
                ],
                cluster: Some(windlass_kube::Cluster::connect(settings).await.unwrap()),
                include_crds: true,
                post_renderer: Some(PostRenderer {
                    command: "sed".into(),
                    arguments: vec!["s/a file/$(a) filter/".into()],
                }),
                ..Render::default()
            };
            let chart = helm.fetch(&ChartSource::new("-my, chart")).await.unwrap();
            helm.render(&chart, &request).await.unwrap().manifests().unwrap()
        })
    });
    let [new, old] = &rendered;
    let settings = &body(new, "r-settings")["data"];
    assert_eq!([&settings["greeting"], &settings["found"]], ["from $(a) filter", "live"]);
    assert_eq!(body(new, "r-login")["data"]["password"], "YcKF8J+YgA==");
    assert_eq!(body(new, "r-web")["spec"]["replicas"], 3);
    assert_eq!((new.objects.len(), old.objects.len()), (5, 5));
    for object in &old.objects {
        assert_eq!(body(new, object.name()), object.body());
    }
    for manifests in &rendered {
        let hooks: Vec<_> = manifests.hooks.iter().map(ToString::to_string).collect();
        assert_eq!(hooks, ["ConfigMap r-hook (pre-install, pre-upgrade)"]);
    }
    assert_eq!(cluster.writes_since(mark).len(), 0);
}

#[test]
fn both_helms_fetch_from_a_repository_that_wants_a_login_and_a_certificate() {
    let mut workspace = Workspace::without_cluster();
    write_chart(&workspace, "shop");
    let clients = ClientAuthority::generate();
    let (tls, (certificate, key)) = (Tls::demanding_certificate(&clients), clients.issue());
    let server = ChartRepository::start_with_tls(&tls, Some(("me", "p@ss word")));
    let plain = ChartRepository::start(Some(("me", "p@ss")));
    plain.publish(&workspace, "shop", "0.9.0");
    for version in ["1.0.0", "1.1.0", "2.0.0-rc.1"] {
        server.publish(&workspace, "shop", version);
    }
    workspace.write_file("ca.pem", &tls.authority_pem);
    let repository = Repository {
        repo: Some(server.url.clone()),
        username: Some("me".into()),
        password: Some("p@ss word".into()),
        ca: Some(Content::Path("ca.pem".into())),
        certificate: Some(Content::Bytes(certificate.into())),
        key: Some(Content::Bytes(key.into())),
        ..Repository::default()
    };
    let latest = ChartSource { repository: repository.clone(), ..ChartSource::new("shop") };
    for program in [helm_4(), helm_3()] {
        let helm = open(&mut workspace, &program);
        let version =
            |source| block_on(async { helm.metadata(&helm.fetch(&source).await?).await }).map(|it| it.version);
        assert_eq!(version(latest.clone()).unwrap(), "1.1.0");
        assert_eq!(version(ChartSource { devel: true, ..latest.clone() }).unwrap(), "2.0.0-rc.1");
        let archive = ChartSource::new(format!("{}/shop-0.9.0.tgz", plain.url.replace("//", "//me:p%40ss@")));
        assert_eq!(version(archive).unwrap(), "0.9.0");
        let repository = Repository { password: Some("wrong".into()), ..repository.clone() };
        let refusal = version(ChartSource { repository, ..latest.clone() }).unwrap_err().to_string();
        assert!(refusal.contains("401"), "{refusal}");
    }
}
