//! Checks a Release's inputs, and reads them as requests to Helm.

use std::time::Duration;

use windlass_charts::{Action, ChartSource, Content, Deploy, PostRenderer, Repository, Values, Waiting};
use windlass_engine::{Checked, Identity, Reporter};
use windlass_model::{Map, Resource, Urn, Value};

use super::{Releases, Result, key, locked};
use crate::components::{Arguments, gather, members, rejected};
use crate::inputs::text;

pub const FLAGS: [&str; 21] = [
    "allowNullValues",
    "atomic",
    "cleanupOnFail",
    "createNamespace",
    "dependencyUpdate",
    "devel",
    "disableCRDHooks",
    "disableOpenapiValidation",
    "disableWebhooks",
    "forceUpdate",
    "lint",
    "recreatePods",
    "renderSubchartNotes",
    "replace",
    "resetValues",
    "reuseValues",
    "skipAwait",
    "skipCrds",
    "takeOwnership",
    "verify",
    "waitForJobs",
];
pub const TEXTS: [&str; 7] = ["chart", "description", "keyring", "name", "namespace", "postrender", "version"];
pub const REPOSITORY: [&str; 6] = ["caFile", "certFile", "keyFile", "password", "repo", "username"];
pub const DEFAULT_TIMEOUT: u64 = 300;
const NUMBERS: [&str; 2] = ["maxHistory", "timeout"];
/// The SDKs send these, and they ask for nothing. Pulumi's older states have the last.
const IDLE: [&str; 5] = ["compat", "manifest", "resourceNames", "status", "checksum"];
/// What decides which chart is meant.
const SOURCE: [&str; 7] = ["chart", "version", "devel", "repositoryOpts", "verify", "keyring", "dependencyUpdate"];

pub fn flag(inputs: &Map, key: &str) -> bool {
    inputs.get(key).is_some_and(|value| *value.reveal() == Value::Bool(true))
}

fn number(inputs: &Map, key: &str) -> Option<u64> {
    inputs.get(key)?.to_json()?.as_u64()
}

