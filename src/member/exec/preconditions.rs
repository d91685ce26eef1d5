//! What `exec` needs in order to be sure that it can end the command. It checks these before it starts anything.

use anyhow::ensure;
use rustix::thread::{CapabilitySet, capabilities};

use crate::member::guard::processes;

pub fn check() -> anyhow::Result<()> {
    let own = capabilities(None)?;
    ensure!(
        !own.permitted.contains(CapabilitySet::SETUID) || own.effective.contains(CapabilitySet::KILL),
        "the command could change its user, and then zoocrat exec could not stop it; add KILL to the container's \
         securityContext.capabilities.add, or set runAsUser to the program's own user"
    );
    ensure!(
        processes::sees_itself(),
        "/proc does not show this container's processes, so zoocrat exec could not find those of the command"
    );
    Ok(())
}
