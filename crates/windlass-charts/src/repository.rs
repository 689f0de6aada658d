//! Tells Helm where a remote chart is and how to log in, in private files.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::run::Run;
use crate::{ChartSource, Content, Error, Helm, Result};

/// The name of the one repository in our private list.
const PRIVATE: &str = "repository";

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Repository {
    /// A URL, or the name of one that `helm repo add` has recorded.
    pub repo: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub ca: Option<Content>,
    pub certificate: Option<Content>,
    pub key: Option<Content>,
    /// For an OCI registry without TLS.
    pub plain_http: bool,
}

#[derive(Debug, PartialEq)]
enum Address {
    Registry(Url),
    Archive(Url),
    Indexed { repository: Url, chart: String },
    Named { repository: String, chart: String },
}

impl Address {
    fn of(source: &ChartSource) -> Result<Self> {
        let url = |text: &str| {
            Url::parse(text).map_err(|error| Error::Invalid(format!("a chart's URL is not valid: {error}")))
        };
        let chart = source.chart.clone();
        match source.repository.repo.as_deref().filter(|repo| !repo.is_empty()) {
            _ if chart.starts_with("oci://") => Ok(Self::Registry(url(&chart)?)),
            _ if chart.contains("://") => Ok(Self::Archive(url(&chart)?)),
            Some(repo) if repo.starts_with("oci://") => {
                Ok(Self::Registry(url(&format!("{}/{chart}", repo.trim_end_matches('/')))?))
            }
            Some(repo) if repo.contains("://") => Ok(Self::Indexed { repository: url(repo)?, chart }),
            Some(repo) => Ok(Self::Named { repository: repo.to_owned(), chart }),
            None => match chart.split_once('/').filter(|(first, _)| !matches!(*first, "" | "." | "..")) {
                Some((repository, chart)) => Ok(Self::Named { repository: repository.into(), chart: chart.into() }),
                None => Err(Error::Invalid(format!(
                    "there is no chart at `{chart}`: give a folder with a Chart.yaml, an archive, a URL, or a repository"
                ))),
            },
        }
    }
}

/// Takes the login out of a URL, unless the settings have their own.
fn take_login(url: &mut Url, repository: &Repository) -> Option<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let username = repository.username.clone().unwrap_or_else(|| decoded(url.username()));
    let password = repository.password.clone().unwrap_or_else(|| decoded(url.password().unwrap_or_default()));
    // These fail only for a URL that cannot have a login.
    let _ = (url.set_username(""), url.set_password(None));
    (!username.is_empty() || !password.is_empty()).then_some((username, password))
}

impl Helm {
    /// Gives a `helm pull` its chart.
    pub(crate) async fn aim(&self, pull: &mut Run, source: &ChartSource) -> Result<()> {
        let options = &source.repository;
        let has_own_login = options.username.is_some() || options.password.is_some();
        let tls = self.tls_files(pull, options)?;
        for (flag, path) in ["ca-file", "cert-file", "key-file"].into_iter().zip(&tls) {
            pull.option_some(flag, path.as_ref());
        }
        let (mut url, chart) = match Address::of(source)? {
            Address::Registry(url) => return aim_at_registry(pull, url, options),
            Address::Named { repository, chart } if has_own_login => (self.url_of(&repository).await?, Some(chart)),
            Address::Named { repository, chart } => {
                pull.operand(format!("{repository}/{chart}"));
                return Ok(());
            }
            Address::Indexed { repository, chart } => (repository, Some(chart)),
            Address::Archive(url) => (url, None),
        };
        let login = take_login(&mut url, options);
        if chart.is_none() && login.is_none() && url.query().is_none() {
            pull.operand(url.as_str());
            return Ok(());
        }

        let (username, password) = login.unwrap_or_default();
        let [ca, certificate, key] = tls;
        let list = json!({"repositories": [{
            "name": PRIVATE, "url": url.as_str(), "username": username, "password": password,
            "caFile": ca, "certFile": certificate, "keyFile": key,
        }]});
        let (list, cache) =
            (pull.scratch.write("repositories.yaml", list.to_string())?, pull.scratch.path().join("cache"));
        pull.env("HELM_REPOSITORY_CONFIG", &list).env("HELM_REPOSITORY_CACHE", &cache);
        let Some(chart) = chart else { return aim_at_archive(pull, &url) };
        pull.operand(format!("{PRIVATE}/{chart}"));
        let mut update = self.run("repo update")?;
        update.env("HELM_REPOSITORY_CONFIG", &list).env("HELM_REPOSITORY_CACHE", &cache);
        update.flag("fail-on-repo-update-fail", !self.is_v4()).explains_on_stdout().text().await.map(drop)
    }