fn owned(inputs: &Map, key: &str) -> Option<String> {
    text(inputs, key).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Without what Pulumi spells out and what means the same as saying nothing.
pub fn essentials(inputs: &Map) -> Map {
    let says_something = |key: &str, value: &Value| match value.reveal() {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !(text.is_empty() || key == "keyring" && text.ends_with("/.gnupg/pubring.gpg")),
        Value::Number(number) => {
            number.as_u64() != Some(0) && (key, number.as_u64()) != ("timeout", Some(DEFAULT_TIMEOUT))
        }
        Value::Object(members) => !members.is_empty(),
        _ => true,
    };
    let mut inputs = inputs.clone();
    if let Some(options) = inputs.get_mut("repositoryOpts").and_then(Value::as_object_mut) {
        options.retain(|key, value| says_something(key, value));
    }
    inputs.retain(|key, value| !IDLE.contains(&key.as_str()) && says_something(key, value));
    inputs
}

fn validate(inputs: &Map) -> Result<()> {
    let known = |map: &Map| map.clone().into_iter().filter(|(_, value)| !value.is_unknown()).collect::<Map>();
    let mut plain = known(inputs);
    plain.remove("values");
    if let Some(options) = plain.get_mut("repositoryOpts").and_then(Value::as_object_mut) {
        *options = known(options);
    }
    let mut arguments = Arguments::new(plain);
    FLAGS.iter().try_for_each(|key| arguments.flag(key).map(drop))?;
    TEXTS.iter().try_for_each(|key| arguments.text(key).map(drop))?;
    if let Some(key) = NUMBERS.iter().find(|key| arguments.value(key).is_some() && number(inputs, key).is_none()) {
        return Err(arguments.must_be(key, "a whole number, and not negative"));
    }
    let mut repository = arguments.nested("repositoryOpts")?;
    REPOSITORY.iter().try_for_each(|key| repository.text(key).map(drop))?;
    repository.finish()?;
    if !inputs.contains_key("chart") {
        return Err(arguments.must_be("chart", "given, and not empty"));
    }
    if inputs.get("description").is_some_and(Value::is_secret) {
        return Err(arguments.must_be("description", "no secret, since Helm takes it only on its command line"));
    }
    arguments.finish()
}

/// A password is a secret whether or not the program says so, in a URL too.
fn hide_logins(inputs: &mut Map) {
    let hide = |(key, value): (&String, &mut Value)| {
        let authority = value.as_str().and_then(|text| text.split_once("://")?.1.split('/').next());
        if key == "password" || authority.is_some_and(|authority| authority.contains('@')) {
            *value = std::mem::take(value).into_secret();
        }
    };
    inputs.iter_mut().filter(|(key, _)| *key == "chart").for_each(hide);
    inputs.get_mut("repositoryOpts").and_then(Value::as_object_mut).into_iter().flatten().for_each(hide);
}

impl Releases {
    /// `cluster` and `namespace` are the provider's, where they are known.
    pub async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        mut inputs: Map,
        [cluster, namespace]: [Option<&str>; 2],
        reporter: &Reporter,
    ) -> Result<Checked> {
        self.merge_values(&mut inputs).await?;
        let mut inputs = essentials(&inputs);
        validate(&inputs)?;
        hide_logins(&mut inputs);
        reporter.conceal(inputs.values());
        if flag(&inputs, "allowNullValues") {
            reporter.warn("`allowNullValues` has no effect: a null in `values` is always passed to Helm");
        }
        if flag(&inputs, "recreatePods") {
            self.helm().await?.check_recreate_pods().map_err(rejected)?;
        }
        let generated = !inputs.contains_key("name");
        let fresh = || format!("{}-{}", urn.name(), &uuid::Uuid::new_v4().simple().to_string()[..8]).into();
        inputs.get_or_insert_with("name", || old.and_then(|old| old.inputs.get("name").cloned()).unwrap_or_else(fresh));
        inputs.get_or_insert_with("namespace", || namespace.map_or(Value::Unknown, Value::from));
        self.settle_version(&mut inputs, old).await?;
        let identity = match cluster.and_then(|cluster| key(cluster, &inputs)) {
            None => Identity::Undetermined,
            Some(key) if generated => Identity::Generated(key),
            Some(key) => Identity::Named(key),
        };
        Ok(Checked { inputs, identity })
    }

    /// The state holds what the files said, so that an edit of one is a change.
    async fn merge_values(&self, inputs: &mut Map) -> Result<()> {
        let mut take = |key| inputs.remove(key).filter(|value| *value.reveal() != Value::Null);
        let (files, values) = (take("valueYamlFiles").unwrap_or_default(), take("values"));
        let merged = if files.contains_unknown() || values.as_ref().is_some_and(Value::is_unknown) {
            Value::Unknown
        } else {
            let files = Arguments::new(Map::from([("valueYamlFiles".into(), files)])).list("valueYamlFiles")?;
            Value::Object(gather(&files, values.unwrap_or(Value::Object(Map::new())), &self.components.folder).await?)
        };
        inputs.insert("values".into(), merged);
        Ok(())
    }

    /// Replaces a range, or no version, with the chart's own.
    async fn settle_version(&self, inputs: &mut Map, old: Option<&Resource>) -> Result<()> {
        let Some(source) = source(inputs) else {
            inputs.get_or_insert_with("version", || Value::Unknown);
            return Ok(());
        };
        let is_as_before = old.is_some_and(|old| self::source(&essentials(&old.inputs)).as_ref() == Some(&source));
        let is_local = source.local_path(&self.components.folder).is_some();
        if is_as_before && !is_local && source.version.is_some() {
            return Ok(());
        }
        let chart = self.chart(&source).await?;
        let version = self.helm().await?.metadata(&chart).await.map_err(rejected)?.version;
        locked(&self.charts).push((ChartSource { version: Some(version.clone()), ..source }, chart));
        inputs.insert("version".into(), version.into());
        Ok(())
    }
}

/// `None` if a part of it is unknown.
pub fn source(inputs: &Map) -> Option<ChartSource> {
    if SOURCE.iter().any(|key| inputs.get(key).is_some_and(Value::contains_unknown)) {
        return None;
    }
    let options = inputs.get("repositoryOpts").and_then(members).unwrap_or_default();
    let file = |inputs, key| owned(inputs, key).map(|path| Content::Path(path.into()));
    Some(ChartSource {
        chart: owned(inputs, "chart")?,
        version: owned(inputs, "version"),
        devel: flag(inputs, "devel"),
        repository: Repository {
            repo: owned(&options, "repo"),
            username: owned(&options, "username"),
            password: owned(&options, "password"),
            ca: file(&options, "caFile"),
            certificate: file(&options, "certFile"),
            key: file(&options, "keyFile"),
            plain_http: false,
        },
        verify: flag(inputs, "verify"),
        keyring: file(inputs, "keyring"),
        dependency_update: flag(inputs, "dependencyUpdate"),
    })
}

