//! Which of a chart's files each rendered document came from.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use windlass_kube::manifest::{Document, Original};

/// How Helm heads a document: with the chart's name, and the file's path in the chart.
pub(crate) const HEADING: &str = "# Source: ";

/// What a rendering was made from.
pub(crate) enum Origin {
    /// With its folder, if it is one.
    Chart(Option<PathBuf>),
    Kustomization(String),
}

impl Origin {
    pub fn trace(&self, text: &str, documents: &mut [Document]) {
        let folder = match self {
            Self::Chart(folder) => folder.as_deref(),
            Self::Kustomization(folder) => {
                let original = Arc::new(Original { file: folder.clone(), line: None });
                return documents.iter_mut().for_each(|document| document.source.original = Some(original.clone()));
            }
        };
        let headings: Vec<_> =
            (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.strip_prefix(HEADING)?))).collect();
        for document in documents {
            let above = &headings[..headings.partition_point(|(line, _)| *line <= document.source.line)];
            let kind = document.value["kind"].as_str().unwrap_or_default();
            document.source.original = above.last().map(|(_, name)| Arc::new(original(name, folder, kind)));
        }
    }
}

/// A template's lines are not those of its output, so the line is known only if just one declares that kind.
fn original(name: &str, folder: Option<&Path>, kind: &str) -> Original {
    let path = folder.zip(name.split_once('/')).map(|(folder, (_, within))| folder.join(within));
    let Some((text, path)) = path.and_then(|path| Some((fs::read_to_string(&path).ok()?, path))) else {
        return Original { file: name.into(), line: None };
    };
    let declares =
        |line: &str| line.strip_prefix("kind:").is_some_and(|it| it.trim().trim_matches(['"', '\'']) == kind);
    let mut lines = (1..).zip(text.lines()).filter(|(_, text)| declares(text)).map(|(line, _)| line);
    Original { file: path.to_string_lossy().into(), line: lines.next().filter(|_| lines.next().is_none()) }
}
