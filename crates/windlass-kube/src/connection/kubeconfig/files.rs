//! Finding, reading and merging kubeconfigs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::{Environment, unusable};
use crate::Result;

const SETTING: &str = "the `kubeconfig` setting";
const VARIABLE: &str = "the KUBECONFIG variable";

/// The kubeconfig in force and what to call it. `None` only if nothing names one and the usual file is missing.
pub(super) fn find(setting: Option<&str>, environment: &Environment) -> Result<Option<(String, Kubeconfig)>> {
    let home = environment.home.as_deref();
    if let Some(setting) = setting {
        return Ok(Some((SETTING.to_owned(), from_setting(setting, home)?)));
    }
    if let Some(list) = &environment.kubeconfig {
        let paths = existing_paths(list, home);
        if paths.is_empty() {
            return Err(unusable(VARIABLE, "it names no file that exists"));
        }
        let name = |paths: &[PathBuf]| {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            format!("{} (from {VARIABLE})", paths.join(", "))
        };
        return Ok(Some((name(&paths), merge(&paths, |index| name(&paths[index..=index]))?)));
    }
    let origin = "~/.kube/config";
    let file = home.map(|home| home.join(".kube/config")).filter(|file| is_present(file));
    file.map(|file| Ok((origin.to_owned(), merge(&[file], |_| origin.to_owned())?))).transpose()
}

/// The kubeconfig that these files make together, as JSON with absolute paths, for a caller that has its own rules
/// for choosing from it. Files that do not exist are passed over, but one must.
pub fn read_kubeconfig(paths: &[PathBuf], setting: &str) -> Result<serde_json::Value> {
    let home = std::env::home_dir();
    let paths: Vec<_> = paths.iter().flat_map(|path| existing_paths(path.as_os_str(), home.as_deref())).collect();
    if paths.is_empty() {
        return Err(unusable(setting, "it names no file that exists"));
    }
    let merged = merge(&paths, |index| format!("{} (from {setting})", paths[index].display()))?;
    serde_json::to_value(merged).map_err(|error| unusable(setting, error.to_string()))
}

fn from_setting(setting: &str, home: Option<&Path>) -> Result<Kubeconfig> {
    let text = setting.trim_start_matches('\u{feff}');
    let line = text.trim();
    let is_text = line.contains('\n') || line.starts_with('{');
    let paths = if is_text { Vec::new() } else { existing_paths(OsStr::new(line), home) };
    if !paths.is_empty() {
        merge(&paths, |index| match paths.len() {
            1 => SETTING.to_owned(),
            _ => format!("{} (from {SETTING})", paths[index].display()),
        })
    } else if is_text || line.contains(": ") {
        parse(text).map_err(|problem| unusable(SETTING, problem))
    } else {
        Err(unusable(SETTING, "it is neither the path of a file that exists nor a kubeconfig in YAML or JSON"))
    }
}

fn existing_paths(list: &OsStr, home: Option<&Path>) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match (path.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    };
    // A file's own name may hold the separator, as the names of EKS clusters do.
    let whole = expand(list.into());
    let paths = if whole.exists() { vec![whole] } else { std::env::split_paths(list).map(expand).collect() };
    paths.into_iter().filter(|path| is_present(path)).collect()
}

/// The first file to define a name wins.
fn merge(paths: &[PathBuf], name_of: impl Fn(usize) -> String) -> Result<Kubeconfig> {
    paths.iter().enumerate().try_fold(Kubeconfig::default(), |merged, (index, path)| {
        let merged = read(path).and_then(|next| merged.merge(next).map_err(|error| error.to_string()));
        merged.map_err(|problem| unusable(&name_of(index), problem))
    })
}

/// A file that we may not look at counts, so that it is reported and not passed over for another cluster's.
fn is_present(path: &Path) -> bool {
    path.metadata().map_or_else(|error| error.kind() == std::io::ErrorKind::PermissionDenied, |_| true)
}

fn read(path: &Path) -> Result<Kubeconfig, String> {
    let unreadable = |error| format!("the file cannot be read: {error}");
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let mut kubeconfig = parse(&encoding_rs::UTF_8.decode(&bytes).0)?;
    if let Some(folder) = std::path::absolute(path).map_err(unreadable)?.parent() {
        resolve_paths(&mut kubeconfig, folder);
    }
    Ok(kubeconfig)
}

fn parse(text: &str) -> Result<Kubeconfig, String> {
    let mut kubeconfig = serde_json::from_str(text).or_else(|_| Kubeconfig::from_yaml(text)).map_err(|error| {
        let location = if let KubeconfigError::Parse(error) = &error { error.location() } else { None };
        let place = location.map(|at| format!(" (line {}, column {})", at.line(), at.column()));
        format!("it is not a kubeconfig in YAML or JSON{}", place.unwrap_or_default())
    })?;
    drop_empty_fields(&mut kubeconfig);
    Ok(kubeconfig)
}

/// To kubectl an empty string is an unset field, and it writes `current-context: ""` itself.
fn drop_empty_fields(kubeconfig: &mut Kubeconfig) {
    let mut fields = vec![&mut kubeconfig.current_context, &mut kubeconfig.kind, &mut kubeconfig.api_version];
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        fields.extend([&mut cluster.server, &mut cluster.proxy_url, &mut cluster.tls_server_name]);
        fields.extend([&mut cluster.certificate_authority, &mut cluster.certificate_authority_data]);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        fields.extend([&mut user.username, &mut user.token_file, &mut user.impersonate, &mut user.impersonate_uid]);
        fields.extend([&mut user.client_certificate, &mut user.client_certificate_data, &mut user.client_key]);
        for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
    }
    for field in fields {
        field.take_if(|text| text.is_empty());
    }
}

/// Paths in a kubeconfig are relative to its own folder. A bare command is looked up on `PATH`.
fn resolve_paths(kubeconfig: &mut Kubeconfig, folder: &Path) {
    let clusters = kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    let mut paths: Vec<_> = clusters.map(|cluster| &mut cluster.certificate_authority).collect();
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        paths.extend([&mut user.client_certificate, &mut user.client_key, &mut user.token_file]);
        let command = user.exec.as_mut().map(|exec| &mut exec.command);
        paths.extend(command.filter(|command| command.as_ref().is_some_and(|command| command.contains('/'))));
    }
    for path in paths.into_iter().flatten() {
        *path = folder.join(&*path).to_string_lossy().into_owned();
    }
}
