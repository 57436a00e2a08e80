//! The passes, in order.
//!
//! A step that can make work for an earlier one is repeated while it changes something, but only a fixed number of
//! times, so the whole stays near-linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Error, Global, Module, VaryingFloatFields};

use crate::Options;
use crate::function::Function;
use crate::intrinsics::Intrinsics;
use crate::passes::attributes::{Inference, drop_optnone};
use crate::passes::dead_symbols::remove_dead_symbols;
use crate::passes::inline::Inliner;
use crate::passes::{
    address_spaces, alignment, bounds, dead_code, if_convert, narrow, promote, rotate, simplify, simplify_cfg,
    split_aggregates, split_allocas, unroll,
};

/// A pass over one function, with its name.
type Pass = (&'static str, fn(&mut Function<'_>) -> bool);

const SPLIT_ALLOCAS: Pass = ("split-allocas", split_allocas::split_allocas);
const SPLIT_AGGREGATES: Pass = ("split-aggregates", split_aggregates::split_aggregates);
const NARROW: Pass = ("narrow", narrow::narrow);
const PROMOTE: Pass = ("promote", promote::promote);
const SIMPLIFY: Pass = ("simplify", simplify::simplify);
const DEAD_CODE: Pass = ("dead-code", dead_code::remove_dead_code);
const SIMPLIFY_CFG: Pass = ("simplify-cfg", simplify_cfg::simplify_cfg);
const IF_CONVERT: Pass = ("if-convert", if_convert::if_convert);
const MERGE_BRANCHES: Pass = ("merge-branches", if_convert::merge_branches);
const ADDRESS_SPACES: Pass = ("address-spaces", address_spaces::infer_address_spaces);
const ROTATE: Pass = ("rotate", rotate::rotate);
const UNROLL: Pass = ("unroll", unroll::unroll_fully);
const UNROLL_PARTLY: Pass = ("unroll-partly", unroll::unroll_partly);
const BOUNDS: Pass = ("bounds", bounds::use_bounds);
const ALIGNMENT: Pass = ("alignment", alignment::raise_alignment);
const INLINE: &str = "inline";
const ATTRIBUTES: &str = "attributes";
const DEAD_SYMBOLS: &str = "dead-symbols";

/// How many levels of pointers to allocas, of calls through arguments, of nested `if`s and of nested loops are undone.
const ROUNDS: usize = 5;

