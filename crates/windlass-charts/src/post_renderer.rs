//! A program that edits what a chart renders.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::run::Run;
use crate::{Error, Helm, Result};

#[derive(Clone, Debug)]
pub struct PostRenderer {
    /// A path, or a name on PATH.
    pub command: String,
    pub arguments: Vec<String>,
}

impl PostRenderer {
    pub(crate) fn locate(&self, folder: &Path) -> Result<PathBuf> {
        which::which_in(&self.command, env::var_os("PATH"), folder)
            .map_err(|_| Error::Invalid(format!("the post-renderer `{}` is not an executable", self.command)))
    }

    pub(crate) async fn apply(&self, text: &str, folder: &Path) -> Result<String> {
        let mut run = Run::new(format!("the post-renderer `{}`", self.command), &self.locate(folder)?, folder)?;
        run.words(&self.arguments).input(text)?.text().await
    }
}

impl Helm {
    /// Has Helm itself run a program as its post-renderer. Helm 4 runs only plugins, so it gets one that runs the program.
    pub(crate) fn post_render(&self, run: &mut Run, program: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<()> {
        if self.is_v4() {
            let plugin = json!({
                "apiVersion": "v1", "type": "postrenderer/v1", "name": "windlass", "version": "1.0.0", "runtime": "subprocess",
                "runtimeConfig": {"platformCommand": [{"command": "/bin/sh", "args": ["${HELM_PLUGIN_DIR}/run"]}]},
            });
            run.scratch.write("plugins/windlass/plugin.yaml", plugin.to_string())?;
            run.scratch.write("plugins/windlass/run", "exec \"$@\"\n")?;
            let plugins = run.scratch.path().join("plugins");
            run.env("HELM_PLUGINS", plugins).option("post-renderer", "windlass").option("post-renderer-args", program);
        } else {
            run.option("post-renderer", program);
        }
        for argument in arguments {
            run.option("post-renderer-args", argument);
        }
        Ok(())
    }
}
