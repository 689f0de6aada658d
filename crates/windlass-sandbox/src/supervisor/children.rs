use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use crate::error::{Error, IoContext};

/// The control plane's processes. Dropping this kills them: their data is disposable, so there is nothing to flush.
#[derive(Default)]
pub struct Children(Vec<(&'static str, Child)>);

impl Children {
    pub fn spawn(&mut self, name: &'static str, program: &Path, arguments: &[String]) -> Result<(), Error> {
        let mut command =
            windlass_tools::background_command(program, &log_of(name)).doing_to("create", &log_of(name))?;
        // An inherited ETCD_*, KUBECONFIG or proxy variable could point them at something real.
        command.env_clear().envs(std::env::var_os("GOGC").map(|percent| ("GOGC", percent))).args(arguments);
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.0.push((name, command.spawn().doing_to("run", program)?));
        Ok(())
    }

    /// Waits until any of them ends.
    pub async fn first_exit(&mut self) -> Error {
        loop {
            for (name, child) in &mut self.0 {
                if let Ok(Some(status)) = child.try_wait() {
                    return Error::Exited { name, status, log: windlass_tools::log_tail(&log_of(name)) };
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for (_, child) in self.0.iter_mut().rev() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn log_of(name: &str) -> PathBuf {
    format!("{name}.log").into()
}
