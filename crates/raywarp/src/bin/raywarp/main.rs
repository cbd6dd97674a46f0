//! The `raywarp` command. `docs/cli.md` is its manual.

mod compare;
mod compute;
mod devices;
mod eclipse;
mod info;
mod input;
mod job;
mod lower;
mod merge;
mod outputs;
mod picture;
mod probe;
mod progress;
mod render;
mod run;
mod signals;
#[cfg(feature = "view")]
mod view;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Why a command failed, in words for the user.
type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Render a scene, or the built-in smallpt box
    Render(render::Arguments),
    /// Say what a scene holds, the memory that it will need, and what in it is not supported
    Info(info::Arguments),
    /// Join the shards that `render --samples` made into one image
    Merge(merge::Arguments),
    /// Show a scene in a window, with a camera to steer
    #[cfg(feature = "view")]
    View(view::Arguments),
    /// Test whether two noisy images show the same thing
    Compare(compare::Arguments),
    /// Compute the light in the shadow of a planet
    #[command(subcommand)]
    Eclipse(Box<eclipse::Command>),
    /// Turn a recursive WGSL or GLSL shader into a legal one, for a host of your own
    Lower(lower::Arguments),
    /// Run a compute shader on .npy buffers, however deep it recurses and however long it takes
    Run(run::Arguments),
    /// Measure and plot what branches, registers and local arrays cost on a device
    Probe(probe::Arguments),
    /// List the devices that --device can choose, the best first
    Devices,
    /// Print a script that lets a shell complete raywarp's commands and flags
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    // SAFETY: no other thread has been started.
    unsafe { devices::quieten_mesa() };
    let command = Arguments::parse().command;
    signals::listen();
    let outcome = match command {
        Command::Render(arguments) => render::run(&arguments),
        Command::Info(arguments) => info::run(arguments),
        Command::Merge(arguments) => merge::run(&arguments),
        #[cfg(feature = "view")]
        Command::View(arguments) => view::run(arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Eclipse(command) => eclipse::run(&command),
        Command::Lower(arguments) => lower::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Probe(arguments) => probe::run(arguments),
        Command::Devices => devices::run(),
        Command::Completions { shell } => print_completions(shell),
    };
    let status = match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tell(format_args!("error: {failure}"));
            ExitCode::FAILURE
        }
    };
    signals::pass_on();
    status
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "raywarp", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not end a render when nobody is reading.
fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes a line of a command's result to standard output. A reader that stops early is no failure.
fn print(line: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
