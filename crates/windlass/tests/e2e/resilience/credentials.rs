//! Each kind of user that a kubeconfig can have.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::retries::one_error;
use super::{App, config_maps, shared};
use crate::rig::{Action, ClientAuthority, Cluster, Relay};

pub(super) fn unauthorized() -> Action {
    Action::error(401, "Unauthorized", "Unauthorized")
}

pub(super) fn exec_user(command: &Path) -> Value {
    json!({ "exec": { "apiVersion": "client.authentication.k8s.io/v1", "command": command, "interactiveMode": "Never" } })
}

/// Makes the relay take these tokens and no others.
fn accept(relay: &Relay, cluster: &Cluster, is_valid: impl Fn(&str) -> bool + Send + 'static) {
    let user = cluster.clone();
    relay.intercept(move |request| {
        let valid = request.token().is_some_and(&is_valid);
        request.authorize_as(&user);
        if valid { Action::Pass } else { unauthorized() }
    });
}

#[test]
fn an_exec_plugin_gets_its_arguments_and_variables_as_text_and_serves_both_stages() {
    let (cluster, space) = shared("exec");
    let relay = Relay::new(&cluster);
    accept(&relay, &cluster, |token| token == "from-plugin");
    let app = App::small(&relay, &space);
    let script = r#"#!/bin/sh
printf '%s\n' "$1" "$PROFILE" "$KUBERNETES_EXEC_INFO" >> calls
echo '{"status": {"token": "from-plugin"}}'
"#;
    app.write_script("bin/log in", script);
    // Relative to the kubeconfig, which is beside the project.
    let mut user = exec_user(Path::new("project/bin/log in"));
    user["exec"]["args"] = json!(["two words; $HOME"]);
    user["exec"]["env"] = json!([{ "name": "PROFILE", "value": "staging" }]);
    user["exec"]["provideClusterInfo"] = true.into();
    app.use_cluster(&relay.kubeconfig().with_user(user));
    app.start("up --yes").wait().success();

    let calls = app.read_file("calls");
    let [argument, variable, info] = calls.lines().collect::<Vec<_>>()[..] else { panic!("not one call: {calls}") };
    assert_eq!([argument, variable], ["two words; $HOME", "staging"]);
    let info: Value = serde_json::from_str(info).unwrap();
    assert_eq!(info["spec"]["interactive"], false);
    assert_eq!(info["spec"]["cluster"]["server"], relay.kubeconfig().server());

    let mut missing = exec_user(Path::new("no-such-login-helper"));
    missing["exec"]["installHint"] = "Ask the platform team.".into();
    app.use_cluster(&relay.kubeconfig().with_user(missing));
    one_error(app.up(), "`no-such-login-helper`: it is not installed. Ask the platform team.");
}

#[test]
fn a_plugin_whose_tokens_are_all_rejected_is_not_run_for_each_object() {
    let (cluster, space) = shared("rejected");
    let (relay, user) = (Relay::new(&cluster), cluster.clone());
    relay.intercept(move |request| {
        request.authorize_as(&user);
        if request.is_write() { unauthorized() } else { Action::Pass }
    });
    let app = App::new(&relay, &space, &config_maps(30));
    let plugin = app.write_script("login", "#!/bin/sh\necho >> calls\necho '{\"status\": {\"token\": \"useless\"}}'\n");
    app.use_cluster(&relay.kubeconfig().with_user(exec_user(&plugin)));
    one_error(app.up(), "rejected the credentials");
    assert!(app.read_file("calls").lines().count() <= 5, "{}", app.read_file("calls"));
}

#[test]
fn the_gcp_provider_uses_its_cached_token_and_then_its_command() {
    let (cluster, space) = shared("gcp");
    let relay = Relay::new(&cluster);
    let app = App::small(&relay, &space);
    let script = "#!/bin/sh\necho \"$@\" >> calls\necho '{\"credential\": {\"access_token\": \"fresh\", \"token_expiry\": \"2999-01-01T00:00:00Z\"}}'\n";
    let config = json!({
        "cmd-path": app.write_script("cloud sdk/helper", script), "cmd-args": "config config-helper --format=json",
        "token-key": "{.credential.access_token}", "expiry-key": "{.credential.token_expiry}",
        "access-token": "cached", "expiry": "2999-01-01T00:00:00Z",
    });
    app.use_cluster(&relay.kubeconfig().with_user(json!({ "auth-provider": { "name": "gcp", "config": config } })));
    accept(&relay, &cluster, |token| token == "cached");
    app.start("preview").wait().success();
    assert!(!app.path("calls").exists());

    accept(&relay, &cluster, |token| token == "fresh");
    app.start("up --yes").wait().success();
    assert_eq!(app.read_file("calls"), "config config-helper --format=json\n");
}

