//! Installs a Node program's dependencies with npm, yarn, pnpm or bun.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::guard::InstallGuard;
use super::{Install, Site};
use crate::spec::PackageManager;
use crate::{LaunchError, NodeOptions};

const SDK: &str = "@pulumi/pulumi";
const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";

/// In order of precedence.
const LOCK_FILES: [(&str, PackageManager); 6] = [
    ("pnpm-lock.yaml", PackageManager::Pnpm),
    ("yarn.lock", PackageManager::Yarn),
    ("bun.lock", PackageManager::Bun),
    ("bun.lockb", PackageManager::Bun),
    ("package-lock.json", PackageManager::Npm),
    ("npm-shrinkwrap.json", PackageManager::Npm),
];

/// Provider packages run `pulumi plugin install` from their install scripts. This takes that name while we install.
const PULUMI_STAND_IN: &str = r#"#!/bin/sh
[ "$1 $2" = "plugin install" ] && exit 0
echo "An install script ran 'pulumi $1', which Windlass does not provide." >&2
exit 1
"#;

pub(super) async fn install(site: &Site<'_>, options: &NodeOptions, when: Install) -> Result<(), LaunchError> {
    let Some(package) = Package::of_program(site)? else {
        return match when {
            Install::Always => Err(LaunchError::NoManifest { name: "package.json", folder: site.folder.clone() }),
            Install::IfMissing => Ok(()),
        };
    };
    let workspace = package.workspace_root();
    let guard = InstallGuard::acquire(site, &workspace.folder).await?;
    if when == Install::IfMissing && !guard.last_install_broke_off() && !package.has_nothing_installed() {
        return Ok(());
    }
    let manager = workspace.manager(options.package_manager)?;
    let (tool, arguments) = install_command(manager, &workspace.folder);
    site.write_script("pulumi", PULUMI_STAND_IN)?;
    let mut command = site.command(tool);
    command.args(arguments).current_dir(&workspace.folder).env("PATH", site.search_path(site.scratch()));
    guard.install(site.run(command)).await
}

#[derive(Clone)]
struct Package {
    folder: PathBuf,
    manifest: Value,
}

impl Package {
    fn read(folder: &Path) -> Result<Option<Self>, LaunchError> {
        let manifest = match read(&folder.join("package.json"), |text| serde_json::from_str(text))? {
            None => read(&folder.join("package.yaml"), |text| serde_saphyr::from_str(text))?,
            json => json,
        };
        Ok(manifest.map(|manifest| Self { folder: folder.to_owned(), manifest }))
    }

    /// The nearest package. One above the project counts only if it is about Pulumi: it may be anybody's.
    fn of_program(site: &Site<'_>) -> Result<Option<Self>, LaunchError> {
        if let Some(package) = site.project_folders().find_map(|folder| Self::read(folder).transpose()) {
            return package.map(Some);
        }
        let above = site.root.ancestors().find_map(|folder| Self::read(folder).ok().flatten());
        Ok(above.filter(|package| package.needs().any(|name| name.starts_with("@pulumi/"))))
    }

    /// What the program cannot run without.
    fn needs(&self) -> impl Iterator<Item = &String> {
        let names = |section| self.manifest.get(section).and_then(Value::as_object).into_iter().flat_map(|s| s.keys());
        names("dependencies").chain(names("devDependencies").filter(|name| name.starts_with("@pulumi/")))
    }

    /// A `node_modules` that merely lags behind the manifest is the user's to update.
    fn has_nothing_installed(&self) -> bool {
        let resolves = |name: &str| self.folder.ancestors().any(|at| at.join("node_modules").join(name).exists());
        let looks_installed = resolves(SDK) && self.folder.join("node_modules").exists();
        !looks_installed && !self.needs().all(|name| resolves(name))
    }

    /// The root of the workspace that lists this package, or else the package itself.
    fn workspace_root(&self) -> Self {
        let lists_us = |folder: &Path| {
            let package = Self::read(folder).ok().flatten();
            let package = package.unwrap_or_else(|| Self { folder: folder.to_owned(), manifest: Value::Null });
            is_member(&package.member_patterns(), self.folder.strip_prefix(folder).ok()?).then_some(package)
        };
        self.folder.ancestors().skip(1).find_map(lists_us).unwrap_or_else(|| self.clone())
    }

    fn member_patterns(&self) -> Vec<String> {
        let pnpm = read(&self.folder.join(PNPM_WORKSPACE), |text| serde_saphyr::from_str(text)).ok().flatten();
        let declared = pnpm.as_ref().unwrap_or(&self.manifest["workspaces"]);
        serde_json::from_value(declared.get("packages").unwrap_or(declared).clone()).unwrap_or_default()
    }

    fn manager(&self, chosen: Option<PackageManager>) -> Result<PackageManager, LaunchError> {
        if let (None, Some(declared)) = (chosen, self.manifest["packageManager"].as_str()) {
            let known = PackageManager::NAMES.iter().find(|(name, _)| declared.split('@').next() == Some(name));
            return known.map(|(_, manager)| *manager).ok_or_else(|| LaunchError::BadManifest {
                path: self.folder.join("package.json"),
                problem: format!("its packageManager is `{declared}`, and not npm, yarn, pnpm or bun"),
            });
        }
        let mut signs =
            LOCK_FILES.into_iter().chain([PNPM_WORKSPACE, "package.yaml"].map(|f| (f, PackageManager::Pnpm)));
        let implied = signs.find(|(file, _)| self.folder.join(file).exists()).map(|(_, manager)| manager);
        Ok(chosen.or(implied).unwrap_or(PackageManager::Npm))
    }
}

