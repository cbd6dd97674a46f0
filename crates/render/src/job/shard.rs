//! Shards: renders of some of a scene's samples, which are ordinary EXR files with three attributes more.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use raywarp_image::Channels;
use raywarp_job::{Digest, Identity};
use raywarp_scene::{Filter, Scene};
use serde::{Deserialize, Serialize};

use crate::rendering::values;
use crate::{Error, Rendering};

const VERSION: &str = "1";
const VERSION_ATTRIBUTE: &str = "raywarp:shardVersion";
/// A [`Record`], as JSON.
const RECORD_ATTRIBUTE: &str = "raywarp:shard";
const CHECKSUM_ATTRIBUTE: &str = "raywarp:shardChecksum";

/// What makes a rendering a shard: which samples of which render it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    identity: Identity,
    /// The numbers of its samples.
    pub samples: Range<u32>,
    /// The samples of the whole render.
    pub spp: u32,
    /// The scene's [exposure](raywarp_scene::Settings::exposure).
    pub exposure: f32,
    /// Whether its pixels [share samples](raywarp_scene::Settings::share_samples), which hinders a denoiser.
    pub shares_samples: bool,
}

#[derive(Serialize, Deserialize)]
struct Record {
    label: Label,
    rays: u64,
    invalid_paths: u64,
}

impl Label {
    pub(super) fn new(identity: Identity, samples: Range<u32>, Scene { settings, film, .. }: &Scene) -> Self {
        let shares_samples = settings.share_samples && film.filter != Filter::Box;
        Self { identity, samples, spp: settings.spp, exposure: settings.exposure, shares_samples }
    }

    /// The label of the shard at `path`, whose pixels are not read.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(record(path.as_ref(), &raywarp_image::read_attributes(&path)?)?.label)
    }

    /// The [versions of the estimator](crate::ESTIMATOR_VERSION) that made its samples.
    pub fn estimators(&self) -> &BTreeSet<u32> {
        self.identity.estimators()
    }

    /// Writes `rendering` as an EXR file that [`merge`] reads. It is on the disk when this returns.
    pub fn save(&self, rendering: &Rendering, path: impl AsRef<Path>) -> Result<(), raywarp_files::Error> {
        raywarp_files::write_durably(path, |out| {
            let record =
                Record { label: self.clone(), rays: rendering.rays, invalid_paths: rendering.invalid_paths };
            let mut file = rendering.to_channels();
            file.attributes.insert(VERSION_ATTRIBUTE.into(), VERSION.into());
            file.attributes.insert(RECORD_ATTRIBUTE.into(), serde_json::to_string(&record)?);
            file.attributes.insert(CHECKSUM_ATTRIBUTE.into(), checksum(&file));
            file.encode(out)
        })
    }
}

/// The checksum covers the record and the pixels, and not the bytes of the file, so that a tool may compress the file without loss.
fn checksum(file: &Channels) -> String {
    let mut digest = Digest::default();
    digest.add(file.attributes.get(RECORD_ATTRIBUTE).map_or("", String::as_str));
    for (name, values) in &file.values {
        digest.add(name);
        digest.add(Vec::from_iter(values.iter().map(|value| value.to_le_bytes())).as_flattened());
    }
    digest.to_string()
}

fn refusal(path: &Path, reason: impl Display) -> Error {
    Error::Merge(format!("{}: {reason}", path.display()))
}

fn record(path: &Path, attributes: &BTreeMap<String, String>) -> Result<Record, Error> {
    match attributes.get(VERSION_ATTRIBUTE) {
        None => Err(refusal(path, "it is not a shard, which `render --samples` makes")),
        Some(version) if version != VERSION => Err(refusal(
            path,
            format!("its format is version {}, and this release reads {VERSION}", version.escape_debug()),
        )),
        Some(_) => (attributes.get(RECORD_ATTRIBUTE).and_then(|json| serde_json::from_str(json).ok()))
            .filter(|Record { label, .. }| !label.samples.is_empty() && label.samples.end <= label.spp)
            .ok_or_else(|| refusal(path, "it is damaged")),
    }
}

/// The first of the shards that the latest estimator made. Its identity tells scenes apart in the most ways.
fn newest<'a, 'b>(shards: &'a [(&'b Path, Record)]) -> Result<(&'b Path, &'a Label), Error> {
    let newest = shards.iter().rev().max_by_key(|(_, record)| record.label.estimators().last());
    let (path, record) = newest.ok_or_else(|| Error::Merge("there are no shards to merge".into()))?;
    Ok((path, &record.label))
}

