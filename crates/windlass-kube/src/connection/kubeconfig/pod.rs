//! The service account of the pod that we run in.

use std::path::PathBuf;

use kube::Config;
use kube::config::{AuthInfo, Cluster};

use super::configure;

const FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(in crate::connection) struct Pod {
    host: String,
    port: String,
    folder: PathBuf,
}

/// The kubeconfig's entries for the cluster and the user of the pod that we run in, if we run in one.
pub fn pod_kubeconfig() -> crate::Result<Option<[serde_json::Value; 2]>> {
    let entries = Pod::of_process().map(|pod| pod.entries()).transpose();
    let entries = entries.map_err(|problem| super::unusable("this pod's service account", problem))?;
    Ok(entries.map(|(cluster, user)| [serde_json::json!(cluster), serde_json::json!(user)]))
}

impl Pod {
    pub(super) fn of_process() -> Option<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (host, port) = variable("KUBERNETES_SERVICE_HOST").zip(variable("KUBERNETES_SERVICE_PORT"))?;
        Some(Self { host, port, folder: FOLDER.into() })
    }

    fn entries(&self) -> Result<(Cluster, AuthInfo), String> {
        let Self { host, port, folder } = self;
        if !folder.join("token").exists() {
            return Err(format!(
                "there is no token in {}; set `automountServiceAccountToken`, or give a kubeconfig",
                folder.display()
            ));
        }
        let path = |name| Some(folder.join(name).to_string_lossy().into_owned());
        let server = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let cluster = Cluster { server: Some(server), certificate_authority: path("ca.crt"), ..Cluster::default() };
        Ok((cluster, AuthInfo { token_file: path("token"), ..AuthInfo::default() }))
    }

    pub(super) fn config(&self) -> Result<Config, String> {
        let (cluster, user) = self.entries()?;
        let mut config = configure(cluster, user)?;
        let namespace = std::fs::read_to_string(self.folder.join("namespace")).unwrap_or_default();
        if !namespace.trim().is_empty() {
            namespace.trim().clone_into(&mut config.default_namespace);
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::super::{Environment, load};
    use super::*;
    use crate::ConnectionSettings;
    use crate::connection::credentials::Authenticator;

    fn in_pod(host: &str) -> (TempDir, Environment) {
        let folder = TempDir::new().unwrap();
        let authority = "-----BEGIN CERTIFICATE-----\nAQID\n-----END CERTIFICATE-----\n";
        for (name, content) in [("token", "first"), ("namespace", "shop\n"), ("ca.crt", authority)] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let pod = Pod { host: host.to_owned(), port: "443".to_owned(), folder: folder.path().to_owned() };
        (folder, Environment { pod: Some(pod), ..Environment::default() })
    }

    #[test]
    fn the_server_authority_and_namespace_are_the_pods() {
        for (host, url) in [("192.0.2.1", "https://192.0.2.1:443/"), ("2001:db8::1", "https://[2001:db8::1]:443/")] {
            let (_folder, environment) = in_pod(host);
            let config = load(&ConnectionSettings::default(), &environment).unwrap();
            assert_eq!((config.cluster_url.to_string().as_str(), config.default_namespace.as_str()), (url, "shop"));
            assert_eq!(config.root_cert, Some(vec![vec![1, 2, 3]]));
        }
    }

    #[tokio::test]
    async fn a_token_that_the_kubelet_replaces_is_picked_up() {
        let (folder, environment) = in_pod("192.0.2.1");
        let mut config = load(&ConnectionSettings::default(), &environment).unwrap();
        config.root_cert = Some(Vec::new());
        let authenticator = Authenticator::new(config, &environment.proxies, None).unwrap();
        let first = authenticator.session().await.unwrap();
        assert_eq!(first.authorization.as_ref().unwrap(), "Bearer first");
        std::fs::write(folder.path().join("token"), "second").unwrap();
        assert!(first.reject());
        assert_eq!(authenticator.session().await.unwrap().authorization.as_ref().unwrap(), "Bearer second");
    }

    #[test]
    fn it_never_stands_in_for_a_cluster_that_was_asked_for() {
        let (folder, mut environment) = in_pod("192.0.2.1");
        let context = ConnectionSettings { context: Some("prod".to_owned()), ..ConnectionSettings::default() };
        assert!(load(&context, &environment).is_err());
        environment.kubeconfig = Some(folder.path().join("missing").into());
        assert!(load(&ConnectionSettings::default(), &environment).is_err());
    }

    #[test]
    fn a_pod_without_a_token_is_told_how_to_get_one() {
        let (folder, environment) = in_pod("192.0.2.1");
        std::fs::remove_file(folder.path().join("token")).unwrap();
        let error = load(&ConnectionSettings::default(), &environment).err().unwrap();
        assert!(error.to_string().contains("automountServiceAccountToken"), "{error}");
    }
}
