//! The jobs that clang would run, as `-###` lists them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wavelift_target::Processor;

use super::{link, words};
use crate::command::failure::{Failure, Result};

pub struct Plan {
    jobs: Vec<Job>,
    /// The major version of the HIP that clang found.
    pub hip_release: Option<u32>,
}

struct Job {
    program: PathBuf,
    arguments: Vec<OsString>,
}

impl Job {
    fn has(&self, word: &str) -> bool {
        self.arguments.iter().any(|argument| argument == word)
    }

    fn values(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_os_str())
    }

    fn text(&self, flag: &str) -> Option<&str> {
        self.values(flag).last()?.to_str()
    }

    fn is_for_amdgpu(&self) -> bool {
        self.text("-triple").is_some_and(|triple| triple.starts_with("amdg"))
    }

    fn compiles_hip(&self) -> bool {
        self.has("-cc1") && self.text("-x") == Some("hip")
    }

    /// Why device code would not be wavelift's with this job.
    fn fault(&self, stand_in: &Path, asks_for_ir: bool) -> Option<String> {
        let program = self.program.display();
        // `-cc1as` is let through: clang runs it on the empty device half of any `.s`, and the stand-in takes no result of it.
        if self.is_for_amdgpu() && (self.has("-emit-obj") || self.has("-S")) {
            Some("clang would make device code with LLVM, in spite of -foffload-lto".into())
        } else if self.is_for_amdgpu() && self.has("-emit-llvm") && !asks_for_ir {
            Some("-S needs --offload-device-only or --offload-host-only; -save-temps keeps the assembly of both".into())
        } else if self.text("-triple").is_some_and(|triple| triple.starts_with("spirv") || triple.starts_with("nvptx"))
        {
            Some(format!("wavelift makes no code for {}", self.text("-triple")?))
        } else if self.has("--linker-path")
            || self.arguments.iter().any(|it| it.as_bytes().starts_with(b"--linker-path="))
        {
            Some(format!("{program} would make device code with LLVM"))
        } else if self.has("elf64_amdgpu") && self.program != stand_in {
            let stand_in = stand_in.display();
            Some(format!(
                "clang would link device code with {program}, and not {stand_in}; TMPDIR must allow programs to run"
            ))
        } else if self.program.as_os_str() == "clang-offload-bundler" {
            // A program that clang has found comes with its folder.
            Some(format!("clang finds no {program}; in Debian and Ubuntu, clang-tools-N has that of clang-N"))
        } else {
            None
        }
    }

    /// The target ID and wave size of a job for the device.
    fn device(&self) -> Option<(String, u32)> {
        let name = self.text("-target-cpu")?;
        let features = Vec::from_iter(self.values("-target-feature").filter_map(OsStr::to_str));
        let is_wave64 = features.contains(&"+wavefrontsize64");
        let lanes = if is_wave64 { 64 } else { Processor::named(name).ok()?.default_wave().lanes() };
        Some((link::target_id(name, &features), lanes))
    }
}

impl Plan {
    pub fn parse(mut printed: &[u8]) -> Self {
        let (mut jobs, text) = (Vec::new(), String::from_utf8_lossy(printed));
        let found = text.lines().find_map(|line| line.strip_prefix("Found HIP installation: "));
        let hip_release = found.and_then(|found| found.rsplit_once(", version ")?.1.split('.').next()?.parse().ok());
        while !printed.is_empty() {
            if printed.starts_with(b" \"") {
                let mut arguments = words::take_line(&mut printed);
                jobs.push(Job { program: arguments.remove(0).into(), arguments });
            } else {
                printed = printed.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
            }
        }
        Self { jobs, hip_release }
    }

    /// Fails unless all device code would come from `stand_in`, with arguments that it takes.
    pub fn check(&self, stand_in: &Path, asks_for_ir: bool) -> Result {
        for job in &self.jobs {
            if let Some(fault) = job.fault(stand_in, asks_for_ir) {
                return Err(Failure::usage(fault));
            }
            if job.program == stand_in {
                link::Call::parse(job.arguments.clone())?;
            }
        }
        Ok(())
    }

    pub fn links_runtime(&self) -> bool {
        self.jobs.iter().any(|job| job.has("-lamdhip64"))
    }

    /// The folder of the HIP headers that clang found. It searches there last, so the system's would be mixed in.
    pub fn shadowed_headers(&self) -> Option<&Path> {
        let job = self.jobs.iter().find(|job| job.compiles_hip())?;
        let headers =
            job.values("-idirafter").map(Path::new).find(|folder| folder.join("hip/hip_runtime.h").exists())?;
        // To move a folder of the system ahead would break the C++ library's `#include_next`.
        let mut system = job.values("-internal-isystem").chain(job.values("-internal-externc-isystem"));
        (!system.any(|folder| same_file::is_same_file(folder, headers).unwrap_or(false))).then_some(headers)
    }

    /// The wave size for each side that HIP is compiled for, by the name that `-Xarch_` takes.
    pub fn wave_sizes(&self) -> BTreeMap<String, u32> {
        // Where clang has the macros, the host sees 64 whatever the devices.
        let side = |job: &Job| if job.is_for_amdgpu() { job.device() } else { Some(("host".into(), 64)) };
        self.jobs.iter().filter(|job| job.compiles_hip()).filter_map(side).collect()
    }
}
