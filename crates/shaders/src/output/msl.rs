//! Metal Shading Language.

use std::collections::BTreeSet;

use naga::back::msl;
use naga::{AddressSpace, BuiltIn, ShaderStage, TypeInner};

use super::names::{Names, is_numbered};
use super::{Output, describe};
use crate::error::Result;

/// One of Metal's tables of arguments.
struct Table {
    kind: &'static str,
    /// How many entries every Metal device has.
    size: u32,
    taken: BTreeSet<u32>,
}

impl Table {
    /// Takes the `wanted` index if the table has it, or else the first that is free.
    fn take(&mut self, wanted: u32) -> Option<u8> {
        let index = if wanted < self.size {
            wanted
        } else {
            (0..self.size).find(|index| !self.taken.contains(index))?
        };
        self.taken.insert(index);
        u8::try_from(index).ok()
    }
}

impl Output<'_> {
    pub(super) fn msl(&mut self) -> Result<String> {
        let mut names = Names::default();
        self.keep_names(&mut names, &is_numbered);
        let (info, resources) = (self.validate()?, self.metal_resources()?);
        let entries = self.module.entry_points.iter();
        let options = msl::Options {
            lang_version: (2, 4),
            per_entry_point_map: entries.map(|entry| (entry.name.clone(), resources.clone())).collect(),
            fake_missing_bindings: false,
            bounds_check_policies: self.bounds(),
            zero_initialize_workgroup_memory: self.is_wgsl(),
            ..Default::default()
        };
        let allow_and_force_point_size = self.has_built_in(BuiltIn::PointSize);
        let pipeline = msl::PipelineOptions { allow_and_force_point_size, ..Default::default() };
        let (text, written) = msl::write_string(&self.module, &info, &options, &pipeline)
            .map_err(|error| self.refused(error))?;
        self.check_entry_points(written.entry_point_names)?;

        if let Some(index) = resources.immediates_buffer {
            self.notes.push(format!("the push constants are buffer {index}"));
        }
        if let Some(index) = resources.sizes_buffer.filter(|_| text.contains("_mslBufferSizes")) {
            self.notes.push(format!(
                "buffer {index} must hold the bytes in each buffer of unknown length: see `_mslBufferSizes`"
            ));
        }
        for entry in self.module.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute) {
            let ([x, y, z], name) = (entry.workgroup_size, names.restored(&entry.name));
            self.notes.push(format!(
                "Metal's host sets the workgroup's size, so dispatch `{name}` in threadgroups of {x}x{y}x{z}"
            ));
        }
        self.restore_names(&names, &with_own_threadgroup_memory(&text))
    }

    /// Gives each resource an index in the table for its kind. It keeps its binding's number if the table is that long.
    fn metal_resources(&mut self) -> Result<msl::EntryPointResources> {
        let mut tables = [("buffer", 31), ("texture", 31), ("sampler", 16)].map(|(kind, size)| Table {
            kind,
            size,
            taken: BTreeSet::new(),
        });
        let (numbers, module) = (self.ungrouped(), &self.module);
        let mut wanted = Vec::from_iter(module.global_variables.iter().filter_map(|(handle, global)| {
            let mut ty = &module.types[global.ty].inner;
            if let TypeInner::BindingArray { base, .. } = *ty {
                ty = &module.types[base].inner;
            }
            let table = match ty {
                TypeInner::Image { .. } => 1,
                TypeInner::Sampler { .. } => 2,
                _ => 0,
            };
            global.binding.map(|binding| (numbers[&binding], binding, table, handle))
        }));
        // The resources that keep their numbers come first.
        wanted.sort();
        wanted.dedup_by_key(|&mut (_, binding, table, _)| (binding, table));

        let mut resources = msl::EntryPointResources::default();
        for (number, binding, position, handle) in wanted {
            let table = &mut tables[position];
            let Some(index) = table.take(number) else {
                let what = format!("room for more than {} {}s", table.size, table.kind);
                return Err(self.lacks(
                    module.global_variables.get_span(handle),
                    &what,
                    "merge some, or keep one entry point with --entry",
                ));
            };
            if (0, u32::from(index)) != (binding.group, binding.binding) {
                self.notes.push(format!("in MSL {} is {} {index}", describe(&binding), table.kind));
            }
            let target = resources.resources.entry(binding).or_default();
            target.mutable = true;
            match position {
                0 => target.buffer = Some(index),
                1 => target.texture = Some(index),
                _ => target.sampler = Some(msl::BindSamplerTarget::Resource(index)),
            }
        }
        let next = numbers.values().max().map_or(0, |last| last.saturating_add(1));
        if self.has_variable_in(AddressSpace::Immediate) {
            resources.immediates_buffer = tables[0].take(next);
        }
        resources.sizes_buffer = tables[0].take(next.saturating_add(1));
        Ok(resources)
    }
}

/// naga makes each workgroup variable an argument of the kernel, which the host would have to size. This makes it a
/// variable of the kernel instead.
fn with_own_threadgroup_memory(text: &str) -> String {
    let (mut out, mut moved, mut arguments) = (String::new(), String::new(), None);
    for line in text.lines() {
        match (&mut arguments, line.get(2..).unwrap_or_default()) {
            (Some(_), _) if line == ") {" => {
                out.extend([line, "\n", &std::mem::take(&mut moved)]);
                arguments = None;
            }
            (Some(_), argument) if argument.starts_with("threadgroup ") => {
                moved += &format!("    {};\n", argument.replace('&', ""))
            }
            (Some(count), argument) => {
                out.extend([if *count == 0 { "  " } else { ", " }, argument, "\n"]);
                *count += 1;
            }
            (None, _) => {
                out.extend([line, "\n"]);
                arguments = line.contains("kernel void ").then_some(0);
            }
        }
    }
    out
}
