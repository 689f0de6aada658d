//! From a deployment's resources and pending operations to entries, linked by position and not by URN.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use windlass_model::{EntryId, Links, Map, PropertyPath, Resource, ResourceOptions, Role, Stage, Timeouts, Urn, Value};

use super::fields::Fields;
use super::secrets::Secrets;
use super::{Deployment, ImportError};

type Result<T> = std::result::Result<T, ImportError>;

/// What follows from the URN, serves only Pulumi's displays, or comes from the program anew on each run.
const DISPENSABLE: [&str; 5] = ["type", "aliases", "hideDiff", "sourcePosition", "stackTrace"];

struct Reader<'a> {
    secrets: &'a Secrets<'a>,
    read: Deployment,
    /// Each resource's fields that are still unread, which include its links.
    rest: Vec<Fields>,
    positions: HashMap<String, Vec<usize>>,
}

pub(super) fn read(resources: Vec<Value>, operations: Vec<Value>, secrets: &Secrets<'_>) -> Result<Deployment> {
    let read = Deployment { resources: Vec::new(), salt: None, problems: Vec::new(), remarks: Vec::new() };
    let mut reader = Reader { secrets, read, rest: Vec::new(), positions: HashMap::new() };
    for (index, value) in resources.into_iter().enumerate() {
        let (resource, mut fields) = reader.resource(Fields::of(value, format!("resource {}", index + 1))?)?;
        match fields.text("viewOf")? {
            Some(owner) => reader.problem(&resource.urn, &format!("is only a view of {owner}, and is left out")),
            None => reader.add(resource, fields)?,
        }
    }
    for value in operations {
        reader.pending(Fields::of(value, "a pending operation")?)?;
    }
    for (position, mut fields) in std::mem::take(&mut reader.rest).into_iter().enumerate() {
        reader.read.resources[position].links = reader.links(position, &mut fields)?;
        reader.read.problems.extend(fields.unread(&DISPENSABLE));
    }
    Ok(reader.read)
}

