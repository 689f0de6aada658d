//! A program as a list of entries that refer to each other by index.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::config::Setting;
use super::expression::Expression;
use super::options::{INVOKE_OPTIONS, RESOURCE_OPTIONS};
use super::schedule;
use super::source::{Position, Problem, Result, nearest};
use super::token::{self, PROVIDER_PREFIX, STACK_REFERENCE};
use super::tree::{Key, Node};

const SECTIONS: [&str; 6] = ["config", "configuration", "variables", "resources", "outputs", "components"];
const RESOURCE_KEYS: [&str; 6] = ["type", "name", "defaultProvider", "properties", "options", "get"];

pub struct Template {
    pub entries: Vec<Entry>,
    pub warnings: Vec<Problem>,
}

pub struct Entry {
    pub name: String,
    pub at: Position,
    pub definition: Definition,
    pub needs: BTreeSet<usize>,
}

pub enum Definition {
    /// `${pulumi}`.
    Context,
    Config(Setting),
    /// A name that only the stack's config can supply, and how its first use is written.
    Undeclared(String),
    Variable(Expression),
    Resource(Resource),
    /// Each `fn::invoke` is an entry of its own, so that evaluating an expression never waits.
    Invoke(Invoke),
    Output(Expression),
}

pub type Options = BTreeMap<&'static str, Expression>;

#[derive(Default)]
pub struct Resource {
    pub token: String,
    pub name: String,
    /// For a read, its `state`.
    pub properties: Option<Expression>,
    pub id_to_read: Option<Expression>,
    pub options: Options,
}

pub struct Invoke {
    pub token: String,
    pub arguments: Option<Expression>,
    pub options: Options,
    pub returned: Option<String>,
}

#[derive(Default)]
pub struct Parser<'a> {
    project: &'a str,
    entries: Vec<Entry>,
    names: HashMap<String, usize>,
    /// By package.
    default_providers: HashMap<String, usize>,
    /// The reads that `fn::stackReference` has asked for, by stack.
    stacks: HashMap<String, usize>,
    /// What the entry being parsed has referred to.
    needs: BTreeSet<usize>,
    warnings: Vec<Problem>,
}

impl Template {
    pub fn parse(root: &Node, project: &str) -> std::result::Result<Self, Vec<Problem>> {
        let mut parser = Parser { project, ..Parser::default() };
        let declared = parser.declare_all(root).map_err(|problem| vec![problem])?;
        let define = |(index, section, key, node)| parser.define(index, |it| it.definition(section, key, node)).err();
        let problems: Vec<_> = declared.into_iter().filter_map(define).collect();
        if !problems.is_empty() {
            return Err(problems);
        }
        schedule::reject_cycles(&parser.entries).map_err(|problem| vec![problem])?;
        Ok(Self { entries: parser.entries, warnings: parser.warnings })
    }
}

