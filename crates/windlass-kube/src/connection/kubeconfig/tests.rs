use std::path::Path;

use tempfile::TempDir;

use super::*;

const CANARY: &str = "canary-7f3a";

fn kubeconfig(name: &str) -> String {
    format!(
        "current-context: {name}
contexts: [{{name: {name}, context: {{cluster: {name}, user: {name}, namespace: ns-{name}}}}}]
clusters:
- name: {name}
  cluster:
    server: https://{name}.test
users:
- name: {name}
  user:
    token: {CANARY}
"
    )
}

/// A home folder whose `~/.kube/config` names the cluster `ambient`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(TempDir::new().unwrap());
        home.write(".kube/config", kubeconfig("ambient"));
        home
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    fn environment(&self) -> Environment {
        Environment { home: Some(self.0.path().to_owned()), ..Environment::default() }
    }

    fn load(&self, setting: &str) -> Result<Config> {
        load(&given(setting), &self.environment())
    }
}

fn given(kubeconfig: &str) -> ConnectionSettings {
    ConnectionSettings { kubeconfig: Some(kubeconfig.to_owned()), ..ConnectionSettings::default() }
}

fn host(config: Result<Config>) -> String {
    config.unwrap().cluster_url.host().unwrap().to_owned()
}

#[test]
fn the_variable_comes_before_the_home_folder() {
    let (home, unset) = (Home::new(), ConnectionSettings::default());
    assert_eq!(host(load(&unset, &home.environment())), "ambient.test");
    let environment = Environment { kubeconfig: Some(home.write("a", kubeconfig("a")).into()), ..home.environment() };
    let config = load(&unset, &environment);
    assert_eq!(config.as_ref().unwrap().default_namespace, "ns-a");
    assert_eq!(host(config), "a.test");
}

#[test]
fn with_no_kubeconfig_there_is_no_fall_back() {
    let unset = ConnectionSettings::default();
    assert!(load(&unset, &Environment::default()).unwrap_err().to_string().contains("there is none"));
    let home = Home::new();
    let environment = Environment { kubeconfig: Some("~/missing".into()), ..home.environment() };
    assert!(load(&unset, &environment).unwrap_err().to_string().contains("the KUBECONFIG variable"));
}

#[test]
fn the_setting_is_a_path_or_text() {
    let home = Home::new();
    let path = home.write("arn:aws:eks", kubeconfig("a"));
    let json = serde_json::to_string_pretty(&Kubeconfig::from_yaml(&kubeconfig("a")).unwrap()).unwrap();
    let tabbed = format!("\u{feff}{}", json.replace("  ", "\t"));
    for setting in [&path, "~/arn:aws:eks", &format!("{path}\n"), &kubeconfig("a"), &json.replace('\n', ""), &tabbed] {
        assert_eq!(host(home.load(setting)), "a.test");
    }
}

#[test]
fn in_a_list_the_first_definition_wins_and_missing_files_are_skipped() {
    let home = Home::new();
    home.write("blank", "current-context: \"\"\nclusters: null\n");
    home.write("empty", "");
    home.write("first", kubeconfig("a"));
    home.write("second", kubeconfig("a").replace("a.test", "shadowed.test"));
    home.write("third", kubeconfig("b"));
    let list = "~/missing::~/blank:~/empty:~/first:~/second:~/third";
    assert_eq!(host(home.load(list)), "a.test");
    let by_context = ConnectionSettings { context: Some("b".into()), ..given(list) };
    assert_eq!(host(load(&by_context, &home.environment())), "b.test");
    let by_cluster = load(&ConnectionSettings { cluster: Some("b".into()), ..given(list) }, &home.environment());
    assert_eq!(by_cluster.as_ref().unwrap().default_namespace, "ns-a");
    assert_eq!(host(by_cluster), "b.test");
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let home = Home::new();
    let windows = format!("\u{feff}{}", kubeconfig("a").trim_end().replace('\n', "\r\n"));
    let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [windows.into_bytes(), little, big] {
        let config = home.load(&home.write("a", bytes)).unwrap();
        assert_eq!(config.auth_info.token.unwrap().expose_secret(), CANARY);
    }
    assert!(home.load(&home.write("a", [0xff, 0xfe, b'a'])).is_err());
}

