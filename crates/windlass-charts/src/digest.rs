//! Tells whether a local chart has been edited.

use std::fs;
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use walkdir::{DirEntry, WalkDir};

use crate::error::IoContext;
use crate::{Chart, Record, Result};

/// A chart may be the program's own folder, with its packages and its state.
fn is_foreign(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 1
        && entry.file_type().is_dir()
        && (name.starts_with('.') || ["node_modules", "venv"].contains(&&*name))
}

impl Chart {
    /// Of the names and the content of its files, wherever the chart is.
    pub fn digest(&self) -> Result<String> {
        digest(self.path())
    }

    /// Whether a template of the recorded chart is different in this folder. It is all that a record can tell.
    pub fn has_other_templates_than(&self, record: &Record) -> bool {
        let on_disk = |name| fs::read(self.path().join(name)).map(|bytes| BASE64_STANDARD.encode(bytes)).ok();
        let mut templates = record.chart.templates.iter().flatten();
        self.path().is_dir() && templates.any(|template| on_disk(&template.name) != template.data)
    }
}

fn digest(root: &Path) -> Result<String> {
    let mut context = Context::new(&SHA256);
    let entries =
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|it| !is_foreign(it));
    // What cannot be listed, such as a broken link, is for Helm to complain of.
    for file in entries.flatten().filter(|entry| entry.file_type().is_file()) {
        let content = fs::read(file.path()).doing_to("read", file.path())?;
        for part in [file.path().strip_prefix(root).unwrap_or(file.path()).as_os_str().as_encoded_bytes(), &content] {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
    }
    Ok(hex::encode(context.finish()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_follows_names_and_content_and_nothing_else() {
        let of = |files: &[(&str, &str)]| {
            let scratch = crate::run::Scratch::new().unwrap();
            files.iter().for_each(|(name, content)| drop(scratch.write(name, content).unwrap()));
            digest(scratch.path()).unwrap()
        };
        let plain = of(&[("templates/a", "1")]);
        assert_eq!(plain, of(&[("templates/a", "1"), (".git/HEAD", "x")]));
        assert_ne!(plain, of(&[("templates/a", "2")]));
        assert_ne!(plain, of(&[("templates/b", "1")]));
    }
}
