//! Turns a [`Workspace`] into a project on the official SDKs, which are pinned in `sdk/` and installed once.
//!
//! ```ignore
//! let workspace = Workspace::new(&cluster);
//! workspace.init_project(Language::Python);             // project `shop`, stack `dev`, selected
//! workspace.write_program(Language::Python, "import pulumi ...");
//! workspace.run(["up", "--yes"]).success();
//! ```
//!
//! The dependencies are links to a folder that all tests share, so do not run `windlass install` in such a project.
//! JavaScript starts several seconds sooner than TypeScript.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::old_sdks;
use crate::rig::{Process, Workspace};

pub const PACKAGE_JSON: &str = include_str!("sdk/package.json");
pub const PACKAGE_LOCK: &str = include_str!("sdk/package-lock.json");
pub const REQUIREMENTS: &str = include_str!("sdk/requirements.txt");

const TSCONFIG: &str =
    r#"{"compilerOptions": {"strict": true, "target": "es2022", "module": "nodenext", "skipLibCheck": true}}"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    TypeScript,
    JavaScript,
    Python,
}

impl Workspace {
    /// Makes the project `shop`, with its dependencies in place and its stack `dev` selected.
    pub fn init_project(&self, language: Language) {
        self.link_sdk(language);
        self.write_project_file(match language {
            Language::TypeScript => "nodejs",
            Language::JavaScript => "{name: nodejs, options: {typescript: false}}",
            Language::Python => "{name: python, options: {virtualenv: venv}}",
        });
        self.run(["stack", "init", "dev"]).success();
    }

    /// Only the dependencies and their manifest, for a project that brings its own files.
    pub fn link_sdk(&self, language: Language) {
        if language == Language::Python {
            self.write_file("requirements.txt", REQUIREMENTS);
            return symlink(virtualenv(), self.path("venv")).unwrap();
        }
        self.write_file("package.json", PACKAGE_JSON);
        symlink(node_modules(), self.path("node_modules")).unwrap();
        if language == Language::TypeScript {
            self.write_file("tsconfig.json", TSCONFIG);
        }
    }

    /// `runtime` is YAML, and may go on with further lines.
    pub fn write_project_file(&self, runtime: &str) {
        self.write_file("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
    }

    pub fn write_program(&self, language: Language, source: impl AsRef<[u8]>) {
        let entry = match language {
            Language::TypeScript => "index.ts",
            Language::JavaScript => "index.js",
            Language::Python => "__main__.py",
        };
        self.write_file(entry, source);
    }
}

pub fn node_modules() -> PathBuf {
    let folder = installed("node", &[("package.json", PACKAGE_JSON), ("package-lock.json", PACKAGE_LOCK)], |folder| {
        run(folder, "npm", &["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
    });
    folder.join("node_modules")
}

pub fn virtualenv() -> PathBuf {
    let folder = installed("python", &[("requirements.txt", REQUIREMENTS)], |folder| {
        run(folder, "python3", &["-m", "venv", "--clear", "venv"]);
        run(
            folder,
            folder.join("venv/bin/python"),
            &["-m", "pip", "install", "--no-compile", "-r", "requirements.txt"],
        );
        // A sixth of a short run otherwise goes to collecting the SDK's classes at its exit.
        let library = fs::read_dir(folder.join("venv/lib")).unwrap().next().unwrap().unwrap().path();
        fs::write(library.join("site-packages/quick_exit.pth"), "import atexit, gc; atexit.register(gc.freeze)\n")
            .unwrap();
    });
    folder.join("venv")
}

/// A folder named for the content of `files`, in which `install` has once run to its end.
pub fn installed(name: &str, files: &[(&str, &str)], install: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sdk-{name}-{:x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::open(&folder).unwrap();
    lock.lock().unwrap();
    if !folder.join("done").exists() {
        files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
        install(&folder);
        fs::write(folder.join("done"), "").unwrap();
    }
    folder
}

pub fn run(folder: &Path, program: impl AsRef<Path>, arguments: &[&str]) {
    let mut command = Command::new(program.as_ref());
    command.args(arguments).current_dir(folder);
    Process::spawn(command, b"").wait().success();
}

/// `scripts/test` runs this first, so that no other test's deadline has to cover an installation.
#[test]
fn the_pinned_sdks_install() {
    assert!(node_modules().join("@pulumi/kubernetes/package.json").is_file());
    assert!(
        old_sdks::node_modules().join("@pulumi/pulumi").is_dir() && old_sdks::python_packages().join("pulumi").is_dir()
    );
    run(&virtualenv(), virtualenv().join("bin/python"), &["-c", "import pulumi, pulumi_kubernetes.core.v1"]);
}
