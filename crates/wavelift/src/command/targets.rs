//! `wavelift targets`: list the processors.

use wavelift_target::{Processor, Setting, TargetFeature};

use crate::command::failure::Result;
use crate::command::files;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> Result {
    files::print(|out| {
        writeln!(out, "{:<17}{:<16}also runs code for", "processor", "settings")?;
        for processor in Processor::supported() {
            let settings: Vec<_> = TargetFeature::ALL
                .into_iter()
                .filter(|feature| feature.default_on(processor) != Setting::Unsupported)
                .map(TargetFeature::name)
                .collect();
            let row = format!("{processor:<17}{:<16}{}", settings.join(", "), processor.family.unwrap_or_default());
            writeln!(out, "{}", row.trim_end())?;
        }
        Ok(())
    })
}
