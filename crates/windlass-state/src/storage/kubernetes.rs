//! Stacks in a namespace: each file is a Secret, compressed, and the lock is a Lease.

use std::io::{Read, Write};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use windlass_kube::{ApiKind, Cluster, ConnectionSettings, ListOptions, ObjectRef, Scope};

use super::network::{Failure, describe, wait, wait_for_put};
use super::url::BackendUrl;
use super::{HEAD, LOCK, Object, RemoteOptions, Storage, Version, stem};
use crate::lock::lease::Claim;
use crate::{Error, StackName};

/// A Secret holds at most 1 MiB. What does not fit goes into further ones, `<file>.part-1` and so on.
const PART_BYTES: usize = 900 << 10;
const PAGE: u32 = 50;

const SECTION_LABEL: &str = "windlass/section";
/// A hash, because names can be longer than a label, and can differ in case alone.
const STACK_LABEL: &str = "windlass/stack-id";
const STEM_LABEL: &str = "windlass/file";
const PROJECT_NOTE: &str = "windlass/project";
const STACK_NOTE: &str = "windlass/stack";
const PARTS_NOTE: &str = "windlass/parts";
const CLAIM_NOTE: &str = "windlass/claim";

pub(super) struct Secrets {
    cluster: Cluster,
    namespace: String,
    section: &'static str,
}

fn kind_of(file: &str) -> Arc<ApiKind> {
    let (group, kind, plural) =
        if file == LOCK { ("coordination.k8s.io", "Lease", "leases") } else { ("", "Secret", "secrets") };
    let [group, version, kind, plural] = [group, "v1", kind, plural].map(str::to_owned);
    Arc::new(ApiKind { group, version, kind, plural, scope: Scope::Namespaced })
}

fn part(file: &str, index: usize) -> String {
    format!("{file}.part-{index}")
}

fn note<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

fn version_of(object: &Value) -> Version {
    Version { tag: object["metadata"]["resourceVersion"].as_str().map(str::to_owned), generation: None }
}

fn content(secret: &Value) -> Vec<u8> {
    secret["data"]["content"].as_str().and_then(|text| BASE64.decode(text).ok()).unwrap_or_default()
}

impl Secrets {
    pub fn connect(mut url: BackendUrl, options: &RemoteOptions) -> Result<Self, Error> {
        let (kubeconfig, context) = (url.take("kubeconfig"), url.take("context"));
        url.finish()?;
        if !url.path.is_empty() {
            return Err(Error::Settings("a kubernetes:// URL names a namespace, and has no path".into()));
        }
        let on_warning = Some(Arc::clone(&options.notify));
        let settings = ConnectionSettings { kubeconfig, context, on_warning, ..ConnectionSettings::default() };
        let cluster = wait(async { Ok(Cluster::connect(settings).await?) });
        let cluster = cluster.map_err(|failure| Error::Settings(describe(&failure)))?;
        Ok(Self { cluster, namespace: url.host, section: options.section.unwrap_or("projects") })
    }

    fn id(&self, stack: &StackName) -> String {
        let path = format!("{}/{}/{}", self.section, stack.project(), stack.stack());
        hex::encode(&digest(&SHA256, path.as_bytes()).as_ref()[..10])
    }

    fn name(&self, stack: &StackName, file: &str) -> String {
        format!("windlass-{}-{file}", self.id(stack))
    }

    fn object(&self, stack: &StackName, file: &str) -> Result<ObjectRef, Failure> {
        Ok(kind_of(file).locate(Some(&self.namespace), &self.name(stack, file))?)
    }

    fn failed(&self, action: &'static str, stack: &StackName, file: &str) -> impl Fn(Failure) -> Error {
        move |failure| Error::Remote { action, place: self.locate(stack, file), cause: describe(&failure) }
    }

    async fn read(&self, stack: &StackName, file: &str) -> Result<Option<Object>, Failure> {
        let Some(first) = self.cluster.get(&self.object(stack, file)?).await? else { return Ok(None) };
        let version = version_of(&first);
        if file == LOCK {
            return Ok(Some(Object { bytes: note(&first, CLAIM_NOTE).into(), version }));
        }
        let mut packed = content(&first);
        for index in 1..note(&first, PARTS_NOTE).parse().unwrap_or(1) {
            let Some(next) = self.cluster.get(&self.object(stack, &part(file, index))?).await? else { break };
            packed.extend(content(&next));
        }
        let mut bytes = Vec::new();
        if let Err(error) = GzDecoder::new(&packed[..]).read_to_end(&mut bytes) {
            // A line that fails its checksum makes this damage, like any other, to the reader of the format.
            bytes.extend(format!("\n{error}\n").bytes());
        }
        Ok(Some(Object { bytes, version }))
    }

