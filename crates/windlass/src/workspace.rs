//! Finds what a command is about: the project or app, its stack, and where the state is kept.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use windlass_programs::YamlProgram;
use windlass_pulumi::project::Project;
use windlass_pulumi::{ORGANIZATION, ProgramSpec, Runtime};
use windlass_state::{Backend, Keyring, StackName, find_pulumi_stack};

use crate::args::Target;
use crate::error::{Error, IoContext};
use crate::location::{self, APPS, Location};
use crate::stdio::Console;
use crate::{env_vars, files, passphrase};

pub const YAML_RUNTIME: &str = "yaml";
const DEFAULT_APP_STACK: &str = "default";

pub struct Workspace {
    home: PathBuf,
    folder: PathBuf,
    /// An app has none, wherever the command runs.
    project: Option<Project>,
    app: Option<String>,
    /// From `--stack` or its variable.
    named: Option<String>,
    /// Made once, because a remote one holds connections and credentials.
    backend: OnceLock<Backend>,
}

impl Workspace {
    pub fn new(target: &Target) -> Result<Self, Error> {
        if target.app.is_none() && (!target.manifests.is_empty() || target.namespace.is_some()) {
            return Err(Error::Usage("--manifests and --namespace need --app NAME, which names the deployment".into()));
        }
        let no_home = || Error::Failed(format!("cannot find a home folder; set {}", env_vars::HOME));
        let folder = env::current_dir().cannot("find the current folder")?;
        Ok(Self {
            home: env_vars::home().ok_or_else(no_home)?,
            project: if target.app.is_none() { Project::find(&folder)? } else { None },
            app: target.app.clone(),
            named: target.stack.clone().filter(|name| !name.is_empty()).or_else(|| env_vars::text(env_vars::STACK)),
            folder,
            backend: OnceLock::new(),
        })
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The folder that the command runs in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_app(&self) -> bool {
        self.app.is_some()
    }

    pub fn project(&self) -> Result<&Project, Error> {
        self.project.as_ref().ok_or_else(|| Error::NoProject(self.folder.clone()))
    }

    /// The project, if it is the one that `stack` belongs to.
    pub fn project_of(&self, stack: &StackName) -> Option<&Project> {
        self.project.as_ref().filter(|project| project.name == stack.project())
    }

    pub fn require_project_of(&self, stack: &StackName) -> Result<&Project, Error> {
        let (here, wanted) = (&self.project()?.name, stack.project());
        let mismatch = || {
            Error::hinted(
                format!("the stack belongs to the project '{wanted}', and this is '{here}'"),
                "name that project's folder with -C",
            )
        };
        self.project_of(stack).ok_or_else(mismatch)
    }

    /// The name of the app or project.
    pub fn owner(&self) -> Result<&str, Error> {
        self.app.as_deref().map_or_else(|| Ok(self.project()?.name.as_str()), Ok)
    }

    /// Reads `stack`, `organization/stack` or `organization/project/stack`.
    pub fn parse_stack(&self, text: &str) -> Result<StackName, Error> {
        let stack = self.parse_new_name(text)?;
        if self.app.as_ref().is_some_and(|app| app != stack.project()) {
            return Err(Error::Usage(format!("--app and the stack '{text}' name different apps")));
        }
        Ok(stack)
    }

    /// As [`Self::parse_stack`], but it may name another app.
    pub fn parse_new_name(&self, text: &str) -> Result<StackName, Error> {
        let (organization, project, stack) = match text.split('/').collect::<Vec<_>>()[..] {
            [organization, project, stack] => (organization, project, stack),
            [organization, stack] => (organization, self.owner()?, stack),
            _ => (ORGANIZATION, self.owner()?, text),
        };
        if organization != ORGANIZATION {
            return Err(Error::Failed(format!(
                "organization name must be '{ORGANIZATION}', as in {ORGANIZATION}/{stack}"
            )));
        }
        Ok(StackName::new(project, stack)?)
    }

    /// The stack that is named or selected. It may not exist.
    pub fn stack(&self) -> Result<StackName, Error> {
        let name = match &self.named {
            Some(name) => name.clone(),
            None if self.is_app() => DEFAULT_APP_STACK.to_owned(),
            None => self.selected()?.ok_or(Error::NoStackSelected)?,
        };
        self.parse_stack(&name)
    }

    pub fn existing_stack(&self) -> Result<StackName, Error> {
        let stack = self.stack()?;
        if self.backend()?.exists(&stack)? { Ok(stack) } else { Err(self.no_stack(&stack)?) }
    }

    pub fn no_stack(&self, stack: &StackName) -> Result<Error, Error> {
        let init = format!("`windlass stack init {}`", stack.stack());
        let hint = match self.trace_of(stack)? {
            Some(path) => format!(
                "{path} exists, so the stack may have resources that Windlass has no state for. Bring them \
                 with `windlass stack migrate` or `stack import`; if it has none, run {init}"
            ),
            None if self.is_app() => format!(
                "check the name of the app '{}': an app's stack is made by its first `windlass up`",
                stack.project()
            ),
            None => format!("make it with {init}"),
        };
        Ok(Error::NoStack { stack: stack.stack().to_owned(), hint })
    }

    /// A sign that a stack lives elsewhere: Pulumi's state for it, or its stack file.
    pub fn trace_of(&self, stack: &StackName) -> Result<Option<String>, Error> {
        let stack_file = self.project_of(stack).map(|project| project.stack_file_path(stack.stack()));
        let stack_file = stack_file.filter(|path| path.exists()).map(|path| path.display().to_string());
        Ok(self.pulumi_state(stack)?.or(stack_file))
    }

    /// Where Pulumi keeps a stack of this name in the same backend.
    pub fn pulumi_state(&self, stack: &StackName) -> Result<Option<String>, Error> {
        let root = match self.location()? {
            _ if self.is_app() => None,
            Location::Home => env::home_dir(),
            Location::Folder(folder) => Some(folder),
            Location::Remote(_) => return Ok(self.backend()?.find_pulumi_stack(stack)?),
        };
        let Some(root) = root else { return Ok(None) };
        Ok(find_pulumi_stack(&root, stack)?.map(|path| path.display().to_string()))
    }

    pub fn backend(&self) -> Result<Backend, Error> {
        if let Some(backend) = self.backend.get() {
            return Ok(backend.clone());
        }
        let backend = self.location()?.backend(&self.home, self.is_app().then_some(APPS))?;
        Ok(self.backend.get_or_init(|| backend).clone())
    }

    /// Without its parameters.
    pub fn backend_url(&self) -> Result<String, Error> {
        let location = self.location()?;
        // It refuses a URL that holds a credential.
        location.backend(&self.home, None)?;
        Ok(match location {
            Location::Home => format!("file://{}", self.home.display()),
            Location::Folder(folder) => format!("file://{}", folder.display()),
            Location::Remote(url) => url.split('?').next().unwrap_or_default().to_owned(),
        })
    }

    pub fn location(&self) -> Result<Location, Error> {
        match self.imposed_backend() {
            Some((url, base)) => Location::parse(&url, base),
            None => {
                location::logged_in(&self.home)?.map_or(Ok(Location::Home), |url| Location::parse(&url, &self.home))
            }
        }
    }

    /// The URL that wins over a login, and the folder where it starts if it is relative.
    pub fn imposed_backend(&self) -> Option<(String, &Path)> {
        let declared =
            || self.project.as_ref().and_then(|project| Some((project.backend_url.clone()?, project.root())));
        env_vars::text(env_vars::BACKEND_URL).map(|url| (url, self.folder.as_path())).or_else(declared)
    }

    pub fn keyring(&self, stack: &StackName, console: &Console) -> Keyring {
        passphrase::keyring(self.generated_passphrase(stack), console.clone())
    }

    /// Where the stack's generated passphrase is, or would be.
    pub fn generated_passphrase(&self, stack: &StackName) -> PathBuf {
        self.passphrase_folder().join(stack.project()).join(stack.stack())
    }

    /// Holds generated passphrases, by project and stack.
    pub fn passphrase_folder(&self) -> PathBuf {
        let root = if self.is_app() { self.home.join(APPS) } else { self.home.clone() };
        root.join("passphrases")
    }

    /// One file per project folder, so that commands in different projects never write the same file.
    fn selection_file(&self) -> Result<PathBuf, Error> {
        let names = self.project()?.root().components().filter(|part| matches!(part, Component::Normal(_)));
        Ok(self.home.join("selected").join(names.collect::<PathBuf>()).join(".stack"))
    }

    fn selected(&self) -> Result<Option<String>, Error> {
        let file = self.selection_file()?;
        match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => Ok(Some(text.cannot(format!("read {}", file.display()))?).filter(|name| !name.is_empty())),
        }
    }

