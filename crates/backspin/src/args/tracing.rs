//! The arguments of the commands that follow a failure across processes and servers.

use super::values::{location, time_or_none};
use super::{Format, Selection, Source, required};
use fleet::Location;
use recording::folder::Named;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
#[command(mut_arg("recording", required))]
pub struct Origin {
    #[command(flatten)]
    pub source: Source,
    /// Trace the last input read by this moment [default: the failure, else the end]
    #[arg(value_name = "MOMENT", index = 2)]
    pub at: Option<Named>,
    #[command(flatten)]
    pub process: Selection,
    /// Go on to what the sender had read, and so on
    #[arg(long)]
    pub follow: bool,
    /// Find the symbols of stripped files in this folder, by build id
    #[arg(long, value_name = "DIR")]
    pub symbols: Vec<PathBuf>,
    /// Name the sources that were in FROM as being in TO
    #[arg(long, value_name = "FROM=TO", value_parser = super::values::source_map)]
    pub source_map: Vec<(PathBuf, PathBuf)>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Incidents {
    /// The fleet's store: a folder, or s3://bucket/prefix
    #[arg(long, value_name = "URL", value_parser = location)]
    pub fleet: Location,
    /// An age or SSH private key that opens its incidents
    #[arg(long, value_name = "KEYFILE")]
    pub identity: Vec<PathBuf>,
    /// List nothing, but delete the incidents that were uploaded this long ago
    #[arg(long, value_name = "TIME", value_parser = time_or_none)]
    pub expire: Option<Duration>,
    #[command(flatten)]
    pub format: Format,
}
