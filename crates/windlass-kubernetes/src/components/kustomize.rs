//! `kustomize/v2` Directory, and the function behind the SDKs' `kustomize.Directory`.

use windlass_charts::Kustomization;
use windlass_kube::manifest::Document;

use super::yaml::holds_nothing;
use super::{Arguments, Components, Member, Result, rejected};

const HELM_VARIABLE: &str = "PULUMI_K8S_KUSTOMIZE_HELM";

impl Components {
    pub(super) async fn directory(&self, mut arguments: Arguments) -> Result<Vec<Member>> {
        let directory = arguments.required_text("directory")?;
        arguments.finish()?;
        let request = Kustomization { directory, unrestricted: true, helm: true, alpha_plugins: true, unsorted: true };
        Member::all_of(self.build(request).await?)
    }

    pub async fn sdk_directory(&self, directory: String) -> Result<Vec<Document>> {
        let helm = std::env::var(HELM_VARIABLE).is_ok_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
        self.build(Kustomization { directory, helm, alpha_plugins: helm, ..Kustomization::default() }).await
    }

    async fn build(&self, mut request: Kustomization) -> Result<Vec<Document>> {
        request.directory = from_web_address(&request.directory).unwrap_or(request.directory);
        let documents = self.tools.kustomize(&request).await.and_then(|built| built.documents()).map_err(rejected)?;
        if documents.is_empty() {
            return Err(holds_nothing(&request.directory));
        }
        Ok(documents)
    }
}

/// Pulumi takes the address of a folder's web page, `https://host/owner/repository/tree/ref/folder`.
fn from_web_address(address: &str) -> Option<String> {
    let parts: Vec<_> = address.strip_prefix("https://").filter(|rest| !rest.contains('?'))?.splitn(6, '/').collect();
    let [host, owner, repository, "tree", reference, ref folder @ ..] = parts[..] else { return None };
    Some(format!("https://{host}/{owner}/{repository}//{}?ref={reference}", folder.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_web_page_becomes_the_address_that_kustomize_takes() {
        let address = from_web_address("https://git.test/team/shop/tree/v1.2/deploy/prod");
        assert_eq!(address.unwrap(), "https://git.test/team/shop//deploy/prod?ref=v1.2");
        for kept in ["https://git.test/team/shop//tree/a?ref=v1", "https://git.test/team/shop", "./a/b/c/tree/d"] {
            assert_eq!(from_web_address(kept), None);
        }
    }
}
