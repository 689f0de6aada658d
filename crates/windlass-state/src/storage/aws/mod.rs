//! The settings of an `s3://` backend: from its URL, then AWS's variables, then the profile.

mod process;
mod profile;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::{ClientConfigKey, ObjectStore, StaticCredentialProvider};
use url::{Host, Url};

use super::bucket::{retries, settings_error};
use super::clouds::variable;
use super::url::BackendUrl;
use crate::Error;
use process::CredentialProcess;
use profile::Profile;

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// They tune the Go SDK, and change nothing about where state is or who may read it.
const WITHOUT_EFFECT: [&str; 4] =
    ["awssdk", "request_checksum_calculation", "response_checksum_validation", "rate_limiter_capacity"];

#[derive(Debug, PartialEq)]
enum Credentials {
    Keys(AwsCredential),
    /// A command that prints them.
    Process(Vec<String>),
    /// A web identity, a container's role or, failing those, the instance's.
    Machine,
}

#[derive(Debug, PartialEq)]
struct Settings {
    region: String,
    /// With the bucket in its host, unless `path_style`.
    endpoint: Option<String>,
    path_style: bool,
    credentials: Credentials,
}

pub(super) fn s3(url: &mut BackendUrl) -> Result<Arc<dyn ObjectStore>, Error> {
    let Settings { region, endpoint, path_style, credentials } = Settings::resolve(url, &variable)?;
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(&url.host)
        .with_region(region)
        .with_virtual_hosted_style_request(!path_style)
        .with_config(AmazonS3ConfigKey::DisableBulkDelete, "true")
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "2m")
        .with_retry(retries());
    if let Some(endpoint) = endpoint {
        builder =
            builder.with_allow_http(endpoint.starts_with("http:")).with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
    }
    for (parameter, key) in [("ssetype", "aws_server_side_encryption"), ("kmskeyid", "aws_sse_kms_key_id")] {
        if let Some(value) = url.take(parameter) {
            builder = builder.with_config(key.parse().map_err(settings_error)?, value);
        }
    }
    builder = match credentials {
        Credentials::Keys(keys) => builder.with_credentials(Arc::new(StaticCredentialProvider::new(keys))),
        Credentials::Process(command) => builder.with_credentials(Arc::new(CredentialProcess::new(command))),
        Credentials::Machine => builder,
    };
    Ok(Arc::new(builder.build().map_err(settings_error)?))
}

impl Settings {
    fn resolve(url: &mut BackendUrl, variable: Variables) -> Result<Self, Error> {
        for name in WITHOUT_EFFECT {
            url.take(name);
        }
        let in_url = url.take("profile");
        let keys = if in_url.is_some() { None } else { keys_in_variables(variable)? };
        let profile = Profile::load(in_url.or_else(|| variable("AWS_PROFILE")), variable)?;
        let credentials = match keys.map(Credentials::Keys) {
            Some(keys) => keys,
            None => profile.credentials()?.map_or_else(|| machine_credentials(variable), Ok)?,
        };
        let mut setting = |parameter, variables: &[&str], key| {
            let in_variables = || variables.iter().find_map(|name| variable(name));
            url.take(parameter).or_else(in_variables).or_else(|| profile.get(key))
        };
        let region = setting("region", &["AWS_REGION", "AWS_DEFAULT_REGION"], "region").unwrap_or("us-east-1".into());
        let endpoint = setting("endpoint", &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url");
        let scheme = if url.take_switch(&["disableSSL", "disable_https"])? { "http" } else { "https" };
        // A dot in the bucket's name would not match the server's certificate.
        let mut path_style =
            url.take_switch(&["s3ForcePathStyle", "use_path_style", "hostname_immutable"])? || url.host.contains('.');
        let endpoint = endpoint.map(|text| {
            let text = if text.contains("://") { text } else { format!("{scheme}://{text}") };
            let mut endpoint = Url::parse(&text)?;
            match endpoint.host() {
                Some(Host::Domain(domain)) if !path_style && domain != "localhost" => {
                    endpoint.set_host(Some(&format!("{}.{domain}", url.host)))?;
                }
                _ => path_style = true,
            }
            Ok(endpoint.as_str().trim_end_matches('/').to_owned())
        });
        let invalid = |error: url::ParseError| Error::Settings(format!("the S3 endpoint is not a valid URL: {error}"));
        Ok(Self { region, endpoint: endpoint.transpose().map_err(invalid)?, path_style, credentials })
    }
}

fn keys_in_variables(variable: Variables) -> Result<Option<AwsCredential>, Error> {
    match (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")) {
        (Some(key_id), Some(secret_key)) => {
            Ok(Some(AwsCredential { key_id, secret_key, token: variable("AWS_SESSION_TOKEN") }))
        }
        (None, None) => Ok(None),
        _ => Err(Error::Settings("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together".into())),
    }
}

/// A role that is half set up is an error, where the client would fall back to the instance's.
fn machine_credentials(variable: Variables) -> Result<Credentials, Error> {
    for pair @ [first, second] in [
        ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
        ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
    ] {
        match pair.map(|name| variable(name).is_some()) {
            [true, true] => return Ok(Credentials::Machine),
            [true, false] => return Err(Error::Settings(format!("{first} is set, so {second} must be too"))),
            [false, _] => {}
        }
    }
    let no_metadata = variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if no_metadata && variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").is_none() {
        return Err(Error::Settings(
            "there are no AWS credentials; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into(),
        ));
    }
    Ok(Credentials::Machine)
}
