//! Eclipse shadows.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::PathBuf;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use raywarp::eclipse::{self, Aerosol, Changes, Method, Settings, Shadow};
use raywarp::job::{Event, Supervisor};
use raywarp::runtime;

use crate::array::Array;
use crate::device::Device;
use crate::failure::{Failure, Result};
use crate::task::detached;

/// The keyword arguments of `raywarp.eclipse.Body`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Keywords {
    ozone: Option<f64>,
    aerosol: String,
    opaque_height: Option<f64>,
    refraction: bool,
    star_radius: Option<f64>,
    star_distance: Option<f64>,
    star_temperature: Option<f64>,
    star_spectrum: Option<PathBuf>,
    limb_darkening: Option<Vec<f64>>,
}

#[pyclass(frozen, module = "raywarp._native")]
pub struct Body(eclipse::Body, Vec<String>);

#[pymethods]
impl Body {
    #[new]
    fn new(py: Python, source: PathBuf, is_built_in: bool, keywords: Keywords) -> Result<Self> {
        let changes = Changes {
            ozone: keywords.ozone,
            aerosol: match &*keywords.aerosol {
                "none" => Aerosol::None,
                "clear" => Aerosol::Clear,
                "volcanic" => Aerosol::Volcanic,
                other => {
                    return Err(Failure::input(format!(
                        "aerosol must be 'none', 'clear' or 'volcanic', not {other:?}"
                    )));
                }
            },
            opaque_height: keywords.opaque_height,
            refraction: keywords.refraction,
            star_radius: keywords.star_radius,
            star_distance: keywords.star_distance,
            star_temperature: keywords.star_temperature,
            star_spectrum: keywords.star_spectrum,
            limb_darkening: keywords.limb_darkening,
        };
        detached(py, || {
            let (body, report) = if is_built_in {
                (eclipse::Body::named(&source.to_string_lossy())?, eclipse::ReadReport::default())
            } else {
                eclipse::Body::read_with_report(source)?
            };
            let body = changes.apply(body)?;
            body.validate()?;
            Ok(Self(body, report.notices))
        })
    }

    fn notices(&self) -> Vec<String> {
        self.1.clone()
    }

    fn profile(body: Py<Self>, distance: f64) -> Result<Screens> {
        Ok(Screens { screens: eclipse::Screens::profile(&body.get().0, distance)?, body })
    }

    fn grid(body: Py<Self>, width: usize, height: usize, extent: Option<[f64; 2]>) -> Result<Screens> {
        Ok(Screens {
            screens: eclipse::Screens::grid(&body.get().0, width, height, extent.map(Into::into))?,
            body,
        })
    }
}

/// The points of a body's shadow at which light is computed.
#[pyclass(frozen, module = "raywarp._native")]
pub struct Screens {
    body: Py<Body>,
    screens: eclipse::Screens,
}

#[pymethods]
impl Screens {
    fn offsets(&self) -> Vec<f64> {
        self.screens.offsets()
    }

    fn distances(&self) -> Vec<f64> {
        self.screens.distances()
    }

    /// The fractions and, for photons, their standard errors. `method` is the paths, the photons and the seed.
    fn compute(
        &self,
        py: Python,
        wavelengths: Vec<f64>,
        method: (Option<u32>, Option<u64>, u32),
        scattering: bool,
        device: &Device,
        progress: Option<Py<PyAny>>,
    ) -> Result<(Array, Option<Array>)> {
        let (paths, count, seed) = method;
        let method = if count.is_some() { Method::Photons { count, seed } } else { Method::Gather { paths } };
        let values = self.screens.cells().saturating_mul(wavelengths.len());
        let (mut fractions, mut errors) =
            (try_with_capacity(values)?, try_with_capacity(count.map_or(0, |_| values))?);
        device.run(py, progress, |device, monitor| {
            let is_stopped = Cell::new(false);
            let supervisor = Supervisor::observed(|event| {
                if let Event::Progress(done) = event {
                    is_stopped.set(monitor.report(done).is_break());
                }
                if is_stopped.get() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            let shadow = Shadow::new(&self.body.get().0, device, Settings { method, scattering })?
                .supervised(supervisor)?;
            Ok(shadow.stream(&self.screens, &wavelengths, |band, band_errors| {
                // A stopped photon job would go on to a rough result for every remaining wavelength.
                if is_stopped.get() {
                    return Err(runtime::Error::Cancelled.into());
                }
                fractions.extend_from_slice(band);
                errors.extend_from_slice(band_errors.unwrap_or_default());
                Ok(())
            })?)
        })?;
        Ok((fractions.into(), count.map(|_| errors.into())))
    }
}

fn try_with_capacity(values: usize) -> PyResult<Vec<f32>> {
    let mut vector = Vec::new();
    match vector.try_reserve_exact(values) {
        Ok(()) => Ok(vector),
        Err(_) => Err(PyMemoryError::new_err(format!("there is not enough memory for {values} values"))),
    }
}
