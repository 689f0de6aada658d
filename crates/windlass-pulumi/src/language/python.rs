//! Finds or makes a Python program's environment, with pip, uv or poetry, and starts the program in it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};

use tokio::process::Command;

use super::guard::InstallGuard;
use super::{Install, Site, holding};
use crate::spec::Toolchain;
use crate::{LaunchError, PythonOptions};

/// For a project that names no virtualenv. The name is ours, so that we never change one that the user keeps.
const OWN_VIRTUALENV: &str = ".windlass-venv";
const REQUIREMENTS: &str = "requirements.txt";
const PYPROJECT: &str = "pyproject.toml";

/// Finds the SDK without the cost of importing it. A mere folder named `pulumi` has no origin.
const SDK_PROBE: &str = "import importlib.util as u, sys; sys.exit(not getattr(u.find_spec('pulumi'), 'origin', None))";

pub(crate) enum Interpreter {
    /// `PULUMI_PYTHON_CMD` or `python3`, as it is.
    Ambient,
    Virtualenv(PathBuf),
}

impl Interpreter {
    fn command(&self, site: &Site<'_>) -> Command {
        match self {
            Self::Ambient => site.command(site.var("PULUMI_PYTHON_CMD").unwrap_or_else(|| "python3".into())),
            Self::Virtualenv(folder) => activated(site, folder, python_in(folder)),
        }
    }

    async fn has_sdk(&self, site: &Site<'_>) -> Result<bool, LaunchError> {
        if matches!(self, Self::Virtualenv(folder) if !python_in(folder).exists()) {
            return Ok(false);
        }
        let mut command = self.command(site);
        command.args(["-c", SDK_PROBE]);
        Ok(site.status(command).await?.success())
    }
}

pub(super) fn command(site: &Site<'_>, interpreter: &Interpreter) -> Result<Command, LaunchError> {
    site.write_script("windlass_shortcuts.py", include_str!("../../launchers/windlass_shortcuts.py"))?;
    let launcher = site.write_script("launcher.py", include_str!("../../launchers/launcher.py"))?;
    let mut command = interpreter.command(site);
    command.arg("-u").arg(launcher);
    Ok(command)
}

pub(super) async fn prepare(site: &Site<'_>, options: &PythonOptions) -> Result<Interpreter, LaunchError> {
    let main = site.entry.join("__main__.py");
    if site.entry.is_dir() && !main.exists() {
        return Err(LaunchError::NoEntry(main));
    }
    let interpreter = install(site, options, Install::IfMissing).await?;
    if let Some(checker) = options.type_checker {
        let mut command = interpreter.command(site);
        command.args(["-m", checker]).arg(&site.entry);
        site.run(command).await?;
    }
    Ok(interpreter)
}

pub(super) async fn install(
    site: &Site<'_>,
    options: &PythonOptions,
    when: Install,
) -> Result<Interpreter, LaunchError> {
    let plan = Plan::new(site, options);
    let guard = InstallGuard::acquire(site, &plan.home).await?;
    let interpreter = Interpreter::Virtualenv(plan.virtualenv.clone());
    if when == Install::IfMissing && !guard.last_install_broke_off() {
        if interpreter.has_sdk(site).await? {
            return Ok(interpreter);
        }
        let may_be_ambient = plan.toolchain == Toolchain::Pip && options.virtualenv.is_none();
        if may_be_ambient && Interpreter::Ambient.has_sdk(site).await? {
            return Ok(Interpreter::Ambient);
        }
    }
    if !lies_within(&plan.virtualenv, &plan.home) {
        return Err(LaunchError::OutsideProject(plan.virtualenv));
    }
    let installer = plan.installer(site)?;
    let steps = async {
        if plan.toolchain != Toolchain::Uv && !python_in(&plan.virtualenv).exists() {
            create_virtualenv(site, &plan.virtualenv).await?;
        }
        // A virtualenv lacks pip if uv made it, or if its creation was interrupted.
        if plan.toolchain == Toolchain::Pip && !plan.virtualenv.join("bin/pip3").exists() {
            let mut command = interpreter.command(site);
            command.args(["-m", "ensurepip"]);
            site.run(command).await?;
        }
        site.run(installer).await
    };
    guard.install(steps).await?;
    Ok(interpreter)
}

struct Plan {
    toolchain: Toolchain,
    /// The project's folder, or that of the workspace whose lock file covers it. Nothing is written outside it.
    home: PathBuf,
    virtualenv: PathBuf,
    locked: bool,
}

