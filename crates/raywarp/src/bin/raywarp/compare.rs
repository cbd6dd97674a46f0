//! `raywarp compare`.

use std::path::PathBuf;

use raywarp::compare::compare;
use serde_json::json;

use crate::{Failure, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// The image to judge: EXR or PFM
    image: PathBuf,
    /// What it should show, at the same size
    reference: PathBuf,
    /// Judge by the medians of blocks, for images with fireflies and equal sample counts
    #[arg(long)]
    medians: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let result =
        compare(&raywarp::image::read(&arguments.image)?, &raywarp::image::read(&arguments.reference)?)?;
    let report = json!({
        "means_agree": result.means_agree(),
        "mean_error": result.mean_error,
        "blocks": result.blocks,
        "failed_blocks": result.failed_blocks,
        "worst_score": result.worst_score,
        "worst_block": result.worst_block.to_array(),
        "score_limit": result.score_limit,
        "medians_agree": result.medians_agree(),
        "median_error": result.median_error,
        "relative_mse": result.relative_mse,
        "trimmed_relative_mse": result.trimmed_relative_mse,
    });
    print(format_args!("{report:#}"))?;
    let agree = if arguments.medians { result.medians_agree() } else { result.means_agree() };
    if agree { Ok(()) } else { Err("the images differ".into()) }
}
