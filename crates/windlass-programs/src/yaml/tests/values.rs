use super::{Case, secret};

const DECLARATIONS: &str = r#"
variables:
  data: {list: [a, {"dotted.key": 1.5}], 'say "hi"': true}
  hidden: {fn::secret: s3cret}
  mixed: [open, "${hidden}", "${thing.later}"]
  whole: ${thing}
resources:
  thing: {type: "demo:Thing", name: real-name, properties: {spec: {size: 3}}}
"#;

fn case(expression: &str) -> Case {
    Case::new(format!("{DECLARATIONS}outputs:\n  it: {expression}\n")).file("note.txt", "hi\n")
}

fn assert_all(prepare: fn(Case) -> Case, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        assert_eq!(prepare(case(expression)).output(), *expected, "{expression}");
    }
}

#[test]
fn scalars_are_typed_as_pulumi_types_them() {
    let written = "[yes, on, True, ~, 0644, 0x10, 1_000, 1e3, 1.50, 2024-01-02, '1', !!str 2]";
    assert_eq!(
        case(written).output(),
        r#"["yes", "on", true, null, 420, 16, 1000, 1000, 1.5, "2024-01-02", "1", "2"]"#
    );
}

#[test]
fn interpolation_keeps_the_type_of_a_lone_reference() {
    assert_all(
        |case| case,
        &[
            (r#"${data.list[1]["dotted.key"]}"#, "1.5"),
            (r#"is ${data["say \"hi\""]}, ${["data"].list[0]}"#, r#""is true, a""#),
            ("$${data} $$ $HOME $", r#""${data} $ $HOME $""#),
            ("''", r#""""#),
            ("${pulumi.organization}/${pulumi.project}/${pulumi.stack}", r#""organization/shop/dev""#),
            (r#"{"${data.list[0]}-key": 1}"#, r#"{"a-key": 1}"#),
            ("${whole.spec.size}", "3"),
            ("${whole.id} ${thing.urn}", r#""id-real-name urn:pulumi:dev::shop::demo:index:Thing::real-name""#),
            (r#"["${thing.absent}", "${thing.spec.absent}", "${data.absent}"]"#, "[null, null, null]"),
        ],
    );
}

#[test]
fn functions_give_what_pulumi_gives() {
    assert_all(
        |case| case,
        &[
            ("{fn::join: ['-', [a, b]]}", r#""a-b""#),
            ("{Fn::Join: [null, [a, b]]}", r#""ab""#),
            ("{fn::split: [',', 'a,,b']}", r#"["a", "", "b"]"#),
            ("{fn::split: ['', 'aé']}", r#"["a", "é"]"#),
            ("{fn::select: [1, [a, b]]}", r#""b""#),
            (r#"[{fn::length: "e\u0301"}, {fn::length: [1, 2]}, {fn::length: {}}]"#, "[1, 2, 0]"),
            ("[{fn::singleOrNone: []}, {fn::singleOrNone: [a]}]", r#"[null, "a"]"#),
            ("{fn::toJSON: {b: 1.0, a: '<'}}", r#""{\"a\":\"\\u003c\",\"b\":1}""#),
            ("[{fn::toBase64: hi}, {fn::fromBase64: aGk=}]", r#"["aGk=", "hi"]"#),
            ("{fn::sha1: abc}", r#""a9993e364706816aba3e25717850c26c9cd0d89d""#),
            ("[{fn::readFile: note.txt}, {fn::filebase64: ./note.txt}]", r#"["hi\n", "aGkK"]"#),
            ("{fn::filebase64sha256: note.txt}", r#""mOpuTyFvL7S2n/+bOkSELDhobKaF8/VdxIxdP7EQe+Q=""#),
            ("{fn::pulumiResourceName: '${whole}'}", r#""real-name""#),
            ("{fn::pulumiResourceType: '${thing}'}", r#""demo:index:Thing""#),
            ("{fn::invoke: {function: 'demo:get', arguments: {a: 1}, return: a}}", "1"),
            ("{'fn::demo:mod:get': {a: {'fn::demo:get': {b: 2}}}}", r#"{"a": {"b": 2}}"#),
            ("{fn::stackReference: [prod, name]}", r#""prod""#),
        ],
    );
}

#[test]
fn an_archive_holds_assets_with_their_signatures() {
    let archive = &case("{fn::assetArchive: {a: {fn::stringAsset: hi}}}").run().outputs["it"];
    let asset = archive.get("assets").unwrap().get("a").unwrap();
    assert_eq!(asset.get("text").unwrap().as_str(), Some("hi"));
    assert_ne!(asset.get(windlass_model::SIGNATURE_KEY), archive.get(windlass_model::SIGNATURE_KEY));
}

#[test]
fn secrets_and_unknowns_reach_exactly_what_is_made_from_them() {
    assert_all(
        Case::preview,
        &[
            ("${mixed}", r#"["open", [secret], [unknown]]"#),
            ("${mixed[0]}", r#""open""#),
            ("{fn::select: [0, '${mixed}']}", r#""open""#),
            ("{fn::select: [{fn::secret: 0}, '${mixed}']}", "[secret]"),
            ("a ${hidden}", "[secret]"),
            ("{'${hidden}': 1}", "[secret]"),
            ("{fn::toJSON: ['${hidden}']}", "[secret]"),
            ("{fn::unsecret: [{fn::toBase64: '${hidden}'}]}", r#"["czNjcmV0"]"#),
            ("{'fn::demo:get': {a: '${hidden}', b: 1}}", "[secret]"),
            ("a ${thing.id}", "[unknown]"),
            ("${thing.spec}", r#"{"size": 3}"#),
            ("${thing.spec.defaulted.deep[3]}", "[unknown]"),
            ("{'${thing.id}': 1}", "[unknown]"),
            ("{fn::join: [',', '${mixed}']}", "[unknown]"),
            ("{fn::readFile: '${thing.id}'}", "[unknown]"),
            ("{fn::pulumiResourceName: '${thing}'}", r#""real-name""#),
            ("{fn::invoke: {function: 'demo:get', options: {dependsOn: ['${thing}']}}}", "[unknown]"),
        ],
    );
    assert!(case("${hidden}${thing.id}").preview().run().outputs["it"].is_secret());
}

#[test]
fn config_takes_its_declared_type_or_that_of_its_default_or_of_its_text() {
    let program = "
config:
  version: {type: string}
  tag: {default: latest}
  count: {type: Integer, default: 1}
  label: {default: 'of ${pulumi.stack}'}
  ports: {type: array, items: {type: integer}}
  ratios: {type: List<Number>, name: shares}
  token: {type: string, secret: true, default: none}
  kubernetes:context: {value: '${verbatim}'}
outputs:
  it: ['${version}', '${tag}', '${shop:count}', '${label}', '${ports}', '${ratios}', '${token}', '${kubernetes:context}',
       '${flag}', '${zip}', '${other:size}', '${database.user}']";
    let given = [("version", "1.10"), ("tag", "2"), ("ports", "[80]"), ("shares", "[0.5]"), ("flag", "true")];
    let case = given.iter().fold(Case::new(program), |case, (key, text)| case.config(&format!("shop:{key}"), *text));
    let case = case.config("shop:zip", "0123").config("other:size", "3");
    assert_eq!(
        case.config("shop:database", secret(r#"{"user": "u"}"#)).output(),
        r#"["1.10", "2", 1, "of dev", [80], [0.5], [secret], "${verbatim}", true, "0123", 3, [secret]]"#
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "variables:\n  base: &base {a: 1, b: 1}\noutputs:\n  it:\n    b: |\n      é\n    <<: *base\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.trim_end().as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(Case::new(bytes).output(), r#"{"a": 1, "b": "é\n"}"#);
    }
    let json = "{\n\t\"outputs\": {\n\t\t\"it\": \"${pulumi.stack}\"\n\t}\n}";
    assert_eq!(Case::new(text).file("Main.json", json).output(), r#""dev""#);
}
