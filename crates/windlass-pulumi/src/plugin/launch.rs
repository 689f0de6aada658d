//! Finds a plugin in Pulumi's order of search, and says how to start it.

use std::path::{Path, PathBuf};

use tokio::process::Command;
use windlass_engine::Reporter;
use windlass_model::Urn;

use super::wanted::{NODE_DYNAMIC, Wanted};
use super::{Cache, PluginError, PluginHost, Release, is_on, variable};
use crate::language::{self, Site};
use crate::process::MAX_VARIABLE_BYTES;
use crate::project::{plugin_manifest, plugin_runtime};
use crate::{ProgramSpec, Runtime};

const DEBUG_PROVIDERS: &str = "PULUMI_DEBUG_PROVIDERS";

pub(super) enum Launch {
    /// It is running already, on this port.
    Attach(u16),
    /// The command lacks only the engine's address. `home` is the plugin's own folder.
    Start { command: Box<Command>, home: Option<PathBuf> },
}

impl PluginHost {
    pub(super) async fn locate(
        &self,
        wanted: &Wanted,
        provider: &Urn,
        reporter: &Reporter,
    ) -> Result<Launch, PluginError> {
        let package = provider.provided_package().unwrap_or_default();
        if let Some(port) = debug_port(&variable(DEBUG_PROVIDERS).unwrap_or_default(), package)? {
            return Ok(Launch::Attach(port));
        }
        let (mut command, home) = if wanted.is_dynamic() {
            (self.dynamic_provider(&wanted.release.name, reporter).await?, None)
        } else {
            let folder = self.folder_of(wanted, reporter).await?;
            (command_in(&folder, &wanted.release, reporter).await?, Some(folder))
        };
        self.set_environment(&mut command, wanted, provider.project());
        Ok(Launch::Start { command: Box::new(command), home })
    }

    async fn folder_of(&self, wanted: &Wanted, reporter: &Reporter) -> Result<PathBuf, PluginError> {
        let release = &wanted.release;
        let local = self.surroundings.local.iter().find(|local| {
            local.name == release.name
                && local.version.as_ref().zip(release.version.as_ref()).is_none_or(|(a, b)| a == b)
        });
        if let Some(local) = local {
            return Ok(local.folder.clone());
        }
        let ambient = which::which(release.executable()).ok().filter(|_| !is_on("PULUMI_IGNORE_AMBIENT_PLUGINS"));
        if let Some(folder) = ambient.as_deref().and_then(Path::parent) {
            reporter.warn(format!("using {} from PATH, in {}", release.executable(), folder.display()));
            return Ok(folder.to_owned());
        }
        let cache = Cache::of_user()?;
        match cache.find(release)? {
            Some(installed) => Ok(installed.folder),
            None if is_on("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION") => {
                Err(PluginError::NotInstalled(release.clone()))
            }
            None => Ok(cache.install(release, &wanted.origin, false, &reporter.about(None)).await?.folder),
        }
    }

    async fn dynamic_provider(&self, name: &str, reporter: &Reporter) -> Result<Command, PluginError> {
        let no_program = || PluginError::NoProgram(name.to_owned());
        let mut spec = self.surroundings.program.clone().ok_or_else(no_program)?;
        // A debugger's port and a type check are for the program alone.
        match (&mut spec.runtime, name == NODE_DYNAMIC) {
            (Runtime::Node(options), true) => options.arguments.clear(),
            (Runtime::Python(options), false) => options.type_checker = None,
            _ => return Err(no_program()),
        }
        let (mut command, folder) = interpreter(&spec, reporter).await?;
        if name == NODE_DYNAMIC {
            command.arg(node_script(&folder, "dynamic-provider")?);
        } else {
            command.args(["-m", "pulumi.dynamic"]);
        }
        Ok(command)
    }

