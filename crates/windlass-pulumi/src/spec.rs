//! A program that runs on one of the official SDKs, described apart from any project file.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::{Map, Value};

#[derive(Clone)]
pub struct ProgramSpec {
    /// The project's folder.
    pub root: PathBuf,
    /// The program's folder or entry file, relative to `root`.
    pub main: Option<String>,
    pub runtime: Runtime,
    /// Set for the program and its package manager, on top of our own environment.
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Runtime {
    Node(NodeOptions),
    Python(PythonOptions),
    Go(GoOptions),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GoOptions {
    /// Without a target, the build goes to a temporary folder.
    Built {
        target: Option<String>,
    },
    Prebuilt(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeOptions {
    pub(crate) typescript: bool,
    pub(crate) tsconfig: Option<String>,
    pub(crate) arguments: Vec<String>,
    /// Without one, the program's files decide.
    pub(crate) package_manager: Option<PackageManager>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PythonOptions {
    pub(crate) virtualenv: Option<String>,
    /// Without one, the program's files decide.
    pub(crate) toolchain: Option<Toolchain>,
    pub(crate) type_checker: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PackageManager {
    Npm,
    Yarn,
    Pnpm,
    Bun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Toolchain {
    Pip,
    Poetry,
    Uv,
}

#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error("the runtime `{0}` is not supported: Windlass runs `nodejs`, `python`, `go` and `yaml` programs")]
    Unsupported(String),
    #[error("the `{runtime}` runtime has no option `{option}`; its options are {known}")]
    UnknownOption { runtime: &'static str, option: String, known: &'static str },
    #[error("the runtime option `{option}` must be {expected}, not {found}")]
    BadOption { option: &'static str, expected: String, found: Value },
    #[error("the runtime options `binary` and `buildTarget` exclude each other")]
    BinaryAndBuildTarget,
}

impl Runtime {
    /// Reads the `name` and `options` of a project's `runtime`.
    pub fn parse(name: &str, options: Map<String, Value>) -> Result<Self, RuntimeError> {
        let mut options = Options(options);
        match name {
            "nodejs" => {
                let node = NodeOptions {
                    typescript: options.flag("typescript")?.unwrap_or(true),
                    tsconfig: options.text("tsconfig")?,
                    arguments: options.words("nodeargs")?,
                    package_manager: options.choice("packagemanager", &PackageManager::NAMES)?,
                };
                options.finish("nodejs", "typescript, tsconfig, nodeargs and packagemanager")?;
                Ok(Self::Node(node))
            }
            "python" => {
                let toolchains = [("pip", Toolchain::Pip), ("poetry", Toolchain::Poetry), ("uv", Toolchain::Uv)];
                let python = PythonOptions {
                    virtualenv: options.text("virtualenv")?,
                    toolchain: options.choice("toolchain", &toolchains)?,
                    type_checker: options.choice("typechecker", &[("mypy", "mypy"), ("pyright", "pyright")])?,
                };
                options.finish("python", "virtualenv, toolchain and typechecker")?;
                Ok(Self::Python(python))
            }
            "go" => {
                let go = match (options.text("binary")?, options.text("buildTarget")?) {
                    (Some(_), Some(_)) => return Err(RuntimeError::BinaryAndBuildTarget),
                    (Some(binary), None) => GoOptions::Prebuilt(binary),
                    (None, target) => GoOptions::Built { target },
                };
                options.finish("go", "binary and buildTarget")?;
                Ok(Self::Go(go))
            }
            other => Err(RuntimeError::Unsupported(other.to_owned())),
        }
    }
}

impl PackageManager {
    pub(crate) const NAMES: [(&str, Self); 4] =
        [("npm", Self::Npm), ("yarn", Self::Yarn), ("pnpm", Self::Pnpm), ("bun", Self::Bun)];
}

/// The options that have not been read yet.
struct Options(Map<String, Value>);

impl Options {
    fn take<T>(
        &mut self,
        option: &'static str,
        expected: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, RuntimeError> {
        let Some(found) = self.0.remove(option).filter(|value| !value.is_null() && value != "") else {
            return Ok(None);
        };
        read(&found).map(Some).ok_or_else(|| RuntimeError::BadOption { option, expected: expected.to_owned(), found })
    }

    fn flag(&mut self, option: &'static str) -> Result<Option<bool>, RuntimeError> {
        self.take(option, "true or false", |value| value.as_bool().or_else(|| value.as_str()?.parse().ok()))
    }

    fn text(&mut self, option: &'static str) -> Result<Option<String>, RuntimeError> {
        self.take(option, "a string", |value| value.as_str().map(str::to_owned))
    }

    fn words(&mut self, option: &'static str) -> Result<Vec<String>, RuntimeError> {
        let words = self.take(option, "a string with its quotes closed", |value| shlex::split(value.as_str()?))?;
        Ok(words.unwrap_or_default())
    }

    fn choice<T: Copy>(&mut self, option: &'static str, choices: &[(&str, T)]) -> Result<Option<T>, RuntimeError> {
        self.0.retain(|key, value| key != option || value != "auto");
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.take(option, &format!("one of {}", names.join(", ")), |value| {
            choices.iter().find(|(name, _)| value == name).map(|(_, choice)| *choice)
        })
    }

    fn finish(self, runtime: &'static str, known: &'static str) -> Result<(), RuntimeError> {
        match self.0.into_iter().next() {
            Some((option, _)) => Err(RuntimeError::UnknownOption { runtime, option, known }),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(name: &str, options: Value) -> Result<Runtime, String> {
        Runtime::parse(name, options.as_object().unwrap().clone()).map_err(|error| error.to_string())
    }

    #[test]
    fn node_arguments_are_split_as_a_shell_would() {
        let options = json!({"nodeargs": "--title 'a b' $HOME", "typescript": false, "packagemanager": "auto"});
        let Ok(Runtime::Node(node)) = parse("nodejs", options) else { panic!() };
        assert_eq!(node.arguments, ["--title", "a b", "$HOME"]);
        assert_eq!((node.typescript, node.package_manager), (false, None));
    }

    #[test]
    fn what_we_lack_is_named() {
        assert!(parse("java", json!({})).unwrap_err().contains("`java` is not supported"));
        assert!(parse("go", json!({"binary": "a", "buildTarget": "b"})).unwrap_err().contains("exclude each other"));
        assert!(parse("python", json!({"venv": "x"})).unwrap_err().contains("no option `venv`"));
        assert_eq!(
            parse("python", json!({"toolchain": "conda"})).unwrap_err(),
            "the runtime option `toolchain` must be one of pip, poetry, uv, not \"conda\""
        );
        assert!(parse("nodejs", json!({"nodeargs": "'open"})).unwrap_err().contains("quotes closed"));
    }
}
