// Takes the Node SDK's Automation API through its calls. It asserts as it goes.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");
const auto = pulumi.automation;
const { LocalWorkspace } = auto;

const namespace = process.env.NAMESPACE;
const configMap = (name, data, options) =>
    new pulumi.CustomResource(
        "kubernetes:core/v1:ConfigMap",
        name,
        { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data },
        options,
    );
const deployed = async (stack) =>
    ((await stack.exportStack()).deployment.resources ?? [])
        .filter((resource) => resource.type.endsWith("ConfigMap"))
        .map((resource) => resource.id.split("/")[1])
        .sort();

async function settings(stack) {
    await stack.setConfig("mode", { value: "-gentle" });
    await stack.setAllConfig({ word: { value: "a=hunter2", secret: true }, gone: { value: "1" }, too: { value: "2" } });
    await stack.setConfig("db.ports[0]", { value: "5432" }, true);
    await stack.setAllConfigJson(JSON.stringify({ "inline:list": { value: "[1]", objectValue: [1], secret: false } }));
    await stack.removeConfig("gone");
    await stack.removeAllConfig(["too", "list"]);
    assert.deepEqual(await stack.getConfig("db.ports[0]", true), { value: "5432", secret: false });
    assert.deepEqual(await stack.getAllConfig(), {
        "inline:db": { value: '{"ports":[5432]}', objectValue: { ports: [5432] }, secret: false },
        "inline:mode": { value: "-gentle", secret: false },
        "inline:word": { value: "a=hunter2", secret: true },
    });
    await stack.setTag("team", "shop");
    await stack.setTag("gone", "soon");
    await stack.removeTag("gone");
    assert.equal(await stack.getTag("team"), "shop");
}

async function inline() {
    const program = async () => {
        const config = new pulumi.Config();
        const dials = configMap("dials", { mode: config.require("mode") });
        return { mode: dials.data.mode, word: config.requireSecret("word"), stack: pulumi.getStack() };
    };
    const args = { projectName: "inline", stackName: "dev", program };
    await assert.rejects(LocalWorkspace.selectStack(args), auto.StackNotFoundError);
    const stack = await LocalWorkspace.createOrSelectStack(args);
    const { workspace } = stack;
    await assert.rejects(LocalWorkspace.createStack(args), auto.StackAlreadyExistsError);
    assert.equal(workspace.pulumiVersion, "3.260.0");
    assert.match((await workspace.whoAmI()).url, /^file:/);
    await workspace.installPlugin("kubernetes", "v4.34.2");
    assert.deepEqual(await workspace.listPlugins(), []);
    await settings(stack);

    const events = [];
    assert.deepEqual((await stack.preview({ onEvent: (event) => events.push(event) })).changeSummary, { create: 2 });
    assert.deepEqual(events.map((event) => event.sequence), [...events.keys()]);
    assert.ok(events[0].preludeEvent && events.at(-1).cancelEvent && events.at(-2).summaryEvent.isPreview);
    assert.ok(events.some((event) => event.resourcePreEvent?.planning));
    assert.doesNotMatch(JSON.stringify(events), /hunter2/);

    let output = "";
    const up = await stack.up({ message: "first", userAgent: "tour", onOutput: (text) => (output += text) });
    assert.match(output, /Updating inline\/dev[^]*dials/);
    assert.deepEqual(up.outputs.mode, { value: "-gentle", secret: false });
    assert.deepEqual(up.outputs.word, { value: "a=hunter2", secret: true });
    const { kind, result, message, resourceChanges } = up.summary;
    assert.deepEqual([kind, result, message, resourceChanges], ["update", "succeeded", "first", { create: 2 }]);
    await stack.importStack(await stack.exportStack());
    assert.equal((await stack.refresh()).summary.kind, "refresh");

    assert.equal((await stack.rename({ stackName: "prod" })).summary.kind, "rename");
    assert.deepEqual((await workspace.listStacks()).map((it) => [it.name, it.current]), [["prod", true]]);
    assert.deepEqual(await stack.listTags(), { team: "shop" });
    assert.equal((await stack.up({ expectNoChanges: true })).outputs.stack.value, "prod");
    assert.deepEqual((await stack.history()).map((it) => it.kind), ["update", "rename", "refresh", "import", "update"]);

    const elsewhere = await LocalWorkspace.selectStack({ ...args, stackName: "prod" });
    assert.deepEqual(await elsewhere.refreshConfig(), await stack.getAllConfig());
    assert.deepEqual((await stack.previewDestroy()).changeSummary, { delete: 2 });
    await stack.destroy({ remove: true });
    assert.deepEqual(await workspace.listStacks(), []);
}

async function local() {
    const stack = await LocalWorkspace.createOrSelectStack({ stackName: "dev", workDir: process.cwd() });
    const ops = [];
    const up = await stack.up({ onEvent: (event) => ops.push(event.resOutputsEvent?.metadata.op) });
    assert.deepEqual([up.outputs.answer.value, ops.filter(Boolean)], [42, ["create"]]);
}

async function failures() {
    const deleted = [];
    const hooks = () => ({ afterDelete: [new pulumi.ResourceHook("note", (it) => void deleted.push(it.name))] });
    const program = async () => {
        configMap("kept", {});
        configMap("spare", {}, { hooks: hooks() });
    };
    const stack = await LocalWorkspace.createStack({ projectName: "failing", stackName: "dev", program });
    await stack.up();

    const thrown = (error) => () => {
        throw error;
    };
    const ways = [
        [thrown(new Error("at the top")), /at the top/],
        [thrown(Object.assign(new Error("a cloud client's"), { code: 14 })), /a cloud client's|did not run to its end/],
        [(kept) => void kept.id.apply(thrown(new Error("in a callback"))), /in a callback/],
        [() => void pulumi.log.error("only logged"), /only logged/],
        [() => void configMap("Not_A_Name", {}), /Not_A_Name/],
    ];
    for (const [fail, message] of ways) {
        // With a hook the deletes start while the program lives, and so before its reply.
        const failing = async () => fail(configMap("kept", {}, { hooks: hooks() }));
        await assert.rejects(stack.up({ program: failing }), { name: "CommandError", message });
        assert.deepEqual([await deployed(stack), deleted], [["kept", "spare"], []]);
    }

    let cancelled;
    const started = new Promise((resolve) => {
        const stuck = () => (resolve(), new Promise(() => {}));
        cancelled = assert.rejects(stack.up({ program: stuck }), /asked this run to stop/);
    });
    await started;
    await assert.rejects(stack.refresh(), auto.ConcurrentUpdateError);
    await stack.cancel();
    await cancelled;
    assert.deepEqual(await deployed(stack), ["kept", "spare"]);
}

async function hooks() {
    const deleted = [];
    const program = (names) => async () => {
        const afterDelete = [new pulumi.ResourceHook("note", (it) => void deleted.push(it.name))];
        names.forEach((name) => configMap(name, {}, { hooks: { afterDelete } }));
    };
    const args = { projectName: "hooks", stackName: "dev", program: program(["second"]) };
    const stack = await LocalWorkspace.createStack(args);
    await stack.up({ program: program(["first", "second"]) });
    await stack.up();
    await stack.destroy({ runProgram: true });
    assert.deepEqual(deleted, ["first", "second"]);
}

(async () => {
    for (const part of process.env.PARTS.split(" ")) {
        await { local, inline, hooks, failures }[part]();
    }
    // The cancelled program never ends.
    fs.writeSync(1, "toured\n");
    process.exit(0);
})().catch((error) => {
    console.error(error);
    process.exit(1);
});
