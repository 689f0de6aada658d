//! The language in which users say what to wait for.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;

use super::fields::{conditions, lags, text, with_reason};
use super::json_path::JsonPath;
use super::{Readiness, UNOBSERVED};

const MAX_BYTES: usize = 4096;

/// One or more expressions that must all hold at once.
#[derive(Debug, Clone, PartialEq)]
pub struct WaitFor(Vec<Expression>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WaitForError {
    #[error("the wait expression is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("a list of wait expressions must be a JSON array of strings: {0}")]
    NotAList(String),
    #[error("the list of wait expressions is empty")]
    EmptyList,
    #[error(
        "cannot wait for `{expression}`: {problem}; the forms are `condition=TYPE[=STATUS]` and \
         `jsonpath={{PATH}}[=VALUE]`"
    )]
    Invalid { expression: String, problem: String },
}

#[derive(Debug, Clone, PartialEq)]
struct Expression {
    source: String,
    test: Test,
}

#[derive(Debug, Clone, PartialEq)]
enum Test {
    Condition { kind: String, status: String },
    Field { path: JsonPath, value: Option<String> },
    Custom(Predicate),
}

#[derive(Clone)]
struct Predicate(Arc<dyn Fn(&Value) -> Readiness + Send + Sync>);

impl fmt::Debug for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Predicate")
    }
}

impl PartialEq for Predicate {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl WaitFor {
    /// Parses one expression, or a JSON array of them.
    pub fn parse(source: &str) -> Result<Self, WaitForError> {
        if source.len() > MAX_BYTES {
            return Err(WaitForError::TooLong);
        }
        let sources = if source.trim_start().starts_with('[') {
            serde_json::from_str(source).map_err(|error| WaitForError::NotAList(error.to_string()))?
        } else {
            vec![source.to_owned()]
        };
        if sources.is_empty() {
            return Err(WaitForError::EmptyList);
        }
        sources.iter().map(|source| Expression::parse(source.trim())).collect::<Result<_, _>>().map(Self)
    }

    /// A test that the language cannot express. It words its own reasons, and sees every generation.
    pub fn custom(test: impl Fn(&Value) -> Readiness + Send + Sync + 'static) -> Self {
        Self(vec![Expression { source: String::new(), test: Test::Custom(Predicate(Arc::new(test))) }])
    }

    /// The same for the status of a generation that the object's controller has seen.
    pub fn custom_when_observed(test: impl Fn(&Value) -> Readiness + Send + Sync + 'static) -> Self {
        Self::custom(move |object| match lags(object, &object["status"]["observedGeneration"]) {
            true => Readiness::Waiting(UNOBSERVED.to_owned()),
            false => test(object),
        })
    }

    pub fn evaluate(&self, object: &Value) -> Readiness {
        let mut unmet = Vec::new();
        for expression in &self.0 {
            match expression.evaluate(object) {
                Readiness::Ready => {}
                other if matches!(expression.test, Test::Custom(_)) => return other,
                Readiness::Waiting(why) => unmet.push(format!("`{}` does not hold: {why}", expression.source)),
                Readiness::Failed(why) => {
                    return Readiness::Failed(format!("`{}` cannot hold: {why}", expression.source));
                }
            }
        }
        super::ready_if(unmet.is_empty(), unmet.join("; "))
    }

    /// For each `jsonpath`, its keys up to the first index, wildcard or filter: what a preview cannot know yet.
    /// A path that starts with no plain key contributes nothing.
    pub fn awaited_fields(&self) -> Vec<Vec<String>> {
        let keys = self.0.iter().filter_map(|expression| match &expression.test {
            Test::Field { path, .. } => Some(path.leading_keys()),
            Test::Condition { .. } | Test::Custom(_) => None,
        });
        keys.filter(|keys| !keys.is_empty()).collect()
    }
}

impl FromStr for WaitFor {
    type Err = WaitForError;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        Self::parse(source)
    }
}

impl Expression {
    fn parse(source: &str) -> Result<Self, WaitForError> {
        let test = match source.split_once('=') {
            Some(("condition", rest)) => parse_condition(rest),
            Some(("jsonpath", rest)) => parse_field(rest),
            _ => Err("it starts with neither `condition=` nor `jsonpath=`".to_owned()),
        };
        let source = source.to_owned();
        match test {
            Ok(test) => Ok(Self { source, test }),
            Err(problem) => Err(WaitForError::Invalid { expression: source, problem }),
        }
    }

    fn evaluate(&self, object: &Value) -> Readiness {
        match &self.test {
            Test::Condition { kind, status } => evaluate_condition(object, kind, status),
            Test::Field { path, value } => evaluate_field(object, path, value.as_deref()),
            Test::Custom(Predicate(test)) => test(object),
        }
    }
}