/// Optimizes a verified module. `finished` is told the name of each pass as it ends.
///
/// # Errors
/// Only with [`Options::verify`], if a pass has broken the IR.
pub fn optimize(module: &mut Module, options: &Options, finished: &mut dyn FnMut(&'static str)) -> Result<(), Error> {
    remove_dead_symbols(module);
    let mut driver = Driver::new(module, options, finished);
    let mut intrinsics = Intrinsics::new(module);
    let order = std::mem::take(&mut driver.order);
    for &global in &order {
        drop_optnone(module, global);
        let Some(mut f) = Function::open(module, &mut intrinsics, global, driver.varying_fields[global]) else {
            continue;
        };
        driver.simplify_function(&mut f)?;
        if f.is_kernel() {
            driver.finish_function(&mut f)?;
        }
        driver.close(&mut f);
    }
    // Other functions are finished only now, so that no copy of one has its loops partly unrolled too early.
    remove_dead_symbols(module);
    let remaining: Vec<Global> = module.functions().filter(|it| !it.1.is_kernel()).map(|it| it.0).collect();
    for global in remaining {
        let Some(mut f) = Function::open(module, &mut intrinsics, global, driver.varying_fields[global]) else {
            continue;
        };
        driver.finish_function(&mut f)?;
        f.store();
    }
    (driver.finished)(DEAD_SYMBOLS);
    if options.verify { wavelift_ir::verify(module) } else { Ok(()) }
}

impl Driver<'_> {
    /// What makes a function smaller or plainer, before its callers get copies of it.
    fn simplify_function(&mut self, f: &mut Function<'_>) -> Result<(), Error> {
        if self.run(f, SPLIT_AGGREGATES)? {
            self.run(f, DEAD_CODE)?;
        }
        // Calls that cannot run go before any is inlined.
        self.remove_allocas(f)?;
        self.tidy(f)?;
        for _ in 0..ROUNDS {
            if !self.inline(f)? {
                break;
            }
            self.remove_allocas(f)?;
            self.tidy(f)?;
        }
        if self.run(f, ADDRESS_SPACES)? {
            self.tidy(f)?;
        }
        for _ in 0..ROUNDS {
            if self.run(f, ROTATE)? {
                self.tidy(f)?;
            }
            if !self.run(f, UNROLL)? {
                break;
            }
            self.tidy(f)?;
            if self.remove_allocas(f)? {
                self.run(f, ADDRESS_SPACES)?;
                self.tidy(f)?;
            }
        }
        Ok(())
    }

    /// What shapes a function for the back end.
    fn finish_function(&mut self, f: &mut Function<'_>) -> Result<(), Error> {
        if self.run(f, UNROLL_PARTLY)? {
            self.tidy(f)?;
        }
        if self.run(f, NARROW)? {
            self.tidy(f)?;
        }
        if self.run(f, BOUNDS)? {
            self.tidy(f)?;
        }
        self.run(f, ALIGNMENT)?;
        for _ in 0..ROUNDS {
            if !self.run(f, MERGE_BRANCHES)? {
                break;
            }
            self.tidy(f)?;
        }
        Ok(())
    }

    fn remove_allocas(&mut self, f: &mut Function<'_>) -> Result<bool, Error> {
        for round in 0..ROUNDS {
            if !(self.run(f, SPLIT_ALLOCAS)? | self.run(f, PROMOTE)?) {
                return Ok(round > 0);
            }
            self.run(f, SIMPLIFY)?;
            self.run(f, DEAD_CODE)?;
        }
        Ok(true)
    }

    fn tidy(&mut self, f: &mut Function<'_>) -> Result<(), Error> {
        for _ in 0..ROUNDS {
            self.run(f, SIMPLIFY)?;
            self.run(f, DEAD_CODE)?;
            for _ in 0..ROUNDS {
                if !self.run(f, SIMPLIFY_CFG)? {
                    break;
                }
            }
            if !(self.run(f, IF_CONVERT)? || f.is_unsettled) {
                break;
            }
        }
        Ok(())
    }
}

/// Runs just the pass `attributes`, which changes no code. `code_object_version` is as in [`Options`].
pub fn infer_attributes(module: &mut Module, code_object_version: Option<u8>) {
    let (mut ignore, mut intrinsics) = (|_| {}, Intrinsics::new(module));
    let mut driver = Driver::new(module, &Options { code_object_version, ..Options::default() }, &mut ignore);
    for global in std::mem::take(&mut driver.order) {
        // Opening a function takes its body and strips some metadata, so it gets the original back.
        let body = module[global].body().cloned();
        if let Some(mut f) = Function::open(module, &mut intrinsics, global, driver.varying_fields[global]) {
            driver.inference.infer(&mut f);
        }
        if let Some(function) = module[global].function_mut() {
            function.body = body;
        }
    }
}

