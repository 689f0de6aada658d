//! `whoami` and `about`.

use std::env::consts::{ARCH, OS};

use serde_json::{Value as Json, json};
use windlass_pulumi::ORGANIZATION;
use windlass_pulumi::plugin::Cache;
use windlass_state::user_name;

use crate::args::Target;
use crate::error::Error;
use crate::providers::BUILT_IN;
use crate::workspace::Workspace;
use crate::{automation, stdio};

#[derive(clap::Args)]
pub struct WhoAmIArgs {
    /// Show the backend too
    #[arg(short, long)]
    verbose: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Args {
    /// The stack [default: the selected one]
    #[arg(short, long, value_name = "NAME")]
    stack: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

pub fn whoami(args: &WhoAmIArgs) -> Result<(), Error> {
    let (user, url) = (user_name(), Workspace::new(&Target::default())?.backend_url()?);
    match (args.json, args.verbose) {
        (true, _) => stdio::write_json(&json!({"user": user, "url": url})),
        (false, true) => stdio::write_line(&format!("User: {user}\nOrganizations: \nBackend URL: {url}")),
        (false, false) => stdio::write_line(&user),
    }
}

/// It is for reports of trouble, so a part that cannot be found out is listed as an error and hides no other.
pub fn about(args: Args) -> Result<(), Error> {
    let mut errors = Vec::new();
    let mut or_null = |part: Result<Json, Error>| part.map_err(|error| errors.push(error.to_string())).ok();
    let mut report = json!({
        "cliVersion": automation::version().trim_start_matches('v'),
        "windlassVersion": automation::OWN_VERSION.trim_start_matches('v'),
        "host": {"os": OS, "arch": ARCH},
        "plugins": or_null(plugins()),
    });
    match Workspace::new(&Target { stack: args.stack, ..Target::default() }) {
        Ok(workspace) => {
            report["backend"] =
                json!(or_null(workspace.backend_url().map(|url| json!({"url": url, "user": user_name()}))));
            report["runtime"] = json!(workspace.project().ok().map(|project| json!({"language": project.runtime})));
            report["currentStack"] = json!(or_null(current_stack(&workspace)));
        }
        Err(error) => errors.push(error.to_string()),
    }
    report["errors"] = errors.into();
    if args.json { stdio::write_json(&report) } else { print(&report) }
}

fn plugins() -> Result<Json, Error> {
    let installed = Cache::of_user()?.list()?.into_iter().filter(|plugin| plugin.name != BUILT_IN);
    Ok(installed.map(|it| json!({"name": it.name, "kind": "resource", "version": it.version.to_string()})).collect())
}

fn current_stack(workspace: &Workspace) -> Result<Json, Error> {
    let stack = workspace.existing_stack()?;
    let state = workspace.backend()?.read_sealed(&stack)?;
    let resources = state.resources().map(|it| json!({"type": it.urn.type_token(), "urn": it.urn.as_str()}));
    Ok(json!({
        "name": stack.stack(),
        "fullyQualifiedName": format!("{ORGANIZATION}/{}/{}", stack.project(), stack.stack()),
        "resources": resources.collect::<Json>(),
    }))
}

fn print(report: &Json) -> Result<(), Error> {
    let text = |value: &Json| value.as_str().unwrap_or("n/a").to_owned();
    let items = |pointer| report.pointer(pointer).and_then(Json::as_array).into_iter().flatten();
    let facts = [
        ("Windlass", "/windlassVersion"),
        ("OS", "/host/os"),
        ("Architecture", "/host/arch"),
        ("Backend", "/backend/url"),
        ("User", "/backend/user"),
        ("Runtime", "/runtime/language"),
        ("Stack", "/currentStack/fullyQualifiedName"),
    ];
    let facts = facts.into_iter().filter_map(|(label, pointer)| Some((label, text(report.pointer(pointer)?))));
    let lines = facts
        .chain(items("/plugins").map(|it| ("Plugin", format!("{} {}", text(&it["name"]), text(&it["version"])))))
        .chain(items("/currentStack/resources").map(|it| ("Resource", text(&it["urn"]))))
        .chain(items("/errors").map(|it| ("Not known", text(it))));
    stdio::write_line(&lines.map(|(label, value)| format!("{label:<14}{value}")).collect::<Vec<_>>().join("\n"))
}
