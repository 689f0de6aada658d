//! A profile in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use object_store::aws::AwsCredential;

use super::{Credentials, Variables};
use crate::Error;
use crate::error::IoContext;
use crate::storage::disk::if_present;

const DEFAULT: &str = "default";
/// A profile with one of these needs the AWS CLI to turn it into keys.
const SIGN_IN_SETTINGS: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];

pub(super) struct Profile {
    name: String,
    settings: BTreeMap<String, String>,
}

impl Profile {
    /// Only the default profile may be absent.
    pub fn load(name: Option<String>, variable: Variables) -> Result<Self, Error> {
        let mut profile = Self { name: name.unwrap_or(DEFAULT.into()), settings: BTreeMap::new() };
        let mut is_found = profile.name == DEFAULT;
        for (setting, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
            let in_home = || Some(PathBuf::from(variable("HOME")?).join(".aws").join(file));
            let Some(path) = variable(setting).map(PathBuf::from).or_else(in_home) else { continue };
            let bytes = if_present(fs::read(&path)).cannot("read", &path)?.unwrap_or_default();
            is_found |= profile.read(&encoding_rs::UTF_8.decode(&bytes).0);
        }
        if !is_found {
            return Err(Error::Settings(format!(
                "AWS's config and credentials files have no profile '{}'",
                profile.name
            )));
        }
        Ok(profile)
    }

    /// Takes the settings of this profile from one file, and says whether it is there.
    fn read(&mut self, text: &str) -> bool {
        let (mut is_found, mut is_ours) = (false, false);
        // The indentation of a key such as `s3 =`, under which settings for one service follow.
        let mut group = None;
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            let indentation = line.len() - line.trim_start().len();
            if let Some((section, _)) = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let name = section.trim().strip_prefix("profile ").unwrap_or(section);
                (is_ours, group) = (name.trim().trim_matches('"') == self.name, None);
                is_found |= is_ours;
            } else if let Some((key, value)) = line.split_once('=')
                && is_ours
                && group.is_none_or(|group| indentation <= group)
            {
                group = value.trim().is_empty().then_some(indentation);
                self.settings.insert(key.trim().to_lowercase(), value.trim().to_owned());
            }
        }
        is_found
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.settings.get(key).filter(|value| !value.is_empty()).cloned()
    }

    /// `None` if the profile says nothing about them.
    pub fn credentials(&self) -> Result<Option<Credentials>, Error> {
        let broken = |problem| Error::Settings(format!("the AWS profile '{}' {problem}", self.name));
        if SIGN_IN_SETTINGS.iter().any(|key| self.get(key).is_some()) {
            let profile = format!("--profile={}", self.name);
            let command = ["aws", "configure", "export-credentials", "--format=process", &profile];
            return Ok(Some(Credentials::Process(command.map(str::to_owned).into())));
        }
        match (self.get("aws_access_key_id"), self.get("aws_secret_access_key"), self.get("credential_process")) {
            (Some(key_id), Some(secret_key), _) => {
                Ok(Some(Credentials::Keys(AwsCredential { key_id, secret_key, token: self.get("aws_session_token") })))
            }
            (None, None, Some(command)) => {
                let words =
                    shlex::split(&command).ok_or_else(|| broken("has an unclosed quote in `credential_process`"))?;
                Ok(Some(Credentials::Process(words)))
            }
            (None, None, None) => Ok(None),
            _ => Err(broken("has only one of `aws_access_key_id` and `aws_secret_access_key`")),
        }
    }
}
