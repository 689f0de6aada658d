//! The provider block.

mod kubeconfig;

use std::sync::Arc;

use regex::Regex;
use windlass_kube::{Access, Cluster, ConnectionSettings, Error, Waiter};

use self::kubeconfig::{Settings, VARIABLES};
use crate::context::{Connection, Provider, Session, cluster_warning};
use crate::diagnostic::{Diagnostic, Result};
use crate::pattern;
use crate::schema::{Attribute, Block, NestedBlock, Schema};
use crate::untyped::Shapes;
use crate::value::{Type, Value};

const IGNORE_LISTS: [&str; 2] = ["ignore_annotations", "ignore_labels"];

pub fn schema() -> Schema {
    let texts = || Attribute::optional(Type::list(Type::String));
    let exec = Block::default()
        .attribute("api_version", Attribute::required(Type::String))
        .attribute("command", Attribute::required(Type::String))
        .attribute("args", texts())
        .attribute("env", Attribute::optional(Type::map(Type::String)));
    let experiments = Block::default().attribute("manifest_resource", Attribute::optional(Type::Bool).deprecated());
    let block = VARIABLES
        .iter()
        .fold(Block::default(), |block, (name, _)| block.attribute(name, Attribute::optional(Type::String)))
        .attribute("insecure", Attribute::optional(Type::Bool))
        .attribute("config_paths", texts())
        .attribute("ignore_annotations", texts())
        .attribute("ignore_labels", texts())
        .block("exec", NestedBlock::list(0, 0, exec))
        .block("experiments", NestedBlock::list(0, 0, experiments));
    Schema { version: 0, block }
}

pub fn validate(block: &Value) -> Vec<Diagnostic> {
    let mut findings: Vec<_> = IGNORE_LISTS.iter().filter_map(|name| patterns(block, name).err()).collect();
    if block["config_path"].as_text().is_some() && !block["config_paths"].items().is_empty() {
        let detail = "Give either `config_path` or `config_paths`.";
        findings.push(Diagnostic::error("Conflicting provider settings", detail).at(["config_path"]));
    }
    if block["exec"].items().len() > 1 {
        findings
            .push(Diagnostic::error("Conflicting provider settings", "Give at most one `exec` block.").at(["exec"]));
    }
    findings
}

pub async fn configure(block: &Value, mut provider: Provider) -> Result<Provider> {
    provider.ignore_annotations = patterns(block, "ignore_annotations")?;
    provider.ignore_labels = patterns(block, "ignore_labels")?;
    if block.entries().all(|(name, value)| IGNORE_LISTS.contains(&name) || value.is_wholly_known()) {
        provider.connection = match connect(block, &provider).await {
            Ok(cluster) => {
                Connection::Live(Session { waiter: Waiter::new(cluster.clone()), cluster, shapes: Shapes::default() })
            }
            Err(error) => Connection::Unusable(Diagnostic::error("Unusable provider settings", in_our_words(error))),
        };
    }
    Ok(provider)
}

async fn connect(block: &Value, provider: &Provider) -> Result<Cluster, Error> {
    let kubeconfig = Settings::new(block, |name| std::env::var(name).ok()).kubeconfig()?;
    let notices = provider.notices.clone();
    let cluster = Cluster::connect(ConnectionSettings {
        kubeconfig: Some(kubeconfig.to_string()),
        on_warning: Some(Arc::new(move |text| notices.add(cluster_warning(text)))),
        access: Access::PlanAndWrite,
        ..ConnectionSettings::default()
    })
    .await?;
    cluster.credential_secrets().iter().for_each(|secret| provider.secrets.add(secret));
    Ok(cluster)
}

/// The user wrote arguments, and never saw the kubeconfig that we made of them.
fn in_our_words(error: Error) -> String {
    const NAMES: [(&str, &str); 7] = [
        ("the `kubeconfig` setting", "the provider's settings"),
        ("`certificate-authority`", "`cluster_ca_certificate`"),
        ("`client-certificate`", "`client_certificate`"),
        ("`client-key`", "`client_key`"),
        ("`insecure-skip-tls-verify`", "`insecure`"),
        ("`proxy-url`", "`proxy_url`"),
        ("`server`", "`host`"),
    ];
    NAMES.iter().fold(error.to_string(), |text, (theirs, ours)| text.replace(theirs, ours))
}

fn patterns(block: &Value, name: &str) -> Result<Vec<Regex>> {
    let compile = |text| {
        pattern::compile(text).map_err(|error| Diagnostic::error("Invalid regular expression", error).at([name]))
    };
    block[name].items().iter().filter_map(Value::as_str).map(compile).collect()
}
