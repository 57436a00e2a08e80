//! The user's arguments, as clang is to get them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::words;
use crate::command::failure::{Failure, Result};

/// The processor of a call that names none. clang's own is gfx906.
const DEFAULT_PROCESSOR: &str = "gfx942";

/// The sources that clang would take for C++ or CUDA. `.hip` needs no help.
const SOURCE_EXTENSIONS: [&str; 11] = ["cpp", "cc", "cxx", "c++", "cp", "C", "CPP", "CC", "CXX", "C++", "cu"];

/// Besides those that start with `-X`, the flags whose value is the next word and may be a file or look like a flag.
const FLAGS_WITH_VALUES: &str = "-o --output -MF -MJ -MQ -MT -D -U -I -L -B -include --include -imacros -isystem -iquote \
    -idirafter -T -include-pch --config -mllvm -dependency-file -serialize-diagnostics --serialize-diagnostics -dumpdir";

/// Asks for wavelift's optimizer in place of LLVM's. The stand-in for `lld` takes the same flag.
pub const OWN_OPTIMIZER: &str = "--wavelift-optimize";

pub struct Arguments {
    before: Vec<OsString>,
    own: Vec<OsString>,
    after: Vec<OsString>,
    /// The user's flags, without the values that follow them.
    flags: Vec<OsString>,
    /// They may be too long for a command line.
    pub came_in_files: bool,
}

/// As AMD's `hipcc` does, it takes C++ for HIP and leaves C as it is.
fn language_of(input: &OsStr) -> Option<&'static str> {
    match Path::new(input).extension().and_then(OsStr::to_str) {
        _ if input == "-" => Some("hip"),
        Some("c") => Some("c"),
        extension => SOURCE_EXTENSIONS.contains(&extension?).then_some("hip"),
    }
}

impl Arguments {
    pub fn new(given: Vec<OsString>) -> Result<Self> {
        let expanded = words::expand(given.clone())?;
        let came_in_files = expanded != given;
        let mut arguments = Self { before: vec![], own: vec![], after: vec![], flags: vec![], came_in_files };
        arguments.read(expanded)?;
        arguments.choose_processors();
        arguments.choose_device_output()?;
        if arguments.has_flag(OWN_OPTIMIZER) {
            // clang cannot be given `-disable-llvm-passes` for the device alone.
            arguments.append(["-Xarch_device", "-O0", "-Xoffload-linker", OWN_OPTIMIZER]);
        }
        Ok(arguments)
    }

    /// Marks sources as HIP where the user gave no language, and rewrites the flags that only AMD's `hipcc` knows.
    fn read(&mut self, words: Vec<OsString>) -> Result {
        let mut words = words.into_iter();
        let (mut has_language, mut only_inputs) = (false, false);
        // Where the language that was given to the last source must end, if another input follows.
        let mut language_end = None;
        while let Some(mut word) = words.next() {
            let is_flag = word.len() > 1 && word.as_bytes().starts_with(b"-");
            if only_inputs || !is_flag {
                word = if is_flag { Path::new(".").join(word).into() } else { word };
                let language = language_of(&word).filter(|_| !has_language);
                // clang warns of an `-x` that no input follows, and a word that is no file may be some flag's value.
                if let Some(end) = language_end.take_if(|_| Path::new(&word).is_file()) {
                    self.own.insert(end, "-xnone".into());
                }
                self.own.extend(language.map(|language| format!("-x{language}").into()));
                self.own.push(word);
                language_end = language.map(|_| self.own.len()).or(language_end);
                continue;
            }
            let flag = word.to_str().unwrap_or_default();
            if flag == "--" {
                only_inputs = true;
                continue;
            }
            if flag == OWN_OPTIMIZER {
                self.flags.push(word);
                continue;
            }
            let is_language = matches!(flag, "-x" | "--language");
            let has_value =
                flag.starts_with("-X") && !flag.contains('=') || FLAGS_WITH_VALUES.split(' ').any(|it| it == flag);
            let missing = || Failure::usage(format!("{flag} needs a value"));
            let value = (is_language || has_value).then(|| words.next().ok_or_else(missing)).transpose()?;
            if is_language {
                has_language = value.as_ref().is_some_and(|language| language != "none");
            } else if let Some(language) = flag.strip_prefix("-x").or(flag.strip_prefix("--language=")) {
                has_language = language != "none";
            } else if flag == "--genco" {
                word = "--offload-device-only".into();
            } else if let Some(targets) = flag.strip_prefix("--amdgpu-target=") {
                word = format!("--offload-arch={targets}").into();
            }
            self.flags.push(word.clone());
            self.own.push(word);
            self.own.extend(value);
        }
        Ok(())
    }

