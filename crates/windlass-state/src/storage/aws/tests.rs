//! Settings are only resolved here: nothing is connected to.

use std::fs;

use tempfile::TempDir;

use super::*;

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "variable"), ("AWS_SECRET_ACCESS_KEY", "secret")];
const CONFIG: &str = "\u{feff}[default]\r\nregion = eu-west-1\r\n\
    [profile plain]\r\nregion=eu-north-1\r\ns3 =\r\n  region = nested\r\n# region = comment\r\n\
    [profile tool]\r\ncredential_process = \"/opt/my tool\" --role 'a b'\r\n\
    [profile team]\r\nsso_session = work\r\n[sso-session work]\r\nsso_region = us-east-2";

fn resolve(url: &str, variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let home = TempDir::new().unwrap();
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/config"), CONFIG).unwrap();
    fs::write(home.path().join(".aws/credentials"), "[plain]\naws_access_key_id=file\naws_secret_access_key=x")
        .unwrap();
    let variable = |name: &str| match name {
        "HOME" => Some(home.path().display().to_string()),
        _ => variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string()),
    };
    let mut url = BackendUrl::parse(url)?;
    let settings = Settings::resolve(&mut url, &variable)?;
    url.finish().map(|()| settings)
}

#[test]
fn credentials_come_from_the_urls_profile_then_variables_then_the_chosen_profile() {
    let source = |url, variables: &[_]| match resolve(url, variables).unwrap() {
        Settings { credentials: Credentials::Keys(keys), region, .. } => format!("{} in {region}", keys.key_id),
        Settings { credentials: Credentials::Process(command), .. } => command.join("|"),
        Settings { credentials: Credentials::Machine, .. } => "machine".into(),
    };
    assert_eq!(source("s3://b?profile=plain", &KEYS), "file in eu-north-1");
    assert_eq!(source("s3://b", &KEYS), "variable in eu-west-1");
    assert_eq!(source("s3://b?region=r", &[KEYS[0], KEYS[1], ("AWS_PROFILE", "plain")]), "variable in r");
    assert_eq!(source("s3://b", &[("AWS_PROFILE", "tool")]), "/opt/my tool|--role|a b");
    assert_eq!(source("s3://b?profile=team", &[]), "aws|configure|export-credentials|--format=process|--profile=team");
    assert_eq!(source("s3://b", &[]), "machine");
}

#[test]
fn broken_settings_are_errors_and_never_fall_back_to_the_machine() {
    for (url, variables, cause) in [
        ("s3://b?profile=work", &KEYS[..], "no profile 'work'"),
        ("s3://b", &KEYS[..1], "must be set together"),
        ("s3://b", &[("AWS_WEB_IDENTITY_TOKEN_FILE", "token")], "AWS_ROLE_ARN must be too"),
        ("s3://b", &[("AWS_EC2_METADATA_DISABLED", "true")], "no AWS credentials"),
        ("s3://b?endpont=hunter2", &KEYS, "no parameter `endpont`"),
        ("s3://b?disableSSL=hunter2", &KEYS, "true or false"),
        ("s3://me:hunter2@b", &KEYS, "a user or a password"),
        ("s3://", &KEYS, "names no bucket"),
    ] {
        let message = resolve(url, variables).unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn endpoints_are_read_in_both_of_pulumis_spellings() {
    for (query, endpoint, path_style) in [
        ("endpoint=s3.test:9000&disableSSL=true&s3ForcePathStyle=true", Some("http://s3.test:9000"), true),
        ("endpoint=https://s3.test/&use_path_style=true&awssdk=v2", Some("https://s3.test"), true),
        ("endpoint=s3.test", Some("https://b.s3.test"), false),
        ("endpoint=127.0.0.1:9000&disable_https=true", Some("http://127.0.0.1:9000"), true),
        ("", None, false),
    ] {
        let settings = resolve(&format!("s3://b/folder?{query}"), &KEYS).unwrap();
        assert_eq!((settings.endpoint.as_deref(), settings.path_style), (endpoint, path_style), "{query}");
    }
}