fn parse_condition(source: &str) -> Result<Test, String> {
    let (kind, status) = source.split_once('=').unwrap_or((source, "True"));
    match (kind.trim(), status.trim()) {
        ("", _) => Err("the condition's type is missing".to_owned()),
        (_, "") => Err("the status after `=` is missing".to_owned()),
        (_, status) if status.contains('=') => Err("it has one `=` too many".to_owned()),
        (kind, status) => Ok(Test::Condition { kind: kind.to_owned(), status: status.to_owned() }),
    }
}

fn parse_field(source: &str) -> Result<Test, String> {
    if source.starts_with(['\'', '"']) {
        return Err("leave out the quotes around the path, which only a shell needs".to_owned());
    }
    let (path, rest) = JsonPath::parse_to_brace(source.strip_prefix('{').ok_or("the path must be in braces")?)?;
    let value = match rest.strip_prefix('=') {
        None if rest.is_empty() => None,
        None => return Err("only `=VALUE` may follow the closing brace".to_owned()),
        Some("") => return Err("the value after `=` is missing".to_owned()),
        Some(value) => Some(value.to_owned()),
    };
    Ok(Test::Field { path, value })
}

fn evaluate_condition(object: &Value, kind: &str, wanted: &str) -> Readiness {
    let Some(found) = conditions(object).iter().find(|found| text(&found["type"]).eq_ignore_ascii_case(kind)) else {
        return Readiness::Waiting("there is no such condition yet".to_owned());
    };
    if lags(object, found.get("observedGeneration").unwrap_or(&object["status"]["observedGeneration"])) {
        return Readiness::Waiting(UNOBSERVED.to_owned());
    }
    let status = text(&found["status"]);
    super::ready_if(status.eq_ignore_ascii_case(wanted), with_reason(&format!("it is {status}"), found))
}

