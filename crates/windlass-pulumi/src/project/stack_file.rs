//! `Pulumi.<stack>.yaml`: a stack's own configuration, and the salt of its secrets.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::{ConfigKey, Document, JsonMap, ProjectError, edit};

#[derive(Debug)]
pub struct StackFile {
    document: Document,
    project: String,
    /// Each full key to the file's spelling of it, which may be bare.
    spellings: BTreeMap<String, String>,
}

impl StackFile {
    pub(super) fn read(path: &Path, project: &str) -> Result<Self, ProjectError> {
        let document = match Document::read(path) {
            Err(ProjectError::Io { source, .. }) if source.kind() == io::ErrorKind::NotFound => {
                Document::parse(path, String::new())?
            }
            read => read?,
        };
        Self::from_document(document, project)
    }

    fn from_document(document: Document, project: &str) -> Result<Self, ProjectError> {
        super::mangled::refuse_mangled_secrets(&document)?;
        if document.has_content(&["environment"]) {
            let problem =
                "`environment` imports from Pulumi ESC, which Windlass does not support; copy the values into `config`";
            return Err(document.error(&["environment"], problem));
        }
        let provider = document.string(&["secretsprovider"])?;
        if provider.is_some_and(|name| name != "passphrase" && name != "default")
            || document.has_content(&["encryptedkey"])
        {
            let problem =
                "only passphrase secrets are supported; run `pulumi stack change-secrets-provider passphrase` first";
            return Err(document.error(&["secretsprovider"], problem));
        }
        document.string(&["encryptionsalt"])?;
        let mut spellings = BTreeMap::new();
        for spelling in document.map(&["config"])?.keys() {
            let error = |problem: String| document.error(&["config", spelling], problem);
            let key = ConfigKey::parse(spelling, project, false).map_err(|cause| error(cause.to_string()))?;
            if let Some(other) = spellings.insert(key.root, spelling.clone()) {
                return Err(error(format!("`{spelling}` and `{other}` are the same key")));
            }
        }
        Ok(Self { document, project: project.to_owned(), spellings })
    }

    pub fn salt(&self) -> Option<&str> {
        self.document.get(&["encryptionsalt"])?.as_str().filter(|salt| !salt.is_empty())
    }

    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// By full key, with secrets still encrypted.
    pub fn values(&self) -> JsonMap {
        let value = |spelling: &str| self.document.get(&["config", spelling]).cloned().unwrap_or_default();
        self.spellings.iter().map(|(key, spelling)| (key.clone(), value(spelling))).collect()
    }

    pub fn set_salt(&mut self, salt: &str) -> Result<(), ProjectError> {
        let mut root = self.document.root.clone();
        root.insert("encryptionsalt".to_owned(), salt.into());
        self.rewrite(&root)
    }

    /// Inside a structured value, `true`, `false` and whole numbers take their type, as they do in Pulumi.
    pub fn set(&mut self, key: &ConfigKey, text: &str) -> Result<(), ProjectError> {
        let typed = match text {
            _ if key.path.is_empty() || (text.len() > 1 && text.starts_with('0')) => None,
            "true" | "false" => Some(Json::Bool(text == "true")),
            _ => text.parse::<i64>().map(Json::from).or_else(|_| text.parse::<u64>().map(Json::from)).ok(),
        };
        self.put(key, typed.unwrap_or_else(|| text.into()))
    }

    pub fn set_secret(&mut self, key: &ConfigKey, ciphertext: &str) -> Result<(), ProjectError> {
        self.put(key, json!({ "secure": ciphertext }))
    }

    /// Passes every ciphertext in the configuration through `replace`.
    pub fn replace_ciphertexts<E: From<ProjectError>>(
        &mut self,
        replace: &dyn Fn(&str) -> Result<String, E>,
    ) -> Result<(), E> {
        let mut config = self.document.map(&["config"])?;
        config.values_mut().try_for_each(|value| replace_ciphertexts(value, &mut |text| replace(text)))?;
        if !config.is_empty() {
            self.set_config(config)?;
        }
        Ok(())
    }

    /// Stores a value of any type as it is.
    pub fn put(&mut self, key: &ConfigKey, value: Json) -> Result<(), ProjectError> {
        let mut config = self.document.map(&["config"])?;
        let spelling = self.spellings.get(&key.root).unwrap_or(&key.root);
        key.set_within(config.entry(spelling).or_insert(Json::Null), value)?;
        self.set_config(config)
    }

    pub fn remove(&mut self, key: &ConfigKey) -> Result<(), ProjectError> {
        let Some(spelling) = self.spellings.get(&key.root) else { return Ok(()) };
        let mut config = self.document.map(&["config"])?;
        match config.get_mut(spelling) {
            Some(root) if !key.path.is_empty() => key.remove_within(root)?,
            _ => drop(config.remove(spelling)),
        }
        self.set_config(config)
    }

    fn set_config(&mut self, config: JsonMap) -> Result<(), ProjectError> {
        let mut root = self.document.root.clone();
        root.insert("config".to_owned(), config.into());
        self.rewrite(&root)
    }

    fn rewrite(&mut self, root: &JsonMap) -> Result<(), ProjectError> {
        *self = Self::from_document(edit::rewrite(&self.document, root)?, &self.project)?;
        Ok(())
    }

    /// Replaces the file in one step, keeping its permissions and any link to it.
    pub fn save(&self) -> Result<(), ProjectError> {
        let path = fs::canonicalize(&self.document.path).unwrap_or_else(|_| self.document.path.clone());
        let write = || -> io::Result<()> {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o644), |file| file.permissions());
            let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
            file.write_all(self.document.text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|source| ProjectError::Io { action: "write", path: self.document.path.clone(), source })
    }
}

/// Passes every ciphertext in a value through `replace`.
pub fn replace_ciphertexts<E>(value: &mut Json, replace: &mut dyn FnMut(&str) -> Result<String, E>) -> Result<(), E> {
    if let Some(ciphertext) = super::key::ciphertext(value) {
        return replace(ciphertext).map(|replaced| value["secure"] = replaced.into());
    }
    match value {
        Json::Array(items) => items.iter_mut().try_for_each(|item| replace_ciphertexts(item, replace)),
        Json::Object(members) => members.values_mut().try_for_each(|member| replace_ciphertexts(member, replace)),
        _ => Ok(()),
    }
}