    async fn write(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Failure> {
        if file == LOCK {
            return self.send(stack, file, lease(bytes)?, expected).await;
        }
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(bytes)?;
        let packed = packer.finish()?;
        let parts: Vec<_> = packed.chunks(PART_BYTES).collect();
        let secret = |index: usize| {
            json!({
                "metadata": {"annotations": {PARTS_NOTE: parts.len().to_string()}},
                "type": "windlass/state",
                "data": {"content": BASE64.encode(parts[index])},
            })
        };
        // The first part comes last, and publishes the others. A file of this size has a name that only we write, so a
        // part that is there already is from a repeated request.
        for index in 1..parts.len() {
            self.send(stack, &part(file, index), secret(index), None).await?;
        }
        self.send(stack, file, secret(0), expected).await
    }

    async fn send(
        &self,
        stack: &StackName,
        file: &str,
        mut body: Value,
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Failure> {
        let metadata = &mut body["metadata"];
        metadata["labels"] = json!({SECTION_LABEL: self.section, STACK_LABEL: self.id(stack), STEM_LABEL: stem(file)});
        metadata["annotations"][PROJECT_NOTE] = stack.project().into();
        metadata["annotations"][STACK_NOTE] = stack.stack().into();
        let expected = expected.map(|version| version.tag.as_deref().ok_or("it has no resourceVersion")).transpose()?;
        Ok(self.cluster.put_if(&self.object(stack, file)?, body, expected).await?.as_ref().map(version_of))
    }

    fn select(&self, selector: String) -> Result<Vec<Value>, Error> {
        let list = async {
            let mut options =
                ListOptions { label_selector: Some(selector), limit: Some(PAGE), ..ListOptions::default() };
            let mut found = Vec::new();
            loop {
                let mut page = self.cluster.list(&kind_of(HEAD), Some(&self.namespace), &options).await?;
                found.extend(page.items.iter_mut().map(|secret| json!({"metadata": secret["metadata"].take()})));
                options.continue_token = page.continue_token;
                if options.continue_token.is_none() {
                    return Ok(found);
                }
            }
        };
        let place = format!("the Secrets in kubernetes://{}", self.namespace);
        wait(list).map_err(|failure| Error::Remote { action: "list", place, cause: describe(&failure) })
    }

    fn remove(&self, stack: &StackName, file: &str, version: Option<&str>) -> Result<(), Error> {
        wait(async { Ok(self.cluster.delete_if(&self.object(stack, file)?, version).await?) })
            .map_err(self.failed("delete", stack, file))
    }
}

/// The claim is kept whole in an annotation. The spec repeats it for `kubectl get lease`.
fn lease(bytes: &[u8]) -> Result<Value, Failure> {
    let claim = Claim::decode(bytes).ok_or("it is not a lock")?;
    Ok(json!({
        "metadata": {"annotations": {CLAIM_NOTE: str::from_utf8(bytes)?}},
        "spec": {
            "holderIdentity": claim.holder.map(|holder| holder.name()),
            "leaseDurationSeconds": claim.period.as_secs().max(1),
            "renewTime": format!("{:.6}", claim.renewed),
        },
    }))
}

impl Storage for Secrets {
    fn get(&self, stack: &StackName, file: &str) -> Result<Option<Object>, Error> {
        wait(self.read(stack, file)).map_err(self.failed("read", stack, file))
    }

    fn put(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Error> {
        wait_for_put(file, expected, self.write(stack, file, bytes, expected))
            .map_err(self.failed("write", stack, file))
    }

    fn delete(&self, stack: &StackName, file: &str) -> Result<(), Error> {
        self.remove(stack, file, None)
    }

    fn discard(&self, stack: &StackName, file: &str, version: &Version) -> Result<(), Error> {
        version.tag.as_deref().map_or(Ok(()), |tag| self.remove(stack, file, Some(tag)))
    }

    fn files(&self, stack: &StackName, except: &[&str]) -> Result<Vec<String>, Error> {
        // The server filters, because a list carries each Secret's whole content.
        let secrets =
            self.select(format!("{STACK_LABEL}={},{STEM_LABEL} notin ({})", self.id(stack), except.join(",")))?;
        let prefix = self.name(stack, "");
        let files = secrets.iter().filter_map(|secret| secret["metadata"]["name"].as_str()?.strip_prefix(&prefix));
        Ok(files.map(str::to_owned).collect())
    }

    fn stacks(&self, project: Option<&str>) -> Result<Vec<StackName>, Error> {
        let heads = self.select(format!("{SECTION_LABEL}={},{STEM_LABEL}={HEAD}", self.section))?;
        let stacks = heads.iter().flat_map(|head| StackName::new(note(head, PROJECT_NOTE), note(head, STACK_NOTE)));
        Ok(stacks.filter(|stack| project.is_none_or(|project| project == stack.project())).collect())
    }

    fn locate(&self, stack: &StackName, file: &str) -> String {
        format!("{} {}/{}", kind_of(file).kind, self.namespace, self.name(stack, file))
    }

    /// A list in a namespace that does not exist is empty, so that is asked about too, by those who may.
    fn check(&self) -> Result<(), Error> {
        self.stacks(None)?;
        let lookup = async {
            let namespaces = self.cluster.resolve("v1", "Namespace").await?;
            Ok(self.cluster.get(&namespaces.locate(None, &self.namespace)?).await?)
        };
        match wait(lookup) {
            Ok(None) => {
                Err(Error::Settings(format!("the namespace {} does not exist; create it first", self.namespace)))
            }
            Ok(Some(_)) | Err(_) => Ok(()),
        }
    }
}
