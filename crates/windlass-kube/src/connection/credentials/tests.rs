use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

fn authenticator(user: Value) -> Authenticator {
    let mut config = Config::new("https://api.test".parse().unwrap());
    config.root_cert = Some(Vec::new());
    config.auth_info = serde_json::from_value(user).unwrap();
    Authenticator::new(config, &ProxyVariables::default(), None).unwrap()
}

async fn header(authenticator: &Authenticator) -> String {
    authenticator.session().await.unwrap().authorization.as_ref().unwrap().to_str().unwrap().to_owned()
}

async fn failure(authenticator: &Authenticator) -> String {
    authenticator.session().await.err().unwrap().to_string()
}

/// An exec plugin that counts its runs, and then runs a script with the count in `$run`.
struct Plugin {
    folder: TempDir,
    authenticator: Authenticator,
}

impl Plugin {
    fn new(script: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let script = format!("printf x >> \"$RUNS\"; run=$(($(wc -c < \"$RUNS\"))); {script}");
        let env = json!([{ "name": "RUNS", "value": folder.path().join("runs") }]);
        let authenticator = authenticator(json!({ "exec": { "command": "sh", "args": ["-c", script], "env": env } }));
        Self { folder, authenticator }
    }

    fn issuing(expiry: &str) -> Self {
        Self::new(&format!(r#"echo '{{"status":{{"token":"t'$run'","expirationTimestamp":{expiry}}}}}'"#))
    }

    fn runs(&self) -> usize {
        std::fs::read(self.folder.path().join("runs")).unwrap().len()
    }
}

#[tokio::test]
async fn concurrent_requests_share_one_run_however_soon_the_token_expires() {
    let soon = Timestamp::now() + Duration::from_secs(50);
    for expiry in ["null", &format!("\"{soon}\""), "\"2001-01-01T00:00:00Z\""] {
        let plugin = Plugin::issuing(expiry);
        let headers = join_all((0..20).map(|_| header(&plugin.authenticator))).await;
        assert_eq!(headers, ["Bearer t1"; 20]);
        assert_eq!(plugin.runs(), 1);
    }
}

#[tokio::test]
async fn connections_share_credentials_only_if_their_users_are_the_same() {
    let user = |name: &str| {
        let env = json!([{ "name": "WHO", "value": name }]);
        json!({ "exec": { "command": "sh", "args": ["-c", "echo \"status: {token: $WHO-$$}\""], "env": env } })
    };
    let first = header(&authenticator(user("ann"))).await;
    for _ in 0..10 {
        assert_eq!(header(&authenticator(user("ann"))).await, first);
    }
    assert!(header(&authenticator(user("bob"))).await.starts_with("Bearer bob-"));
    for token in ["one", "two"] {
        assert_eq!(header(&authenticator(json!({ "token": token }))).await, format!("Bearer {token}"));
    }
}

#[tokio::test]
async fn an_expired_token_is_renewed() {
    let plugin = Plugin::issuing("\"2999-01-01T00:00:00Z\"");
    assert_eq!(header(&plugin.authenticator).await, "Bearer t1");
    if let State::Ready(session) = &mut *plugin.authenticator.issuer.state.lock().await {
        Arc::get_mut(session).unwrap().expires.replace(Timestamp::UNIX_EPOCH).unwrap();
    }
    assert_eq!(header(&plugin.authenticator).await, "Bearer t2");
}

#[tokio::test]
async fn many_rejections_of_one_token_cause_one_run() {
    let plugin = Plugin::issuing("null");
    let first = plugin.authenticator.session().await.unwrap();
    for _ in 0..5 {
        assert!(first.reject());
        assert_eq!(header(&plugin.authenticator).await, "Bearer t2");
    }
    assert_eq!(plugin.runs(), 2);
}

#[tokio::test]
async fn a_replacement_is_replaced_only_if_it_ever_worked() {
    let plugin = Plugin::issuing("null");
    assert!(plugin.authenticator.session().await.unwrap().reject());
    let second = plugin.authenticator.session().await.unwrap();
    assert!(!second.reject());
    assert_eq!(header(&plugin.authenticator).await, "Bearer t2");
    second.accept();
    assert!(second.reject());
    assert_eq!(header(&plugin.authenticator).await, "Bearer t3");
}

#[tokio::test]
async fn a_failure_shows_the_plugins_name_and_message_and_is_shared() {
    let plugin = Plugin::new("echo half-a-token; echo 'session expired' >&2; exit 1");
    for message in join_all((0..5).map(|_| failure(&plugin.authenticator))).await {
        assert_eq!(
            message,
            "cannot get credentials from the exec plugin `sh`: it failed (exit status: 1): session expired"
        );
    }
    assert_eq!(plugin.runs(), 1);
}

#[tokio::test]
async fn output_that_is_no_credential_is_never_quoted() {
    for script in ["echo hunter2", r#"echo '{"status":"hunter2"}'"#, r#"echo '{"status":{"clientKeyData":"hunter2"}}'"#]
    {
        let message = failure(&Plugin::new(script).authenticator).await;
        assert!(message.contains("exec plugin") && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn a_plugin_is_told_that_it_has_no_terminal() {
    let script = r#"case $KUBERNETES_EXEC_INFO in *'"interactive":false'*) cat; echo 'status: {token: t}';; esac"#;
    assert_eq!(header(&Plugin::new(script).authenticator).await, "Bearer t");
}

#[tokio::test]
async fn a_missing_plugin_shows_its_install_hint() {
    let user = json!({ "exec": { "command": "/missing/login", "installHint": "Ask the platform team." } });
    assert!(failure(&authenticator(user)).await.ends_with("it is not installed. Ask the platform team."));
}

#[tokio::test]
async fn fixed_credentials_are_not_renewed() {
    let basic = authenticator(json!({ "username": "me", "password": "pw" }));
    assert_eq!(header(&basic).await, "Basic bWU6cHc=");
    assert!(!basic.session().await.unwrap().reject());
}

#[tokio::test]
async fn a_token_file_is_read_again_after_a_rejection() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("token");
    std::fs::write(&file, "\u{feff}one\r\n").unwrap();
    let authenticator = authenticator(json!({ "tokenFile": file, "token": "inline" }));
    assert_eq!(header(&authenticator).await, "Bearer one");
    std::fs::write(&file, "two").unwrap();
    assert!(authenticator.session().await.unwrap().reject());
    assert_eq!(header(&authenticator).await, "Bearer two");
}

#[tokio::test]
async fn the_gcp_command_runs_once_its_cached_token_is_expired_or_rejected() {
    let gcp = |expiry| {
        authenticator(json!({ "auth-provider": { "name": "gcp", "config": {
            "cmd-path": "echo",
            "cmd-args": r#"{"credential":  {"access_token":"fresh"}}"#,
            "token-key": "{.credential.access_token}",
            "access-token": "cached",
            "expiry": expiry,
        } } }))
    };
    assert_eq!(header(&gcp("2001-01-01T00:00:00Z")).await, "Bearer fresh");
    let cached = gcp("2999-01-01T00:00:00Z");
    assert_eq!(header(&cached).await, "Bearer cached");
    assert!(cached.session().await.unwrap().reject());
    assert_eq!(header(&cached).await, "Bearer fresh");
}

#[tokio::test]
async fn an_oidc_token_is_used_until_it_expires() {
    let token = |expiry: u64| format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(json!({ "exp": expiry }).to_string()));
    let oidc = |token| authenticator(json!({ "auth-provider": { "name": "oidc", "config": { "id-token": token } } }));
    assert_eq!(header(&oidc(token(32_000_000_000))).await, format!("Bearer {}", token(32_000_000_000)));
    assert!(failure(&oidc(token(1))).await.ends_with("no `refresh-token`; log in again"));
}

#[test]
fn secrets_in_the_kubeconfig_are_offered_for_masking() {
    let provider = json!({ "name": "oidc", "config": { "refresh-token": "r", "client-id": "public" } });
    let user = json!({ "token": "t", "username": "me", "password": "p", "auth-provider": provider });
    assert_eq!(secrets(&serde_json::from_value(user).unwrap()), ["t", "p", "r"]);
}

#[tokio::test]
async fn a_token_that_expired_on_its_way_does_not_count_against_the_next() {
    let plugin = Plugin::issuing("null");
    plugin.authenticator.session().await.unwrap();
    if let State::Ready(session) = &mut *plugin.authenticator.issuer.state.lock().await {
        Arc::get_mut(session).unwrap().expires = Some(Timestamp::UNIX_EPOCH);
        assert!(session.reject());
    }
    assert!(plugin.authenticator.session().await.unwrap().reject());
    assert_eq!(header(&plugin.authenticator).await, "Bearer t3");
}
