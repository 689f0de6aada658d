//! Pulumi YAML. A file is read into a `tree`, parsed into a `template`, and evaluated entry by entry in a `scope`, which
//! says what to ask of the engine. Only `run` asks it.

mod config;
mod expression;
mod functions;
mod interpolation;
mod options;
mod request;
mod run;
mod schedule;
mod schema;
mod scope;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod token;
mod tree;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use windlass_engine::{Monitor, Program, ProgramError, Severity};

use schema::Schemas;
use scope::{Context, Phase};
use source::{Problem, Source};
use template::Template;

/// In the order in which they are tried.
const PROGRAM_FILES: [&str; 5] = ["Main.json", "Main.yaml", "Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum YamlError {
    #[error("there is no Main.json, Main.yaml or Pulumi.yaml in {}; check `main` in the project file", .0.display())]
    NoProgram(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    /// Each problem with its place and its line.
    #[error("{0}")]
    Invalid(String),
}

pub struct YamlProgram {
    root: PathBuf,
    /// Where relative paths start.
    folder: PathBuf,
    source: Source,
    template: Template,
    schemas: Schemas,
}

impl YamlProgram {
    /// `main` is the program's folder or file, relative to the project's `root`.
    pub fn load(project: &str, root: &Path, main: Option<&str>) -> Result<Self, YamlError> {
        let main = main.map_or(root.to_owned(), |main| root.join(main).components().collect());
        let mut candidates = [main.clone()].into_iter().chain(PROGRAM_FILES.map(|name| main.join(name)));
        let path = candidates.find(|path| path.is_file()).ok_or(YamlError::NoProgram(main))?;
        let text = read_text(&path).map_err(|cause| YamlError::Unreadable { path: path.clone(), cause })?;
        let mut source = Source::new(path.strip_prefix(root).unwrap_or(&path).display().to_string(), text);
        let template = parse(&mut source, project).map_err(|problems| YamlError::Invalid(source.show(&problems)))?;
        Ok(Self {
            root: root.to_owned(),
            folder: path.parent().unwrap_or(root).to_owned(),
            source,
            template,
            schemas: Schemas::default(),
        })
    }

    /// Whether the state will hold a secret, and so needs a passphrase.
    pub fn has_secrets(&self) -> bool {
        self.source.has_secrets()
    }
}

#[async_trait]
impl Program for YamlProgram {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        for warning in self.template.warnings.chunks(1) {
            monitor.log(Severity::Warning, None, &self.source.show(warning));
        }
        let settings = monitor.settings();
        let context = Context {
            project: &settings.project,
            stack: &settings.stack,
            config: &settings.config,
            root: &self.root,
            folder: &self.folder,
        };
        run::check(&self.template, context).map_err(|problems| ProgramError::Failed(self.source.show(&problems)))?;
        let phase = if monitor.is_preview() { Phase::Preview } else { Phase::Update };
        tokio::select! {
            biased;
            () = monitor.stopping() => Err(ProgramError::Reported),
            result = run::deploy(self, context, phase, &monitor) => result,
        }
    }
}

fn parse(source: &mut Source, project: &str) -> Result<Template, Vec<Problem>> {
    let root = tree::load(source.text()).map_err(|problem| vec![problem])?;
    source.find_secrets(&root);
    Template::parse(&root, project)
}

fn read_text(path: &Path) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&read_bytes(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is neither UTF-8 nor UTF-16 with a byte order mark")),
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 16 MiB"));
    }
    Ok(bytes)
}
