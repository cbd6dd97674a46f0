//! Lowers and runs shaders.

use std::path::PathBuf;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use raywarp::runtime;
use raywarp::shaders::{self, Format, Language, Options, ResourceBinding, Setting, Setup, Threads};

use crate::array::Array;
use crate::device::Device;
use crate::failure::{Failure, Result};
use crate::task::detached;

/// The fields of a `raywarp.Cycle`.
type Cycle = (Vec<String>, u32, String, u32, Option<u32>);
/// The fields of a `raywarp.Lowered`.
type Lowered = (Vec<u8>, Vec<Cycle>, Option<(u32, u32)>, Vec<String>);

#[pyclass(frozen, module = "raywarp._native")]
pub struct Shader(shaders::Shader);

#[pymethods]
impl Shader {
    #[new]
    fn new(py: Python, source: &str, language: &str) -> Result<Self> {
        let name = format!("shader.{language}");
        let unknown = || Failure::input(format!("{language:?} is none of wgsl, glsl, comp, vert and frag"));
        let language = Language::of(name.as_ref()).ok_or_else(unknown)?;
        detached(py, || match shaders::Shader::parse(&name, source, language) {
            Err(shaders::Error::File { problem, .. }) => Err(Failure::input(problem)),
            parsed => Ok(Self(parsed?)),
        })
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        detached(py, || Ok(Self(shaders::Shader::load(path)?)))
    }

    fn lower(
        &self,
        py: Python,
        to: &str,
        max_depth: u32,
        status: Option<[u32; 2]>,
        entry: Option<String>,
        settings: Vec<(String, String)>,
    ) -> Result<Lowered> {
        let unknown =
            || Failure::input(format!("{to:?} is none of spv, wgsl, glsl, comp, vert, frag, metal and hlsl"));
        let format = Format::of(format!("shader.{to}").as_ref()).ok_or_else(unknown)?;
        let status = status.map(|[group, binding]| ResourceBinding { group, binding });
        let options = Options { max_depth, status, entry, settings: to_settings(settings), fragment: None };
        let lowered = detached(py, || Ok(self.0.lower(format, &options)?))?;
        let cycles = lowered.cycles.into_iter().map(|cycle| {
            (cycle.functions, cycle.site.line, cycle.lowering.to_string(), 4 * cycle.frame_words, cycle.depth)
        });
        Ok((lowered.code, cycles.collect(), lowered.status.map(|at| (at.group, at.binding)), lowered.notes))
    }

    fn run(
        &self,
        threads: Vec<u32>,
        buffers: Vec<(String, PyBuffer<u32>)>,
        settings: Vec<(String, String)>,
        entry: Option<String>,
        device: &Bound<Device>,
        progress: Option<Py<PyAny>>,
    ) -> Result<Vec<Array>> {
        let threads = match threads[..] {
            [count] => Threads::Count(count),
            _ => Threads::Grid([0, 1, 2].map(|axis| threads.get(axis).copied().unwrap_or(1))),
        };
        let (py, setup) = (device.py(), Setup { threads, entry, settings: to_settings(settings) });
        let buffers = buffers.into_iter().map(|(name, words)| Ok((name, words.to_vec(py)?.into())));
        let buffers = buffers.collect::<PyResult<_>>()?;
        device.get().run(py, progress, |device, monitor| {
            let mut job = self.0.bind(&setup, buffers)?;
            let threads = f64::from(job.threads());
            job.run_with(device, |launch| {
                launch.progress(|finished| monitor.report(f64::from(finished) / threads))
            })?;
            let words = job
                .into_buffers()
                .into_iter()
                .map(|buffer| Ok(buffer.into_vec().map_err(runtime::Error::from)?.into()));
            words.collect()
        })
    }
}

fn to_settings(pairs: Vec<(String, String)>) -> Vec<Setting> {
    pairs.into_iter().map(|(name, value)| Setting { name, value }).collect()
}
