//! Takes functions through passes, on several threads where that pays.
//!
//! Functions of one level of the call graph name none of each other, so their order matters only to the budget of
//! inlining and to the numbering of what they add to the module. Each thread takes a stretch of a level in a
//! [fork](Module::fork), and the forks are adopted in order. A stretch that fails, or that would have run out of budget
//! after those before it, is done again in the module itself. So the result is that of one thread.

use std::convert::Infallible;

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Error, Fork, Global, Module, VaryingFloatFields, parallel};

use crate::Options;
use crate::function::Function;
use crate::intrinsics::Intrinsics;
use crate::passes::attributes::Inference;
use crate::passes::inline::Inliner;

/// A pass over one function, with its name.
pub(crate) type Pass = (&'static str, fn(&mut Function<'_>) -> bool);

pub(crate) const INLINE: &str = "inline";
pub(crate) const ATTRIBUTES: &str = "attributes";

/// The fewest instructions that are worth a thread.
const LEAST_SHARE: usize = 2000;
/// A fork copies about so many items of the module in the time that one instruction takes to optimize.
const COPIES_FOR_EACH_INSTRUCTION: usize = 16;

pub(crate) struct Driver<'a> {
    progress: Progress,
    pub finished: &'a mut dyn FnMut(&'static str),
}

#[derive(Clone)]
struct Progress {
    options: Options,
    inliner: Inliner,
    inference: Inference,
    intrinsics: Intrinsics,
    /// As before any pass. A caller has all that its callees change, so inlining keeps this true.
    varying_fields: VaryingFloatFields,
    is_pending: SecondaryMap<Global, bool>,
    is_stopped: SecondaryMap<Global, bool>,
}