    pub fn select(&self, stack: &StackName) -> Result<(), Error> {
        self.require_project_of(stack)?;
        let file = self.selection_file()?;
        files::replace(&file, stack.stack()).cannot(format!("write {}", file.display()))
    }

    /// Returns the stack that was selected.
    pub fn unselect(&self) -> Result<Option<String>, Error> {
        let selected = self.selected()?;
        files::remove_if_present(&self.selection_file()?).map(|()| selected)
    }

    /// Clears up after a stack whose state has been removed.
    pub fn forget(&self, stack: &StackName, keep_config: bool) -> Result<(), Error> {
        let Some(project) = self.project_of(stack) else { return Ok(()) };
        if self.selected()?.as_deref() == Some(stack.stack()) {
            self.unselect()?;
        }
        // Pulumi may still need the file for its own stack of this name.
        if keep_config || self.pulumi_state(stack)?.is_some() {
            return Ok(());
        }
        files::remove_if_present(&project.stack_file_path(stack.stack()))
    }
}

/// `None` if the project runs on an SDK.
pub fn yaml_program(project: &Project) -> Result<Option<YamlProgram>, Error> {
    if project.runtime.as_deref() != Some(YAML_RUNTIME) {
        return Ok(None);
    }
    if let Some(option) = project.runtime_options.keys().next() {
        return Err(Error::Failed(format!("the option `{option}` of the `yaml` runtime is not supported")));
    }
    Ok(Some(YamlProgram::load(&project.name, project.root(), project.main.as_deref())?))
}

pub fn program_spec(project: &Project) -> Result<ProgramSpec, Error> {
    let no_runtime = || {
        Error::hinted(
            format!("the project '{}' has no `runtime`", project.name),
            "set it in Pulumi.yaml to nodejs, python, go or yaml",
        )
    };
    let runtime = Runtime::parse(project.runtime.as_ref().ok_or_else(no_runtime)?, project.runtime_options.clone())?;
    Ok(ProgramSpec { root: project.root().to_owned(), main: project.main.clone(), runtime, env: Vec::new() })
}
