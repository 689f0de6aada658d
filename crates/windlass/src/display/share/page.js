// Search, filters and the dependency graph of a plan's page. The rows of the page are the only data.

/**
 * @typedef {object} Resource
 * @property {HTMLDetailsElement} row
 * @property {string} op
 * @property {string} kind
 * @property {string} name
 * @property {string} text What a search looks in.
 * @property {Resource[]} needs
 * @property {Resource[]} neededBy
 * @property {Resource | undefined} parent
 */

/**
 * One resource in the graph, or several that are alike.
 * @typedef {object} Box
 * @property {string} key
 * @property {Resource} first
 * @property {Resource[]} members
 * @property {Set<Box>} needs
 * @property {Set<Box>} parents
 * @property {number} x
 * @property {number} y
 */

const BOX = { width: 196, height: 42, letters: 24 };
const PITCH = { x: 252, y: 52 };
const MARGIN = 16;
/** A longer column has its like resources gathered into one box. */
const LONGEST_COLUMN = 8;

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
function find(selector, type, within = document) {
    const element = within.querySelector(selector);
    if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
    return element;
}

/** @returns {Resource[]} */
function readResources() {
    const rows = [...find("#steps", HTMLElement).querySelectorAll("details")];
    /** @type {Resource[]} */
    const all = rows.map((row) => ({
        row,
        op: row.dataset.op ?? "",
        kind: find(".kind", HTMLElement, row).textContent,
        name: find(".name", HTMLElement, row).textContent,
        text: row.textContent.toLowerCase(),
        needs: [],
        neededBy: [],
        parent: undefined,
    }));
    for (const resource of all) {
        const { needs = "", parent = "" } = resource.row.dataset;
        const positions = new Set(`${needs} ${parent}`.split(" ").filter(Boolean));
        resource.needs = [...positions].flatMap((position) => all[Number(position)] ?? []);
        resource.parent = parent ? all[Number(parent)] : undefined;
        for (const needed of resource.needs) needed.neededBy.push(resource);
    }
    return all;
}

/**
 * All that `start` needs and all that needs it, however indirectly.
 * @param {Resource} start
 * @returns {Set<Resource>}
 */
function chainOf(start) {
    const [before, after] = [new Set([start]), new Set([start])];
    for (const resource of before) resource.needs.forEach((next) => before.add(next));
    for (const resource of after) resource.neededBy.forEach((next) => after.add(next));
    return new Set([...before, ...after]);
}

/**
 * Puts each resource one column after the last of those that it needs.
 * @param {Set<Resource>} drawn
 * @returns {Resource[][]}
 */
function intoColumns(drawn) {
    const waiting = new Set(drawn);
    const columns = [];
    while (waiting.size > 0) {
        const free = [...waiting].filter((resource) => !resource.needs.some((needed) => waiting.has(needed)));
        // The links of what is deleted and of what is declared come from two programs, and may form a circle.
        const column = free.length > 0 ? free : [...waiting];
        column.forEach((resource) => waiting.delete(resource));
        columns.push(column);
    }
    return columns;
}

/**
 * @param {Resource[]} column
 * @param {number} depth
 * @param {Set<Resource>} shown
 * @returns {Box[]}
 */
function intoBoxes(column, depth, shown) {
    /** @type {Map<string | Resource, Box>} */
    const boxes = new Map();
    for (const resource of column) {
        const key = JSON.stringify([depth, resource.op, resource.kind, shown.has(resource)]);
        const isAlone = column.length <= LONGEST_COLUMN || view.spread.has(key) || resource === view.chosen;
        const place = isAlone ? resource : key;
        const box = boxes.get(place) ?? { key, first: resource, members: [], needs: new Set(), parents: new Set(), x: 0, y: 0 };
        box.members.push(resource);
        boxes.set(place, box);
    }
    return [...boxes.values()];
}

/**
 * Leaves out a link that a longer path implies, such as that of everything to its Namespace.
 * @param {Box[]} boxes Each after those that it needs.
 */
