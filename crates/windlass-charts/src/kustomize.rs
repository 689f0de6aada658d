//! `kustomize build`.

use std::path::{Path, PathBuf};

use crate::origin::Origin;
use crate::run::Run;
use crate::tools::{HELM, KUSTOMIZE};
use crate::{Error, Rendered, Result, Tools};

/// Stands in for Helm until a kustomization turns out to need it, so that it is not installed for nothing.
const NO_HELM: &str = "/helm-is-not-installed";

/// The defaults are those of `kustomize build`.
#[derive(Clone, Debug, Default)]
pub struct Kustomization {
    /// A folder, or the URL of a git repository.
    pub directory: String,
    /// Files outside the folder may be read.
    pub unrestricted: bool,
    /// `helmCharts` are rendered.
    pub helm: bool,
    pub alpha_plugins: bool,
    /// Keep the order of the files, in place of sorting by kind.
    pub unsorted: bool,
}

impl Tools {
    pub async fn kustomize(&self, request: &Kustomization) -> Result<Rendered> {
        if request.directory.is_empty() {
            return Err(Error::Invalid("the kustomization's folder is empty text".to_owned()));
        }
        if url::Url::parse(&request.directory).is_ok_and(|url| url.password().is_some()) {
            let advice =
                "a password in a kustomization's URL would be on a command line: give it to a git credential helper";
            return Err(Error::Invalid(advice.to_owned()));
        }
        let program = self.find(&KUSTOMIZE).await?;
        let helm = if request.helm { Some(HELM.present()?.unwrap_or_else(|| PathBuf::from(NO_HELM))) } else { None };
        let _turn = self.0.renders.acquire().await;
        let text = match self.build(&program, helm.as_deref(), request).await {
            Err(Error::Failed { message, .. }) if message.contains(NO_HELM) => {
                self.build(&program, Some(&self.find(&HELM).await?), request).await
            }
            result => result,
        };
        Ok(Rendered {
            text: text?,
            name: "the output of Kustomize".to_owned(),
            origin: Origin::Kustomization(request.directory.clone()),
        })
    }

    async fn build(&self, program: &Path, helm: Option<&Path>, request: &Kustomization) -> Result<String> {
        let mut run = Run::new("kustomize build", program, self.folder())?;
        // Git would wait for a password that nobody is asked for.
        run.env("GIT_TERMINAL_PROMPT", "0").words(["build"]).operand(&request.directory);
        run.option_some("load-restrictor", request.unrestricted.then_some("LoadRestrictionsNone"));
        run.option_some("reorder", request.unsorted.then_some("none"));
        run.flag("enable-helm", helm.is_some()).option_some("helm-command", helm);
        run.flag("enable-alpha-plugins", request.alpha_plugins).text().await
    }
}
