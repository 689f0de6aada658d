//! `windlass import`: adopts one object into a stack, and prints how to declare it.

mod declaration;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use declaration::{Declaration, Language};
use windlass_engine::{Import, Monitor, Operation, Placement, Program, ProgramError, Registration};
use windlass_model::{STACK_TYPE, Snapshot};
use windlass_pulumi::project::Project;

use crate::args::{Approval, RunArgs};
use crate::display;
use crate::error::Error;
use crate::runner::{Runner, Stages};
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    object: Object,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Go ahead with no preview and no confirmation
    #[arg(long)]
    skip_preview: bool,
    /// Only show what would be imported
    #[arg(long)]
    preview_only: bool,
    /// Write the declaration to this file
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the declaration
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set, hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    generate_code: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args, Clone)]
struct Object {
    /// The resource's type, such as kubernetes:apps/v1:Deployment
    #[arg(value_name = "TYPE")]
    type_token: String,
    /// The resource's name in the program
    name: String,
    /// The object, as NAMESPACE/NAME, or NAME if it is cluster-wide or in `default`
    id: String,
    /// Protect the resource from deletion
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set, hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    protect: bool,
}

#[async_trait]
impl Program for Object {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        let name = format!("{}-{}", monitor.settings().project, monitor.settings().stack);
        let root = Registration { type_token: STACK_TYPE.to_owned(), name, ..Registration::default() };
        let root = monitor.register(root).await.map_err(|_| ProgramError::Reported)?;
        let resource = Registration {
            type_token: self.type_token.clone(),
            name: self.name.clone(),
            custom: true,
            placement: Placement { parent: Some(root.urn), ..Placement::default() },
            protect: Some(self.protect),
            import: Some(Import { id: self.id.clone(), infer_inputs: true }),
            ..Registration::default()
        };
        monitor.register(resource).await.map(drop).map_err(|_| ProgramError::Reported)
    }
}

pub async fn run(args: Args, console: &Console) -> Result<(), Error> {
    let stages = Stages::new(Approval { yes: args.yes, skip_preview: args.skip_preview }, args.preview_only, console)?;
    let workspace = Workspace::new(&args.run.target)?;
    let stack = if workspace.is_app() { workspace.stack()? } else { workspace.existing_stack()? };
    let language =
        if workspace.is_app() { Some(Language::Yaml) } else { language(workspace.require_project_of(&stack)?) };
    let language = language.filter(|_| args.object.type_token.starts_with("kubernetes:"));
    let mut runner = Runner::new(&workspace, stack, &args.run, console)?;
    runner.state.made_on_first_use = workspace.is_app();
    let outcome = runner.run(Operation::Amend(Arc::new(args.object.clone())), stages).await?;
    if !args.generate_code || (args.run.json && args.out.is_none()) {
        return Ok(());
    }
    let code = declare(&args.object, &outcome.snapshot, language.unwrap_or(Language::Yaml))?;
    if language.is_none() {
        display::print_note(
            "Windlass writes code only for Kubernetes objects in Node and Python, so these are the inputs, as YAML.",
        );
    }
    display::print_note("Add this declaration before the next `up`, which otherwise tries to delete the object.");
    match &args.out {
        Some(file) => stdio::write_file(file, code.trim_end()),
        None => stdio::write_line(code.trim_end()),
    }
}

/// `None` if we cannot write it.
fn language(project: &Project) -> Option<Language> {
    let entry = project.root().join(project.main.as_deref().unwrap_or("."));
    let is_javascript = project.runtime_options.get("typescript").is_some_and(|flag| flag == false || flag == "false")
        || entry.extension().is_some_and(|extension| extension == "js")
        || (entry.join("index.js").exists() && !entry.join("index.ts").exists());
    match project.runtime.as_deref() {
        Some("python") => Some(Language::Python),
        Some("nodejs") if is_javascript => Some(Language::JavaScript),
        Some("nodejs") => Some(Language::TypeScript),
        _ => None,
    }
}

fn declare(object: &Object, snapshot: &Snapshot, language: Language) -> Result<String, Error> {
    let Object { type_token, name, protect, .. } = object;
    let mut resources = snapshot.entries().map(|(_, resource)| resource).filter(|resource| resource.is_current());
    let resource =
        resources.find(|resource| resource.urn.qualified_type() == type_token && resource.urn.name() == name);
    let mut inputs = resource.ok_or_else(|| Error::Failed(format!("'{name}' is not in the state")))?.inputs.clone();
    for path in declaration::take_secrets(&mut inputs) {
        display::print_warning(format!(
            "`{path}` is secret and is left out of the declaration; add it, or `up` removes it"
        ));
    }
    let code = Declaration { type_token, name, inputs, protect: *protect }.render(language);
    code.map_err(|cause| Error::Failed(format!("cannot write the declaration: {cause}")))
}