impl Reader<'_> {
    fn problem(&mut self, urn: &Urn, problem: &str) {
        self.read.problems.push(format!("{urn} {problem}"));
    }

    fn remark(&mut self, urn: &Urn, remark: &str) {
        self.read.remarks.push(format!("{urn} {remark}"));
    }

    fn named(&self, urn: &str) -> impl DoubleEndedIterator<Item = (usize, &Resource)> + use<'_> {
        self.positions.get(urn).into_iter().flatten().map(|&position| (position, &self.read.resources[position]))
    }

    fn add(&mut self, resource: Resource, fields: Fields) -> Result<()> {
        let urn = &resource.urn;
        if resource.is_current() && self.named(urn.as_str()).any(|(_, other)| other.is_current()) {
            return Err(ImportError::Malformed(format!("{urn} is there twice, and neither is marked `delete`")));
        }
        self.positions.entry(urn.to_string()).or_default().push(self.read.resources.len());
        self.read.resources.push(resource);
        self.rest.push(fields);
        Ok(())
    }

    /// All of a resource but its links.
    fn resource(&mut self, mut fields: Fields) -> Result<(Resource, Fields)> {
        let urn: Urn = fields.parsed("urn", "a URN")?.ok_or_else(|| fields.malformed("urn", "a URN"))?;
        fields.owner = urn.to_string();
        let role = match (fields.flag("custom")?, fields.flag("external")?) {
            (false, _) => Role::Component,
            _ if urn.provided_package().is_some() => Role::Provider,
            (true, true) => Role::External,
            (true, false) => Role::Managed,
        };
        let stage = match (fields.flag("pendingReplacement")?, fields.texts("initErrors")?) {
            (true, _) => Stage::Deleted,
            (false, errors) if errors.is_empty() => Stage::Ready,
            (false, errors) => Stage::Unready(errors.join("; ")),
        };
        if fields.flag("taint")? {
            self.problem(&urn, "is tainted, which Windlass does not keep: name it in `up --replace` afterwards");
        }
        if fields.flag("refreshBeforeUpdate")? {
            self.remark(&urn, "asks to be refreshed before each update, which happens only with --refresh");
        }
        let resource = Resource {
            stage,
            superseded: fields.flag("delete")?,
            id: fields.text("id")?,
            inputs: self.opened(fields.map("inputs")?, &urn)?,
            outputs: self.opened(fields.map("outputs")?, &urn)?,
            options: self.options(&urn, &mut fields)?,
            created: fields.parsed("created", "a time")?,
            modified: fields.parsed("modified", "a time")?,
            ..Resource::new(urn, role)
        };
        Ok((resource, fields))
    }

    fn opened(&self, mut properties: Map, urn: &Urn) -> Result<Map> {
        properties.values_mut().try_for_each(|value| self.secrets.open(value, urn.as_str()))?;
        Ok(properties)
    }

    fn options(&mut self, urn: &Urn, fields: &mut Fields) -> Result<ResourceOptions> {
        let trigger = fields.take("replacementTrigger").map(|value| ("value".to_owned(), value));
        Ok(ResourceOptions {
            protect: fields.flag("protect")?,
            retain_on_delete: fields.flag("retainOnDelete")?,
            ignore_changes: self.paths(urn, fields.texts("ignoreChanges")?),
            replace_on_changes: self.paths(urn, fields.texts("replaceOnChanges")?),
            additional_secret_outputs: fields.texts("additionalSecretOutputs")?,
            timeouts: timeouts(fields)?,
            import_id: fields.text("importID")?,
            replacement_trigger: self.opened(trigger.into_iter().collect(), urn)?,
            hooks: fields.texts_by_name("resourceHooks")?,
        })
    }

    fn paths(&mut self, urn: &Urn, texts: Vec<String>) -> Vec<PropertyPath> {
        let parse = |text: String| {
            text.parse().map_err(|error| self.problem(urn, &format!("has an option that is left out: {error}"))).ok()
        };
        texts.into_iter().filter_map(parse).collect()
    }

    /// Pulumi forgets these on import. We keep them, so that the next run finds out what became of each.
    fn pending(&mut self, mut operation: Fields) -> Result<()> {
        let kind = operation.text("type")?.unwrap_or_default();
        let subject = Fields::of(operation.take("resource").unwrap_or_default(), "a pending operation's resource")?;
        let (subject, fields) = self.resource(subject)?;
        let urn = subject.urn.clone();
        let is_subject = |it: &Resource| it.superseded == subject.superseded && (!it.superseded || it.id == subject.id);
        let position = self.named(urn.as_str()).find(|(_, it)| is_subject(it)).map(|(position, _)| position);
        match (kind.as_str(), position) {
            ("creating", _) if subject.role == Role::Managed => {
                self.add(Resource { stage: Stage::Creating, id: None, ..subject }, fields)?;
            }
            ("updating", Some(position)) => self.read.resources[position].stage = Stage::Updating,
            ("deleting", Some(position)) => self.read.resources[position].stage = Stage::Deleting,
            // These have changed nothing.
            ("creating" | "reading" | "importing", _) => return Ok(()),
            _ => {
                self.problem(&urn, &format!("has a pending operation `{kind}` that fits no resource, and is left out"));
                return Ok(());
            }
        }
        self.remark(&urn, &format!("was interrupted while {kind}; the next update settles that"));
        Ok(())
    }

    fn links(&mut self, position: usize, fields: &mut Fields) -> Result<Links> {
        let mut links = Links {
            provider: self.provider(position, fields.text("provider")?)?,
            parent: self.link(position, fields.text("parent")?).pop_first(),
            deleted_with: self.link(position, fields.text("deletedWith")?).pop_first(),
            dependencies: self.link(position, fields.texts("dependencies")?),
            replace_with: self.link(position, fields.texts("replaceWith")?),
            ..Links::default()
        };
        for (property, urns) in fields.texts_by_name("propertyDependencies")? {
            let sources = self.link(position, urns);
            links.dependencies.extend(&sources);
            links.property_dependencies.extend((!sources.is_empty()).then_some((property, sources)));
        }
        Ok(links)
    }

    /// A replaced resource is listed after its successor. It links to what was replaced with it, and a current resource
    /// to what is current.
    fn link(&mut self, from: usize, urns: impl IntoIterator<Item = String>) -> BTreeSet<EntryId> {
        let Resource { urn: holder, superseded, .. } = &self.read.resources[from];
        let (mut ids, mut problems) = (BTreeSet::new(), Vec::new());
        for urn in urns {
            let candidates = self.named(&urn).filter(|(_, it)| it.stage != Stage::Creating);
            match candidates.max_by_key(|(at, it)| (*at < from, it.superseded == *superseded)) {
                Some((at, _)) => {
                    problems.extend((at >= from).then(|| format!("{holder} refers to {urn}, which comes after it")));
                    ids.insert(EntryId(at as u64));
                }
                None => problems.push(format!("{holder} refers to {urn}, which is missing, so the link is left out")),
            }
        }
        problems.retain(|problem| self.read.problems.last() != Some(problem));
        self.read.problems.extend(problems);
        ids
    }

    /// A component has no use for the provider that made it.
    fn provider(&self, position: usize, reference: Option<String>) -> Result<Option<EntryId>> {
        let Resource { urn, role, .. } = &self.read.resources[position];
        if matches!(role, Role::Component | Role::Provider) {
            return Ok(None);
        }
        let found = reference.as_deref().and_then(|reference| {
            let (urn, id) = reference.rsplit_once("::")?;
            self.named(urn).find(|(_, it)| it.role == Role::Provider && it.id.as_deref().unwrap_or_default() == id)
        });
        let missing = || ImportError::Malformed(format!("the provider of {urn} is not among its resources"));
        found.map(|(at, _)| Some(EntryId(at as u64))).ok_or_else(missing)
    }
}

fn timeouts(fields: &mut Fields) -> Result<Timeouts> {
    let seconds = fields.map("customTimeouts")?;
    let limit = |key| {
        let Some(value) = seconds.get(key) else { return Ok(None) };
        let limit = value.to_json().and_then(|json| Duration::try_from_secs_f64(json.as_f64()?).ok());
        let limit = limit.ok_or_else(|| fields.malformed("customTimeouts", "an object of seconds"))?;
        Ok::<_, ImportError>((!limit.is_zero()).then_some(limit))
    };
    Ok(Timeouts { create: limit("create")?, update: limit("update")?, delete: limit("delete")? })
}