impl<'a> Driver<'a> {
    /// Also gives the definitions by level, callees first.
    pub fn new(
        module: &Module,
        options: &Options,
        finished: &'a mut dyn FnMut(&'static str),
    ) -> (Self, Vec<Vec<Global>>) {
        let ((inliner, levels), mut is_pending) = (Inliner::new(module), SecondaryMap::new());
        levels.iter().flatten().for_each(|&global| is_pending[global] = true);
        let progress = Progress {
            options: *options,
            inliner,
            inference: Inference::new(module, options.code_object_version),
            intrinsics: Intrinsics::new(module),
            varying_fields: VaryingFloatFields::of(module),
            is_pending,
            is_stopped: SecondaryMap::new(),
        };
        (Self { progress, finished }, levels)
    }

    /// Opens each function for `work`. With several threads, none's result may depend on another's.
    pub fn work_on(
        &mut self,
        module: &mut Module,
        functions: &[Global],
        work: impl Fn(&mut Driver<'_>, &mut Function<'_>) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let stretches = self.stretches(module, functions);
        if stretches.len() < 2 {
            return self.work_in_turn(module, functions, &work);
        }
        let (progress, original) = (&self.progress, &*module);
        let in_fork = |stretch: &&[Global]| {
            let mut is_own = SecondaryMap::<Global, bool>::new();
            stretch.iter().for_each(|&global| is_own[global] = true);
            let mut fork = original.fork(|global| is_own[global] || progress.inliner.may_copy(global));
            let mut ignore = |_| {};
            let mut driver = Driver { progress: progress.clone(), finished: &mut ignore };
            let outcome = driver.work_in_turn(&mut fork.module, stretch, &work);
            Ok::<_, Infallible>(outcome.ok().map(|()| (fork, driver.progress)))
        };
        let Ok(results) = parallel::try_map(&stretches, stretches.len(), in_fork);
        let budget = self.progress.inliner.budget();
        for (stretch, result) in stretches.into_iter().zip(results) {
            match result.filter(|(_, theirs)| self.progress.inliner.can_afford(budget, &theirs.inliner)) {
                Some((fork, theirs)) => self.progress.adopt(module, stretch, fork, &theirs, budget),
                None => self.work_in_turn(module, stretch, &work)?,
            }
        }
        (self.finished)("optimize");
        Ok(())
    }

    /// Cuts `functions` into about equal shares, as many as there are threads with enough to do.
    fn stretches<'f>(&self, module: &Module, functions: &'f [Global]) -> Vec<&'f [Global]> {
        let Progress { options, inliner, .. } = &self.progress;
        if options.threads < 2 || functions.len() < 2 {
            return Vec::new();
        }
        let sizes: Vec<usize> = functions.iter().map(|&global| inliner.size_with_callees(module, global)).collect();
        let copied = module.metadata.count() + module.constants.count() + module.globals.len() + inliner.offered();
        let mut rest: usize = sizes.iter().sum();
        let share = rest.div_ceil(options.threads).max(LEAST_SHARE).max(copied / COPIES_FOR_EACH_INSTRUCTION);
        let (mut stretches, mut start, mut taken) = (Vec::new(), 0, 0);
        for (index, size) in sizes.into_iter().enumerate() {
            (taken, rest) = (taken + size, rest - size);
            if taken >= share && rest >= share / 2 {
                stretches.push(&functions[start..=index]);
                (start, taken) = (index + 1, 0);
            }
        }
        stretches.push(&functions[start..]);
        stretches
    }

    fn work_in_turn(
        &mut self,
        module: &mut Module,
        functions: &[Global],
        work: &impl Fn(&mut Driver<'_>, &mut Function<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // An open function borrows these while the driver runs its passes.
        let mut intrinsics = std::mem::take(&mut self.progress.intrinsics);
        let outcome = functions.iter().try_for_each(|&global| {
            let varying = self.progress.varying_fields[global];
            Function::open(module, &mut intrinsics, global, varying).map_or(Ok(()), |mut f| work(self, &mut f))
        });
        self.progress.intrinsics = intrinsics;
        outcome
    }

    pub fn run(&mut self, f: &mut Function<'_>, (name, pass): Pass) -> Result<bool, Error> {
        let has_changed = !self.progress.is_stopped[f.global] && pass(f);
        self.check(f, name).map(|()| has_changed)
    }

    pub fn inline(&mut self, f: &mut Function<'_>) -> Result<bool, Error> {
        let has_changed = !self.progress.is_stopped[f.global] && self.progress.inliner.inline(f);
        self.check(f, INLINE).map(|()| has_changed)
    }

    pub fn infer(&mut self, f: &mut Function<'_>) {
        self.progress.inference.infer(f);
    }

    pub fn close(&mut self, f: &mut Function<'_>) {
        if !self.progress.is_stopped[f.global] {
            self.infer(f);
        }
        self.offer(f);
        self.note_end(f, ATTRIBUTES);
    }

    /// Puts a function back, for its callers to inline.
    pub fn offer(&mut self, f: &mut Function<'_>) {
        let Progress { inliner, is_pending, .. } = &mut self.progress;
        f.store();
        inliner.consider(f, |callee| !is_pending[callee]);
        is_pending[f.global] = false;
    }

    fn note_end(&mut self, f: &Function<'_>, pass: &'static str) {
        if self.progress.options.stop_after == Some(pass) {
            self.progress.is_stopped[f.global] = true;
        }
        (self.finished)(pass);
    }

    fn check(&mut self, f: &mut Function<'_>, pass: &'static str) -> Result<(), Error> {
        if self.progress.options.verify {
            f.store();
            wavelift_ir::verify_global(f.module, f.global).map_err(|error| {
                let message = error.message();
                Error::at_global(f.module, f.global, format_args!("internal error after the pass {pass}: {message}"))
            })?;
        }
        self.note_end(f, pass);
        Ok(())
    }
}

impl Progress {
    /// Takes over what another thread has made of `stretch`, starting from `budget`.
    fn adopt(&mut self, module: &mut Module, stretch: &[Global], fork: Fork, theirs: &Self, budget: usize) {
        module.adopt(fork, stretch, |module, declaration| self.intrinsics.find_or_add(module, declaration));
        self.inliner.adopt(module, stretch, budget, &theirs.inliner);
        for &global in stretch {
            self.inference.adopt(global, &theirs.inference);
            (self.is_pending[global], self.is_stopped[global]) = (theirs.is_pending[global], theirs.is_stopped[global]);
        }
    }
}
