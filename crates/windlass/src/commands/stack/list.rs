//! `stack ls`.

use serde_json::json;
use windlass_state::{Listed, Tags};

use super::{format_time, short_name};
use crate::error::Error;
use crate::workspace::Workspace;
use crate::{display, stdio};

#[derive(clap::Args)]
pub struct Args {
    /// List the stacks of every project, or with --app of every app
    #[arg(short, long)]
    all: bool,
    /// List the stacks of this project
    #[arg(short, long, value_name = "NAME")]
    project: Option<String>,
    /// List the stacks that have this tag
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    tag: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

pub fn run(workspace: &Workspace, list: &Args) -> Result<(), Error> {
    let owner = match &list.project {
        Some(project) => Some(project.as_str()),
        None if list.all => None,
        None => Some(workspace.owner()?),
    };
    let current = workspace.stack().ok();
    let (mut entries, mut rows) = (Vec::new(), Vec::new());
    for Listed { name, summary } in workspace.backend()?.list(owner)? {
        if let Some(wanted) = &list.tag
            && !has_tag(&workspace.backend()?.tags(&name)?, wanted)
        {
            continue;
        }
        let is_current = current.as_ref() == Some(&name);
        let name = short_name(workspace, &name);
        let summary = summary.inspect_err(|error| display::print_warning(format!("stack '{name}': {error}"))).ok();
        let updated = summary.and_then(|summary| summary.last_update).map(format_time);
        let mut entry = json!({"name": name, "current": is_current});
        if let Some(summary) = summary {
            entry["updateInProgress"] = summary.in_progress.into();
            entry["resourceCount"] = summary.resources.into();
        }
        if let Some(updated) = &updated {
            entry["lastUpdate"] = updated.as_str().into();
        }
        entries.push(entry);
        let updated =
            if summary.is_some_and(|summary| summary.in_progress) { Some("in progress".into()) } else { updated };
        let [updated, count] =
            [updated, summary.map(|summary| summary.resources.to_string())].map(|cell| cell.unwrap_or("n/a".into()));
        rows.push([if is_current { name + "*" } else { name }, updated, count]);
    }
    match list.json {
        true => stdio::write_json(&entries.into()),
        false => stdio::write_table("", ["NAME", "LAST UPDATE", "RESOURCE COUNT"], rows),
    }
}

fn has_tag(tags: &Tags, wanted: &str) -> bool {
    match wanted.split_once('=') {
        Some((name, value)) => tags.get(name).is_some_and(|found| found == value),
        None => tags.contains_key(wanted),
    }
}
