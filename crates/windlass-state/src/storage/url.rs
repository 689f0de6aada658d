//! The parts of a backend's URL. No message quotes a value from it, since that may be a credential.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::Error;

pub(super) fn unsupported(scheme: &str) -> Error {
    let what = if scheme.starts_with("http") { "Pulumi Cloud".to_owned() } else { format!("`{scheme}`") };
    Error::Settings(format!(
        "the {what} backend is not supported; use a file://, s3://, gs://, azblob:// or kubernetes:// URL"
    ))
}

pub(super) struct BackendUrl {
    pub scheme: String,
    /// The bucket, container or namespace.
    pub host: String,
    /// With no slash at either end.
    pub path: String,
    /// Those that nobody has taken yet.
    parameters: BTreeMap<String, String>,
}

impl BackendUrl {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let invalid = |problem: &str| Error::Settings(format!("its URL {problem}"));
        let url = Url::parse(text)
            .map_err(|error| invalid(&format!("is not like s3://BUCKET or file://FOLDER ({error})")))?;
        if !["s3", "gs", "azblob", "kubernetes"].contains(&url.scheme()) {
            return Err(unsupported(url.scheme()));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("may not hold a user or a password"));
        }
        Ok(Self {
            scheme: url.scheme().to_owned(),
            host: url.host_str().ok_or_else(|| invalid("names no bucket or namespace"))?.to_owned(),
            path: percent_decode_str(url.path()).decode_utf8_lossy().trim_matches('/').to_owned(),
            parameters: url.query_pairs().into_owned().collect(),
        })
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.parameters.remove(name).filter(|value| !value.is_empty())
    }

    /// A switch that has these spellings.
    pub fn take_switch(&mut self, names: &[&str]) -> Result<bool, Error> {
        let mut is_on = false;
        for name in names {
            match self.take(name).map(|value| value.to_lowercase()).as_deref() {
                Some("true" | "t" | "1") => is_on = true,
                Some("false" | "f" | "0") | None => {}
                Some(_) => return Err(Error::Settings(format!("`{name}` in its URL must be true or false"))),
            }
        }
        Ok(is_on)
    }

    /// Refuses any parameter that is left: ignoring it could put state in the wrong place.
    pub fn finish(&self) -> Result<(), Error> {
        match self.parameters.keys().next() {
            Some(name) => Err(Error::Settings(format!("{}:// URLs have no parameter `{name}`", self.scheme))),
            None => Ok(()),
        }
    }
}