function link(boxes) {
    /** @type {Map<Resource, Box>} */
    const boxOf = new Map();
    /** @type {Map<Box, Set<Box>>} */
    const ancestors = new Map();
    for (const box of boxes) {
        const direct = new Set(box.members.flatMap(({ needs }) => needs.flatMap((needed) => boxOf.get(needed) ?? [])));
        const implied = new Set([...direct].flatMap((needed) => [...(ancestors.get(needed) ?? [])]));
        box.needs = new Set([...direct].filter((needed) => !implied.has(needed)));
        box.parents = new Set(box.members.flatMap(({ parent }) => (parent && boxOf.get(parent)) ?? []));
        ancestors.set(box, new Set([...direct, ...implied]));
        box.members.forEach((member) => boxOf.set(member, box));
    }
}

/**
 * Sets each box as nearly level with what it needs as the boxes above it allow.
 * @param {Box[][]} columns
 */
function place(columns) {
    columns.forEach((column, depth) => {
        for (const box of column) {
            box.x = MARGIN + depth * PITCH.x;
            box.y = [...box.needs].reduce((sum, needed) => sum + needed.y / box.needs.size, 0);
        }
        let free = MARGIN;
        for (const box of column.sort((a, b) => a.y - b.y)) {
            box.y = Math.max(box.y, free);
            free = box.y + PITCH.y;
        }
    });
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 * @returns {SVGElement}
 */
function shape(tag, attributes, ...children) {
    const element = /** @type {SVGElement} */ (document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.append(...children);
    return element;
}

/**
 * Cuts out the middle, since names tend to differ at their ends.
 * @param {string} text
 * @param {number} length
 * @returns {string}
 */
function shorten(text, length) {
    const letters = [...text];
    const half = Math.floor((length - 1) / 2);
    return letters.length <= length ? text : `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
}

/**
 * @param {Box} box
 * @param {Set<Resource>} shown
 * @returns {SVGElement}
 */
function drawBox({ key, first, members, x, y }, shown) {
    const isGroup = members.length > 1;
    const name = isGroup ? `${members.length} resources` : first.name;
    const caption = `${first.op} · ${first.kind}`;
    const classes = ["node", shown.has(first) ? "" : "context", first === view.chosen ? "chosen" : ""];
    const outline = { width: BOX.width, height: BOX.height, rx: 6 };
    const element = shape(
        "g",
        { class: classes.join(" "), "data-op": first.op, transform: `translate(${x} ${y})`, tabindex: 0, role: "button" },
        shape("title", {}, `${caption} ${name}`),
        ...(isGroup ? [shape("rect", { ...outline, x: 4, y: 4 })] : []),
        shape("rect", outline),
        shape("text", { class: "caption", x: 10, y: 16 }, shorten(caption, BOX.letters + 6)),
        shape("text", { x: 10, y: 33 }, shorten(name, BOX.letters)),
    );
    const activate = () => {
        if (!isGroup) return choose(first === view.chosen ? undefined : first);
        view.spread.add(key);
        update();
    };
    element.addEventListener("click", activate);
    element.addEventListener("keydown", (event) => event.key === "Enter" && activate());
    return element;
}

/**
 * @param {Box} from
 * @param {Box} to
 * @returns {SVGElement}
 */
function drawEdge(from, to) {
    const [start, end] = [from.y + BOX.height / 2, to.y + BOX.height / 2];
    const [left, bend] = [from.x + BOX.width, (PITCH.x - BOX.width) / 2];
    const d = `M${left} ${start}C${left + bend} ${start} ${to.x - bend} ${end} ${to.x} ${end}m-6 -3.5l6 3.5l-6 3.5`;
    return shape("path", { class: to.parents.has(from) ? "edge parent" : "edge", d });
}

/**
 * Draws what the list shows and, unless that is one resource's chain, their neighbours.
 * @param {Set<Resource>} shown
 */
function drawGraph(shown) {
    const isNeighbour = (/** @type {Resource} */ { needs, neededBy }) =>
        !view.chosen && [...needs, ...neededBy].some((other) => shown.has(other));
    const drawn = resources.filter((it) => !("root" in it.row.dataset) && (shown.has(it) || isNeighbour(it)));
    const columns = intoColumns(new Set(drawn)).map((column, depth) => intoBoxes(column, depth, shown));
    const boxes = columns.flat();
    link(boxes);
    place(columns);
    const edges = boxes.flatMap((box) => [...box.needs].map((needed) => drawEdge(needed, box)));
    svg.replaceChildren();
    for (const element of [...edges, ...boxes.map((box) => drawBox(box, shown))]) svg.append(element);
    svg.setAttribute("width", String(boxes.reduce((most, { x }) => Math.max(most, x), 0) + BOX.width + MARGIN));
    svg.setAttribute("height", String(boxes.reduce((most, { y }) => Math.max(most, y), 0) + BOX.height + MARGIN));
    graph.hidden = boxes.length === 0;
}

/** Brings the list, the filters and the graph in line with `view` and the search. */
function update() {
    const words = search.value.toLowerCase().split(/\s+/);
    const chain = view.chosen && chainOf(view.chosen);
    const found = resources.filter((it) => (chain ? chain.has(it) : words.every((word) => it.text.includes(word))));
    const shown = new Set(found.filter(({ op }) => chain || view.ops.has(op)));
    for (const resource of resources) resource.row.hidden = !shown.has(resource);
    for (const [op, button] of filters) {
        button.textContent = `${found.filter((it) => it.op === op).length} ${op === "same" ? "unchanged" : op}`;
        button.setAttribute("aria-pressed", String(Boolean(chain) || view.ops.has(op)));
        button.disabled = Boolean(chain);
    }
    const filtered = found.length > shown.size ? `; the filters hide ${found.length - shown.size}` : "";
    find("#shown", HTMLElement).textContent = `Showing ${shown.size} of ${resources.length}${filtered}`;
    unfocus.hidden = !view.chosen;
    unfocus.textContent = view.chosen ? `× Chain of ${view.chosen.name}` : "";
    drawGraph(shown);
}

/** @param {Resource | undefined} resource The one whose chain to show, or none to go back to the search. */
function choose(resource) {
    view.chosen = resource;
    view.spread.clear();
    update();
    if (!resource) return;
    resource.row.open = graph.open = true;
    const box = svg.querySelector(".chosen");
    if (box instanceof SVGElement) box.focus();
}

/**
 * @param {string} label
 * @param {() => void} action
 * @returns {HTMLButtonElement}
 */
function button(label, action) {
    const element = Object.assign(document.createElement("button"), { type: "button", textContent: label });
    element.addEventListener("click", action);
    return element;
}

/**
 * @param {string} op
 * @returns {HTMLButtonElement}
 */
function filterFor(op) {
    const element = button(op, () => {
        if (!view.ops.delete(op)) view.ops.add(op);
        update();
    });
    element.dataset.op = op;
    return element;
}

/** @param {boolean} open */
function foldShown(open) {
    for (const { row } of resources) row.open = row.hidden ? row.open : open;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
    if (event.key === "Escape") choose(undefined);
    if (event.key === "/" && event.target !== search) {
        event.preventDefault();
        search.focus();
    }
}

const search = find("#search", HTMLInputElement);
const unfocus = find("#unfocus", HTMLButtonElement);
const graph = find("#graph", HTMLDetailsElement);
const svg = find("svg", SVGSVGElement);
const resources = readResources();
const listed = resources.filter(({ row }) => "listed" in row.dataset);
const filters = new Map([...new Set([...listed, ...resources].map(({ op }) => op))].map((op) => [op, filterFor(op)]));
/** @type {{ ops: Set<string>, chosen: Resource | undefined, spread: Set<string> }} */
const view = { ops: new Set((listed.length > 0 ? listed : resources).map(({ op }) => op)), chosen: undefined, spread: new Set() };

find("#filters", HTMLElement).append(...filters.values());
for (const resource of resources.filter(({ row }) => !("root" in row.dataset))) {
    find(".about", HTMLElement, resource.row).append(button("Show in graph", () => choose(resource)));
}
search.addEventListener("input", () => choose(undefined));
unfocus.addEventListener("click", () => choose(undefined));
find("#expand", HTMLElement).addEventListener("click", () => foldShown(true));
find("#collapse", HTMLElement).addEventListener("click", () => foldShown(false));
document.addEventListener("keydown", onKey);
find("#controls", HTMLElement).hidden = find("#status", HTMLElement).hidden = false;
update();
