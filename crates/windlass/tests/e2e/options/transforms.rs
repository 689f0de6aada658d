//! Transforms, which the engine calls back in the program.

use serde_json::json;

use super::{Stack, entry, gist};
use crate::sdk::Language::{self, JavaScript, Python};

/// Each transform signs the label `by`. The stack's also gives every ConfigMap an option.
const NODE: &str = "
const sign = (mark, more) => ({type, props, opts}) => type !== 'kubernetes:core/v1:ConfigMap' ? undefined : {
    props: {...props, metadata: {...props.metadata, labels: {by: props.metadata.labels.by + mark}}},
    opts: {...opts, ...more},
};
pulumi.runtime.registerResourceTransform(sign('.stack', {ignoreChanges: ['metadata.annotations']}));
const provider = new k8s.Provider('explicit', {namespace: new pulumi.Config('kubernetes').require('namespace')});
const source = named('source', {by: 'x'}), other = named('other', {by: 'x'});
const outer = new pulumi.ComponentResource('a:b:Outer', 'outer', {}, {transforms: [sign('.outer')]});
const inner = new pulumi.ComponentResource('a:b:Inner', 'inner', {}, {parent: outer, transforms: [sign('.inner')]});
new k8s.core.v1.ConfigMap('NAME',
    {metadata: {name: 'leaf', labels: {by: 'x'}}, data: {uid: source.metadata.uid, key: pulumi.secret('canary')}}, {
    parent: inner, provider, transforms: [sign('.a'), sign('.b')], aliases: [{name: 'old'}], protect: true,
    replaceWith: [other], deletedWith: other, replacementTrigger: 'steady', customTimeouts: {update: '1m30s'},
    replaceOnChanges: ['immutable'], additionalSecretOutputs: ['kind'], retainOnDelete: true,
});";

const PYTHON: &str = "
from pulumi import ResourceOptions as Options
def sign(mark, **more):
    def transform(args):
        if args.type_ == 'kubernetes:core/v1:ConfigMap':
            args.props['metadata']['labels']['by'] += mark
            return pulumi.ResourceTransformResult(args.props, args.opts.merge(Options(**more)))
    return transform
pulumi.runtime.register_resource_transform(sign('.stack', ignore_changes=['metadata.annotations']))
provider = k8s.Provider('explicit', namespace=pulumi.Config('kubernetes').require('namespace'))
source, other = named('source', {'by': 'x'}), named('other', {'by': 'x'})
outer = pulumi.ComponentResource('a:b:Outer', 'outer', {}, Options(transforms=[sign('.outer')]))
inner = pulumi.ComponentResource('a:b:Inner', 'inner', {}, Options(parent=outer, transforms=[sign('.inner')]))
k8s.core.v1.ConfigMap('NAME', metadata={'name': 'leaf', 'labels': {'by': 'x'}},
    data={'uid': source.metadata.uid, 'key': pulumi.Output.secret('canary')}, opts=Options(
    parent=inner, provider=provider, transforms=[sign('.a'), sign('.b')], aliases=[pulumi.Alias(name='old')],
    protect=True, replace_with=[other], deleted_with=other, replacement_trigger='steady',
    custom_timeouts=pulumi.CustomTimeouts(update='1m30s'), replace_on_changes=['immutable'],
    additional_secret_outputs=['kind'], retain_on_delete=True))";

fn transforms_run_from_the_resource_outwards_and_lose_nothing(language: Language, program: &str) {
    let stack = Stack::new(language);
    stack.declare(&program.replace("NAME", "old")).run("up --yes").success().never_says("canary");
    let leaf = stack.namespace.get("ConfigMap", "leaf");
    assert_eq!(leaf["metadata"]["labels"]["by"], "x.a.b.inner.outer.stack");
    assert_eq!(leaf["data"], json!({"uid": stack.namespace.uid("ConfigMap", "source"), "key": "canary"}));
    assert_eq!(stack.namespace.get("ConfigMap", "source")["metadata"]["labels"]["by"], "x.stack");

    assert_eq!(gist(&stack.declare(&program.replace("NAME", "new")).up()), [""; 0]);
    let export = stack.export();
    let (leaf, urn) = (entry(&export, "new"), |name| &entry(&export, name)["urn"]);
    let expected = json!({
        "ignoreChanges": ["metadata.annotations"], "protect": true, "retainOnDelete": true,
        "replaceWith": [urn("other")], "deletedWith": urn("other"), "replacementTrigger": "steady",
        "customTimeouts": {"update": 90.0}, "replaceOnChanges": ["immutable"], "additionalSecretOutputs": ["kind"],
        "propertyDependencies": {"data": [urn("source")]},
    });
    for (option, value) in expected.as_object().unwrap() {
        assert_eq!(&leaf[option], value, "{option}");
    }
    assert!(leaf["provider"].as_str().unwrap().starts_with(urn("explicit").as_str().unwrap()));
    assert_eq!(entry(&export, "explicit")["inputs"]["version"], "4.34.2");
    assert!(!export.to_string().contains("canary"));
}

#[test]
fn node_transforms_run_from_the_resource_outwards_and_lose_nothing() {
    transforms_run_from_the_resource_outwards_and_lose_nothing(JavaScript, NODE);
}

#[test]
fn python_transforms_run_from_the_resource_outwards_and_lose_nothing() {
    transforms_run_from_the_resource_outwards_and_lose_nothing(Python, PYTHON);
}

#[test]
fn a_transform_that_throws_fails_its_resource() {
    let node = "named('map', {}, {transforms: [() => { throw new Error('not today') }]})";
    let python = "def refuse(_): raise ValueError('not today')\nnamed('map', {}, transforms=[refuse])";
    for (language, program) in [(JavaScript, node), (Python, python)] {
        let (output, writes) = Stack::new(language).declare(program).watch("up --skip-preview");
        output.failure().says("a transform failed").says("not today").never_says("Invoke callback");
        assert_eq!(gist(&writes), [""; 0]);
    }
}

#[test]
fn an_invoke_transform_rewrites_the_arguments_of_a_function() {
    let node = "pulumi.runtime.registerInvokeTransform(({args, opts}) => ({args: {text: args.text + 'after'}, opts}));
        exports.kind = pulumi.runtime.invoke('kubernetes:yaml:decode', {text: 'TEXT'}).then(it => it.result[0].kind);";
    let python = "pulumi.runtime.register_invoke_transform(
            lambda it: pulumi.InvokeTransformResult({'text': it.args['text'] + 'after'}, it.opts))\n\
        decoded = pulumi.runtime.invoke_output('kubernetes:yaml:decode', {'text': 'TEXT'})\n\
        pulumi.export('kind', decoded['result'][0]['kind'])";
    for (language, program) in [(JavaScript, node), (Python, python)] {
        let stack = Stack::new(language);
        stack.declare(&program.replace("TEXT", r"apiVersion: a.test/v1\nmetadata: {name: a}\nkind: Here")).up();
        assert_eq!(stack.outputs(), json!({"kind": "Hereafter"}));
    }
}
