//! Tests of the eclipse library.

mod accuracy;
mod agreement;
mod devices;
mod exact;
mod files;
mod oracle;
mod products;
mod references;
mod scattering;

use std::path::{Path, PathBuf};

use raywarp_eclipse::{Body, Light, Method, Screens, Settings, Shadow};
use raywarp_runtime::Device;

const GATHER: Settings = Settings { method: Method::Gather { paths: None }, scattering: false };

fn gather(paths: u32) -> Settings {
    Settings { method: Method::Gather { paths: Some(paths) }, scattering: true }
}

fn photons(count: u64, scattering: bool) -> Settings {
    Settings { method: Method::Photons { count: Some(count), seed: 1 }, scattering }
}

fn body(name: &str) -> Body {
    Body::named(name).unwrap()
}

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// The light of one wavelength, on the CPU.
fn light(body: &Body, settings: Settings, screens: &Screens, nm: f64) -> Light {
    Shadow::new(body, &Device::cpu(), settings).unwrap().compute(screens, &[nm]).unwrap().remove(0)
}

/// The rows of a plain CSV file under its header.
fn rows(path: &Path) -> Vec<Vec<f64>> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
}

/// The pages of a TIFF, as they are stored.
fn pages(path: &Path) -> Vec<Vec<f32>> {
    use tiff::decoder::{Decoder, DecodingResult};
    let mut decoder = Decoder::new(std::fs::File::open(path).unwrap()).unwrap();
    let mut pages = Vec::new();
    loop {
        assert_eq!(decoder.strip_count().unwrap(), decoder.dimensions().unwrap().1, "a strip is one row");
        let DecodingResult::F32(page) = decoder.read_image().unwrap() else { panic!("not floats") };
        pages.push(page);
        if !decoder.more_images() {
            return pages;
        }
        decoder.next_image().unwrap();
    }
}
