use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Case, secret};
use crate::yaml::source::Source;

#[test]
fn a_problem_points_into_the_line_even_within_a_block_of_text() {
    let program = "variables:\r\n  region: eu\r\n  script: |\r\n    start\r\n    é ${region} ${regoin}\r\n";
    let expected = [
        "Main.yaml:5:17: there is no resource, variable or config named `regoin`; did you mean `region`?",
        "  5 |     é ${region} ${regoin}",
        "    |                 ^",
    ];
    assert_eq!(Case::new(program).problem(), expected.join("\n"));
}

#[test]
fn mistakes_are_found_before_anything_is_registered() {
    let resource = |body: &str| format!("resources:\n  a: {{type: 'x:Y'}}\n  b: {{type: 'x:Y', {body}}}");
    let value = |value: &str| resource(&format!("properties: {{after: '${{a.id}}', it: {value}}}"));
    let typed = |token: &str| format!("resources:\n  a: {{type: '{token}'}}");
    let cases = [
        (String::new(), "1:1: the file is empty"),
        ("a: [".into(), "Main.yaml:"),
        ("a: 1\n---\nb: 1".into(), "3:1: the file must hold only one document"),
        ("resource: {}".into(), "1:1: there is no section `resource`; did you mean `resources`?"),
        ("resources: [a]".into(), "`resources` must be a map"),
        ("components: {a: {}}".into(), "`components` belongs in a plugin"),
        ("variables: {a: 1, a: 2}".into(), "1:19: the key `a` appears twice"),
        ("variables: {a: 1}\nresources: {a: {}}".into(), "2:13: the name `a` is already taken, on line 1"),
        ("variables: {pulumi: 1}".into(), "is reserved"),
        ("variables: {a: '${b}', b: '${c}', c: '${b}'}".into(), "in a circle: b -> c -> b"),
        ("config: {a: {type: string}}".into(), "`windlass config set a`"),
        ("config: {a: {type: integer, default: 1.5}}".into(), "must be of type integer"),
        ("resources: {a: {}}".into(), "`a` has no `type`"),
        (typed("Thing"), "not of the form package:module:Name"),
        (typed("kubernetes:apps:Deployment"), "needs an API group and version"),
        (typed("kubernetes:helm.sh/v3:Chart"), "use `kubernetes:helm.sh/v4:Chart`"),
        (typed("kubernetes:apiextensions.k8s.io:CustomResource"), "needs its `apiVersion`"),
        (resource("name: a"), "`b` has the same type and name as `a`"),
        (resource("propertes: {}"), "3:20: `propertes` is not a key of a resource; did you mean `properties`?"),
        (resource("properties: [1]"), "expected a map, found a list"),
        (resource("get: {id: x}, properties: {}"), "either `get` or `properties`"),
        (resource("defaultProvider: true"), "only a provider"),
        (resource("options: {protected: true}"), "did you mean `protect`?"),
        (resource("options: {protect: yes}"), "expected true or false, found a string"),
        (resource("options: {protect: '${a.flag}'}"), "found an output"),
        (resource("options: {dependsOn: [a]}"), "expected a resource, written `${name}`"),
        (resource("options: {provider: '${a}'}"), "`a` is not a provider"),
        (resource("options: {customTimeouts: {create: soon}}"), "`create` must be like"),
        (resource("options: {envVarMappings: {}}"), "does not support"),
        (value("{fn::jion: []}"), "did you mean `fn::join`?"),
        (value("{fn::join: [a]}"), "takes a list of two: [delimiter, list]"),
        (value("{fn::join: [a, [1]]}"), "`fn::join` needs a string, not a number"),
        (value("{fn::toJSON: a, b: c}"), "must be the only key"),
        (value("{fn::select: [2, [a]]}"), "past the end"),
        (value("{fn::readFile: absent}"), "`fn::readFile` cannot read \"absent\""),
        (value("!Ref a"), "tags have no meaning"),
        (value("{80: a}"), "a key must be a string"),
        (value("'${HOME}'"), "write `$${`"),
        (value("'${a'"), "never closed"),
        (value("'${}'"), "followed by a name"),
        (value("'${pulumi.stack.length}'"), "a string has no key `length`"),
        (value("'at ${a}'"), "`${a}` is a resource, which cannot be part of a string"),
    ];
    for (program, expected) in cases {
        let problem = Case::new(&program).problem();
        assert!(problem.contains(expected), "{program}\n{problem}");
    }
}

#[test]
fn independent_problems_are_reported_together() {
    let problem = Case::new("variables:\n  a: ${x}\n  b: ${a}\n  c: {fn::sha1: []}").problem();
    let places: Vec<_> =
        problem.lines().filter_map(|line| line.strip_prefix("Main.yaml:")?.split(':').next()).collect();
    assert_eq!(places, ["2", "4"]);
}

#[test]
fn no_problem_quotes_a_secret() {
    let programs = [
        "variables: {a: {fn::fromBase64: {fn::secret: hunter2}}}",
        "variables:\n  a:\n    fn::secret: |\n      hunter2 ${",
        "variables: {a: {fn::secret: hunter2}, b: [}",
        "config: {a: {secret: true, type: integer, default: hunter2}}",
        "config: {password: {type: integer}}",
        "variables: {a: {fn::readFile: '${password}'}}",
        "resources: {a: {type: 'x:Y', options: {aliases: ['${password}']}}}",
        "resources: {a: {type: 'kubernetes:core/v1:Secret', properties: {stringData: {a: hunter2}}, wrong: 1}}",
    ];
    for program in programs {
        let problem = Case::new(program).config("shop:password", secret("hunter2")).problem();
        assert!(problem.starts_with("Main.yaml:") && !problem.contains("hunter2"), "{problem}");
    }
}

#[test]
fn what_is_too_large_or_too_deep_is_refused() {
    let chain = |first: &str, next: &dyn Fn(usize) -> String| {
        let lines: String = (1..120).map(|n| format!("  v{n}: {}\n", next(n - 1))).collect();
        format!("variables:\n  v0: {first}\n{lines}")
    };
    let cases = [
        (format!("a: {}{}", "[".repeat(150), "]".repeat(150)), "nested more than 100 deep"),
        (chain("1", &|n| format!("['${{v{n}}}']")), "nested more than 100 deep"),
        (chain(&format!("&v0 {}", "a".repeat(999)), &|n| format!("&v{} [*v{n}, *v{n}]", n + 1)), "aliases make"),
        (chain("a", &|n| format!("${{v{n}}}${{v{n}}}")), "more than 256 MiB"),
        (" ".repeat(17 << 20), "larger than 16 MiB"),
    ];
    for (program, expected) in cases {
        assert!(Case::new(program).problem().contains(expected), "{expected}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_parsed_or_refused_with_its_place(value in r#"(\$\{|fn::|a|é|[\]\[{}.,:"'\\0$&*| \n]){0,14}"#) {
        let mut source = Source::new("Main.yaml".to_owned(), format!("variables:\n  a: {value}"));
        if let Err(problems) = crate::yaml::parse(&mut source, "shop") {
            prop_assert!(source.show(&problems).starts_with("Main.yaml:"));
        }
    }
}