impl Parser<'_> {
    /// Gives every name its index, since an entry may refer to one further down.
    fn declare_all<'n>(&mut self, root: &'n Node) -> Result<Vec<(usize, &'static str, &'n Key, &'n Node)>> {
        let context = self.add("pulumi", root.at);
        self.names.insert("pulumi".to_owned(), context);
        let mut declared = Vec::new();
        for (heading, body) in root.members("the program")? {
            let Some(section) = self.section(heading, body)?.filter(|_| !body.is_null()) else { continue };
            for (key, node) in body.members(&format!("`{section}`"))? {
                let index = self.add(&key.text, key.at);
                if section != "outputs" {
                    self.name(key, index)?;
                }
                if section == "resources" {
                    self.note_default_provider(node, index)?;
                }
                declared.push((index, section, key, node));
            }
        }
        Ok(declared)
    }

    /// A project file has other keys too. But a misspelt `resources` must not pass for a wish to delete them all.
    fn section(&mut self, heading: &Key, body: &Node) -> Result<Option<&'static str>> {
        if let Some(version) = body.get("requiredVersion").filter(|_| heading.is("pulumi")) {
            self.warnings.push(version.at.problem("`requiredVersion` has no effect in Windlass"));
        }
        match nearest(&heading.text, SECTIONS) {
            Some("components") => Err(heading
                .at
                .problem("`components` belongs in a plugin, and Windlass runs no plugins written in YAML")),
            Some(section) if !heading.is(section) => {
                Err(heading.at.problem(format!("there is no section `{}`; did you mean `{section}`?", heading.text)))
            }
            // It once named the folder of the stack files.
            Some("config") if body.as_str().is_some() => Ok(None),
            section => Ok(section),
        }
    }

    fn add(&mut self, name: &str, at: Position) -> usize {
        self.entries.push(Entry { name: name.to_owned(), at, definition: Definition::Context, needs: BTreeSet::new() });
        self.entries.len() - 1
    }

    fn name(&mut self, key: &Key, index: usize) -> Result<()> {
        let name = self.unqualified(&key.text);
        let Some(other) = self.names.insert(name.to_owned(), index) else { return Ok(()) };
        Err(key.at.problem(match name {
            "pulumi" => "the name `pulumi` is reserved".to_owned(),
            _ => format!("the name `{name}` is already taken, on line {}", self.entries[other].at.line),
        }))
    }

    fn unqualified<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(self.project).and_then(|rest| rest.strip_prefix(':')).unwrap_or(name)
    }

    fn note_default_provider(&mut self, resource: &Node, index: usize) -> Result<()> {
        let Some(flag) = resource.get("defaultProvider") else { return Ok(()) };
        let package = resource.get("type").and_then(|token| token.as_str()?.strip_prefix(PROVIDER_PREFIX));
        let package = package.ok_or_else(|| flag.at.problem("only a provider can be a `defaultProvider`"))?;
        if flag.flag("defaultProvider")?
            && let Some(other) = self.default_providers.insert(package.to_owned(), index)
        {
            let other = &self.entries[other].name;
            return Err(flag.at.problem(format!("`{other}` is already the default provider of `{package}`")));
        }
        Ok(())
    }

    fn define(&mut self, index: usize, parse: impl FnOnce(&mut Self) -> Result<Definition>) -> Result<()> {
        let outer = std::mem::take(&mut self.needs);
        let definition = parse(self);
        self.entries[index].needs = std::mem::replace(&mut self.needs, outer);
        self.entries[index].definition = definition?;
        Ok(())
    }

    fn definition(&mut self, section: &str, key: &Key, node: &Node) -> Result<Definition> {
        Ok(match section {
            "variables" => Definition::Variable(self.expression(node)?),
            "resources" => Definition::Resource(self.resource(key, node)?),
            "outputs" => Definition::Output(self.expression(node)?),
            _ => Definition::Config(self.setting(key, node)?),
        })
    }

    fn resource(&mut self, key: &Key, node: &Node) -> Result<Resource> {
        let fields = node.fields("a resource", &RESOURCE_KEYS)?;
        let written = fields.get("type").ok_or_else(|| key.at.problem(format!("`{}` has no `type`", key.text)))?;
        let token = token::resource_type(written.literal("type")?).map_err(|message| written.at.problem(message))?;
        let name = fields.get("name").map_or(Ok(key.text.as_str()), |name| name.literal("name"))?.to_owned();
        let (id, properties) = match (fields.get("get"), fields.get("properties").copied()) {
            (None, properties) => (None, properties),
            (Some(get), Some(_)) => return Err(get.at.problem("a resource has either `get` or `properties`")),
            (Some(get), None) if token::is_component(&token) => return Err(get.at.problem("a component has no `get`")),
            (Some(get), None) => {
                let fields = get.fields("`get`", &["id", "state"])?;
                let id = fields.get("id").ok_or_else(|| get.at.problem("`get` needs an `id`"))?;
                (Some(*id), fields.get("state").copied())
            }
        };
        Ok(Resource {
            properties: self.optional(properties)?,
            id_to_read: self.optional(id)?,
            options: self.options(fields.get("options").copied(), &RESOURCE_OPTIONS, &token)?,
            token,
            name,
        })
    }

    fn options(&mut self, node: Option<&Node>, known: &[&'static str], token: &str) -> Result<Options> {
        let mut options = Options::new();
        for (name, value) in node.map(|node| node.fields("`options`", known)).transpose()?.unwrap_or_default() {
            let ignored = match name {
                "envVarMappings" => return Err(value.at.problem("Windlass does not support `envVarMappings`")),
                "hideDiffs" => Some(name),
                "customTimeouts" => value.get("read").map(|_| "customTimeouts.read"),
                _ => None,
            };
            self.warnings.extend(ignored.map(|name| value.at.problem(format!("Windlass ignores the `{name}` option"))));
            options.insert(name, self.expression(value)?);
        }
        if let Some(&provider) = self.default_providers.get(token::package(token)) {
            options.entry("provider").or_insert_with(|| self.refer(provider));
        }
        Ok(options)
    }

    /// The entry that `name` stands for, which the one being parsed now needs.
    pub fn resolve(&mut self, name: &str, at: Position, written: &str) -> usize {
        let name = self.unqualified(name);
        let index = self.names.get(name).copied().unwrap_or_else(|| {
            let index = self.add(name, at);
            self.entries[index].definition = Definition::Undeclared(written.to_owned());
            self.names.insert(name.to_owned(), index);
            index
        });
        self.needs.insert(index);
        index
    }

    fn refer(&mut self, index: usize) -> Expression {
        self.needs.insert(index);
        Expression::entry(index, self.entries[index].at)
    }

    /// `fn::invoke`, in its long form.
    pub fn invoke(&mut self, at: Position, node: &Node) -> Result<Expression> {
        let fields = node.fields("`fn::invoke`", &["function", "arguments", "options", "return"])?;
        let field = |name| fields.get(name).copied();
        let function = field("function").ok_or_else(|| at.problem("`fn::invoke` needs a `function`"))?;
        let returned = field("return").map(|key| key.literal("return")).transpose()?;
        self.call(at, function.literal("function")?, field("arguments"), field("options"), returned)
    }

    pub fn call(
        &mut self,
        at: Position,
        function: &str,
        arguments: Option<&Node>,
        options: Option<&Node>,
        returned: Option<&str>,
    ) -> Result<Expression> {
        let token = token::expand(function).map_err(|message| at.problem(message))?;
        let index = self.add(&format!("fn::{function}"), at);
        self.define(index, |parser| {
            let (arguments, options) = (parser.optional(arguments)?, parser.options(options, &INVOKE_OPTIONS, &token)?);
            Ok(Definition::Invoke(Invoke { token, arguments, options, returned: returned.map(str::to_owned) }))
        })?;
        Ok(self.refer(index))
    }

    /// The one stack reference that serves every `fn::stackReference` to `stack`.
    pub fn stack_reference(&mut self, stack: &str, at: Position) -> Expression {
        let index = self.stacks.get(stack).copied().unwrap_or_else(|| self.add(stack, at));
        self.stacks.insert(stack.to_owned(), index);
        let resource = Resource { token: STACK_REFERENCE.to_owned(), name: stack.to_owned(), ..Resource::default() };
        self.entries[index].definition = Definition::Resource(resource);
        self.refer(index)
    }
}