    fn choose_processors(&mut self) {
        if ["--offload-arch=", "--cuda-gpu-arch="].iter().any(|flag| self.has_flag_that_starts(flag)) {
            return;
        }
        let chosen = std::env::var("HCC_AMDGPU_TARGET").unwrap_or_default();
        let mut ids = Vec::from_iter(chosen.split([',', ';', ' ', '\r', '\n']).filter(|id| !id.is_empty()));
        ids.extend(ids.is_empty().then_some(DEFAULT_PROCESSOR));
        self.prepend(ids.iter().map(|id| format!("--offload-arch={id}")));
    }

    /// For assembly or a relocatable clang calls no linker, so it is asked for a code object and the stand-in for the rest.
    fn choose_device_output(&mut self) -> Result {
        let is_device_only = self.has_flag("--offload-device-only") || self.has_flag("--cuda-device-only");
        let (flag, format) = match (self.has_flag("-S"), self.has_flag("-fhip-emit-relocatable")) {
            _ if !is_device_only || self.asks_for_ir() => return Ok(()),
            (true, _) => ("-S", "asm"),
            (_, true) => ("-fhip-emit-relocatable", "obj"),
            _ => return Ok(()),
        };
        if self.has_flag("--gpu-bundle-output") {
            return Err(Failure::usage(format!("--gpu-bundle-output cannot be combined with {flag}")));
        }
        self.own.retain(|word| word != "-S" && word != "-fhip-emit-relocatable");
        self.append(["--no-gpu-bundle-output", "-Xoffload-linker", &format!("--emit={format}")]);
        if !self.has_flag_that_starts("-o") && !self.has_flag_that_starts("--output") {
            self.append(["-Xoffload-linker", "--name-by-format"]);
        }
        Ok(())
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    fn has_flag_that_starts(&self, start: &str) -> bool {
        self.flags.iter().any(|given| given.as_bytes().starts_with(start.as_bytes()))
    }

    /// Whether device code is to stay IR, which clang then writes itself.
    pub fn asks_for_ir(&self) -> bool {
        let relocatable = self.flags.iter().rfind(|&flag| flag == "-fgpu-rdc" || flag == "-fno-gpu-rdc");
        self.has_flag("-emit-llvm") || relocatable.is_some_and(|flag| flag == "-fgpu-rdc")
    }

    /// Whether clang is told where to look for its programs first.
    pub fn has_program_folders(&self) -> bool {
        self.has_flag_that_starts("-B") || self.has_flag_that_starts("--prefix")
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.own.iter().any(|word| word.to_string_lossy().contains(text))
    }

    /// Adds flags for which the first one wins.
    pub fn prepend(&mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) {
        self.before.extend(flags.into_iter().map(Into::into));
    }

    /// Adds flags for which the last one wins.
    pub fn append(&mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) {
        self.after.extend(flags.into_iter().map(Into::into));
    }

    /// All of them. A flag of ours that has nothing to do is not the user's fault, so clang does not warn of it.
    pub fn words(&self) -> Vec<OsString> {
        let quietly = |flags: &[OsString]| {
            [&["--start-no-unused-arguments".into()], flags, &["--end-no-unused-arguments".into()]].concat()
        };
        [quietly(&self.before), self.own.clone(), quietly(&self.after)].concat()
    }
}
