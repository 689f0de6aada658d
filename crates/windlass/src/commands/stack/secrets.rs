//! `stack change-secrets-provider`: a new passphrase for the stack file, the state and its history.

use windlass_pulumi::project::StackFile;
use windlass_state::{Keyring, SecretError};

use crate::args::Locking;
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;
use crate::{display, env_vars, passphrase};

#[derive(clap::Args)]
pub struct Args {
    /// `passphrase`. The new one is asked for, or without a terminal read from standard input
    #[arg(value_parser = passphrase::parse_provider)]
    provider: String,
    #[command(flatten)]
    locking: Locking,
}

/// The state changes in one step, and the stack file in another. After a crash between the two, the same command with
/// the same passphrases finishes the job: whatever the old passphrase does not open is tried with the new.
pub async fn change(workspace: &Workspace, args: &Args, console: &Console) -> Result<(), Error> {
    let (stack, backend) = (workspace.existing_stack()?, workspace.backend()?);
    let read_file = || match workspace.is_app() {
        true => Ok::<_, Error>(None),
        false => Ok(Some(workspace.require_project_of(&stack)?.stack_file(stack.stack())?)),
    };
    let file_salt = read_file()?.and_then(|file| file.salt().map(str::to_owned));
    let state_salt = backend.salt(&stack)?;
    let old = workspace.keyring(&stack, console);
    match file_salt.as_ref().or(state_salt.as_ref()).map(|salt| old.unlock(Some(salt))) {
        // The state alone may have the new passphrase already.
        Some(Err(SecretError::WrongPassphrase)) if file_salt.is_none() => {}
        Some(Err(error)) => return Err(error.into()),
        _ => {}
    }
    let chosen = passphrase::replacement(console)?;
    if chosen.is_empty() {
        return Err(Error::Usage("the new passphrase is empty".to_owned()));
    }
    let new = Keyring::new(move |_| Ok(chosen.clone()));
    let state_keys = match &state_salt {
        Some(salt) if old.unlock(Some(salt)).is_err() => new.unlock(Some(salt)).map(|_| &new)?,
        _ => &old,
    };

    let (_, store) = backend.open(&stack, state_keys, None, args.locking.wait()).await?;
    let file = read_file()?.map(|file| reencrypted(file, &old, &new)).transpose()?;
    for damaged in store.change_key(&new).await? {
        display::print_warning(format!("{damaged} was damaged, and has been dropped from the history"));
    }
    file.map_or(Ok(()), |file| file.save()).map_err(|error| {
        Error::Failed(format!("{error}; the state has the new passphrase already, so run this command again to finish"))
    })?;
    passphrase::retire(&workspace.generated_passphrase(&stack))?;
    stdio::write_line(&format!(
        "The passphrase of stack '{}' is changed. Set {} or {} to the new one.",
        stack.stack(),
        env_vars::PASSPHRASE,
        env_vars::PASSPHRASE_FILE
    ))
}

fn reencrypted(mut file: StackFile, old: &Keyring, new: &Keyring) -> Result<StackFile, Error> {
    let (salt, crypter) = (file.salt().map(str::to_owned), new.unlock(None)?);
    file.replace_ciphertexts(&|ciphertext| {
        let plaintext = old.unlock(Some(salt.as_deref().ok_or(SecretError::MalformedSalt)?))?.decrypt(ciphertext)?;
        Ok::<_, Error>(crypter.encrypt(&plaintext)?)
    })?;
    file.set_salt(crypter.salt())?;
    Ok(file)
}