#[test]
fn references_are_relative_to_their_own_file() {
    let home = Home::new();
    home.write("team/ca.pem", "\u{feff}-----BEGIN CERTIFICATE-----\r\nAQID\r\n-----END CERTIFICATE-----");
    let text = kubeconfig("a").replace("    server:", "    certificate-authority: ca.pem\n    server:")
        + "    tokenFile: token\n    exec: {command: bin/login}\n";
    let config = home.load(&home.write("team/config", &text)).unwrap();
    let team = home.0.path().join("team");
    assert_eq!(config.root_cert.unwrap(), [[1, 2, 3]]);
    assert_eq!(Path::new(&config.auth_info.token_file.unwrap()), team.join("token"));
    assert_eq!(Path::new(&config.auth_info.exec.unwrap().command.unwrap()), team.join("bin/login"));
    let config = home.load(&home.write("team/config", text.replace("bin/login", "login"))).unwrap();
    assert_eq!(config.auth_info.exec.unwrap().command.unwrap(), "login");
}

#[test]
fn a_broken_setting_is_named_but_neither_quoted_nor_passed_over() {
    let (home, good) = (Home::new(), kubeconfig("a"));
    let in_cluster = |line: &str| good.replace("    server:", &format!("    {line}\n    server:"));
    for setting in [
        String::new(),
        " \n".to_owned(),
        "{}".to_owned(),
        CANARY.to_owned(),
        format!("/missing/{CANARY}"),
        format!("users: {CANARY}\n"),
        format!("{good}  [{CANARY}"),
        format!("{good}    client-key-data: {CANARY}\n"),
        home.write("empty", ""),
        good.replace("current-context: a", &format!("current-context: {CANARY}")),
        good.replace("user: a", &format!("user: {CANARY}")),
        good.replace("https://a.test", "''"),
        good.replace("https://", &format!("https://me:{CANARY}@")),
        in_cluster(&format!("certificate-authority-data: {CANARY}")),
        in_cluster(&format!("certificate-authority: {CANARY}")),
        in_cluster(&format!("proxy-url: ftp://me:{CANARY}@proxy.test")),
    ] {
        let message = home.load(&setting).unwrap_err().to_string();
        assert!(message.starts_with("cannot use the `kubeconfig` setting: ") && !message.contains(CANARY), "{message}");
    }
}

#[test]
fn an_unknown_or_empty_context_or_cluster_is_an_error() {
    let environment = Environment::default();
    for name in ["", "other"] {
        let context = ConnectionSettings { context: Some(name.into()), ..given(&kubeconfig("a")) };
        assert!(load(&context, &environment).unwrap_err().to_string().contains("the `context` setting"));
        let cluster = ConnectionSettings { cluster: Some(name.into()), ..given(&kubeconfig("a")) };
        assert!(load(&cluster, &environment).unwrap_err().to_string().contains("the `cluster` setting"));
    }
}

#[test]
fn proxy_url_beats_the_variables() {
    let mut environment = Environment::default();
    environment.proxies.https = "http://ambient.test:1".into();
    assert_eq!(load(&given(&kubeconfig("a")), &environment).unwrap().proxy_url.unwrap(), "http://ambient.test:1/");
    environment.proxies.none = "*".into();
    let text = kubeconfig("a").replace("    server:", "    proxy-url: http://own.test:2\n    server:");
    assert_eq!(load(&given(&text), &environment).unwrap().proxy_url.unwrap(), "http://own.test:2/");
}

#[test]
fn credentials_never_cross_a_network_in_the_clear() {
    let has_token = |server| {
        let settings = given(&kubeconfig("a").replace("https://a.test", server));
        load(&settings, &Environment::default()).unwrap().auth_info.token.is_some()
    };
    assert!(!has_token("http://a.test"));
    assert!(has_token("http://127.0.0.1:8001"));
    assert!(has_token("a.test:6443"));
}
