//! The crate's command line, which `cargo install anamnesis --features cli,pth` installs as `amn`.

use std::process::ExitCode;

fn main() -> ExitCode {
    let Err(error) = anamnesis::cli::run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
