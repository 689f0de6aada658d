//! Writes an imported resource as its project would declare it.

use windlass_model::{Map, PropertyPath, Segment, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    TypeScript,
    JavaScript,
    Python,
    Yaml,
}

pub struct Declaration<'a> {
    pub type_token: &'a str,
    pub name: &'a str,
    pub inputs: Map,
    pub protect: bool,
}

/// The groups that the SDKs have classes for, besides `core`. Any other kind is a custom resource.
const SDK_GROUPS: &str = "admissionregistration.k8s.io apiextensions.k8s.io apiregistration apiregistration.k8s.io apps \
    autoscaling batch certificates.k8s.io coordination.k8s.io core discovery.k8s.io events.k8s.io extensions \
    flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io policy rbac.authorization.k8s.io resource.k8s.io \
    scheduling.k8s.io storage.k8s.io storagemigration.k8s.io";

/// Removes the secrets from `members`, and returns where they were.
pub fn take_secrets(members: &mut Map) -> Vec<PropertyPath> {
    let mut root = Value::Object(std::mem::take(members));
    let mut taken = Vec::new();
    take_within(&mut root, &PropertyPath::default(), &mut taken);
    *members = root.as_object().cloned().unwrap_or_default();
    taken
}

fn take_within(value: &mut Value, path: &PropertyPath, taken: &mut Vec<PropertyPath>) {
    let mut keep = |segment, child: &mut Value| {
        let path = path.child(segment);
        take_within(child, &path, taken);
        taken.extend(child.is_secret().then_some(path));
        !child.is_secret()
    };
    match value {
        Value::Object(members) => members.retain(|key, member| keep(Segment::Key(key.clone()), member)),
        Value::Array(items) => {
            let mut indices = 0..;
            items.retain_mut(|item| keep(Segment::Index(indices.next().unwrap_or_default()), item));
        }
        _ => {}
    }
}

impl Declaration<'_> {
    pub fn render(&self, language: Language) -> Result<String, serde_saphyr::ser::Error> {
        Ok(match language {
            Language::TypeScript => self.node("import * as kubernetes from \"@pulumi/kubernetes\";"),
            Language::JavaScript => self.node("const kubernetes = require(\"@pulumi/kubernetes\");"),
            Language::Python => self.python(),
            Language::Yaml => serde_saphyr::to_string(&Value::Object(self.inputs.clone()).to_json())?,
        })
    }

    /// The SDK's class for the kind, if it has one.
    fn class(&self) -> Option<String> {
        let (api_version, kind) = self.type_token.strip_prefix("kubernetes:")?.split_once(':')?;
        let (group, version) = api_version.split_once('/')?;
        let module = group.split('.').next().filter(|_| SDK_GROUPS.split_whitespace().any(|known| known == group))?;
        Some(format!("kubernetes.{module}.{version}.{kind}"))
    }

    fn node(&self, import: &str) -> String {
        let class = self.class().unwrap_or_else(|| CUSTOM_RESOURCE.to_owned());
        let inputs = literal(&Value::Object(self.inputs.clone()), Language::JavaScript, 0);
        let options = if self.protect { ", { protect: true }" } else { "" };
        format!("{import}\n\nnew {class}({}, {inputs}{options});\n", quoted(self.name))
    }

    /// Nested keys stay as Kubernetes spells them, which the SDK accepts in dictionaries.
    fn python(&self) -> String {
        let class = self.class().unwrap_or_else(|| CUSTOM_RESOURCE.to_owned());
        let argument = |(key, value): (&String, _)| match literal(value, Language::Python, 1) {
            value if is_identifier(key) => format!("{}={value}", snake_case(key)),
            value => format!("**{{{}: {value}}}", quoted(key)),
        };
        let options = self.protect.then(|| "opts=pulumi.ResourceOptions(protect=True)".to_owned());
        let arguments = [quoted(self.name)].into_iter().chain(self.inputs.iter().map(argument)).chain(options);
        format!("import pulumi\nimport pulumi_kubernetes as kubernetes\n\n{class}{}\n", block("()", arguments, 0))
    }
}

const CUSTOM_RESOURCE: &str = "kubernetes.apiextensions.CustomResource";

fn literal(value: &Value, language: Language, depth: usize) -> String {
    let python = language == Language::Python;
    match value {
        Value::Bool(flag) if python => if *flag { "True" } else { "False" }.to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => block("[]", items.iter().map(|item| literal(item, language, depth + 1)), depth),
        Value::Object(members) => {
            let name = |key: &str| match key {
                // Written any other way, it would set the object's prototype.
                "__proto__" if !python => format!("[{}]", quoted(key)),
                _ if !python && is_identifier(key) => key.to_owned(),
                _ => quoted(key),
            };
            let member = |(key, value): (&String, _)| format!("{}: {}", name(key), literal(value, language, depth + 1));
            block("{}", members.iter().map(member), depth)
        }
        Value::Null | Value::Secret(_) | Value::Unknown => if python { "None" } else { "null" }.to_owned(),
    }
}

fn block(brackets: &str, lines: impl Iterator<Item = String>, depth: usize) -> String {
    let indent = "    ".repeat(depth);
    match lines.map(|line| format!("{indent}    {line},\n")).collect::<String>() {
        body if body.is_empty() => brackets.to_owned(),
        body => format!("{}\n{body}{indent}{}", &brackets[..1], &brackets[1..]),
    }
}

/// A JSON string is a string literal in both languages.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn snake_case(key: &str) -> String {
    let previous = [' '].into_iter().chain(key.chars());
    let spell = |(previous, c): (char, char)| {
        let starts_word = previous.is_ascii_lowercase() && c.is_ascii_uppercase();
        starts_word.then_some('_').into_iter().chain([c.to_ascii_lowercase()])
    };
    previous.zip(key.chars()).flat_map(spell).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(type_token: &str, language: Language) -> String {
        let inputs = Value::from(json!({"binaryData": {"a.b": "x\"\n"}, "immutable": true}));
        let inputs = inputs.as_object().cloned().unwrap();
        Declaration { type_token, name: "conf", inputs, protect: true }.render(language).unwrap()
    }

    #[test]
    fn typescript_uses_the_class_of_the_kind() {
        let expected = "new kubernetes.rbac.v1.Role(\"conf\", {\n    binaryData: {\n        \"a.b\": \"x\\\"\\n\",\n    },\n    \
                        immutable: true,\n}, { protect: true });\n";
        assert!(render("kubernetes:rbac.authorization.k8s.io/v1:Role", Language::TypeScript).ends_with(expected));
    }

    #[test]
    fn python_takes_keyword_arguments_and_other_groups_are_custom_resources() {
        let code = render("kubernetes:gateway.networking.k8s.io/v1:Gateway", Language::Python);
        assert!(code.contains("kubernetes.apiextensions.CustomResource(\n    \"conf\",\n    binary_data={"), "{code}");
        assert!(code.ends_with("    immutable=True,\n    opts=pulumi.ResourceOptions(protect=True),\n)\n"), "{code}");
    }

    #[test]
    fn secrets_are_left_out_and_named() {
        let data = Map::from([("token".to_owned(), Value::String("hunter2".into()).into_secret())]);
        let mut inputs = Map::from([("data".to_owned(), Value::Object(data))]);
        assert_eq!(take_secrets(&mut inputs), [PropertyPath::of_keys(["data", "token"])]);
        assert!(!Value::Object(inputs).contains_secret());
    }
}
