//! The function behind the SDKs' `helm.v3.Chart`. Its options hold whatever else the SDK had at hand, which is ignored.

use windlass_charts::{Capabilities, ChartSource, Content, Manifests, Render, Rendered, Repository};
use windlass_kube::Scope;
use windlass_model::{Map, Value, map_from_json};

use super::chart::{Rendering, Request};
use super::children::{lacks_namespace, scope_in, set_namespace};
use super::{Arguments, Components, Result, Site, rejected, secrecy};

impl Components {
    pub async fn sdk_chart(&self, options: &str) -> Result<Vec<Map>> {
        let options = serde_json::from_str(options).map_err(|error| rejected(format!("bad `jsonOpts`: {error}")))?;
        let mut options = Arguments::new(map_from_json(options));
        let (release, namespace) = (options.required_text("release_name")?, options.text("namespace")?);
        let with_tests = options.flag("include_test_hook_resources")?;
        let render = Render {
            release: release.clone(),
            namespace: namespace.clone(),
            capabilities: self.capabilities(&mut options).await?,
            include_crds: !options.flag("skip_crd_rendering")?,
            ..Render::default()
        };
        // The SDK has dropped the marks of secrets, so they can only be recognised.
        let mut values = options.map("values")?;
        let is_secret = |text: &str| self.reporter.finds_secret_in(text);
        values.values_mut().for_each(|value| secrecy::hide_strings(value, &is_secret));
        let read = |rendered: Rendered| {
            let mut documents = rendered.documents()?;
            documents.retain(|document| ["apiVersion", "kind"].iter().all(|key| document.value[key].is_string()));
            Ok(Rendering::new(Manifests::of(documents)?, |hook| with_tests || !hook.is_test()))
        };

        let (request, reporter) =
            (Request { source: source(&mut options)?, render, values }, self.reporter.about(None));
        let Some(Rendering { members, hooks }) = self.render(request, &Value::Null, read, &reporter).await? else {
            return Ok(Vec::new());
        };
        let what_happens =
            format!("the hooks of the chart `{release}` are deployed as ordinary objects, not run as hooks");
        self.warn_of_hooks(&hooks, &what_happens, &reporter);

        let scopes = self.scopes(&members.iter().map(|member| &member.inputs).collect::<Vec<_>>()).await;
        let objects = members.into_iter().map(|member| {
            let mut object = member.inputs;
            // Pulumi does not look into lists, and the SDK names the children by what it is given.
            let is_filled = member.object.source().item.is_none() && scope_in(&scopes, &object) != Some(Scope::Cluster);
            if let Some(namespace) = namespace.as_ref().filter(|_| is_filled && lacks_namespace(&object)) {
                set_namespace(&mut object, namespace);
            }
            self.definitions.rendered_secrets.note(&object);
            self.reporter.conceal(object.values());
            // The SDKs do not expect a mark in the middle of an object.
            object.iter().map(|(key, value)| (key.clone(), value.to_json().unwrap_or_default().into())).collect()
        });
        Ok(objects.collect())
    }

    /// What the options leave out is the cluster's.
    async fn capabilities(&self, options: &mut Arguments) -> Result<Capabilities> {
        let (kube_version, api_versions) = (options.text("kube_version")?, options.texts("api_versions")?);
        let found = match &self.site {
            Site::Cluster(Ok(cluster)) if kube_version.is_none() || api_versions.is_empty() => {
                Capabilities::of(cluster).await.map_err(rejected)?
            }
            _ => Capabilities::default(),
        };
        Ok(Capabilities {
            kube_version: kube_version.or(found.kube_version),
            api_versions: if api_versions.is_empty() { found.api_versions } else { api_versions },
        })
    }
}

fn source(options: &mut Arguments) -> Result<ChartSource> {
    if let Some(path) = options.text("path")? {
        // So that a mistyped one is not taken for `repository/chart`.
        return Ok(ChartSource::new(std::path::Path::new(".").join(path).to_string_lossy()));
    }
    let mut fetch = options.nested("fetch_opts")?;
    // Node leaves the keys in here as the program spelt them.
    let mut file = |key, camel_case| -> Result<_> {
        Ok(fetch.text(key)?.or(fetch.text(camel_case)?).map(|path| Content::Path(path.into())))
    };
    let (ca, certificate, key) =
        (file("ca_file", "caFile")?, file("cert_file", "certFile")?, file("key_file", "keyFile")?);
    let (username, password) = (fetch.text("username")?, fetch.text("password")?);
    let repository =
        Repository { repo: fetch.text("repo")?, username, password, ca, certificate, key, plain_http: false };

    let mut chart = options.required_text("chart")?;
    if let Some(name) = options.text("repo")? {
        if name.contains("://") {
            return Err(rejected("`repo` is the name of a repository; its URL belongs in `fetchOpts.repo`"));
        }
        let prefix = format!("{}/", name.trim_end_matches('/'));
        if repository.repo.is_none() && !chart.contains("://") && !chart.starts_with(&prefix) {
            chart.insert_str(0, &prefix);
        }
    }
    Ok(ChartSource {
        chart,
        version: options.text("version")?.or(fetch.text("version")?),
        devel: fetch.flag("devel")?,
        repository,
        verify: fetch.flag("verify")?,
        keyring: fetch.text("keyring")?.map(|path| Content::Path(path.into())),
        dependency_update: false,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn source_of(options: serde_json::Value) -> Result<ChartSource> {
        source(&mut Arguments::new(map_from_json(options)))
    }

    #[test]
    fn the_options_of_either_sdk_name_the_chart() {
        let fetch = json!({"repo": "https://r.test", "version": "1", "caFile": "a", "key_file": "b", "home": null});
        let source = source_of(json!({"chart": "web", "repo": "shop", "version": "2", "fetch_opts": fetch})).unwrap();
        assert_eq!((source.chart.as_str(), source.version.as_deref()), ("web", Some("2")));
        let files = [source.repository.ca, source.repository.key];
        assert!(files == ["a", "b"].map(|path| Some(Content::Path(path.into()))));
        for chart in ["web", "shop/web"] {
            assert_eq!(source_of(json!({"chart": chart, "repo": "shop"})).unwrap().chart, "shop/web");
        }
        assert_eq!(source_of(json!({"path": "charts/web", "fetch_opts": null})).unwrap().chart, "./charts/web");
        let refusal = source_of(json!({"chart": "web", "repo": "https://r.test"})).err().unwrap();
        assert!(refusal.message.ends_with("belongs in `fetchOpts.repo`"));
    }
}
