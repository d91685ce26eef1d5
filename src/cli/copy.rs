//! `zoocrat copy`

use std::{fs, path::PathBuf};

use anyhow::Context;

#[derive(clap::Args)]
pub struct CopyArgs {
    /// The folder in which to make the file `zoocrat`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// An init container can run again while the copy is in use, so the file is replaced and not written to.
pub fn run(CopyArgs { folder }: &CopyArgs) -> anyhow::Result<()> {
    let (partial, whole) = (folder.join(".zoocrat.partial"), folder.join("zoocrat"));
    let copied = fs::copy("/proc/self/exe", &partial).and_then(|_| fs::rename(&partial, &whole));
    copied.with_context(|| format!("cannot write {whole:?}; mount an emptyDir volume at {folder:?}"))
}