fn read<E: ToString>(path: &Path, parse: impl Fn(&str) -> Result<Value, E>) -> Result<Option<Value>, LaunchError> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        bytes => parse(&encoding_rs::UTF_8.decode(&bytes.map_err(LaunchError::at(path))?).0)
            .map(Some)
            .map_err(|problem| LaunchError::BadManifest { path: path.to_owned(), problem: problem.to_string() }),
    }
}

fn is_member(patterns: &[String], relative: &Path) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let matches = |pattern: &str| {
        let pattern = glob::Pattern::new(pattern.trim_start_matches("./").trim_end_matches('/'));
        pattern.is_ok_and(|pattern| pattern.matches_path_with(relative, options))
    };
    patterns.iter().any(|pattern| matches(pattern)) && !patterns.iter().filter_map(|p| p.strip_prefix('!')).any(matches)
}

/// With a lock file, the install follows it or fails, and never rewrites it.
fn install_command(manager: PackageManager, folder: &Path) -> (&'static str, &'static [&'static str]) {
    let locked = LOCK_FILES.iter().any(|(file, owner)| *owner == manager && folder.join(file).exists());
    let is_modern_yarn = || fs::read_to_string(folder.join("yarn.lock")).is_ok_and(|lock| lock.contains("__metadata:"));
    let frozen_or_not: &[&str] = if locked { &["install", "--frozen-lockfile"] } else { &["install"] };
    match manager {
        PackageManager::Npm if locked => ("npm", &["ci", "--no-audit", "--no-fund", "--no-update-notifier"]),
        PackageManager::Npm => ("npm", &["install", "--no-audit", "--no-fund", "--no-update-notifier"]),
        PackageManager::Yarn if is_modern_yarn() => ("yarn", &["install", "--immutable"]),
        PackageManager::Yarn => ("yarn", frozen_or_not),
        PackageManager::Pnpm => ("pnpm", frozen_or_not),
        PackageManager::Bun => ("bun", frozen_or_not),
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn tree(files: &[(&str, &str)]) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    /// Where the package in `apps/infra` is installed from, and how.
    fn plan(files: &[(&str, &str)]) -> String {
        let root = tree(&[&[("apps/infra/package.json", "{}")], files].concat());
        let workspace = Package::read(&root.path().join("apps/infra")).unwrap().unwrap().workspace_root();
        let (tool, arguments) = install_command(workspace.manager(None).unwrap(), &workspace.folder);
        let folder = workspace.folder.strip_prefix(root.path()).unwrap().display();
        format!("/{folder}: {tool} {}", arguments.join(" ")).split(" --no-").next().unwrap().to_owned()
    }

    #[test]
    fn the_lock_file_picks_the_manager_and_freezes_it() {
        assert_eq!(plan(&[]), "/apps/infra: npm install");
        assert_eq!(plan(&[("apps/infra/package-lock.json", "")]), "/apps/infra: npm ci");
        assert_eq!(plan(&[("apps/infra/yarn.lock", "")]), "/apps/infra: yarn install --frozen-lockfile");
        assert_eq!(plan(&[("apps/infra/yarn.lock", "__metadata:")]), "/apps/infra: yarn install --immutable");
        assert_eq!(plan(&[("apps/infra/bun.lock", "")]), "/apps/infra: bun install --frozen-lockfile");
    }

    #[test]
    fn the_declared_manager_outranks_a_lock_file() {
        let manifest = ("apps/infra/package.json", "\u{feff}{\"packageManager\": \"pnpm@9.0.0\"}\r\n");
        assert_eq!(plan(&[manifest, ("apps/infra/package-lock.json", "")]), "/apps/infra: pnpm install");
    }

    #[test]
    fn only_a_workspace_that_lists_the_package_is_installed_from_its_root() {
        let under = |workspaces| plan(&[("package.json", workspaces), ("package-lock.json", "")]);
        assert_eq!(under(r#"{"workspaces": ["./apps/*"]}"#), "/: npm ci");
        assert_eq!(under(r#"{"workspaces": {"packages": ["apps/**"]}}"#), "/: npm ci");
        assert_eq!(under(r#"{"workspaces": ["*"]}"#), "/apps/infra: npm install");
        assert_eq!(under(r#"{"workspaces": ["apps/*", "!apps/infra"]}"#), "/apps/infra: npm install");
        assert_eq!(plan(&[(PNPM_WORKSPACE, "packages:\n- apps/*\n")]), "/: pnpm install");
    }

    #[test]
    fn an_sdk_further_up_does_not_stand_for_the_programs_own_dependencies() {
        let manifest = ("app/package.json", r#"{"dependencies": {"@pulumi/pulumi": "3", "left-pad": "1"}}"#);
        let is_bare = |other| {
            let root = tree(&[manifest, ("node_modules/@pulumi/pulumi/index.js", ""), (other, "")]);
            Package::read(&root.path().join("app")).unwrap().unwrap().has_nothing_installed()
        };
        assert!(is_bare("README.md"));
        assert!(!is_bare("node_modules/left-pad/index.js"));
    }
}
