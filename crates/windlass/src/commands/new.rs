//! `windlass new`: a project from a built-in template.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::Serialize;
use windlass_state::StackName;

use super::{install, stack};
use crate::args::Target;
use crate::display::print_note;
use crate::error::{Error, IoContext};
use crate::stack_config::{ConfigArgs, Saving};
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];
const IGNORE_FILE: &str = ".gitignore";
const DEFAULT_STACK: &str = "dev";
/// As in Pulumi, a fresh clone counts as an empty folder.
const VERSION_CONTROL: [&str; 3] = [".git", ".hg", ".bzr"];

struct Template {
    /// Its name, with or without `kubernetes-` before it.
    language: &'static str,
    description: &'static str,
    /// What follows the name and the description in the project file.
    settings: &'static str,
    files: &'static [(&'static str, &'static str)],
}

macro_rules! embedded {
    ($language:literal, $name:literal) => {
        ($name, include_str!(concat!("../../templates/", $language, "/", $name)))
    };
}

const TEMPLATES: [Template; 4] = [
    Template {
        language: "typescript",
        description: "A Kubernetes Deployment in TypeScript",
        settings: "runtime: nodejs\n",
        files: &[
            embedded!("typescript", "index.ts"),
            embedded!("typescript", "package.json"),
            embedded!("typescript", "tsconfig.json"),
            (IGNORE_FILE, "/node_modules/\n"),
        ],
    },
    Template {
        language: "python",
        description: "A Kubernetes Deployment in Python",
        settings: "runtime:\n  name: python\n  options:\n    virtualenv: venv\n",
        files: &[
            embedded!("python", "__main__.py"),
            embedded!("python", "requirements.txt"),
            (IGNORE_FILE, "/venv/\n__pycache__/\n"),
        ],
    },
    Template {
        language: "go",
        description: "A Kubernetes Deployment in Go",
        settings: "runtime: go\n",
        files: &[embedded!("go", "main.go"), embedded!("go", "go.mod"), embedded!("go", "go.sum")],
    },
    Template {
        language: "yaml",
        description: "A Kubernetes Deployment in Pulumi YAML",
        settings: concat!("runtime: yaml\n", include_str!("../../templates/yaml/program.yaml")),
        files: &[],
    },
];

#[derive(clap::Args)]
pub struct Args {
    /// typescript, python, go or yaml, with or without `kubernetes-` before it
    template: Option<String>,
    /// The project's name [default: the folder's]
    #[arg(short, long)]
    name: Option<String>,
    /// The project's description
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The stack to make and select [default: dev]
    #[arg(short, long, value_name = "NAME")]
    stack: Option<String>,
    /// Write the project to this folder, which is made if need be
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Allow a folder that is not empty; no file is overwritten even so
    #[arg(short, long)]
    force: bool,
    /// Only write the files: make no stack, and install no dependencies
    #[arg(short, long, conflicts_with_all = ["stack", "config"])]
    generate_only: bool,
    /// Take the defaults without asking
    #[arg(short, long)]
    yes: bool,
    /// List the templates
    #[arg(short, long)]
    list_templates: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

pub async fn run(args: Args, console: &Console) -> Result<(), Error> {
    if args.list_templates {
        return stdio::write_line(&listing());
    }
    let asks = console.is_interactive() && !args.yes;
    let template = choose_template(args.template.as_deref(), asks)?;
    let folder = env::current_dir().cannot("find the current folder")?.join(args.dir.clone().unwrap_or_default());
    check_folder(&folder, template, args.force)?;
    let name = answer(&args.name, "Project name", &default_name(&folder), asks)?;
    StackName::new(&name, DEFAULT_STACK)?;
    let description = answer(&args.description, "Description", template.description, asks)?;
    let stack = answer(&args.stack, "Stack name", DEFAULT_STACK, asks && !args.generate_only)?;

    fs::create_dir_all(&folder).cannot(format!("make {}", folder.display()))?;
    env::set_current_dir(&folder).cannot(format!("enter {}", folder.display()))?;
    let mut written = Vec::new();
    let made = write_files(template, &name, &description, &mut written)
        .and_then(|()| if args.generate_only { Ok(()) } else { make_stack(&name, stack, &args.config, console) });
    if made.is_err() {
        // So that the command can be run again as it is.
        written.iter().for_each(|file| drop(fs::remove_file(file)));
        return made;
    }
    stdio::write_line(&format!("Created project '{name}' in {}", folder.display()))?;
    if !args.generate_only && !template.files.is_empty() {
        install::dependencies().await.inspect_err(|_| {
            print_note("The project is written. Run `windlass install` to try its dependencies again.");
        })?;
    }
    print_note(next_steps(&args));
    Ok(())
}

fn listing() -> String {
    TEMPLATES.iter().map(|it| format!("kubernetes-{:12}{}", it.language, it.description)).collect::<Vec<_>>().join("\n")
}

fn choose_template(named: Option<&str>, asks: bool) -> Result<&'static Template, Error> {
    let languages = TEMPLATES.map(|template| template.language).join(", ");
    let name = match named {
        Some(name) => name.to_owned(),
        None if asks => stdio::ask(&format!("Template ({languages}):"))?.trim().to_owned(),
        None => return Err(Error::Usage(format!("name a template: {languages}"))),
    };
    let language = name.strip_prefix("kubernetes-").unwrap_or(&name);
    TEMPLATES.iter().find(|template| template.language.eq_ignore_ascii_case(language)).ok_or_else(|| {
        Error::Usage(format!("there is no template '{name}'. Windlass downloads none, and has these: {languages}"))
    })
}

