//! Lowers and runs shaders.

use std::path::PathBuf;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use raywarp::runtime;
use raywarp::shaders::suspend::Protocol;
use raywarp::shaders::{
    self, Format, Language, Options, Preprocessing, ResourceBinding, Setting, Setup, Threads, npy,
};

use crate::array::Array;
use crate::device::Device;
use crate::failure::{Failure, Result};
use crate::task::detached;

/// The fields of a `raywarp.Cycle`.
type Cycle = (Vec<String>, u32, String, u32, Option<u32>);
/// The fields of a `raywarp.Lowered`.
type Lowered = (Vec<u8>, Vec<Cycle>, Option<(u32, u32)>, Vec<String>, Option<Suspension>);
/// The fields of a `raywarp.Suspension`.
type Suspension = ((u32, u32), u32, u32, u32);
/// Names with their values.
type Pairs = Vec<(String, String)>;

#[pyclass(frozen, module = "raywarp._native")]
pub struct Shader(shaders::Shader);

#[pymethods]
impl Shader {
    #[new]
    fn new(
        py: Python,
        source: &str,
        language: &str,
        defines: Pairs,
        include_folders: Vec<PathBuf>,
    ) -> Result<Self> {
        let name = format!("shader.{language}");
        let unknown = || Failure::input(format!("{language:?} is none of wgsl, glsl, comp, vert and frag"));
        let language = Language::of(name.as_ref()).ok_or_else(unknown)?;
        let preprocessing = Preprocessing { defines: to_settings(defines), include_folders };
        detached(py, || from_memory(shaders::Shader::parse_with(&name, source, language, &preprocessing)))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf, defines: Pairs, include_folders: Vec<PathBuf>) -> Result<Self> {
        let preprocessing = Preprocessing { defines: to_settings(defines), include_folders };
        detached(py, || Ok(Self(shaders::Shader::load_with(path, &preprocessing)?)))
    }

    #[staticmethod]
    fn from_spirv(py: Python, code: &[u8]) -> Result<Self> {
        detached(py, || from_memory(shaders::Shader::from_spirv("shader.spv", code)))
    }

    fn lower(
        &self,
        py: Python,
        to: &str,
        stacks: (u32, Option<[u32; 2]>, bool),
        entry: Option<String>,
        settings: Pairs,
        fragment: Option<PathBuf>,
    ) -> Result<Lowered> {
        let unknown =
            || Failure::input(format!("{to:?} is none of spv, wgsl, glsl, comp, vert, frag, metal and hlsl"));
        let format = Format::of(format!("shader.{to}").as_ref()).ok_or_else(unknown)?;
        let (max_depth, status, suspend) = stacks;
        let status = status.map(|[group, binding]| ResourceBinding { group, binding });
        let options =
            Options { max_depth, status, entry, settings: to_settings(settings), fragment, suspend };
        let lowered = detached(py, || Ok(self.0.lower(format, &options)?))?;
        let cycles = lowered.cycles.into_iter().map(|cycle| {
            (cycle.functions, cycle.site.line, cycle.lowering.to_string(), 4 * cycle.frame_words, cycle.depth)
        });
        let pair = |at: ResourceBinding| (at.group, at.binding);
        let suspension = lowered
            .suspension
            .map(|it| (pair(it.binding), Protocol::HEADER_BYTES, it.thread_bytes, it.workgroup_size));
        Ok((lowered.code, cycles.collect(), lowered.status.map(pair), lowered.notes, suspension))
    }

    fn run(
        &self,
        threads: Vec<u32>,
        buffers: Vec<(String, String, Vec<u64>, PyBuffer<u32>)>,
        settings: Pairs,
        entry: Option<String>,
        device: &Bound<Device>,
        progress: Option<Py<PyAny>>,
    ) -> Result<Vec<Array>> {
        let threads = match threads[..] {
            [count] => Threads::Count(count),
            _ => Threads::Grid([0, 1, 2].map(|axis| threads.get(axis).copied().unwrap_or(1))),
        };
        let (py, setup) = (device.py(), Setup { threads, entry, settings: to_settings(settings) });
        let buffers = buffers.into_iter().map(|(name, dtype, shape, words)| {
            Ok((name, npy::Layout::new(&dtype, &shape)?, words.to_vec(py)?.into()))
        });
        let buffers = buffers.collect::<Result<_>>()?;
        device.get().run(py, progress, |device, monitor| {
            let mut job = self.0.bind_arrays(&setup, buffers)?;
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

/// A shader that came from no file, so that a fault in it as a whole is no fault of a file.
fn from_memory(parsed: std::result::Result<shaders::Shader, shaders::Error>) -> Result<Shader> {
    match parsed {
        Err(shaders::Error::File { problem, .. }) => Err(Failure::input(problem)),
        parsed => Ok(Shader(parsed?)),
    }
}

fn to_settings(pairs: Pairs) -> Vec<Setting> {
    pairs.into_iter().map(|(name, value)| Setting { name, value }).collect()
}
