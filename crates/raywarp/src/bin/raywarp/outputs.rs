//! The files that a command writes. None may be another of them, one of its inputs, or one that another job is writing.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{self, Path, PathBuf};

use raywarp::files::{FileLock, is_same_file};
use raywarp::scene::Scene;

use crate::Failure;

/// A command's output files. They stay locked against other jobs until this is dropped.
#[derive(Default)]
pub struct Outputs {
    /// The purpose of each output, such as `the image`, and its path.
    files: Vec<(String, PathBuf)>,
    locks: Vec<FileLock>,
}

impl Outputs {
    /// Adds an output, checks that it can be written, and locks it.
    pub fn claim(&mut self, purpose: impl Display, path: &Path) -> Result<(), Failure> {
        self.add(purpose, path)?;
        self.locks.push(FileLock::new(path)?);
        Ok(())
    }

    /// Adds an output that something else locks.
    pub fn add(&mut self, purpose: impl Display, path: &Path) -> Result<(), Failure> {
        if let Some((other, _)) = self.find(path) {
            return Err(format!("{} cannot hold both {other} and {purpose}", path.display()).into());
        }
        self.files.push((purpose.to_string(), path.to_owned()));
        Ok(())
    }

    /// Chooses and locks a new name in the working folder: that of the `scene`, or of its folder if it is just
    /// `scene.xml`, with a number if need be. `files_of` lists all the outputs that a name stands for, each with its
    /// purpose.
    ///
    /// The name is one for which none of those outputs exists, since an existing file could be a long render, or one of
    /// the scene's own textures.
    pub fn claim_new(
        &mut self,
        scene: Option<&Path>,
        extension: &str,
        files_of: impl Fn(&Path) -> Vec<(&'static str, PathBuf)>,
    ) -> Result<PathBuf, Failure> {
        let scene = scene.and_then(|path| path::absolute(path).ok()).unwrap_or_default();
        let stem = scene.file_stem().unwrap_or(OsStr::new("smallpt"));
        let name =
            scene.parent().and_then(Path::file_name).filter(|_| stem == "scene").unwrap_or(stem).display();
        let (mut path, mut number) = (PathBuf::from(format!("{name}.{extension}")), 1);
        loop {
            let files = files_of(&path);
            let locks = files.iter().map(|(_, file)| FileLock::for_new_file(file));
            if let Some(locks) = locks.collect::<Result<Option<Vec<_>>, _>>()? {
                self.locks.extend(locks);
                files.iter().try_for_each(|(purpose, file)| self.add(purpose, file))?;
                return Ok(path);
            }
            number += 1;
            path = format!("{name}-{number}.{extension}").into();
        }
    }

    /// Refuses to go on if an output is one of `inputs`, each of which the user knows as `what`.
    pub fn protect(&self, what: &str, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result<(), Failure> {
        let Some((purpose, path)) = inputs.into_iter().find_map(|input| self.find(input.as_ref())) else {
            return Ok(());
        };
        Err(format!(
            "{} cannot be both an input and an output: {purpose} would replace {what}",
            path.display()
        )
        .into())
    }

    /// Refuses to go on if an output is one of the files of `scene`.
    pub fn protect_scene(&self, scene: &Scene) -> Result<(), Failure> {
        self.protect("a file of the scene", &scene.origin.files)
    }

    fn find(&self, path: &Path) -> Option<&(String, PathBuf)> {
        self.files.iter().find(|(_, output)| is_same_file(output, path))
    }
}
