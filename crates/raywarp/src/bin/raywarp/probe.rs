//! `raywarp probe`.

use std::path::{Path, PathBuf};

use raywarp::image::Canvas;
use raywarp::probe::{self, Chart};
use serde_json::json;

use crate::compute::{self, timed};
use crate::{Failure, print, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// The plots to write: .png or .svg [default: a new PNG]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    compute: compute::Arguments,
}

pub fn run(Arguments { output, compute }: Arguments) -> Result<(), Failure> {
    let mut outputs = compute.outputs()?;
    let path = match output {
        Some(path) => outputs.claim("the plots", &path).map(|()| path)?,
        None => {
            outputs.claim_new(Some(Path::new("probe")), "png", |path| vec![("the plots", path.to_owned())])?
        }
    };
    Canvas::check(&path)?;
    let device = compute.open()?;
    let measure = |experiment: &probe::Experiment| {
        let chart = experiment(&device)?;
        print(table(&chart)).map(|()| chart)
    };
    let (charts, render_s) = timed(|| probe::EXPERIMENTS.iter().map(measure).collect::<Result<Vec<_>, _>>())?;
    probe::plot(device.name(), &charts).write(&path)?;
    tell(format_args!("{}: {render_s:.1} s on {}", path.display(), device.name()));
    compute.save_stats(&device, json!({ "render_s": render_s }))
}

fn table(chart: &Chart) -> String {
    let row = |name: &str, cells: Vec<String>| format!("{name:>40}{}\n", cells.concat());
    let mut text = format!("{}: {}\n", chart.title, chart.ratio);
    text += &row(chart.quantity, chart.values.iter().map(|value| format!("{value:7}")).collect());
    for (name, ratios) in &chart.lines {
        text += &row(name, ratios.iter().map(|ratio| format!("{ratio:7.2}")).collect());
    }
    text
}