    fn set_environment(&self, command: &mut Command, wanted: &Wanted, project: &str) {
        if let Some(folder) = &self.surroundings.folder {
            command.current_dir(folder);
        }
        command.env("PULUMI_PROJECT", project).env("PULUMI_NODEJS_PROJECT", project);
        let values = self.config.iter().map(|(key, value)| (key.clone(), value.as_str().into()));
        let config = serde_json::Value::Object(values.collect()).to_string();
        command.env("PULUMI_CONFIG", if config.len() <= MAX_VARIABLE_BYTES { &config } else { "{}" });
        for (ours, theirs) in &wanted.renamed_variables {
            command.envs(std::env::var_os(ours).map(|value| (theirs, value)));
        }
        command.envs(self.surroundings.kubeconfig.as_ref().map(|path| ("KUBECONFIG", path)));
        // gRPC clients would send even loopback traffic, secrets and all, to the user's HTTP proxy.
        let unproxied = variable("no_grpc_proxy").or_else(|| variable("no_proxy"));
        command.env("no_grpc_proxy", unproxied.map_or("127.0.0.1".to_owned(), |hosts| hosts + ",127.0.0.1"));
    }
}

/// Reads `package:port,package:port`.
fn debug_port(list: &str, package: &str) -> Result<Option<u16>, PluginError> {
    let port = list.split(',').find_map(|entry| entry.trim().strip_prefix(package)?.strip_prefix(':'));
    let not_a_port =
        |port| PluginError::BadVariable { variable: DEBUG_PROVIDERS, problem: format!("`{port}` is no port") };
    port.map(|port| port.parse().map_err(|_| not_a_port(port))).transpose()
}

/// The command for the executable in `folder`, or else for the source code there.
async fn command_in(folder: &Path, release: &Release, reporter: &Reporter) -> Result<Command, PluginError> {
    let executable = folder.join(release.executable());
    if executable.is_file() {
        return Ok(Command::new(executable));
    }
    let no_plugin = || PluginError::NoPlugin { folder: folder.to_owned(), name: release.name.clone() };
    let runtime = plugin_runtime(&plugin_manifest(folder).ok_or_else(no_plugin)?)?;
    let spec = ProgramSpec { root: folder.to_owned(), main: None, runtime, env: Vec::new() };
    let (mut command, folder) = interpreter(&spec, reporter).await?;
    if matches!(spec.runtime, Runtime::Node(_)) {
        command.arg(node_script(&folder, "run-plugin")?);
    }
    command.arg(folder);
    Ok(command)
}

/// An executable beside a manifest is a script that starts the source code, so it needs the dependencies too.
pub(super) async fn install_dependencies(folder: &Path, reporter: &Reporter) -> Result<(), PluginError> {
    // Any other runtime either has an executable that stands alone, or is refused when it is to start.
    let Some(runtime) = plugin_manifest(folder).and_then(|manifest| plugin_runtime(&manifest).ok()) else {
        return Ok(());
    };
    let spec = ProgramSpec { root: folder.to_owned(), main: None, runtime, env: Vec::new() };
    language::prepare(&Site::new(&spec, reporter, None)?).await?;
    Ok(())
}

/// What would run `spec` as a program, less our launcher, and its folder. Missing dependencies are installed.
async fn interpreter(spec: &ProgramSpec, reporter: &Reporter) -> Result<(Command, PathBuf), PluginError> {
    let site = Site::new(spec, reporter, None)?;
    let program = language::prepare(&site).await?.command(&site)?;
    let program = program.as_std();
    let mut command = site.command(program.get_program());
    command.args(program.get_args().filter(|argument| !Path::new(argument).starts_with(site.scratch())));
    for (name, value) in program.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok((command, site.folder.clone()))
}

fn node_script(folder: &Path, name: &str) -> Result<PathBuf, PluginError> {
    let mut candidates = folder.ancestors().map(|above| above.join("node_modules/@pulumi/pulumi/cmd").join(name));
    candidates.find(|script| script.is_dir()).ok_or_else(|| PluginError::NoNodeSdk(folder.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_debug_port_is_for_one_package() {
        let port = |package| debug_port("aws-native:1, aws:2,gcp:high", package).map_err(|error| error.to_string());
        assert_eq!([port("aws"), port("azure")], [Ok(Some(2)), Ok(None)]);
        assert_eq!(port("gcp").unwrap_err(), "PULUMI_DEBUG_PROVIDERS is not valid: `high` is no port");
    }
}