/// Runs just the passes with these names on each function, callees first, and verifies after each.
///
/// # Errors
/// If a name is unknown, or a pass has broken the IR.
pub fn run_passes(module: &mut Module, names: &[&str]) -> Result<(), Error> {
    const ALL: [Pass; 15] = [
        SPLIT_AGGREGATES,
        NARROW,
        BOUNDS,
        ALIGNMENT,
        SPLIT_ALLOCAS,
        PROMOTE,
        SIMPLIFY,
        DEAD_CODE,
        SIMPLIFY_CFG,
        IF_CONVERT,
        MERGE_BRANCHES,
        ADDRESS_SPACES,
        ROTATE,
        UNROLL,
        UNROLL_PARTLY,
    ];
    let (mut ignore, mut intrinsics) = (|_| {}, Intrinsics::new(module));
    let mut driver = Driver::new(module, &Options { verify: true, ..Options::default() }, &mut ignore);
    for global in std::mem::take(&mut driver.order) {
        let Some(mut f) = Function::open(module, &mut intrinsics, global, driver.varying_fields[global]) else {
            continue;
        };
        for &name in names {
            match ALL.iter().find(|pass| pass.0 == name) {
                Some(&pass) => drop(driver.run(&mut f, pass)?),
                None if name == INLINE => drop(driver.inline(&mut f)?),
                None if name == ATTRIBUTES => driver.inference.infer(&mut f),
                None if name == DEAD_SYMBOLS => {}
                None => return Err(Error::in_module(f.module, format_args!("there is no pass {name:?}"))),
            }
        }
        driver.offer(&mut f);
    }
    if names.contains(&DEAD_SYMBOLS) {
        remove_dead_symbols(module);
    }
    wavelift_ir::verify(module)
}

struct Driver<'a> {
    inliner: Inliner,
    inference: Inference,
    /// As before any pass. A caller has all that its callees change, so inlining keeps this true.
    varying_fields: VaryingFloatFields,
    /// The definitions, callees first.
    order: Vec<Global>,
    is_pending: SecondaryMap<Global, bool>,
    verify: bool,
    stop_after: Option<&'static str>,
    is_stopped: SecondaryMap<Global, bool>,
    finished: &'a mut dyn FnMut(&'static str),
}

impl<'a> Driver<'a> {
    fn new(module: &Module, options: &Options, finished: &'a mut dyn FnMut(&'static str)) -> Self {
        let ((inliner, order), mut is_pending) = (Inliner::new(module), SecondaryMap::new());
        order.iter().for_each(|&global| is_pending[global] = true);
        let inference = Inference::new(module, options.code_object_version);
        let varying_fields = VaryingFloatFields::of(module);
        let (stop_after, is_stopped) = (options.stop_after, SecondaryMap::new());
        Self {
            inliner,
            inference,
            varying_fields,
            order,
            is_pending,
            verify: options.verify,
            stop_after,
            is_stopped,
            finished,
        }
    }

    fn run(&mut self, f: &mut Function<'_>, (name, pass): Pass) -> Result<bool, Error> {
        let has_changed = !self.is_stopped[f.global] && pass(f);
        self.check(f, name).map(|()| has_changed)
    }

    fn inline(&mut self, f: &mut Function<'_>) -> Result<bool, Error> {
        let has_changed = !self.is_stopped[f.global] && self.inliner.inline(f);
        self.check(f, INLINE).map(|()| has_changed)
    }

    fn close(&mut self, f: &mut Function<'_>) {
        if !self.is_stopped[f.global] {
            self.inference.infer(f);
        }
        self.offer(f);
        self.note_end(f, ATTRIBUTES);
    }

    fn note_end(&mut self, f: &Function<'_>, pass: &'static str) {
        if self.stop_after == Some(pass) {
            self.is_stopped[f.global] = true;
        }
        (self.finished)(pass);
    }

    /// Puts a function back, for its callers to inline.
    fn offer(&mut self, f: &mut Function<'_>) {
        f.store();
        self.inliner.consider(f, |callee| !self.is_pending[callee]);
        self.is_pending[f.global] = false;
    }

    fn check(&mut self, f: &mut Function<'_>, pass: &'static str) -> Result<(), Error> {
        if self.verify {
            f.store();
            wavelift_ir::verify_global(f.module, f.global).map_err(|error| {
                Error::at_global(
                    f.module,
                    f.global,
                    format_args!("internal error after the pass {pass}: {}", error.message()),
                )
            })?;
        }
        self.note_end(f, pass);
        Ok(())
    }
}
