//! The light in a planet's shadow, by wavelength. `docs/eclipse.md` describes the physics and the methods.
//!
//! A [`Body`] is built in, read from a file or made in code. A [`Shadow`] computes the light behind it on [`Screens`],
//! which are surfaces across the shadow, and [`products`] writes that to files.
//!
//! ```
//! use raywarp_eclipse::{Body, Screens, Settings, Shadow};
//! use raywarp_runtime::Device;
//!
//! let (earth, device) = (Body::named("earth")?, Device::auto()?);
//! let screens = Screens::profile(&earth, 384_400.0)?;
//! let light = Shadow::new(&earth, &device, Settings::default())?.compute(&screens, &[450.0, 650.0])?;
//! let (blue, red) = (light[0].fractions[0], light[1].fractions[0]);
//! assert!(red > 10.0 * blue, "the middle of the umbra is red");
//! # Ok::<(), raywarp_eclipse::Error>(())
//! ```

mod builtin;
mod changes;
mod edges;
mod error;
mod identity;
mod kernels;
mod methods;
mod model;
mod photon_job;
pub mod products;
mod read;
mod screens;
mod shadow;

pub use builtin::Aerosol;
pub use changes::Changes;
pub use error::Error;
pub use methods::photons::PhotonCounts;
pub use model::{Atmosphere, Body, Constituent, Curve, Density, Kind, Phase, Refraction, Spectrum, Star};
pub use read::ReadReport;
pub use screens::Screens;
pub use shadow::{Light, Method, Report, Settings, Shadow};