fn id_token(expiry: u64) -> String {
    format!("e30.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(json!({ "exp": expiry }).to_string()))
}

/// An OIDC issuer whose refresh tokens `refresh-0`, `refresh-1` and so on each work once. It counts those used.
fn issuer(cluster: &Cluster, id_token: String) -> (Relay, Arc<Mutex<u32>>) {
    let (issuer, used) = (Relay::new(cluster), Arc::new(Mutex::new(0)));
    let (endpoint, count) = (format!("{}/token", issuer.kubeconfig().server()), used.clone());
    let login = format!("Basic {}", BASE64_STANDARD.encode("shop:client-secret"));
    issuer.intercept(move |request| {
        let (mut used, form) = (count.lock().unwrap(), String::from_utf8_lossy(&request.body));
        if request.path() == "/.well-known/openid-configuration" {
            Action::reply(200, json!({ "token_endpoint": endpoint }))
        } else if request.headers["authorization"] == login && form.contains(&format!("refresh_token=refresh-{used}&"))
        {
            *used += 1;
            Action::reply(200, json!({ "id_token": id_token, "refresh_token": format!("refresh-{used}") }))
        } else {
            Action::reply(400, json!({ "error": "invalid_grant" }))
        }
    });
    (issuer, used)
}

#[test]
fn an_expired_oidc_token_is_refreshed_once_for_both_stages_and_the_kubeconfig_is_left_alone() {
    let (cluster, space) = shared("oidc");
    let (relay, fresh) = (Relay::new(&cluster), id_token(32_000_000_000));
    let (issuer, used) = issuer(&cluster, fresh.clone());
    let valid = fresh.clone();
    accept(&relay, &cluster, move |token| token == valid);
    let config = json!({
        "idp-issuer-url": issuer.kubeconfig().server(), "client-id": "shop", "client-secret": "client-secret",
        "idp-certificate-authority-data": issuer.kubeconfig().cluster["certificate-authority-data"],
        "id-token": id_token(1), "refresh-token": "refresh-0",
    });
    let kubeconfig = relay.kubeconfig().with_user(json!({ "auth-provider": { "name": "oidc", "config": config } }));
    let app = App::small(&kubeconfig, &space);
    app.start("up --yes").wait().success().says("replaced the refresh token");
    assert_eq!(*used.lock().unwrap(), 1);
    assert_eq!(fs::read_to_string(app.kubeconfig_path()).unwrap(), kubeconfig.to_string());
    assert!(app.stored_files().values().all(|content| !content.contains(&fresh) && !content.contains("refresh-")));

    one_error(app.up(), "invalid_grant").says("log in again").never_says("refresh-0");
}

#[test]
fn a_token_file_is_read_again_when_its_token_is_rejected() {
    let (cluster, space) = shared("token-file");
    let (relay, user) = (Relay::new(&cluster), cluster.clone());
    let app = App::small(&relay.kubeconfig().with_user(json!({ "tokenFile": "project/token" })), &space);
    let (file, mut valid) = (app.write_file("token", "\u{feff}first\r\n"), "first");
    relay.intercept(move |request| {
        if request.is_write() && valid == "first" {
            valid = "second";
            fs::write(&file, valid).unwrap();
        }
        let accepted = request.token() == Some(valid);
        request.authorize_as(&user);
        if accepted { Action::Pass } else { unauthorized() }
    });
    app.up().success();
    assert_eq!(relay.requests().iter().filter(|request| request.status == Some(401)).count(), 1);

    fs::remove_file(app.path("token")).unwrap();
    one_error(app.up(), "cannot get credentials from the token file");
}

#[test]
fn a_client_certificate_comes_inline_from_files_or_from_a_plugin() {
    let (cluster, space) = shared("certificate");
    let authority = ClientAuthority::generate();
    let (relay, user) = (Relay::demanding_certificate(&cluster, &authority), cluster.clone());
    relay.intercept(move |request| {
        request.authorize_as(&user);
        Action::Pass
    });
    let inline = |certificate: &str, key: &str| json!({ "client-certificate-data": BASE64_STANDARD.encode(certificate), "client-key-data": BASE64_STANDARD.encode(key) });
    let ((certificate, key), app) = (authority.issue(), App::small(&relay, &space));
    app.write_file("me.crt", format!("\u{feff}{}", certificate.replace('\n', "\r\n")));
    app.write_file("me.key", &key);
    app.write_file(
        "issued.json",
        json!({ "status": { "clientCertificateData": certificate, "clientKeyData": key } }).to_string(),
    );
    let up_as = |user| {
        app.use_cluster(&relay.kubeconfig().with_user(user));
        app.up()
    };
    up_as(inline(&certificate, &key)).success();
    up_as(json!({ "client-certificate": "project/me.crt", "client-key": "project/me.key" })).success();
    up_as(exec_user(&app.write_script("login", "#!/bin/sh\ncat issued.json\n"))).success();

    let (foreign, foreign_key) = ClientAuthority::generate().issue();
    one_error(up_as(inline(&certificate, &foreign_key)), "`client-key` is not the key of `client-certificate`");
    one_error(up_as(inline(&foreign, &foreign_key)), relay.kubeconfig().server());
}