pub fn values(inputs: &Map) -> Map {
    inputs.get("values").and_then(members).unwrap_or_default()
}

pub fn layers(values: Map) -> Vec<Values> {
    Value::Object(values).to_json().map(Values::Json).into_iter().collect()
}

pub fn reuses_values(inputs: &Map) -> bool {
    flag(inputs, "reuseValues") && !flag(inputs, "resetValues")
}

/// `custom` is from the resource's options, and counts if there is no `timeout`.
pub fn waiting(inputs: &Map, custom: Option<Duration>) -> Waiting {
    let own = number(inputs, "timeout").filter(|seconds| *seconds > 0).map(Duration::from_secs);
    Waiting {
        for_objects: !flag(inputs, "skipAwait") || flag(inputs, "atomic"),
        for_jobs: flag(inputs, "waitForJobs"),
        timeout: own.or(custom).unwrap_or(Duration::from_secs(DEFAULT_TIMEOUT)),
    }
}

pub fn install(new: &Resource, reuse_name: bool) -> Deploy {
    let on = |key| flag(&new.inputs, key);
    let action = Action::Install { create_namespace: on("createNamespace"), skip_crds: on("skipCrds"), reuse_name };
    deploy(&new.inputs, action, on("disableWebhooks"), new.options.timeouts.create)
}

pub fn upgrade(new: &Resource) -> Deploy {
    let on = |key| flag(&new.inputs, key);
    let action = Action::Upgrade {
        reuse_values: reuses_values(&new.inputs),
        force: on("forceUpdate"),
        recreate_pods: on("recreatePods"),
        clean_up_on_fail: on("cleanupOnFail"),
        max_history: number(&new.inputs, "maxHistory").unwrap_or(0),
    };
    deploy(&new.inputs, action, on("disableCRDHooks"), new.options.timeouts.update)
}

fn deploy(inputs: &Map, action: Action, no_hooks: bool, timeout: Option<Duration>) -> Deploy {
    Deploy {
        name: owned(inputs, "name").unwrap_or_default(),
        namespace: owned(inputs, "namespace").unwrap_or_default(),
        action,
        values: layers(values(inputs)),
        waiting: waiting(inputs, timeout),
        atomic: flag(inputs, "atomic"),
        no_hooks,
        no_validation: flag(inputs, "disableOpenapiValidation"),
        subchart_notes: flag(inputs, "renderSubchartNotes"),
        take_ownership: flag(inputs, "takeOwnership"),
        description: owned(inputs, "description"),
        post_renderer: owned(inputs, "postrender").map(|command| PostRenderer { command, arguments: Vec::new() }),
        label: None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    #[test]
    fn what_pulumi_spells_out_is_left_out_but_values_stay_as_they_are() {
        let spelled = json!({
            "atomic": false, "chart": "c", "compat": "true", "description": "", "maxHistory": null, "timeout": 300,
            "keyring": "/home/me/.gnupg/pubring.gpg", "repositoryOpts": {"repo": "", "caFile": ""},
            "values": {"off": false, "gone": null},
        });
        let expected = json!({"chart": "c", "values": {"off": false, "gone": null}});
        assert_eq!(essentials(&map_from_json(spelled)), map_from_json(expected));
    }

    #[test]
    fn mistakes_are_named_and_unknowns_are_none() {
        for (inputs, message) in [
            (json!({}), "`chart` must be given"),
            (json!({"chart": "c", "version": 1.2}), "`version` must be a string"),
            (json!({"chart": "c", "timeout": -1}), "`timeout` must be a whole number"),
            (json!({"chart": "c", "repositoryOpts": {"url": "x"}}), "it has no input `repositoryOpts.url`"),
        ] {
            assert!(validate(&map_from_json(inputs)).unwrap_err().message.starts_with(message), "{message}");
        }
        validate(&["chart", "atomic", "timeout", "repositoryOpts"].map(|key| (key.into(), Value::Unknown)).into())
            .unwrap();
    }

    #[test]
    fn a_login_is_secret_wherever_it_is() {
        let options = json!({"password": "p", "repo": "https://me:p@r.test", "username": "me"});
        let mut inputs = map_from_json(json!({"chart": "oci://r.test/a@sha256:0", "repositoryOpts": options}));
        hide_logins(&mut inputs);
        assert!(!inputs["chart"].is_secret());
        assert_eq!(
            inputs["repositoryOpts"].to_string(),
            r#"{"password": [secret], "repo": [secret], "username": "me"}"#
        );
    }
}
