//! `terraform install`, and the provider process that Terraform then starts.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use clap::Subcommand;
use windlass_terraform::{Consent, Plugin};

use crate::error::{Error, IoContext};
use crate::{display, env_vars, stdio};

/// The name that Terraform looks for in the folder.
const FILE_NAME: &str = "terraform-provider-kubernetes";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Put the provider in a folder, and print the settings that make Terraform and OpenTofu use it
    Install {
        /// The folder, which is made if need be
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

pub fn run(Args { command: Command::Install { folder } }: Args) -> Result<(), Error> {
    let folder = path::absolute(&folder).cannot(format!("resolve {}", folder.display()))?;
    let text =
        folder.to_str().ok_or_else(|| Error::Usage("Terraform needs the folder's path to be UTF-8".to_owned()))?;
    install(&folder).cannot(format!("install the provider in {text}"))?;
    display::print_note("Put this in ~/.terraformrc, ~/.tofurc, or a file that TF_CLI_CONFIG_FILE names:");
    let quoted = serde_json::Value::from(text);
    stdio::write_line(&format!(
        "provider_installation {{\n  dev_overrides {{\n    \"hashicorp/kubernetes\" = {quoted}\n  }}\n  direct {{}}\n}}"
    ))
}

/// The file appears whole, and a Terraform that is running keeps the old one.
fn install(folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let (this, staging) = (env::current_exe()?.canonicalize()?, tempfile::tempdir_in(folder)?);
    let staged = staging.path().join(FILE_NAME);
    fs::hard_link(&this, &staged).or_else(|_| fs::copy(&this, &staged).map(drop))?;
    fs::rename(staged, folder.join(FILE_NAME))
}

pub fn serve() -> Result<(), Error> {
    let consent = Consent {
        cascade: env_vars::is_on(env_vars::ALLOW_CASCADE),
        switch_cluster: env_vars::is_on(env_vars::SWITCH_CLUSTER),
        overrule: env_vars::is_on(env_vars::OVERRULE),
    };
    crate::run_to_end(async {
        let plugin = Plugin::listen()?;
        stdio::write_line(&plugin.handshake())?;
        Ok(plugin.serve(consent).await?)
    })
}
