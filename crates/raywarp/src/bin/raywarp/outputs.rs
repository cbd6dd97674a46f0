//! The files that a command writes. None may be another of them, one of its inputs, or one that another job is writing.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{self, Path, PathBuf};

use raywarp::files::{FileLock, is_same_file};
use raywarp::scene::Scene;

use crate::Failure;

/// Other jobs are kept from the files until this is dropped.
#[derive(Default)]
pub struct Outputs {
    /// What each is for, such as `the image`, and its path.
    files: Vec<(String, PathBuf)>,
    claims: Vec<FileLock>,
}

impl Outputs {
    /// Adds an output, checks that it can be written, and claims it.
    pub fn claim(&mut self, purpose: impl Display, path: &Path) -> Result<(), Failure> {
        self.add(purpose, path)?;
        self.claims.push(FileLock::new(path)?);
        Ok(())
    }

    /// Adds an output that something else claims.
    pub fn add(&mut self, purpose: impl Display, path: &Path) -> Result<(), Failure> {
        if let Some((other, _)) = self.find(path) {
            return Err(format!("{} cannot hold both {other} and {purpose}", path.display()).into());
        }
        self.files.push((purpose.to_string(), path.to_owned()));
        Ok(())
    }

    /// Claims a new name in the working folder: that of the `scene`, or of its folder if it is just `scene.xml`, with a
    /// number if need be. `files_of` lists all the outputs that a name stands for, each with its purpose.
    ///
    /// None of them exists, since an existing file could be a long render, or one of the scene's own textures.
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
            let claims = files.iter().map(|(_, file)| FileLock::for_new_file(file));
            if let Some(claims) = claims.collect::<Result<Option<Vec<_>>, _>>()? {
                self.claims.extend(claims);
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

    /// The same for all the files of `scene`.
    pub fn protect_scene(&self, scene: &Scene) -> Result<(), Failure> {
        self.protect("a file of the scene", &scene.origin.files)
    }

    fn find(&self, path: &Path) -> Option<&(String, PathBuf)> {
        self.files.iter().find(|(_, output)| is_same_file(output, path))
    }
}