    fn tls_files(&self, pull: &Run, options: &Repository) -> Result<[Option<PathBuf>; 3]> {
        let copy = |name, content: &Option<Content>| {
            content.as_ref().map(|content| pull.scratch.write(name, content.read(self.folder())?)).transpose()
        };
        Ok([
            copy("ca.pem", &options.ca)?,
            copy("certificate.pem", &options.certificate)?,
            copy("key.pem", &options.key)?,
        ])
    }

    async fn url_of(&self, repository: &str) -> Result<Url> {
        #[derive(Deserialize)]
        struct Known {
            name: String,
            url: String,
        }
        let known: Vec<Known> = self.run("repo list")?.option("output", "json").json().await?;
        let url = known.iter().find(|known| known.name == repository).and_then(|known| Url::parse(&known.url).ok());
        url.ok_or_else(|| Error::Invalid(format!("Helm knows no repository `{repository}`; give its URL instead")))
    }
}

fn aim_at_registry(pull: &mut Run, mut url: Url, options: &Repository) -> Result<()> {
    if let Some((username, password)) = take_login(&mut url, options) {
        let config =
            json!({"auths": {url.authority(): {"auth": BASE64_STANDARD.encode(format!("{username}:{password}"))}}});
        let config = pull.scratch.write("registry/config.json", config.to_string())?;
        pull.env("HELM_REGISTRY_CONFIG", config);
    }
    pull.flag("plain-http", options.plain_http).operand(url.as_str());
    Ok(())
}

/// Helm takes a login from a file only for a repository, so the archive becomes the one entry of an index.
fn aim_at_archive(pull: &mut Run, url: &Url) -> Result<()> {
    let entry = json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0", "urls": [url.as_str()]});
    let index = json!({"apiVersion": "v1", "entries": {"chart": [entry]}});
    pull.scratch.write(&format!("cache/{PRIVATE}-index.yaml"), index.to_string())?;
    pull.option("version", "1.0.0").operand(format!("{PRIVATE}/chart"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(repo: Option<&str>, chart: &str) -> Result<Address> {
        let repository = Repository { repo: repo.map(str::to_owned), ..Repository::default() };
        Address::of(&ChartSource { repository, ..ChartSource::new(chart) })
    }

    #[test]
    fn every_way_to_name_a_remote_chart_is_told_apart() {
        let url = |text| Url::parse(text).unwrap();
        let named = || Address::Named { repository: "shop".into(), chart: "web".into() };
        assert_eq!(address(None, "shop/web").unwrap(), named());
        assert_eq!(address(Some("shop"), "web").unwrap(), named());
        assert_eq!(address(Some("oci://r.test/a/"), "web").unwrap(), Address::Registry(url("oci://r.test/a/web")));
        assert_eq!(address(Some("x"), "https://r.test/a.tgz").unwrap(), Address::Archive(url("https://r.test/a.tgz")));
        assert!(address(None, "./web").unwrap_err().to_string().contains("no chart at `./web`"));
    }

    #[test]
    fn a_login_leaves_its_url() {
        let mut url = Url::parse("https://me:p%40ss@r.test/charts").unwrap();
        assert_eq!(take_login(&mut url, &Repository::default()), Some(("me".into(), "p@ss".into())));
        assert_eq!(url.as_str(), "https://r.test/charts");
    }
}