impl Plan {
    fn new(site: &Site<'_>, options: &PythonOptions) -> Self {
        let signs = [("uv.lock", Toolchain::Uv), ("poetry.lock", Toolchain::Poetry), (REQUIREMENTS, Toolchain::Pip)];
        let signs = signs.into_iter().filter(|(_, implied)| options.toolchain.is_none_or(|chosen| chosen == *implied));
        let nearest = site.folder.ancestors().find_map(|folder| {
            signs.clone().find(|(file, _)| folder.join(file).exists()).map(|(_, toolchain)| (folder, toolchain))
        });
        let toolchain = options.toolchain.or(nearest.map(|(_, toolchain)| toolchain)).unwrap_or(Toolchain::Pip);
        let lock_folder = nearest.filter(|_| toolchain != Toolchain::Pip).map(|(folder, _)| folder);
        let virtualenv = match (&options.virtualenv, toolchain) {
            (Some(named), _) => site.root.join(named),
            (None, Toolchain::Pip) => site.root.join(OWN_VIRTUALENV),
            (None, _) => lock_folder.unwrap_or(&site.root).join(".venv"),
        };
        let home = lock_folder.filter(|folder| site.root.starts_with(folder)).unwrap_or(&site.root).to_owned();
        Self { toolchain, home, virtualenv, locked: lock_folder.is_some() }
    }

    fn installer(&self, site: &Site<'_>) -> Result<Command, LaunchError> {
        let name = if self.toolchain == Toolchain::Pip { REQUIREMENTS } else { PYPROJECT };
        let folder = holding(site.project_folders().chain([self.home.as_path()]), name)
            .ok_or_else(|| LaunchError::NoManifest { name, folder: site.folder.clone() })?;
        let mut command;
        match self.toolchain {
            Toolchain::Pip => {
                command = activated(site, &self.virtualenv, python_in(&self.virtualenv));
                command.args(["-m", "pip", "install", "-r", REQUIREMENTS]);
                command.envs([("PIP_DISABLE_PIP_VERSION_CHECK", "1"), ("PIP_NO_INPUT", "1"), ("PIP_USER", "0")]);
                command.env_remove("PIP_TARGET").env_remove("PIP_PREFIX").env_remove("PIP_ROOT");
            }
            Toolchain::Uv => {
                command = site.command("uv");
                command.args(["sync", "--inexact"]).args(self.locked.then_some("--frozen"));
                command.env("UV_PROJECT_ENVIRONMENT", &self.virtualenv).env_remove("VIRTUAL_ENV");
            }
            // Poetry installs into an active virtualenv, where it would otherwise make one in its own cache.
            Toolchain::Poetry => {
                command = activated(site, &self.virtualenv, "poetry");
                command.args(["install", "--no-interaction", "--no-ansi"]);
            }
        }
        command.current_dir(folder);
        Ok(command)
    }
}

async fn create_virtualenv(site: &Site<'_>, folder: &Path) -> Result<(), LaunchError> {
    if !folder.exists() {
        let created = fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
        created.map_err(LaunchError::at(folder))?;
    }
    let mut command = Interpreter::Ambient.command(site);
    command.args(["-m", "venv"]).arg(folder);
    site.run(command).await
}

fn python_in(virtualenv: &Path) -> PathBuf {
    virtualenv.join("bin/python")
}

fn activated(site: &Site<'_>, virtualenv: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = site.command(program);
    command.env("VIRTUAL_ENV", virtualenv).env("PATH", site.search_path(&virtualenv.join("bin")));
    command.env_remove("PYTHONHOME");
    command
}

/// Follows symbolic links as far as `path` exists. `home` must be canonical.
fn lies_within(path: &Path, home: &Path) -> bool {
    let resolved =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    resolved.is_some_and(|(start, rest)| {
        start.starts_with(home) && !rest.components().any(|component| component == Component::ParentDir)
    })
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::unbounded_channel;
    use windlass_engine::Reporter;

    use super::*;
    use crate::{ProgramSpec, Runtime};

    /// The toolchain and virtualenv of a project in `infra`, and whether we may install there.
    fn plan(files: &[&str], virtualenv: Option<&str>) -> (Toolchain, String, bool) {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        fs::create_dir(top.join("infra")).unwrap();
        files.iter().for_each(|file| fs::write(top.join(file), "").unwrap());
        let options = PythonOptions { virtualenv: virtualenv.map(str::to_owned), ..Default::default() };
        let runtime = Runtime::Python(options.clone());
        let spec = ProgramSpec { root: top.join("infra"), main: None, runtime, env: Vec::new() };
        let reporter = Reporter::new(unbounded_channel().0);
        let plan = Plan::new(&Site::new(&spec, &reporter, None).unwrap(), &options);
        let shown = plan.virtualenv.strip_prefix(&top).unwrap().display().to_string();
        (plan.toolchain, shown, lies_within(&plan.virtualenv, &plan.home))
    }

    #[test]
    fn the_nearest_lock_or_requirements_file_picks_the_toolchain() {
        assert_eq!(plan(&["uv.lock"], None), (Toolchain::Uv, ".venv".into(), true));
        assert_eq!(plan(&["uv.lock", "infra/poetry.lock"], None), (Toolchain::Poetry, "infra/.venv".into(), true));
        let with_requirements = plan(&["uv.lock", "infra/requirements.txt"], None);
        assert_eq!(with_requirements, (Toolchain::Pip, "infra/.windlass-venv".into(), true));
    }

    #[test]
    fn a_virtualenv_outside_the_project_is_not_ours_to_write() {
        let writable = |virtualenv| plan(&["requirements.txt"], Some(virtualenv)).2;
        assert_eq!(["venv", "a/b", "../venv", "a/../../venv"].map(writable), [true, true, false, false]);
    }
}
