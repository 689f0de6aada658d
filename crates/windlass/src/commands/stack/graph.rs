//! `stack graph`.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use windlass_model::{EntryId, Resource};

use crate::display::{self, Edge, Graph};
use crate::error::{Error, IoContext};
use crate::stdio;
use crate::workspace::Workspace;

/// Mermaid's defaults for `maxEdges` and `maxTextSize`, which a diagram cannot raise for itself.
const MERMAID_EDGES: usize = 500;
const MERMAID_LENGTH: usize = 50_000;

#[derive(clap::Args)]
pub struct Args {
    /// Write to this file [default: standard output]
    filename: Option<PathBuf>,
    /// The language of the graph
    #[arg(long, value_name = "FORMAT", default_value = "dot")]
    format: Format,
    /// Leave out the edges from children to their parents
    #[arg(long)]
    ignore_parent_edges: bool,
    /// Leave out the edges from resources to those that depend on them
    #[arg(long)]
    ignore_dependency_edges: bool,
    /// The colour of the edges to dependents
    #[arg(long, value_name = "COLOR", default_value = "#246C60")]
    dependency_edge_color: String,
    /// The colour of the edges to parents
    #[arg(long, value_name = "COLOR", default_value = "#AA6639")]
    parent_edge_color: String,
    /// Label each resource with its name alone
    #[arg(long)]
    short_node_name: bool,
    /// DOT to put at the top of the graph, such as rankdir=LR
    #[arg(long, value_name = "DOT")]
    dot_fragment: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For Graphviz
    Dot,
    /// For a `mermaid` block in Markdown
    Mermaid,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<(), Error> {
    let state = workspace.backend()?.read_sealed(&workspace.existing_stack()?)?;
    let mut entries: Vec<_> = state.entries().collect();
    // The order of the state depends on which write finished first.
    entries.sort_by_key(|(_, resource)| &resource.urn);
    let graph = Graph {
        nodes: entries.iter().map(|(_, resource)| &resource.urn).collect(),
        edges: edges(&entries, args),
        short_names: args.short_node_name,
        dependency_color: &args.dependency_edge_color,
        parent_color: &args.parent_edge_color,
    };
    let text = match args.format {
        Format::Dot => graph.dot(args.dot_fragment.as_deref()),
        Format::Mermaid => mermaid(&graph, args)?,
    };
    let Some(file) = &args.filename else { return stdio::write_line(&text) };
    fs::write(file, text + "\n").cannot(format!("write {}", file.display()))?;
    display::print_note(format!("Wrote stack dependency graph to `{}`", file.display()));
    Ok(())
}

fn edges(entries: &[(EntryId, &Resource)], args: &Args) -> Vec<Edge> {
    let positions: HashMap<_, _> = entries.iter().enumerate().map(|(position, (id, _))| (id, position)).collect();
    let mut edges = Vec::new();
    for (own, (_, Resource { links, .. })) in entries.iter().enumerate() {
        for id in links.dependencies.iter().filter(|_| !args.ignore_dependency_edges) {
            let inputs = links.property_dependencies.iter().filter(|(_, sources)| sources.contains(id));
            let label = inputs.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
            edges.extend(positions.get(id).map(|&from| Edge { from, to: own, is_parent: false, label }));
        }
        let parent = links.parent.filter(|_| !args.ignore_parent_edges).and_then(|id| positions.get(&id));
        edges.extend(parent.map(|&to| Edge { from: own, to, is_parent: true, label: String::new() }));
    }
    edges.sort_by_key(|edge| (edge.from, edge.to));
    edges
}

fn mermaid(graph: &Graph, args: &Args) -> Result<String, Error> {
    if args.dot_fragment.is_some() {
        return Err(Error::Usage("--dot-fragment cannot be used with --format mermaid".to_owned()));
    }
    for color in [graph.dependency_color, graph.parent_color] {
        let word = color.strip_prefix('#').unwrap_or(color);
        if word.is_empty() || !word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Error::Usage(format!("a colour for Mermaid is a name or like #246C60, not '{color}'")));
        }
    }
    let text = graph.mermaid();
    if graph.edges.len() > MERMAID_EDGES || text.len() > MERMAID_LENGTH {
        display::print_warning(format!(
            "the graph has {} edges and {} characters, and by default Mermaid draws at most {MERMAID_EDGES} and \
             {MERMAID_LENGTH}; --ignore-parent-edges makes it smaller, and DOT has no limit",
            graph.edges.len(),
            text.len()
        ));
    }
    Ok(text)
}
