//! Lists the machine's devices, and picks one.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::assignment::{Card, assign};

/// Which device to open, as `--device` takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selector {
    /// The best hardware GPU, else the CPU; never a software adapter.
    #[default]
    Auto,
    /// The CPU, running what rustc compiled.
    Cpu,
    /// The best GPU, or a software adapter if there is no other.
    Gpu,
    /// A position in [`devices`].
    Index(usize),
    /// The first of [`devices`] whose name contains this, in any letter case.
    Name(String),
}

impl FromStr for Selector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let text = text.trim();
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "cpu" => Self::Cpu,
            "gpu" => Self::Gpu,
            _ => text.parse().map_or_else(|_| Self::Name(text.to_owned()), Self::Index),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu => f.write_str("gpu"),
            Self::Index(index) => index.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl Selector {
    /// The selectors that this one lists. `all` lists every hardware GPU of the best kind, or else the CPU. Commas
    /// separate the others, unless they are part of a name among `devices`.
    pub(crate) fn parts<'a>(&self, devices: impl Fn() -> &'a [DeviceInfo]) -> Vec<Self> {
        match self {
            Self::Name(name) if name.eq_ignore_ascii_case("all") => {
                // One GPU can be listed under two APIs, whose names start the details.
                let sort = |device: &'a DeviceInfo| (device.kind, device.details.split(' ').next());
                let mut peers = Vec::from_iter(devices().iter().map(sort).enumerate());
                let best = peers.first().map(|&(_, sort)| sort);
                peers.retain(|&(_, sort)| Some(sort) == best);
                match peers[..] {
                    [_, _, ..] => peers.into_iter().map(|(index, _)| Self::Index(index)).collect(),
                    _ => vec![Self::Auto],
                }
            }
            Self::Name(name) if name.contains(',') && self.choose(devices()).is_err() => {
                name.split(',').flat_map(str::parse).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// The position of the chosen one among `devices`, which are sorted as [`devices`] sorts them.
    pub(crate) fn choose(&self, devices: &[DeviceInfo]) -> Result<usize, Error> {
        let first = |fits: &dyn Fn(&DeviceInfo) -> bool| devices.iter().position(fits);
        let containing =
            |part: &str| first(&|device| device.name.to_lowercase().contains(&part.to_lowercase()));
        let chosen = match self {
            Self::Auto => first(&|device| device.kind != DeviceKind::Software),
            Self::Cpu => first(&|device| device.kind == DeviceKind::Cpu),
            Self::Gpu => first(&|device| device.kind != DeviceKind::Cpu),
            Self::Index(index) if *index < devices.len() => Some(*index),
            // A number as large as 4090 is a model, but a small one is a mistaken index.
            Self::Index(model @ 100..) => containing(&model.to_string()),
            Self::Index(_) => None,
            Self::Name(name) => containing(name).filter(|_| !name.is_empty()),
        };
        chosen.ok_or_else(|| Error::NoDevice {
            wanted: self.to_string(),
            available: devices.iter().map(|device| device.name.clone()).collect(),
        })
    }
}

/// What sort of device it is. The better sorts compare as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual GPU, or one that does not say what it is.
    OtherGpu,
    /// The CPU.
    Cpu,
    /// A GPU driver that runs on the CPU, such as lavapipe or WARP.
    Software,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete GPU",
            Self::Integrated => "integrated GPU",
            Self::OtherGpu => "GPU",
            Self::Cpu => "CPU",
            Self::Software => "software GPU",
        })
    }
}

/// A description of a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its name.
    pub name: String,
    /// Its kind.
    pub kind: DeviceKind,
    /// The API, driver and PCI address of a GPU, or the number of threads of the CPU.
    pub details: String,
}

impl DeviceInfo {
    pub(crate) fn on_cpu(name: &str) -> Self {
        let details = format!("{} threads", rayon::current_num_threads());
        Self { name: name.to_owned(), kind: DeviceKind::Cpu, details }
    }