fn evaluate_field(object: &Value, path: &JsonPath, wanted: Option<&str>) -> Readiness {
    if lags(object, &object["status"]["observedGeneration"]) {
        return Readiness::Waiting(UNOBSERVED.to_owned());
    }
    let (found, wanted) = match (path.first_match(object), wanted) {
        (None, _) => return Readiness::Waiting("there is no such field yet".to_owned()),
        (Some(_), None) => return Readiness::Ready,
        (Some(Value::Object(_) | Value::Array(_)), Some(_)) => {
            return Readiness::Failed("the field is a map or a list, which cannot equal a value".to_owned());
        }
        (Some(Value::String(found)), Some(wanted)) => (found.clone(), wanted),
        (Some(scalar), Some(wanted)) => (scalar.to_string(), wanted),
    };
    // Outside the status, the value may be a secret.
    let may_show = path.leading_keys().first().is_some_and(|key| key == "status");
    super::ready_if(found == wanted, if may_show { format!("it is `{found}`") } else { "it has another value".into() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn gadget() -> Value {
        json!({
            "metadata": {"generation": 2, "annotations": {"demo.test/pool": "a=b", "my-key": "x", "a}b": "y"}},
            "data": {"password": "hunter2"},
            "status": {
                "observedGeneration": 2, "phase": "Up", "size": 3, "on": true,
                "parts": [{"part-name": "a", "load": 0.5}, {"part-name": "b", "load": 2}],
                "conditions": [
                    {"type": "Ready", "status": "True"},
                    {"type": "Synced", "status": "False", "reason": "Denied", "message": "no quota"},
                    {"type": "Old", "status": "True", "observedGeneration": 1},
                ],
            },
        })
    }

    fn evaluate(source: &str) -> Readiness {
        WaitFor::parse(source).unwrap().evaluate(&gadget())
    }

    #[test]
    fn expressions_in_standard_and_kubectl_style_hold() {
        for source in [
            "condition=Ready",
            "condition=ready=TRUE\r\n",
            "condition=Synced=false",
            "jsonpath={.status.phase}=Up",
            "jsonpath={ $.status.phase }=Up",
            "jsonpath={status.size}=3",
            "jsonpath={.status.on}=true",
            "jsonpath={.status.parts}",
            "jsonpath={..phase}=Up",
            "jsonpath={.metadata.annotations.my-key}=x",
            r"jsonpath={.metadata.annotations.demo\.test/pool}=a=b",
            "jsonpath={.metadata.annotations['demo.test/pool']}",
            r"jsonpath={.metadata.annotations['demo\.test/pool']}",
            r#"jsonpath={.metadata.annotations.["a}b"]}=y"#,
            "jsonpath={.status.parts[*].part-name}=a",
            "jsonpath={.status.parts[-1].part-name}=b",
            r#"jsonpath={.status.conditions[?(@.type=="Ready")].status}=True"#,
            "jsonpath={.status.parts[?(@.part-name != 'a')].load}=2",
            "jsonpath={.status.parts[?@.load>=1.5 && @.load<=2].part-name}=b",
            r#"["condition=Ready", "jsonpath={.status.phase}=Up"]"#,
        ] {
            assert_eq!(evaluate(source), Readiness::Ready, "{source}");
        }
    }

    #[test]
    fn an_unmet_expression_says_what_is_there_instead() {
        for (source, why) in [
            ("condition=Synced", "it is False: Denied: no quota"),
            ("condition=Absent", "no such condition"),
            ("condition=Old", UNOBSERVED),
            ("jsonpath={.status.phase}=up", "it is `Up`"),
            ("jsonpath={.status.parts[*].part-name}=b", "it is `a`"),
            ("jsonpath={.status.address}", "no such field"),
            ("jsonpath={.data.password}=x", "it has another value"),
            (r#"["condition=Ready", "condition=Absent"]"#, "`condition=Absent` does not hold"),
        ] {
            let found = evaluate(source);
            assert!(matches!(&found, Readiness::Waiting(text) if text.contains(why)), "{source}: {found:?}");
        }
    }

    #[test]
    fn nothing_holds_for_a_generation_that_the_controller_has_not_seen() {
        let mut changed = gadget();
        changed["metadata"]["generation"] = json!(3);
        for source in ["condition=Ready", "jsonpath={.status.phase}"] {
            assert!(matches!(WaitFor::parse(source).unwrap().evaluate(&changed), Readiness::Waiting(_)), "{source}");
        }
    }

    #[test]
    fn comparing_a_list_with_a_value_fails() {
        assert!(matches!(evaluate("jsonpath={.status.parts}=a"), Readiness::Failed(_)));
    }

    #[test]
    fn a_malformed_expression_is_refused_with_its_cause() {
        let nested = format!("jsonpath={{.a[?{}@.b{}]}}", "(".repeat(1000), ")".repeat(1000));
        for (source, cause) in [
            ("", "starts with neither"),
            ("Ready", "starts with neither"),
            ("condition=", "type is missing"),
            ("condition=Ready=", "status after `=` is missing"),
            ("condition=Ready==True", "one `=` too many"),
            ("jsonpath=.status", "in braces"),
            ("jsonpath='{.status}'", "leave out the quotes"),
            ("jsonpath={.status", "closing brace is missing"),
            ("jsonpath={.a['b}", "never closed"),
            ("jsonpath={}", "names no field"),
            ("jsonpath={.a[}", "not valid JSONPath"),
            ("jsonpath={.a}=", "value after `=` is missing"),
            ("jsonpath={.a} x", "may follow the closing brace"),
            ("jsonpath={..*..*..*}", "more than 2 times"),
            ("[]", "is empty"),
            ("[1]", "array of strings"),
            (&"[".repeat(4000), "array of strings"),
            (&nested, "nested more than 6 deep"),
            (&"x".repeat(5000), "longer than 4096 bytes"),
        ] {
            let message = WaitFor::parse(source).unwrap_err().to_string();
            assert!(message.contains(cause), "{source}: {message}");
        }
    }

    #[test]
    fn awaited_fields_stop_at_the_first_selector_that_is_not_a_key() {
        let sources = json!([
            r"jsonpath={.metadata.annotations.demo\.test/pool}",
            "jsonpath={.status['loadBalancer'].ingress[0].ip}",
            "jsonpath={..phase}",
            "condition=Ready",
        ]);
        assert_eq!(
            WaitFor::parse(&sources.to_string()).unwrap().awaited_fields(),
            [["metadata", "annotations", "demo.test/pool"], ["status", "loadBalancer", "ingress"]]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_key_can_be_reached_by_escaping_it(key in "[ -~é]{1,12}") {
            let escaped: String = key.chars().flat_map(|next| ['\\', next]).collect();
            let wait_for = WaitFor::parse(&format!("jsonpath={{.data.{escaped}}}=1")).unwrap();
            prop_assert_eq!(wait_for.evaluate(&json!({"data": {&key: 1}})), Readiness::Ready);
            prop_assert_eq!(wait_for.awaited_fields(), [["data".to_owned(), key]]);
        }

        #[test]
        fn any_path_is_refused_or_finds_nothing_in_an_empty_object(path in r#"[.\[\]()?@$*'"\\=!<a1é:, -]{0,16}"#) {
            if let Ok(wait_for) = WaitFor::parse(&format!("jsonpath={{{path}}}")) {
                let readiness = wait_for.evaluate(&json!({}));
                prop_assert!(matches!(readiness, Readiness::Waiting(_)));
            }
        }
    }
}
