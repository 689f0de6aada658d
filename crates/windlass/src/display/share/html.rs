//! A plan as one page. All of it can be read without its script, which adds search, filters and the graph.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::super::diff::{Line, Mark};
use super::escape_html as escape;
use super::report::{Report, Row, marked};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const CONTROLS: &str = include_str!("controls.html");

pub fn write(report: &Report) -> String {
    let (policy, title, stack) = (policy(), report.title(), escape(&report.stack));
    let (counts, version) = (escape(&report.counts), env!("CARGO_PKG_VERSION"));
    let alerts: String = report.alerts().iter().map(|alert| format!("<p class=\"alert\">{alert}</p>\n")).collect();
    let findings = [
        section("errors", "Errors", &escape(&report.errors)),
        section("warnings", "Warnings", &escape(&report.warnings)),
        section("drift", "Changed outside this stack", &escape(&report.drift)),
        section("outputs", "Outputs", &diff(&report.outputs)),
    ]
    .concat();
    let rows: String = report.rows.iter().map(row).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} for {stack}</title>
<style>{STYLE}</style>
</head>
<body>
<header>
<h1>{title} for <span>{stack}</span></h1>
<p id="counts">{counts}</p>
{alerts}</header>
<main>
{findings}{CONTROLS}<section id="steps" class="card" aria-label="Resources">
{rows}</section>
</main>
<footer>Windlass {version}. Secret values are masked.</footer>
<script type="module">{SCRIPT}</script>
</body>
</html>
"#
    )
}

/// Nothing loads, and nothing runs but the page's own script, which cannot turn text into markup.
fn policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
}

fn section(id: &str, title: &str, markup: &str) -> String {
    if markup.is_empty() {
        return String::new();
    }
    format!("<details id=\"{id}\" class=\"card\" open><summary>{title}</summary><pre>{markup}</pre></details>\n")
}

/// The script reads the graph from the `data-` attributes, where a resource is its position among the rows.
fn row(row: &Row) -> String {
    let [kind, name, urn] = [&row.kind, &row.name, &row.urn].map(|text| escape(text));
    let needs = row.needs.iter().map(usize::to_string).collect::<Vec<_>>().join(" ");
    let attributes: String = [
        row.parent.map(|parent| format!(" data-parent=\"{parent}\"")),
        row.is_root.then(|| " data-root".to_owned()),
        row.is_listed.then(|| " data-listed".to_owned()),
        row.is_destructive.then(|| " data-destructive".to_owned()),
    ]
    .into_iter()
    .flatten()
    .collect();
    let mark = if row.is_destructive { "<span class=\"mark\">destructive</span>" } else { "" };
    let notes: String = row.notes.iter().map(|note| format!("<span class=\"note\">{}</span>", escape(note))).collect();
    let diff = if row.diff.is_empty() { String::new() } else { format!("<pre>{}</pre>", diff(&row.diff)) };
    format!(
        "<details data-op=\"{verb}\" data-needs=\"{needs}\"{attributes}><summary><span class=\"op\">{verb}</span> \
         <span class=\"kind\">{kind}</span> <span class=\"name\">{name}</span> {mark}{notes}</summary>\
         {diff}<p class=\"about\"><code>{urn}</code></p></details>\n",
        verb = row.verb
    )
}

/// One element for each run of lines with the same mark, which keeps a page of a thousand creates light.
fn diff(lines: &[Line]) -> String {
    let run = |run: &[Line]| {
        let element = match run[0].mark {
            Mark::Same => "span",
            Mark::Added => "ins",
            Mark::Removed => "del",
            Mark::Hidden => "mark",
            Mark::Folded => "em",
        };
        format!("<{element}>{}</{element}>", escape(&marked(run)))
    };
    lines.chunk_by(|a, b| a.mark == b.mark).map(run).collect()
}