    pub(crate) fn of_adapter(info: wgpu::AdapterInfo) -> Self {
        let kind = match info.device_type {
            wgpu::DeviceType::DiscreteGpu => DeviceKind::Discrete,
            wgpu::DeviceType::IntegratedGpu => DeviceKind::Integrated,
            wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => DeviceKind::OtherGpu,
            wgpu::DeviceType::Cpu => DeviceKind::Software,
        };
        let details =
            format!("{:?} {} {} {}", info.backend, info.driver, info.driver_info, info.device_pci_bus_id);
        Self { name: info.name, kind, details: details.trim_end().to_owned() }
    }
}

/// Every device of this machine that the process may use, the best first. The CPU is always among them.
///
/// A scheduler's variables, such as `CUDA_VISIBLE_DEVICES`, withhold GPUs, and put the others in their order.
pub fn devices() -> Vec<DeviceInfo> {
    inventory().infos
}

/// The devices that the process may use.
pub(crate) struct Inventory {
    pub infos: Vec<DeviceInfo>,
    /// The adapter of each, which only the CPU lacks.
    pub adapters: Vec<Option<wgpu::Adapter>>,
    /// Which variable withholds which other GPUs.
    pub withheld: Option<String>,
    /// Why the GPUs may not be those that a variable meant.
    pub doubt: Option<String>,
}

pub(crate) fn inventory() -> Inventory {
    // No flags: the default ones load validation layers in a debug build. WGPU_VALIDATION=1 asks for them.
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let instance = wgpu::Instance::new(descriptor.with_env());
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let assignment = assign(&Vec::from_iter(adapters.iter().map(Card::of)), |name| std::env::var(name).ok());
    let allowed = assignment.cards.iter().map(|&index| &adapters[index]);
    let gpus = allowed.map(|adapter| (DeviceInfo::of_adapter(adapter.get_info()), Some(adapter.clone())));
    let mut all = Vec::from_iter(gpus.chain([(DeviceInfo::on_cpu("cpu"), None)]));
    all.sort_by_key(|(info, _)| info.kind);
    let (infos, adapters) = all.into_iter().unzip();
    Inventory { infos, adapters, withheld: assignment.withheld, doubt: assignment.doubt }
}

#[cfg(test)]
mod tests {
    use super::DeviceKind::{Cpu, Discrete, Software};
    use super::*;

    fn infos(devices: &[(&str, DeviceKind)]) -> Vec<DeviceInfo> {
        let info = |&(name, kind): &(&str, _)| DeviceInfo { name: name.into(), kind, details: String::new() };
        devices.iter().map(info).collect()
    }

    fn choose(selector: &str, devices: &[(&str, DeviceKind)]) -> Option<usize> {
        selector.parse::<Selector>().unwrap().choose(&infos(devices)).ok()
    }

    #[test]
    fn a_selector_can_list_several() {
        let all = infos(&[("A", Discrete), ("B", Discrete), ("cpu", Cpu), ("pipe (19, 256 bits)", Software)]);
        let parts = |text: &str, first: usize| {
            let parts = text.parse::<Selector>().unwrap().parts(|| &all[first..]);
            Vec::from_iter(parts.iter().map(Selector::to_string))
        };
        assert_eq!(parts("ALL", 0), ["0", "1"]);
        assert_eq!(parts("all", 2), ["auto"]);
        assert_eq!(parts("1, cpu", 0), ["1", "cpu"]);
        assert_eq!(parts("19, 256", 0), ["19, 256"]);
    }

    #[test]
    fn selectors_choose_as_documented() {
        let all = [("GeForce RTX 4090", Discrete), ("cpu", Cpu), ("llvmpipe", Software)];
        let expected = [("auto", 0), (" GPU", 0), ("cpu", 1), ("2", 2), ("rtx", 0), ("4090", 0), ("LLVM", 2)];
        for (selector, index) in expected {
            assert_eq!(choose(selector, &all), Some(index), "{selector}");
        }
        for selector in ["4", "radeon", ""] {
            assert_eq!(choose(selector, &all), None, "{selector}");
        }
        assert_eq!((choose("auto", &all[1..]), choose("gpu", &all[1..])), (Some(0), Some(1)));
        assert_eq!(choose("gpu", &all[1..2]), None);
    }
}