/// Puts the shards in order, and checks from their headers alone that they are the whole of one render.
fn check_whole<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Vec<(&'a Path, Record)>, Error> {
    let read = |path| Ok((path, record(path, &raywarp_image::read_attributes(path)?)?));
    let mut shards: Vec<(&Path, Record)> = paths.map(read).collect::<Result<_, Error>>()?;
    shards.sort_by_key(|(_, record)| record.label.samples.start);
    let (model_path, model) = newest(&shards)?;
    for (path, Record { label, .. }) in &shards {
        if let Some(difference) =
            label.identity.difference(&super::identity::naming_the_path_tracer(&model.identity))
        {
            return Err(refusal(
                path,
                format!("it does not belong with {}: {difference}", model_path.display()),
            ));
        }
    }

    let (mut gaps, mut next, mut previous) = (Vec::new(), 0, shards[0].0);
    for &(path, Record { label: Label { ref samples, .. }, .. }) in &shards {
        if samples.start < next {
            let both = samples.start..next.min(samples.end);
            return Err(refusal(
                path,
                format!("it overlaps {}: both have samples {both:?}", previous.display()),
            ));
        }
        if samples.start > next {
            gaps.push(format!("{next}..{} (before {})", samples.start, path.display()));
        }
        (next, previous) = (samples.end, path);
    }
    let spp = shards.iter().map(|(_, record)| record.label.spp).fold(next, u32::max);
    if next < spp {
        gaps.push(format!("{next}..{spp} (after {})", previous.display()));
    }
    match gaps.is_empty() {
        true => Ok(shards),
        false => Err(Error::Merge(format!("samples are missing: {}", gaps.join(", ")))),
    }
}

/// Means of some samples, in double precision.
#[derive(Default)]
struct RunningMeans {
    samples: f64,
    /// As [`Rendering::planes`], but for the variance, which is the sum of squared deviations from the mean.
    planes: Vec<Vec<f64>>,
}

impl RunningMeans {
    fn add(&mut self, shard: &Rendering, samples: f64) {
        let planes = Vec::from_iter(shard.planes().map(values));
        self.planes.resize_with(planes.len(), Vec::new);
        self.planes.iter_mut().zip(&planes).for_each(|(own, plane)| own.resize(plane.len(), 0.0));
        let share = samples / (self.samples + samples);
        if let [means, deviations, ..] = &mut self.planes[..] {
            // The pairwise update of Chan, Golub and LeVeque.
            for (index, deviation) in deviations.iter_mut().enumerate() {
                let (step, variance) =
                    (f64::from(planes[0][index]) - means[index], f64::from(planes[1][index]));
                *deviation += variance * samples * (samples - 1.0) + step * step * self.samples * share;
            }
        }
        for (_, (means, plane)) in
            self.planes.iter_mut().zip(planes).enumerate().filter(|&(index, _)| index != 1)
        {
            means
                .iter_mut()
                .zip(plane)
                .for_each(|(mean, &value)| *mean += share * (f64::from(value) - *mean));
        }
        self.samples += samples;
    }

    fn finish(self, width: u32, height: u32) -> Rendering {
        let pairs = (self.samples * (self.samples - 1.0)).max(1.0);
        let planes = self.planes.into_iter().enumerate().map(|(index, plane)| {
            let divisor = if index == 1 { pairs } else { 1.0 };
            plane.into_iter().map(|value| ((value / divisor) as f32).min(f32::MAX)).collect()
        });
        Rendering::new(width, height, planes)
    }
}

/// Joins the shards of a render, given in any order. The label makes the result a shard again, to which more can be added.
///
/// It holds one shard in memory at a time.
pub fn merge(paths: &[impl AsRef<Path>]) -> Result<(Rendering, Label), Error> {
    let shards = check_whole(paths.iter().map(AsRef::as_ref))?;
    let (mut means, mut shape, mut rays, mut invalid_paths) = (RunningMeans::default(), None, 0, 0);
    for (path, record) in &shards {
        let file = Channels::read(path)?;
        let is_sound = file.attributes.get(CHECKSUM_ATTRIBUTE) == Some(&checksum(&file));
        let shard = Rendering::from_channels(&file).filter(|shard| {
            let own = (file.width, file.height, shard.layers.is_some());
            is_sound && *shape.get_or_insert(own) == own
        });
        let shard = shard.ok_or_else(|| refusal(path, "it is damaged, or has been edited"))?;
        means.add(&shard, record.label.samples.len() as f64);
        (rays, invalid_paths) =
            (record.rays.saturating_add(rays), record.invalid_paths.saturating_add(invalid_paths));
    }
    let ((width, height, _), spp) = (shape.unwrap_or_default(), means.samples as u32);
    let paths = u64::from(width) * u64::from(height) * u64::from(spp);
    let (_, model) = newest(&shards)?;
    let estimators = shards.iter().flat_map(|(_, record)| record.label.estimators()).copied();
    let identity = model.identity.clone().by_estimators(estimators);
    let label = Label { identity, samples: 0..spp, spp, ..*model };
    Ok((Rendering { paths, rays, invalid_paths, ..means.finish(width, height) }, label))
}