fn answer(given: &Option<String>, question: &str, default: &str, asks: bool) -> Result<String, Error> {
    let typed = match given {
        Some(given) => return Ok(given.clone()),
        None if asks => stdio::ask(&format!("{question} ({default}):"))?,
        None => String::new(),
    };
    Ok(Some(typed.trim()).filter(|typed| !typed.is_empty()).unwrap_or(default).to_owned())
}

/// The folder's name, as far as a project's name may have its characters.
fn default_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let words = name.split(|it: char| !it.is_ascii_alphanumeric() && !"_.".contains(it)).filter(|it| !it.is_empty());
    let name = words.collect::<Vec<_>>().join("-");
    if StackName::new(&name, DEFAULT_STACK).is_ok() { name } else { "project".to_owned() }
}

fn check_folder(folder: &Path, template: &Template, force: bool) -> Result<(), Error> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.cannot(format!("read {}", folder.display()))?,
    };
    let names = PROJECT_FILES.into_iter().chain(template.files.iter().map(|(name, _)| *name));
    let taken: Vec<_> =
        names.filter(|name| *name != IGNORE_FILE && folder.join(name).symlink_metadata().is_ok()).collect();
    let is_empty = entries.flatten().all(|entry| VERSION_CONTROL.iter().any(|name| entry.file_name() == *name));
    let problem = match taken.is_empty() {
        false => {
            format!("already has {}, and nothing is overwritten; name another folder with --dir", taken.join(", "))
        }
        true if is_empty || force => return Ok(()),
        true => "is not empty; name another folder with --dir, or add the project to this one with --force".to_owned(),
    };
    Err(Error::Failed(format!("{} {problem}", folder.display())))
}

fn write_files(
    template: &Template,
    name: &str,
    description: &str,
    written: &mut Vec<&'static str>,
) -> Result<(), Error> {
    #[derive(Serialize)]
    struct Heading<'a> {
        name: &'a str,
        description: &'a str,
    }
    let heading = serde_saphyr::to_string(&Heading { name, description });
    let project = heading.map_err(|error| Error::Failed(format!("cannot write the project file: {error}")))?;
    let project = project + template.settings;
    let files = template.files.iter().copied();
    for (file, text) in files.chain([(PROJECT_FILES[0], project.as_str())]) {
        match fs::File::create_new(file) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && file == IGNORE_FILE => {
                let patterns = text.split_whitespace().collect::<Vec<_>>().join(" and ");
                print_note(format!("{IGNORE_FILE} is left as it is; it should list {patterns}"));
            }
            created => {
                let mut created = created.cannot(format!("write {file}"))?;
                written.push(file);
                io::Write::write_all(&mut created, text.as_bytes()).cannot(format!("write {file}"))?;
            }
        }
    }
    Ok(())
}

fn make_stack(project: &str, stack: String, config: &ConfigArgs, console: &Console) -> Result<(), Error> {
    let workspace = Workspace::new(&Target { stack: Some(stack), ..Target::default() })?;
    let stack = workspace.stack()?;
    // The template's first update would delete all that such a stack holds.
    if workspace.backend()?.exists(&stack)? {
        return Err(Error::Failed(format!(
            "a project named '{project}' already has the stack '{}'; choose another --name or --stack",
            stack.stack()
        )));
    }
    let keyring = workspace.keyring(&stack, console);
    config.load(&workspace, &stack, &keyring, Saving::Discard)?;
    stack::init(&workspace, true)?;
    config.load(&workspace, &stack, &keyring, Saving::Save).map(drop)
}

fn next_steps(args: &Args) -> String {
    let place = if args.dir.is_some() { ", in that folder" } else { "" };
    let init = if args.generate_only { "\n  windlass stack init dev" } else { "" };
    format!(
        "\nNext{place}:{init}\n  windlass up --sandbox    # try it on a throwaway local cluster\n  \
         windlass up              # deploy it to the cluster of your kubeconfig"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_is_made_fit_for_a_project() {
        let name = |folder| default_name(Path::new(folder));
        assert_eq!(
            ["/a/my-shop_1.0", "/a/My shop (2)", "/a/店", "/"].map(name),
            ["my-shop_1.0", "My-shop-2", "project", "project"]
        );
    }
}
